"""This module finds the files that kustomize would read, so that a build can run on a copy."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from webhook.documents.documents import documents_of, read_documents
from webhook.documents.source import FileError, Source
from webhook.manifests.boundary import Boundary
from webhook.manifests.file_paths import display_path, kustomization_files
from webhook.objects.paths import Json

# These keys of a kustomization are in lower case, because kustomize accepts a key in any case.
INCLUDE_KEYS = ("resources", "bases", "components")
_PLUGIN_KEYS = ("generators", "transformers", "validators")
_FILE_KEYS = ("crds", "configurations", "patchesstrategicmerge", "path", "paths", "targetfilepath")
_GENERATOR_DATA_KEYS = ("files", "envs", "env")
_NESTING_KEYS = (
    *("patches", "patchesjson6902", "replacements", "openapi"),
    *("configmapgenerator", "secretgenerator"),
)
_REMOTE = re.compile(r"(git::)?((https?|ssh)://|[\w.-]+@[\w.-]+:|github\.com[/:])")


@dataclass
class References:
    # `files` and `folders` hold real paths, with links resolved.
    files: set[str] = field(default_factory=set)
    # `links` maps each path that goes through a link to its real path.
    links: dict[str, str] = field(default_factory=dict)
    # Each error is a reason why kustomize must not be run.
    errors: list[str] = field(default_factory=list)
    has_plugins: bool = False
    # The kustomizations in these folders have a remote resource or `helmCharts`.
    folders_with_remotes: set[str] = field(default_factory=set)
    # Each pair is an included folder and its plugin base. If the included folder configures
    # plugins, their paths start from the kustomization that runs them, and its folder is the base.
    # Otherwise the base is "".
    folders: list[tuple[str, str]] = field(default_factory=list)


class ReferenceScanner:
    """A scanner follows references, and reads each kustomization once however many include it."""

    def __init__(self, boundary: Boundary) -> None:
        self.boundary = boundary
        self._direct_references = cache(self._read_references)

    def references_of(self, folder: str, kustomization: Json) -> References:
        """Return all that the folder's kustomization refers to, at any depth."""
        total = References()
        for file in kustomization_files(folder):
            self._add_path(total, folder, os.path.basename(file))
        self._scan(total, folder, kustomization)
        visited = set()
        pending = list(total.folders)
        while pending:
            included = pending.pop()
            if included not in visited:
                visited.add(included)
                direct = self._direct_references(*included)
                total.files |= direct.files
                total.links |= direct.links
                total.errors += direct.errors
                total.folders_with_remotes |= direct.folders_with_remotes
                total.has_plugins |= direct.has_plugins
                pending += direct.folders
        total.folders = list(visited)
        return total

    def _read_references(self, folder: str, plugin_base: str) -> References:
        references = References()
        for file in kustomization_files(folder):
            self._add_path(references, folder, os.path.basename(file))
            try:
                self._scan(references, folder, read_kustomization(file, self.boundary), plugin_base)
            except FileError as error:
                references.errors.append(str(error))
        return references

    def _scan(self, references: References, folder: str, value: Any, plugin_base: str = "") -> None:
        """Add the paths in a kustomization, a part of one, or a built-in plugin's configuration."""
        for key, entry in _entries(value):
            references.has_plugins |= key in _PLUGIN_KEYS
            if key == "helmcharts" or (key in INCLUDE_KEYS and is_remote(folder, entry)):
                references.folders_with_remotes.add(folder)
            elif key in _NESTING_KEYS:
                self._scan(references, folder, entry)
            elif type(entry) is not str:
                continue
            elif key in _PLUGIN_KEYS and ("\n" in entry or entry.startswith("{")):
                self._scan_plugins(references, folder, Source("", entry))
            elif key in INCLUDE_KEYS or key in _PLUGIN_KEYS:
                base = folder if key in _PLUGIN_KEYS else plugin_base
                path = self._add_path(references, folder, entry)
                if os.path.isdir(path):
                    references.folders.append((path, base))
                elif base and os.path.isfile(path):
                    self._scan_plugins(references, base, Path(path))
            elif key in _FILE_KEYS and "\n" not in entry:
                self._add_path(references, folder, entry)
            elif key in _GENERATOR_DATA_KEYS:
                path = entry.split("=", 1)[-1] if key == "files" else entry
                self._add_path(references, folder, path)

    def _scan_plugins(self, references: References, folder: str, config: Source | Path) -> None:
        """Add the paths in built-in plugins' configurations, which are inline or in a file."""
        try:
            documents = read_documents(config) if isinstance(config, Path) else documents_of(config)
        except FileError:  # kustomize will refuse the configuration.
            return
        for plugin in (document.value for document in documents):
            if type(plugin) is dict and plugin.get("apiVersion") == "builtin":
                settings = {key: value for key, value in plugin.items() if key not in _PLUGIN_KEYS}
                self._scan(references, folder, settings)

    def _add_path(self, references: References, folder: str, written: str) -> str:
        """Add a path from a kustomization. Return its real path, or "" if it is not to be read."""
        path = os.path.normpath(os.path.join(folder, written.replace("\0", "")))
        # An absolute path, or one whose `..` goes above `/`, would lead kustomize out of the copy.
        from_root = os.path.normpath(os.path.join(folder.lstrip(os.sep), written))
        if from_root.split(os.sep)[0] in ("", os.pardir):
            reason = f"a path in {display_path(folder)} is absolute or outside the repository"
            references.errors.append(reason)
            return ""
        # A URL or a mistyped name is left for kustomize to refuse.
        if not os.path.exists(path):
            return ""
        try:
            real = self.boundary.resolve(path)
        except FileError as error:
            references.errors.append(str(error))
            return ""
        if real != path:
            references.links[path] = real
        if os.path.isfile(real):
            references.files.add(real)
        return real


def is_remote(folder: str, entry: Any) -> bool:
    is_address = type(entry) is str and _REMOTE.match(entry) is not None
    return is_address and not os.path.exists(os.path.join(folder, entry))


def read_kustomization(file: str, boundary: Boundary) -> Json:
    """Return a kustomization's content. Raise FileError if it is invalid or may not be read."""
    boundary.resolve(file)  # A file outside the repository raises FileError here.
    documents = read_documents(Path(display_path(file)))
    if documents and type(documents[0].value) is not dict:
        raise FileError(documents[0].file, documents[0].line(), "a kustomization must be a map")
    return documents[0].value if documents else {}


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each key of a map in lower case, with its value or with each item of its list."""
    if type(value) is not dict:
        return
    for key, entries in value.items():
        for entry in entries if type(entries) is list else [entries]:
            if entry:
                yield key.casefold(), entry
