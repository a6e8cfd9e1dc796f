"""This module puts local files in the place of a kustomization's remote resources and charts.

kustomize then needs neither the network nor `--enable-helm`, with which a kustomization could give
Helm any flag, including one that runs a program.
"""

import os
import re
from pathlib import Path
from urllib.parse import parse_qs

from webhook.documents.source import Source, read_source
from webhook.manifests.boundary import Boundary
from webhook.manifests.fields import list_at, map_at, text_at
from webhook.manifests.file_paths import CHART_FILE, display_path, kustomization_files
from webhook.manifests.file_search import SUFFIXES
from webhook.objects.paths import Json
from webhook.rendering.builders import as_json
from webhook.rendering.chart import Chart
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.programs import NotRendered
from webhook.rendering.references import (
    INCLUDE_KEYS,
    References,
    ReferenceScanner,
    is_remote,
    read_kustomization,
)

# kustomize ends a repository's address after `_git/NAME`, at `//`, after `.git`, or else after the
# second part of the path.
_GIT_BASE = re.compile(
    r"(?P<repository>(?:\w+://[^/]+/|[^/]+:)(?:.*?_git/[^/]+|.+?(?=//)|.+?\.git(?=/|$)|[^/]+/[^/]+))"
    r"/*(?P<path>.*)"
)


class RemoteBases:
    """After `replace_in`, the public attributes say what the copy of a build must have."""

    def __init__(self, downloads: Downloads, version: str | None, inflates_charts: bool) -> None:
        self._downloads = downloads
        self._version = version
        self._inflates_charts = inflates_charts
        self._visited: set[str] = set()
        self.references: list[References] = []
        # `files` has the content of each file that is new or changed, by its path.
        self.files: dict[str, bytes] = {}
        # `names` says what a report calls each new file.
        self.names: dict[str, str] = {}

    def replace_in(self, folder: str, content: Json, found: References, boundary: Boundary) -> Json:
        """Return the folder's kustomization without remote parts, and rewrite those it includes."""
        if found.errors:
            raise NotRendered(found.errors[0])
        self.references.append(found)
        self._visited.add(folder)
        for other in sorted(found.folders_with_remotes - self._visited):
            self._visited.add(other)
            for file in kustomization_files(other):
                local = self._made_local(other, read_kustomization(file, boundary), boundary)
                self.files[os.path.realpath(file)] = as_json(local)
        return self._made_local(folder, content, boundary)

    def _made_local(self, folder: str, content: Json, boundary: Boundary) -> Json:
        content = dict(content)
        for key, entries in content.items():
            if key.casefold() in INCLUDE_KEYS and type(entries) is list:
                content[key] = [
                    self._download(folder, each) if is_remote(folder, each) else each
                    for each in entries
                ]
        if self._inflates_charts and list_at(content, "helmCharts"):
            charts = map(map_at, content.pop("helmCharts"))
            files = [self._inflate(folder, content, chart, boundary) for chart in charts]
            content["resources"] = [*list_at(content, "resources"), *files]
        return content

    def _download(self, folder: str, entry: str) -> str:
        """Return a path from `folder` to the download of a remote file or base."""
        address, _, query = entry.removeprefix("git::").partition("?")
        if address.startswith("http") and address.endswith(SUFFIXES):
            file = self._downloads.file(entry)
            return self._add_file(folder, Path(file).read_bytes(), self._downloads.with_names(file))
        match = _GIT_BASE.fullmatch(re.sub(r"^github\.com[/:]", "https://github.com/", address))
        if not match:
            raise NotRendered("a remote base names no Git repository")
        parameters = parse_qs(query)
        revision = (parameters.get("ref") or parameters.get("version") or [""])[0]
        top = self._downloads.revision(match["repository"], revision)
        boundary = Boundary([top])
        base = boundary.resolve(os.path.join(top, match["path"].replace("\0", "")))
        files = kustomization_files(base)
        if not files:
            raise NotRendered(f"the remote base {base} has no kustomization")
        if base not in self._visited:
            content = read_kustomization(files[0], boundary)
            found = ReferenceScanner(boundary).references_of(base, content)
            local = self.replace_in(base, content, found, boundary)
            self.files[os.path.realpath(files[0])] = as_json(local)
        return os.path.relpath(base, folder)

    def _inflate(self, folder: str, kustomization: Json, entry: Json, boundary: Boundary) -> str:
        """Render an entry of `helmCharts`, and return the name of a file that has the output."""

        def resolve(*parts: str) -> str:
            return boundary.resolve(os.path.join(folder, *parts).replace("\0", ""))

        def read(name: object) -> Source:
            is_url = is_remote(folder, name)
            file = self._downloads.file(str(name)) if is_url else resolve(str(name))
            return read_source(Path(display_path(file)))

        name, url, version = (str(entry.get(key) or "") for key in ("name", "repo", "version"))
        if entry.get("nameTemplate") or entry.get("valuesMerge") not in (None, "override"):
            raise NotRendered("Trimtab does not follow nameTemplate or valuesMerge in helmCharts")
        home = text_at(kustomization, "helmGlobals", "chartHome") or "charts"
        path = resolve(home, f"{name}-{version}" if url and version else "", name)
        values: list[Source | Json] = [*map(read, filter(None, [entry.get("valuesFile")]))]
        values += [map_at(entry, "valuesInline")]
        values += map(read, list_at(entry, "additionalValuesFiles"))
        if url and not os.path.isdir(path):
            path = self._downloads.chart(url, name, version)
            boundary = Boundary([path])
        if not os.path.isfile(os.path.join(path, CHART_FILE)):
            raise NotRendered(f"helmCharts names {display_path(path)}, which is no chart")
        switches = {"includeCRDs": "include-crds", "skipTests": "skip-tests"}
        switches["skipHooks"] = "no-hooks"
        flags = [f"--{flag}" for key, flag in switches.items() if entry.get(key)]
        flags += [f"--api-versions={each}" for each in list_at(entry, "apiVersions")]
        namespace = text_at(entry, "namespace") or text_at(kustomization, "namespace") or None
        kubernetes = text_at(entry, "kubeVersion") or self._version
        release = text_at(entry, "releaseName") or "release-name"
        settings = (values, namespace, kubernetes, release, flags)
        chart = Chart(path, boundary, self._downloads, *settings)
        objects = [manifest.written_object for manifest in chart.run({}).manifests]
        return self._add_file(folder, as_json(*objects), name)

    def _add_file(self, folder: str, content: bytes, name: str) -> str:
        # The file lies beside the kustomization, since kustomize reads no file outside its folder.
        file = os.path.join(folder, f".trimtab-{len(self.names)}.yaml")
        self.files[file] = content
        self.names[file] = name
        return os.path.basename(file)
