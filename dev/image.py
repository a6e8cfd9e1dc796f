"""Builds the image with buildah, where there is no container engine or registry.

The base is Debian with Python, made by debootstrap from this machine's apt mirror. Needs root.
"""

import platform
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from dev.binaries import CACHE

ROOT = Path(__file__).parent.parent

# Its Python is 3.11.
_SUITE = "bookworm"


class Buildah:
    """With image storage of its own, in `folder`."""

    def __init__(self, folder: Path) -> None:
        if not (shutil.which("buildah") and shutil.which("debootstrap")):
            raise RuntimeError("install buildah and debootstrap, which the image's tests need")
        storage = [f"--root={folder / 'images'}", f"--runroot={folder / 'run'}"]
        self.argv = ["buildah", "--storage-driver=vfs", *storage]

    def __call__(self, *args: str) -> str:
        return _output(*self.argv, *args)

    def build(self, tag: str) -> None:
        base = self("from", "scratch")
        self("add", base, str(_base_root()), "/")
        self("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", base)
        self("commit", "--rm", base, "trimtab-base")
        flags = ["--isolation=chroot", "--build-arg=BASE=localhost/trimtab-base", f"--tag={tag}"]
        self("build", *flags, str(ROOT))


def _base_root() -> Path:
    root = CACHE / f"base-{_SUITE}-{platform.machine()}"
    if not (root / ".complete").exists():
        shutil.rmtree(root, ignore_errors=True)
        packages = "--include=python3,python3-venv"
        _output("debootstrap", "--variant=minbase", packages, _SUITE, str(root), *_mirror())
        shutil.rmtree(root / "var/cache/apt")
        (root / ".complete").touch()
    # pip in the build must find, and trust, the same index as pip on this machine.
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/pip-ca.pem")
    settings = _output(sys.executable, "-m", "pip", "config", "list").splitlines()
    index = [line.partition("=")[2].strip("'") for line in settings if ".index-url=" in line]
    lines = ["[global]", "cert = /etc/pip-ca.pem", *(f"index-url = {url}" for url in index[:1])]
    (root / "etc/pip.conf").write_text("\n".join(lines) + "\n")
    return root


def _mirror() -> list[str]:
    """None on a machine that is not Debian, which leaves debootstrap its default."""
    fields = "--format=$(REPO_URI)"
    return _output("apt-get", "indextargets", fields, "Label: Debian").split()[:1]


def _output(*argv: str) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, timeout=900)
    if done.returncode:
        raise RuntimeError(f"{' '.join(argv)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout.strip()
