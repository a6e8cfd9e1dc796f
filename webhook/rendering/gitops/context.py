"""This module has what Flux's and Argo CD's objects share: each names a folder to be applied."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from webhook.documents.source import FileError, Source, read_source
from webhook.manifests.boundary import Boundary
from webhook.manifests.fields import list_at, map_at
from webhook.manifests.file_paths import display_path, is_within
from webhook.manifests.file_search import SUFFIXES
from webhook.objects.paths import Json
from webhook.rendering.builders import Builder
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.gitops.checkout import Checkout, owner_and_name
from webhook.rendering.programs import NotRendered
from webhook.rendering.references import ReferenceScanner


class MissingFolder(NotRendered):
    """An object points to a folder that the working tree does not have."""

    # `doubt` is called once all objects are followed. See `Checkout.why_folder_may_exist`.
    doubt: Callable[[], str | None]


class GitOpsBuild(NamedTuple):
    builder: Builder
    # `name` is that of the object, or of the Application that an ApplicationSet generates.
    name: str
    # `namespace` is the default for the objects that name none.
    namespace: str | None
    # `cluster` is where the build is applied, or "" for the Flux or Argo CD object's own cluster.
    cluster: str
    # These are the entries of Argo CD's `ignoreDifferences` that a sync respects.
    ignored_differences: Sequence[Json] = ()


@dataclass
class GitOpsContext:
    """This class resolves the paths and names in one Flux or Argo CD object.
    Its methods raise NotRendered for what is missing, or is outside the repository."""

    # `checkout` is the object's repository, or a download.
    checkout: Checkout
    scanner: ReferenceScanner
    downloads: Downloads
    # Charts are rendered for this version of Kubernetes.
    version: str | None
    # `find` returns the object that a Flux reference means, or {}.
    find: Callable[[object], Json]
    # Each omission is a sentence for the report, about something that the builds leave out.
    omissions: list[str | NotRendered] = field(default_factory=list)
    # If the object's source is this Git repository, these are the URL and revision that it gives.
    own_source: tuple[str, str] | None = None

    @property
    def repository(self) -> str:
        return self.checkout.top

    def within(self, download: str) -> "GitOpsContext":
        """Return a context for the paths in a download. It adds to the same omissions."""
        scanner = ReferenceScanner(Boundary([download]))
        return replace(self, checkout=Checkout(download), scanner=scanner, own_source=None)

    def git_source(self, url: str, revision: str, path: str) -> "GitOpsContext":
        """Return the context of a Git repository, which is downloaded unless it is this one."""
        if not self.is_this_repository(url, path):
            return self.within(self.downloads.revision(url, revision))
        return replace(self, own_source=(url, revision))

    def is_this_repository(self, url: str, path: str) -> bool:
        """An empty `url` means this repository. `path` is the folder that is wanted from it."""
        remotes, wanted = self.checkout.remotes, owner_and_name(url)
        if not url or wanted in remotes:
            return True
        if wanted[-1] in (each[-1] for each in (*remotes, owner_and_name(self.repository))):
            # A fork has another owner, but so has a stranger's repository with a name as common as
            # "charts". The first folder of the path tells them apart.
            first = os.path.normpath(path.lstrip("/")).split(os.sep)[0]
            return not remotes or bool(self.glob(first))
        # With no Git remote to compare, assume this repository if it has the folder. The top
        # folder is no evidence, since every repository has one.
        return not remotes and any(map(os.path.isdir, self.glob(path) - {self.repository}))

    def folder(self, written: str) -> str:
        path = self.resolve(written)
        if self.own_source:
            self.checkout.deployed.add(self.own_source[1])
        if os.path.isdir(path):
            return path
        # Without Git, `repository` may not be the top, unless the path starts with a folder in it.
        starts = (".git", Path(os.path.relpath(path, self.repository)).parts[0])
        is_top = any(os.path.exists(os.path.join(self.repository, each)) for each in starts)
        has_variable = re.search(r"\$\{|\{\{", written)
        if not (self.own_source and is_top) or has_variable:
            raise NotRendered(f'no folder "{written}" was found in its source')
        error = MissingFolder(f'this checkout has no folder "{written}"')
        error.doubt = partial(self.checkout.why_folder_may_exist, path, *self.own_source)
        raise error

    def note_other_fields(self, value: Json, known: Mapping[str, str]) -> None:
        """Add an omission for each field that is set and not known. `known` maps the path of a map,
        or of a list of maps, to its fields that are followed or that do not change the output."""
        for path, names in known.items():
            steps = path.split(".") if path else []
            for entry in list_at(value, *steps) or [map_at(value, *steps)]:
                self.omissions += [
                    f"it was rendered without its {'.'.join([*steps, str(key)])}"
                    for key, setting in map_at(entry).items()
                    if setting and key not in names.split()
                ]

    def kustomize_overrides(self, settings: Json, fields: Sequence[str], folder: str) -> Json:
        """Return the `fields` that are set, and the `components` that are not to be ignored."""
        components = [
            each
            for each in list_at(settings, "components")
            if not settings.get("ignoreMissingComponents")
            or os.path.exists(self.resolve(str(each), folder))
        ]
        overrides = {key: settings.get(key) for key in fields} | {"components": components}
        return {key: value for key, value in overrides.items() if value}

    def glob(self, pattern: str, start: str | None = None) -> set[str]:
        """Return the paths that a pattern matches. `**` stands for any number of folders."""
        paths = {self.resolve("/" if pattern.startswith("/") else ".", start)}
        for part in filter(None, pattern.split("/")):
            if not re.search(r"[*?[]", part):
                paths = {self.resolve(part, path) for path in paths}
            elif part == "**":
                paths = {folder for path in paths for folder, _, _ in self.walk(path)}
            else:
                listings = (next(self.walk(path), (path, [], [])) for path in paths)
                paths = {
                    os.path.join(folder, name)
                    for folder, folders, names in listings
                    for name in (*folders, *names)
                    if fnmatchcase(name, part)
                }
        return set(filter(os.path.exists, paths))

    def resolve(self, written: str, start: str | None = None) -> str:
        """Return the real path. A leading slash, or no `start`, means the repository's top."""
        start = self.repository if start is None or written.startswith("/") else start
        path = os.path.join(start, written.lstrip("/").replace("\0", ""))
        real = os.path.realpath(path)
        if not (is_within(real, self.repository) and self.scanner.boundary.allows(path)):
            raise NotRendered(f"{written} is outside the repository")
        return real

    def walk(self, top: str) -> Iterator[tuple[str, list[str], list[str]]]:
        """Do as `os.walk` does, but omit .git and the links that lead out of the repository."""
        for folder, folders, names in os.walk(top):
            # Git keeps no empty folder, apart from a submodule that is not checked out.
            if not (folders or names) and os.path.exists(f"{self.repository}/.gitmodules"):
                submodule = os.path.relpath(folder, self.repository)
                self.omissions.append(f"it was rendered without the submodule {submodule}")
            folders[:] = [name for name in folders if name != ".git"]
            links = [name for name in (*folders, *names) if Path(folder, name).is_symlink()]
            for name in sorted(links):
                try:
                    self.scanner.boundary.resolve(os.path.join(folder, name))
                except FileError as error:
                    if name in folders or name.endswith(SUFFIXES):
                        self.omissions.append(str(error))
                    entries = folders if name in folders else names
                    entries.remove(name)
            yield folder, folders, names

    def read_values(self, written: str, start: str | None, is_optional: bool) -> list[Source]:
        """Return a Helm values file in a list, which is empty if an optional file is missing."""
        path = self.resolve(written, start)
        if os.path.isfile(path):
            try:
                return [read_source(Path(display_path(path)))]
            except FileError as error:
                raise NotRendered(str(error)) from None
        if not is_optional:
            raise NotRendered(f"there is no values file {display_path(path)}")
        return []
