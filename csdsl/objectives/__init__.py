"""Gains, values and bounds."""
