"""This module copies a chart for Helm, which would follow any link in the original."""

import os
import shutil
from pathlib import Path

from webhook.documents.source import FileError
from webhook.manifests.boundary import Boundary
from webhook.manifests.file_paths import display_path
from webhook.rendering.dependencies import missing_dependencies
from webhook.rendering.fetch.downloads import Downloads

_MAX_DEPENDENCY_DEPTH = 8


class ChartCopy:
    """The constructor copies a chart, and adds the dependencies that it lacks under charts/."""

    def __init__(self, folder: str, target: Path, boundary: Boundary, downloads: Downloads) -> None:
        self._boundary = boundary
        self._downloads = downloads
        # `left_out` says why each file or folder could not be copied, by its path in the copy.
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []
        self._copy_chart(folder, target, 0)

    def _copy_chart(self, folder: str, target: Path, depth: int) -> None:
        self._copy(folder, target, {})
        if depth > _MAX_DEPENDENCY_DEPTH:
            return
        # One chart may be listed several times, under aliases.
        missing = missing_dependencies(folder, self._boundary)
        dependencies = {each.folder or (each.name, each.version): each for each in missing}
        for index, (name, _, url, version, path) in enumerate(dependencies.values()):
            (target / "charts").mkdir(exist_ok=True)
            subchart = target / "charts" / f"{name}.{index}"
            if path:
                if not url.startswith("file://"):
                    self.notes.append(f"{display_path(path)} stands for the dependency {name}.")
                self._copy_chart(path, subchart, depth + 1)
            else:
                # Helm unpacks a chart as plain files, so a download has no link to guard against.
                download = self._downloads.chart(url, name, version)
                shutil.copytree(download, subchart, ignore=shutil.ignore_patterns(".git"))

    def _copy(self, path: str, target: Path, copies: dict[str, Path]) -> None:
        """Copy a file or folder. `copies` maps each real path to its copy. A path that is met
        again becomes a link to that copy, so that many links to one file cannot fill the disk."""
        try:
            real = self._boundary.resolve(path)
            if real in copies:
                target.symlink_to(copies[real])
            elif os.path.isdir(real):
                names = sorted(set(os.listdir(real)) - {".git"})
                target.mkdir()
                copies[real] = target
                for name in names:
                    self._copy(os.path.join(real, name), target / name, copies)
            elif os.path.isfile(real):
                copies[real] = shutil.copyfile(real, target)
            else:
                raise FileError(display_path(path), None, "it is neither a file nor a folder")
        except FileError as error:
            self._leave_out(path, target, str(error))
        except OSError as error:
            self._leave_out(path, target, f"{display_path(path)}: {error.strerror}")

    def _leave_out(self, path: str, target: Path, reason: str) -> None:
        """Put a link to /dev/null in place of what was not copied. Helm refuses a chart with such
        a file unless .helmignore lists it, so the build fails only if Helm would have read it."""
        if os.path.isdir(path):
            target.mkdir()
            target /= "left-out"
        target.symlink_to(os.devnull)
        self.left_out[str(target)] = reason
