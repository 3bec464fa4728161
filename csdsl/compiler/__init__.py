"""From the IR to a problem, its verdict and its route."""
