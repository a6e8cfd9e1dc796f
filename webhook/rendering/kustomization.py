"""This module renders a kustomization, by running kustomize on a copy of its files.

In a copy, the top kustomization can be changed as Flux and Argo CD change it, and made to
annotate each object with its source file. `fix` tries its edits there too.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from webhook.documents import yaml_values
from webhook.documents.errors import ParseError
from webhook.documents.source import FileError, Source
from webhook.manifests.fields import list_at, text_at
from webhook.manifests.file_paths import display_path, is_within, kustomization_files, repository_of
from webhook.manifests.manifest import Manifest
from webhook.objects.paths import Json, get
from webhook.rendering import programs
from webhook.rendering.build_failures import explain_failure
from webhook.rendering.builders import Edits, Output, as_json, parse_output
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.programs import NotRendered, ProgramFailed
from webhook.rendering.references import References, ReferenceScanner, read_kustomization
from webhook.rendering.remote_bases import RemoteBases
from webhook.rendering.sandbox import confines_files
from webhook.rendering.variables import FluxVariables

_ORIGIN = "config.kubernetes.io/origin"
_UNRESTRICTED = "--load-restrictor=LoadRestrictionsNone"
_RESTRICTION_NOTE = (
    "Some kustomizations read files outside their folder. Flux allows that, but kubectl and Argo "
    f"CD need {_UNRESTRICTED}."
)


@dataclass
class Kustomization:
    """This builder renders a folder with kustomize. `overrides` can stand in for its file."""

    folder: str
    scanner: ReferenceScanner = field(compare=False)
    downloads: Downloads = field(compare=False)
    # The charts in `helmCharts` are rendered for this version of Kubernetes.
    kubernetes_version: str | None
    # Each override sets a field of the kustomization, or is added to it if it is a list or a map.
    overrides: Json = field(default_factory=dict)
    # Only Flux sets `readable_folder`. It lets a build read any file there, but not use Helm.
    readable_folder: str | None = None
    # Flux substitutes these values for `${NAME}` in the output.
    variables: FluxVariables | None = None

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(self._content_and_references[1].files)

    @property
    def is_component(self) -> bool:
        return self._content_and_references[0].get("kind") == "Component"

    @cached_property
    def _content_and_references(self) -> tuple[Json, References]:
        """Return the kustomization with the overrides made, and the files that it refers to."""
        files = kustomization_files(self.folder)
        try:
            content = read_kustomization(files[0], self.scanner.boundary) if files else {}
        except FileError as error:
            allowed = set(filter(self.scanner.boundary.allows, files))
            return {}, References(allowed, errors=[str(error)])
        for key, override in self.overrides.items():
            own = content.get(key)
            if type(own) is type(override) is dict:
                override = own | override
            # Flux and Argo CD replace an image's entry. Two entries would apply one after another.
            if key == "images" and type(own) is type(override) is list:
                names = {text_at(image, "name") for image in override}
                own = [image for image in own if text_at(image, "name") not in names]
            content[key] = own + override if type(own) is type(override) is list else override
        return content, self.scanner.references_of(self.folder, content)

    def run(self, edits: Edits) -> Output:
        program = programs.find("kustomize", "kubectl")
        content, references = self._content_and_references
        remote = RemoteBases(self.downloads, self.kubernetes_version, not self.readable_folder)
        content = remote.replace_in(self.folder, content, references, self.scanner.boundary)
        name = display_path(self.folder)
        arguments = ["build" if Path(program).stem == "kustomize" else "kustomize"]
        # A patch can make a plugin read any file. So with plugins, kustomize's own restriction is
        # lifted only if the sandbox denies other files.
        has_plugins = any(each.has_plugins for each in remote.references)
        top = self.readable_folder or repository_of(self.folder)
        outside = [file for file in self.files if not (top and is_within(file, top))]
        if self.readable_folder and outside:
            raise NotRendered(f"{display_path(min(outside))} is outside the repository")
        may_lift_restriction = not outside and (not has_plugins or confines_files(program))
        if self.readable_folder and may_lift_restriction:
            arguments.append(_UNRESTRICTED)
        notes = []
        own_metadata = list_at(content, "buildMetadata")
        # An empty kustomization gets no `buildMetadata`, so that kustomize still refuses it.
        if any(content[key] is not None for key in content.keys() - {"apiVersion", "kind"}):
            content["buildMetadata"] = [*own_metadata, "originAnnotations"]
        with tempfile.TemporaryDirectory(prefix="trimtab-") as scratch:
            scratch = os.path.realpath(scratch)
            copy = _copy_files(self.folder, as_json(content), remote, edits, scratch)
            while True:
                try:
                    stdout = programs.run(program, [*arguments, copy], scratch, name)
                    break
                except ProgramFailed as failure:
                    # The Flux object that applies a root may be elsewhere, or in its output.
                    is_restricted = "security; file" in failure.message
                    if not (is_restricted and may_lift_restriction) or _UNRESTRICTED in arguments:
                        paths = (*self.files, *(folder for folder, _ in references.folders))
                        files = {scratch + path: display_path(path) for path in paths}
                        command = [Path(program).name, *arguments, name]
                        has_overrides = bool(self.overrides)
                        raise explain_failure(
                            failure.message, files, command, has_overrides
                        ) from None
                arguments.append(_UNRESTRICTED)
                notes.append(_RESTRICTION_NOTE)
        text = self.variables.substitute(stdout.text) if self.variables else stdout.text
        output = parse_output(Source(stdout.name, text))
        templates = {}
        for manifest in output.manifests:
            path = self._take_origin(manifest, "originAnnotations" in own_metadata)
            own_files = (file for file in (path, os.path.realpath(path)) if file in self.files)
            manifest.real_path = next(own_files, "")
            manifest.has_variables = self.variables is not None
            if (template := remote.names.get(path) or self.downloads.with_names(path)) != path:
                templates[manifest] = template
        return output._replace(notes=notes, templates=templates)

    def _take_origin(self, manifest: Manifest, keep_annotation: bool) -> str:
        """Return the path that the origin annotation names, or "", and remove the annotation."""
        metadata = manifest.object["metadata"]
        annotation = get(metadata, ("annotations", _ORIGIN))
        if type(annotation) is not str:
            return ""
        if not keep_annotation:
            others = {k: v for k, v in metadata.pop("annotations").items() if k != _ORIGIN}
            if others:
                metadata["annotations"] = others
        try:
            origin = yaml_values.load(annotation, embedded=True).value
        except ParseError:
            return ""
        path = str(get(origin, ("path",)) or get(origin, ("configuredIn",))).replace("\0", "")
        return os.path.normpath(os.path.join(self.folder, path))


def _copy_files(folder: str, top: bytes, remote: RemoteBases, edits: Edits, scratch: str) -> str:
    """Copy a build's files into `scratch`, and return its folder there. `top` is written as
    the folder's kustomization."""

    def path_in_copy(path: str) -> Path:
        copy = Path(scratch, *Path(path).parts[1:])
        copy.parent.mkdir(parents=True, exist_ok=True)
        return copy

    try:
        for references in remote.references:
            for file in references.files:
                shutil.copyfile(file, path_in_copy(file))
                if file in edits:
                    path_in_copy(file).write_bytes(edits[file])
            for included, _ in references.folders:
                path_in_copy(included).mkdir(exist_ok=True)
            for link, real in sorted(references.links.items()):
                if not os.path.lexists(path_in_copy(link)):
                    path_in_copy(link).symlink_to(path_in_copy(real))
        for file, content in remote.files.items():
            path_in_copy(file).write_bytes(content)
        files = kustomization_files(folder) or [os.path.join(folder, "kustomization.yaml")]
        path_in_copy(files[0]).write_bytes(top)
        return str(path_in_copy(folder))
    except OSError as error:
        raise NotRendered(f"{error.filename}: {error.strerror}") from None
