"""Contracts against plans and logs: a second opinion on the solvers."""
