"""Summaries, pages and files."""
