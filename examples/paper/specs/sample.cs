# The paper's model of speeds: the sample mean and covariance, with nothing tuned.
phenomenon speed { history = history; kernel = empirical(shrink: 0); noise = 1 }
