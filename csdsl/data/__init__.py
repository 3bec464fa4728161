"""Files to labelled arrays: the only reader of data files."""
