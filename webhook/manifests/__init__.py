"""Files in, with their line numbers."""
