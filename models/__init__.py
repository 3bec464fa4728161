"""Bundled specs with small made-up data."""
