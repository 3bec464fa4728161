"""Covariances, fitting and beliefs."""
