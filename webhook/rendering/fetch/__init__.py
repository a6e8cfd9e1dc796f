"""This package downloads charts, Git revisions and files for --fetch."""
