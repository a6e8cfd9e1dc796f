"""This module runs the program of one download, within limits on time, disk space and memory."""

import os
import re
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from webhook.rendering.programs import NotRendered

TIMEOUT_SECONDS = 120
MAX_BYTES = 256 * 2**20
# Helm holds a whole response in memory, where the limit on files does not see it.
MAX_MEMORY_BYTES = 2 * 2**30

# A Git hook sets variables such as GIT_INDEX_FILE, which would lead Git to the user's repository.
_DROPPED_VARIABLES = re.compile(r"KUBE|HELM_(?!REGISTRY_|CONFIG_)|GIT_(?!SSH|SSL|CONFIG|ASKPASS)")
# Without these, an index could name a downloader plugin, or one of the user's repository aliases.
_EMPTY_HELM_PATHS = ("HELM_PLUGINS", "HELM_CACHE_HOME", "HELM_REPOSITORY_CONFIG")
# This script limits the memory to $0 KiB and runs its arguments. It ends its process group when its
# standard input closes, so that no download goes on after Trimtab, even if Trimtab is killed.
_SUPERVISOR = 'exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) & ulimit -d "$0"; exec "$@" 3<&-'
# A program's message may quote a login, so it only chooses among these causes.
_CAUSES = {
    r"out of memory|cannot allocate|pthread_create|larger than the maximum": "it is too large",
    r"\b40[13]\b[ :]+[A-Za-z]|nauthorized|could not read Username|Permission denied|"
    r"Authentication failed|credential": "it needs a login",
    r"x509|certificate": "the server's certificate is not trusted",
    r"dial tcp|resolve host|onnect to|onnection re|urlopen error": "the server cannot be reached",
    r"improper constraint": "Helm takes only a version or a range of versions",
    r"(?i)not found|find remote ref|not our ref|could not locate|any tags": "it was not found",
}


def run_with_limits(cancelled: threading.Event, work: Path, *command: str) -> None:
    """Run a program in the folder `work`. Raise NotRendered if it fails or exceeds a limit."""
    environment = {k: v for k, v in os.environ.items() if not _DROPPED_VARIABLES.match(k)}
    environment |= {name: str(work / name) for name in _EMPTY_HELM_PATHS}
    environment |= {"GIT_ALLOW_PROTOCOL": "https:http:ssh", "GIT_TERMINAL_PROMPT": "0"}
    environment |= {"KUBECONFIG": os.devnull, "TMPDIR": str(work), "LC_ALL": "C"}
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with (work / "log").open("w+", errors="replace") as log:
        with subprocess.Popen(
            ["/bin/sh", "-c", _SUPERVISOR, str(MAX_MEMORY_BYTES >> 10), *command],
            cwd=work,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            # The program gets its own process group, and no terminal to ask for a password on.
            start_new_session=True,
        ) as process:
            while process.returncode is None:
                if time.monotonic() > deadline or cancelled.is_set():
                    raise NotRendered(f"it did not finish in {TIMEOUT_SECONDS} s")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.25)
                if _size_on_disk(work) > MAX_BYTES:
                    raise NotRendered(f"it is larger than {MAX_BYTES >> 20} MiB")
        if process.returncode:
            log.seek(0)
            message = log.read(2**16)
            causes = (text for pattern, text in _CAUSES.items() if re.search(pattern, message))
            raise NotRendered(next(causes, f"{os.path.basename(command[0])} failed"))


def _size_on_disk(top: Path) -> int:
    size = 0
    for folder, folders, names in os.walk(top):
        for name in (*folders, *names):
            with suppress(OSError):  # The program may remove a file meanwhile.
                size += max(os.lstat(os.path.join(folder, name)).st_size, 4096)
    return size
