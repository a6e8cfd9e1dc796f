"""A builder produces the objects of one build: a chart's, a kustomization's, or plain files'."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, Protocol

from webhook.documents.documents import readable_documents
from webhook.documents.source import FileError, Source, decode, read_source
from webhook.manifests.file_paths import display_path
from webhook.manifests.manifest import Manifest
from webhook.manifests.unpacking import NotAnObject, manifests_in

# `fix` tests its edits before it writes them. `Edits` maps a file's real path to its new content.
Edits = Mapping[str, bytes]


class Output(NamedTuple):
    # Each manifest's `real_path` is the file that it comes from, if that is known.
    manifests: list[Manifest]
    # Each document that is not a Kubernetes object gives an error.
    errors: list[FileError]
    # The notes say how the build was run, and the report prints them.
    notes: Sequence[str] = ()
    # `templates` names the source of each manifest that comes from someone else's chart or base.
    templates: Mapping[Manifest, str] = MappingProxyType({})


class Builder(Protocol):
    """A builder's paths are absolute, with links resolved."""

    folder: str

    @property
    def files(self) -> frozenset[str]:
        """Return the build's source files. The output is checked in their place."""

    def run(self, edits: Edits) -> Output:
        """Return the build's objects, or raise NotRendered or FileError."""


@dataclass
class PlainFiles:
    folder: str
    files: frozenset[str]

    def run(self, edits: Edits) -> Output:
        manifests = []
        for file in sorted(self.files):
            name = display_path(file)
            source = decode(edits[file], name) if file in edits else read_source(Path(name))
            for manifest in parse_output(source).manifests:
                manifest.real_path = file
                manifests.append(manifest)
        return Output(manifests, [])


def as_json(*documents: object) -> bytes:
    """Return the content of a file that kustomize and Helm can read."""
    text = "\n---\n".join(json.dumps(each, ensure_ascii=False) for each in documents)
    return text.encode(errors="replace")


def parse_output(source: Source) -> Output:
    documents, errors = readable_documents(source)
    objects = list(manifests_in(documents))
    errors += [each for each in objects if isinstance(each, NotAnObject)]
    return Output([each for each in objects if isinstance(each, Manifest)], errors)


def holds_only_manifests(file: str) -> bool:
    try:
        output = parse_output(read_source(Path(file)))
    except FileError:  # The error is reported where the file is read as a plain input.
        return False
    return bool(output.manifests) and not output.errors
