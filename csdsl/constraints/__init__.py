"""Budgets, caps, windows and prices."""
