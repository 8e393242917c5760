"""The readers of each file format, from bytes to tables of text cells."""
