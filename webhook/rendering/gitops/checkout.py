"""This module reads what Git's files say about a working tree.

It does not run Git, since a repository's own settings can make Git run a program.
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

# The working tree of any branch stands for these revisions, as it is going to be merged into them.
_MAIN_REVISIONS = ("", "HEAD", "main", "master")


def remote_names(repository: str) -> list[list[str]]:
    """Return the owner and name of each Git remote. The host is left out, as mirrors differ."""
    urls = re.findall(r"^\s*url\s*=\s*(\S+)", _git_file(repository, "config"), re.MULTILINE)
    return [owner_and_name(url) for url in urls]


def owner_and_name(url: str) -> list[str]:
    return re.split(r"[/\\:]", url.rstrip("/").removesuffix(".git").lower())[-2:]


def why_folder_may_exist(repository: str, path: str, url: str, revision: str) -> str:
    """Say why a source may have a folder that the working tree lacks, or return "" if it cannot.
    `url` is empty if only its name says that the source is this repository."""
    relative = Path(path).relative_to(repository)
    parents = [Path(repository, each) for each in relative.parents]
    head = _git_file(repository, "HEAD").strip().removeprefix("ref: refs/heads/")
    settings = _git_file(repository, "config") + _git_file(repository, "config.worktree")
    if not os.path.exists(Path(repository, ".git")):
        return "this is not a Git checkout"
    has_first_folder = os.path.isdir(Path(repository, relative.parts[0]))
    if not (owner_and_name(url) in remote_names(repository) if url else has_first_folder):
        return "its source may be another repository"
    if revision.removeprefix("refs/heads/") not in (*_MAIN_REVISIONS, head):
        return "its source is at another revision"
    submodules = re.findall(r"path\s*=\s*(.*\S)", _read(Path(repository, ".gitmodules")))
    if any(map(relative.is_relative_to, submodules)):
        return "it would be in a submodule"
    if re.search(r"(?i)sparseCheckout\s*=\s*true", settings):
        return "this checkout is sparse"
    ignored = [_git_file(repository, "info/exclude"), *(_read(p / ".gitignore") for p in parents)]
    # Only the last name in a pattern is compared. That can only make a denial into a warning.
    for pattern in "\n".join(ignored).splitlines():
        name = re.sub(r"(/\**)+$", "", pattern.strip()).rpartition("/")[2]
        if not pattern.startswith(("#", "!")) and any(fnmatchcase(p, name) for p in relative.parts):
            return "Git ignores it, so it may be generated"
    return ""


def _git_file(repository: str, name: str) -> str:
    git = Path(repository, ".git")
    # In a worktree or a submodule, .git is a file that points to Git's folder.
    if pointer := _read(git):
        git = Path(repository, pointer.removeprefix("gitdir:").strip())
    # A worktree's folder points in turn to the files that all worktrees share.
    return _read(git / name) or _read(git / _read(git / "commondir").strip() / name)


def _read(file: Path) -> str:
    """Return a plain file's text, or "". Like Git with .gitignore, follow no link."""
    try:
        return file.read_text(errors="replace") if file.is_file() and not file.is_symlink() else ""
    except OSError:
        return ""
