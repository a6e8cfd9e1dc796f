"""This module says what Git knows about a working tree, and about a folder that it lacks."""

import fnmatch
import os
import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

# Git cannot tell a long-lived branch from a pull request's, so these names count as long-lived.
_LONG_LIVED = "main master develop dev test qa uat stage staging prod production"
# GitHub and GitLab check out a pull request with no branch, and name its target in these.
_TARGET_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_REMOTE_SECTION = re.compile(r'^\s*\[remote "(.+?)"\]((?:.|\n(?!\s*\[))*)', re.MULTILINE)


class Checkout:
    def __init__(self, top: str) -> None:
        self.top = top
        self._git = cache(self._run_git)
        # `deployed` collects the revisions of this repository that Flux and Argo CD objects name.
        self.deployed: set[str] = set()
        # `remotes` maps the owner and name in each remote's URLs to what Git calls that remote.
        self.remotes = {
            owner_and_name(url): remote
            for remote, settings in _REMOTE_SECTION.findall(self._file("config"))
            for url in re.findall(r"(?m)^\s*url\s*=\s*(\S+)", settings)
        }

    def why_folder_may_exist(self, path: str, url: str, revision: str) -> str | None:
        """Say why a source may have a folder that the working tree lacks. Return "" if it cannot,
        and None if it does. `url` is empty if only its name says that it is this repository."""
        relative = Path(path).relative_to(self.top)
        if not os.path.exists(Path(self.top, ".git")):
            return "this is not a Git checkout"
        has_first_folder = os.path.isdir(Path(self.top, relative.parts[0]))
        remote = self.remotes.get(owner_and_name(url))
        if (doubt := self._revision_doubt(relative, remote or "origin", revision)) is None:
            return None
        if not (remote if url else has_first_folder):
            return "its source may be another repository"
        submodules = re.findall(r"path\s*=\s*(.*\S)", _read(Path(self.top, ".gitmodules")))
        if any(map(relative.is_relative_to, submodules)):
            return "it would be in a submodule"
        settings = self._file("config") + self._file("config.worktree")
        if re.search(r"(?i)sparseCheckout\s*=\s*true", settings):
            return "this checkout is sparse"
        ignored = [_read(Path(self.top, each, ".gitignore")) for each in relative.parents]
        # Only the last name in a pattern is compared. That can only make a denial into a warning.
        for line in "\n".join([self._file("info/exclude"), *ignored]).splitlines():
            name = re.sub(r"(/\**)+$", "", line.strip()).rpartition("/")[2]
            if not line.startswith(("#", "!")) and fnmatch.filter(relative.parts, name):
                return "Git ignores it, so it may be generated"
        return doubt

    def _revision_doubt(self, folder: Path, remote: str, revision: str) -> str | None:
        """Answer as `why_folder_may_exist` does, but only from the branches and their history."""
        head = self._file("HEAD").strip().partition("ref: refs/heads/")[2]
        head = head or next(filter(None, map(os.getenv, _TARGET_VARIABLES)), "")
        default = self._file(f"refs/remotes/{remote}/HEAD").strip().partition(f"/{remote}/")[2]
        if not default:
            default = "main" if head == "main" or self._commit(remote, "main") else "master"
        wanted = revision.removeprefix("refs/heads/")
        if (wanted := default if wanted in ("", "HEAD") else wanted) == head:
            return ""
        commit = self._commit(remote, wanted)
        if not commit or (has_folder := self._has(commit, folder)) is None:
            return "its source is at a revision that Git cannot show here"
        if not has_folder:
            return ""
        # The revision has the folder, and loses it only if the checkout is a change that deletes
        # it. A change is taken to be for the long-lived branch that has most of its commits.
        branches = [default, *sorted(each.removeprefix("refs/heads/") for each in self.deployed)]
        branches += _LONG_LIVED.split()
        if head in branches or self._commit(remote, wanted, is_branch=True) is None:
            return None
        if base := self._git("merge-base", commit, "HEAD"):
            nearest = min(dict.fromkeys(branches), key=lambda name: self._distance(remote, name))
            if nearest != wanted or self._has(base, folder) is False:
                return None
        elif not self._file("shallow"):
            return None
        return "" if base == commit else "its revision has the folder until this checkout is merged"

    def _commit(self, remote: str, name: str, is_branch: bool = False) -> str | None:
        # The remote's branch comes first, since that is what a cluster reads.
        refs = [f"refs/remotes/{remote}/{name}", f"refs/heads/{name}"]
        refs += [] if is_branch else [name]
        verify = ("rev-parse", "--verify", "--end-of-options")
        return next(filter(None, (self._git(*verify, f"{ref}^{{commit}}") for ref in refs)), None)

    def _distance(self, remote: str, branch: str) -> float:
        commit = self._commit(remote, branch, is_branch=True)
        return float((commit and self._git("rev-list", "--count", f"{commit}..HEAD")) or "inf")

    def _has(self, commit: str, folder: Path) -> bool | None:
        """Return whether a commit has the folder, or a link or submodule that may hold it."""
        for path in map(str, reversed([folder, *folder.parents[:-1]])):
            entry = self._git("--literal-pathspecs", "ls-tree", commit, "--", path)
            if not (entry and entry.startswith("040000")):
                return None if entry is None else entry.startswith(("120000", "160000"))
        return True

    def _run_git(self, *arguments: str) -> str | None:
        """Return what Git prints, or None if it fails. A repository's settings can make Git run a
        program, so give only commands that read refs and objects. They may download nothing."""
        env = {k: v for k, v in os.environ.items() if not re.match("GIT_(?!CONFIG)", k)}
        env |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_CEILING_DIRECTORIES": os.path.dirname(self.top)}
        command = ["git", "-C", self.top, "-c", "core.fsmonitor=false", *arguments]
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            done = subprocess.run(command, env=env, capture_output=True, check=True, timeout=30)
            return done.stdout.decode(errors="replace").strip()
        return None

    def _file(self, name: str) -> str:
        git = Path(self.top, ".git")
        # In a worktree or a submodule, .git is a file that points to Git's folder.
        if pointer := _read(git):
            git = Path(self.top, pointer.removeprefix("gitdir:").strip())
        # A worktree's folder points in turn to the files that all worktrees share.
        return _read(git / name) or _read(git / _read(git / "commondir").strip() / name)


def owner_and_name(url: str) -> tuple[str, ...]:
    """The host is left out, as mirrors differ."""
    return tuple(re.split(r"[/\\:]", url.rstrip("/").removesuffix(".git").lower())[-2:])


def _read(file: Path) -> str:
    """Return a plain file's text, or "". Like Git with .gitignore, follow no link."""
    try:
        return file.read_text(errors="replace") if file.is_file() and not file.is_symlink() else ""
    except OSError:
        return ""
