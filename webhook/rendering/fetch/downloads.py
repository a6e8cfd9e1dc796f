"""This module downloads charts, Git revisions and files for --fetch, and caches the pinned ones.

A download is a step of its own, outside the sandbox. Its program is given an address, a name and a
version, and no file of the repository. What it brings is as untrusted as the repository.
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from webhook.manifests.file_paths import CHART_FILE, display_path
from webhook.rendering import programs
from webhook.rendering.fetch.process import run_with_limits
from webhook.rendering.programs import NeedsFetch, NotRendered

# What is downloaded can name further downloads, without end.
MAX_DOWNLOADS = 2000
_FILE_NAME = "download.yaml"

# An address is a URL, or Git's short form `user@host:path`. No part may pass for a flag.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>[a-z]+)://(?:\w[^/@\s]*@)?|\w[\w.-]*@(?=[^/]+:))"
    r"(?P<host>\w[\w.-]*(?::\d+(?=/|$))?)(?:[/:][!-~]*)?",
    re.ASCII,
)
_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*", re.ASCII)
_VERSION_RANGE = re.compile(r"[\w .,:+*^~<>=!|-]*", re.ASCII)
_PINNED = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?|[0-9a-f]{40}|sha256:[0-9a-f]{64}")
# urllib would take a login for a part of the host's name. A redirect does not get this header.
_GET_FILE = """
import base64, shutil, sys, urllib.parse, urllib.request
url = urllib.parse.urlsplit(sys.argv[1])
login, _, host = url.netloc.rpartition("@")
request = urllib.request.Request(url._replace(netloc=host).geturl())
if login:
    encoded = base64.b64encode(urllib.parse.unquote_to_bytes(login + ":" * (":" not in login)))
    request.add_unredirected_header("Authorization", b"Basic " + encoded)
with urllib.request.urlopen(request) as response, open(sys.argv[2], "wb") as file:
    shutil.copyfileobj(response, file)
    sys.exit(bool(response.length))  # Bytes that are still due mean that the answer was cut off.
