"""Search, polish and sample counts, with no word of the language."""
