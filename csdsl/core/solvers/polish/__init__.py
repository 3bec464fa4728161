"""Improving the plan that greedy found."""