"""
# A download is complete once it has this file. Its .git folder also makes it a repository, which
# no link or path in it may leave.
_MARKER = ".git/trimtab-complete"


class Downloads:
    """Each download returns a path, or raises NotRendered. Threads may share an instance."""

    def __init__(self, is_allowed: bool, progress: Callable[[str], object] = str) -> None:
        self.is_allowed = is_allowed
        self._progress = progress
        self._lock = threading.Lock()
        self._results: dict[str, Future[str]] = {}
        # `_names` maps each download's folder to what a report calls it.
        self._names: dict[str, str] = {}
        self.cancelled = threading.Event()
        self._run = partial(run_with_limits, self.cancelled)
        if is_allowed:
            self._scratch = os.path.realpath(tempfile.mkdtemp(prefix="trimtab-"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def chart(self, url: str, name: str, version: str, is_plain_http: bool = False) -> str:
        """Download a chart. For a registry, `version` may also be a digest."""
        if "${" in url + name + version:
            raise NotRendered("a chart's address, name or version has a variable that is not known")
        if not (_NAME.fullmatch(name) and _VERSION_RANGE.fullmatch(version)):
            raise NotRendered("a chart's name or version is not valid")
        url = url.rstrip("/")
        if not url.startswith("oci://"):
            arguments = [f"--repo={url}", f"--version={version}", name]
        elif version.startswith("sha256:"):
            arguments = [f"{url}/{name}@{version}"]
        else:
            arguments = [f"--version={version}", f"{url}/{name}"]
        if is_plain_http:
            arguments.append("--plain-http")

        def pull(work: Path) -> Path:
            self._run(work, programs.find("helm"), "pull", "--untar", "--untardir=out", *arguments)
            for file in work.glob(f"out/*/{CHART_FILE}"):
                return file.parent
            raise NotRendered("it is not a chart")

        label = f'chart "{name}" {version}'.strip()
        return self._get(url, ("https", "http", "oci"), label, name, version, pull, is_plain_http)

    def revision(self, url: str, revision: str) -> str:
        """Download one revision of a Git repository, without its submodules."""
        revision = revision or "HEAD"
        if not _NAME.fullmatch(revision):
            raise NotRendered("a Git revision is not a branch, a tag or a commit")

        def check_out(work: Path) -> Path:
            # The user's Git settings may name hooks and filters, which the files could then run.
            git = [programs.find("git"), "-c", f"core.hooksPath={os.devnull}"]
            git += ["-c", "core.fsmonitor=false", "--git-dir=git", "--work-tree=out"]
            (work / "out").mkdir()
            (work / "git/info").mkdir(parents=True)
            (work / "git/info/attributes").write_text("* -filter\n")
            self._run(work, *git, "init", "--template=")
            fetch = ("fetch", "--depth=1", "--no-tags", "--no-recurse-submodules")
            self._run(work, *git, *fetch, "--", url, revision)
            self._run(work, *git, "checkout", "--no-recurse-submodules", "FETCH_HEAD")
            return work / "out"

        name = _last_part(url).removesuffix(".git")
        label = f'Git repository "{name}"'
        return self._get(url, ("https", "http", "ssh", None), label, name, revision, check_out)

    def file(self, url: str) -> str:
        """Download a file, which is never cached."""

        def get(work: Path) -> Path:
            (work / "out").mkdir()
            self._run(work, sys.executable, "-I", "-c", _GET_FILE, url, f"out/{_FILE_NAME}")
            return work / "out"

        name = _last_part(url)
        label = f'file "{name}"'
        return f"{self._get(url, ('https', 'http'), label, name, '', get)}/{_FILE_NAME}"

    def with_names(self, text: str) -> str:
        """Return the text with each download's name in the place of its folder."""
        for folder, name in self._names.copy().items():
            if folder in text:
                text = text.replace(os.path.join(folder, _FILE_NAME), name).replace(folder, name)
        return text

    def _get(
        self,
        url: str,
        schemes: tuple[str | None, ...],
        label: str,
        name: str,
        version: str,
        download: Callable[[Path], Path],
        is_plain_http: bool = False,
    ) -> str:
        """Call `download` once in a run, unless the cache has its result. Errors call the download
        `label`, and paths in it start with `name`. The scheme None is Git's `user@host:path`."""
        address = _ADDRESS.fullmatch(url)
        if not address or address["scheme"] not in schemes:
            allowed = ", ".join(filter(None, schemes))
            raise NotRendered(f"the address of {label} is not a URL with one of: {allowed}")
        # Only the host is shown, since any other part of a URL may hold a token.
        label += f" from {address['host']}"
        if not self.is_allowed:
            raise NeedsFetch(f"it needs {label}, which --fetch downloads")
        # The key has all that the program is told, so only that server decides the entry's content.
        key = hashlib.sha256(repr((label, url, version, is_plain_http)).encode()).hexdigest()
        future: Future[str] = Future()
        with self._lock:
            result = self._results.setdefault(key, future)
        if result is future:
            self._show_progress()
            try:
                folder = self._from_cache_or(download, key, bool(_PINNED.fullmatch(version)))
                # A report shows a path below the working directory as a relative one.
                self._names |= {folder: name, display_path(folder): name}
                future.set_result(folder)
            except (NotRendered, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                future.set_exception(NotRendered(f"{label} could not be downloaded: {cause}"))
            finally:
                future.cancel()  # After any other error, this wakes the threads that wait.
            self._show_progress()
        return result.result()

    def _show_progress(self) -> None:
        with self._lock:
            done = sum(each.done() for each in self._results.values())
            self._progress(f"Downloaded {done:,} of {len(self._results):,}")

    def _from_cache_or(self, download: Callable[[Path], Path], key: str, is_pinned: bool) -> str:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        entry = Path(os.path.realpath(cache), "trimtab", "downloads", key)
        if is_pinned and os.path.isfile(entry / _MARKER):
            return os.path.realpath(entry)
        if len(self._results) > MAX_DOWNLOADS:
            raise NotRendered(f"one run makes at most {MAX_DOWNLOADS:,} downloads")
        with tempfile.TemporaryDirectory(dir=self._scratch) as work:
            folder = download(Path(work)).rename(Path(self._scratch, key))
        (folder / _MARKER).parent.mkdir(exist_ok=True)
        (folder / _MARKER).touch()
        if is_pinned:
            # The cache may be read-only, or another run may fill the entry first.
            with suppress(OSError):
                entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=entry.parent) as staging:
                    os.rename(shutil.copytree(folder, f"{staging}/new", symlinks=True), entry)
        return str(folder)


def without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def _last_part(url: str) -> str:
    """Return the last part of an address's path, which leaves out any login and query."""
    return re.split(r"[/:]", re.split(r"[?#]", without_login(url))[0].rstrip("/"))[-1]
