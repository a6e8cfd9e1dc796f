"""Finds the data folders that ship with Trimtab."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """A wheel has the folder inside the package; a checkout has it at the top."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
