"""A language and solver for deciding which sensors to place or poll."""

__version__ = "0.1.0"
