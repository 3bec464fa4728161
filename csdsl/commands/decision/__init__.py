"""A plan as a decision: what to do, and what it brings in the terms of the user's own data."""
