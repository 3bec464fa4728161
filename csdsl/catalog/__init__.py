"""Each built-in, declared once."""
