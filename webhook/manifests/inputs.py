"""This module reads the files and folders that the user named, and notes what it leaves out."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from webhook.documents.documents import Document, readable_documents
from webhook.documents.source import FileError, Source, read_source, read_stream
from webhook.manifests.boundary import LINK_LEADS_OUT, Boundary
from webhook.manifests.file_paths import CHART_FILE, KUSTOMIZATION_FILES, display_path
from webhook.manifests.file_search import Excludes, find_files, has_template_suffix
from webhook.manifests.kustomize import Layout
from webhook.manifests.manifest import Manifest
from webhook.manifests.openshift import template_objects
from webhook.manifests.unpacking import NotAnObject, manifests_in

CHART_TEMPLATES = "its templates were not rendered"
STDIN_NAME = "<stdin>"
_NO_MANIFEST = "not a manifest"
_TEMPLATE = "an unrendered template"
_LINK = "a link to a folder"
_OUTWARD_LINK = "a link that leads out"
_RENDER = "it is an unrendered template; render it first, as in `helm template . | trimtab check -`"
_HELM_EXPRESSION = re.compile(r"\{\{[^{}\n]{0,200}\.(Values|Release|Chart|Capabilities)\b")
# `{{` or `{%` is outside any string if it stands where YAML expects a key or a value.
_UNQUOTED_BRACES = re.compile(r"(^[ \t]*|[:-] +)\{[{%]", re.MULTILINE)
_TYPE_FIELD = re.compile(r"\b(apiVersion|kind)\"?\s*:")
# Other tools write `kind: pipeline` or `apiVersion: 1`, which no Kubernetes object has.
_TOP_TYPE_FIELD = re.compile(
    r"""^[{"']*(apiVersion["']?\s*:(?![ "']*\d)|kind["']?\s*:(?![ "']*[a-z]))""", re.MULTILINE
)
# Terraform's templatefile() has directives such as `%{ if x }`, and expressions such as `${x}`.
_TERRAFORM_SYNTAX = re.compile(r"%\{~?\s*(if|for)\b|^[ \t]*\$\{", re.MULTILINE)
# A template may have an object's kind and name as plain text.
_PLAIN_NAME = re.compile(
    r"""^kind: (\w+)\s*?\nmetadata:\s*?\n(?:[ {].*\n)*?  name: ["']?([-.\w]+)["']?\s*?$""",
    re.MULTILINE,
)


class InputFile(NamedTuple):
    display_name: str
    # A file is named if the command line has the file itself, and not just a folder above it.
    is_named: bool


@dataclass
class Inputs:
    layout: Layout
    # The keys of `files`, and the `folders` that the user named, are real paths.
    files: dict[str, InputFile]
    folders: set[str]
    excludes: Excludes
    boundary: Boundary
    # `sources` maps the display name of each file that holds manifests to its text.
    sources: dict[str, Source] = field(default_factory=dict)
    manifests: list[Manifest] = field(default_factory=list)
    errors: list[FileError] = field(default_factory=list)
    # A file is passed over if it may hold a manifest, and was not checked.
    passed_over: list[FileError] = field(default_factory=list)
    # `skip_reasons` says, by display name, why a file gave no object.
    skip_reasons: dict[str, str] = field(default_factory=dict)
    # `built` has the folders of the kustomizations that a build has applied.
    built: set[str] = field(default_factory=set)
    # This maps a Chart.yaml's display name to the kinds and names that its templates spell out.
    template_names: dict[str, set[tuple[str, str]]] = field(default_factory=dict)

    @property
    def has_gaps(self) -> bool:
        return bool(self.errors or self.passed_over)

    @property
    def has_several_paths(self) -> bool:
        return len(self.folders) > 1 or any(file.is_named for file in self.files.values())

    def unbuilt_roots(self, written: Manifest) -> frozenset[str]:
        """Return the root kustomizations that include a file's object, and were not built."""
        return written.builds - self.built

    @property
    def skipped(self) -> Counter[str]:
        return Counter(self.skip_reasons.values())

    def without(self, real_paths: set[str]) -> "Inputs":
        """Return a copy that has no object, error or skip reason from these files."""
        names = {self.files[path].display_name for path in real_paths if path in self.files}
        return replace(
            self,
            manifests=[each for each in self.manifests if each.real_path not in real_paths],
            errors=[error for error in self.errors if error.file not in names],
            passed_over=[error for error in self.passed_over if error.file not in names],
            skip_reasons={n: reason for n, reason in self.skip_reasons.items() if n not in names},
        )


def read_inputs(paths: Sequence[str], exclude: Iterable[str] = ()) -> Inputs:
    """Read files, folders, and `-` for standard input. An unreadable file only adds an error."""
    inputs = _list_files(paths, exclude)
    patch_files = inputs.layout.patch_files
    for real_path, (name, is_named) in inputs.files.items():
        try:
            source = read_source(Path(name)) if real_path else _standard_input()
            reason = _add_file(inputs, source, real_path, is_named, real_path in patch_files)
            if reason:
                inputs.skip_reasons[name] = reason
        except FileError as error:
            inputs.errors.append(error)
    return inputs


def _list_files(paths: Sequence[str], exclude: Iterable[str]) -> Inputs:
    """Return inputs that list the files to read, and have no manifests yet."""
    errors: list[FileError] = []
    all_files: dict[str, InputFile] = {}
    boundary = Boundary(paths)
    folders, folder_links, outward_links = [], [], []
    for path in paths:
        if path == "-":
            all_files[""] = InputFile(STDIN_NAME, True)
        elif not boundary.allows_named(path):
            errors.append(FileError(path, None, LINK_LEADS_OUT))
        elif os.path.isdir(path):
            folders.append(path)
            for name in find_files(path, errors.append):
                if os.path.islink(name) and not boundary.allows(name):
                    outward_links.append(name)
                elif os.path.isdir(name):
                    folder_links.append(name)
                else:
                    all_files.setdefault(os.path.realpath(name), InputFile(name, False))
        else:
            all_files[os.path.realpath(path)] = InputFile(os.path.normpath(path), True)
    real_folders = set(map(os.path.realpath, folders))
    excludes = Excludes(exclude, [*map(os.path.abspath, folders), *real_folders])
    # The layout also gets the excluded files: an excluded overlay can make a fix to a base unsafe.
    inputs = Inputs(Layout(all_files, boundary), {}, real_folders, excludes, boundary)
    inputs.errors = [error for error in errors if not excludes(error.file)]
    for real_path, file in all_files.items():
        if real_path and excludes(file.display_name):
            inputs.skip_reasons[file.display_name] = "excluded"
        else:
            inputs.files[real_path] = file
    inputs.skip_reasons |= dict.fromkeys(outward_links, _OUTWARD_LINK)
    link_errors = [FileError(name, None, LINK_LEADS_OUT) for name in outward_links]
    link_errors += inputs.layout.outward_links
    inputs.passed_over += [error for error in link_errors if not excludes(error.file)]
    for name in folder_links:
        inputs.skip_reasons[name] = _LINK
        if not (excludes(name) or any(map(Path(name).resolve().is_relative_to, real_folders))):
            inputs.passed_over.append(FileError(name, None, f"{_LINK}; name it to have it read"))
    return inputs


def _standard_input() -> Source:
    source = read_stream(sys.stdin.buffer, STDIN_NAME) if sys.stdin else Source(STDIN_NAME, "")
    if not source.text:
        # Empty input is an error, so that a pipeline whose first command failed does not pass.
        raise FileError(STDIN_NAME, None, "it is empty; did the command before it fail?")
    return source


def _add_file(
    inputs: Inputs, source: Source, real_path: str, is_named: bool, is_patch: bool
) -> str | None:
    """Add the file's objects to the inputs, or return the reason why the file is skipped."""
    file_name = os.path.basename(source.name)
    if not is_named and "{{" in source.text and (chart := _chart_of(Path(real_path))):
        name = inputs.files[chart].display_name if chart in inputs.files else display_path(chart)
        inputs.passed_over.append(FileError(name, None, CHART_TEMPLATES))
        found = _PLAIN_NAME.finditer(source.text)
        inputs.template_names.setdefault(name, set()).update((m[1].lower(), m[2]) for m in found)
        return _TEMPLATE
    if not is_named and has_template_suffix(file_name):
        if file_name.endswith(".jsonnet") or _TYPE_FIELD.search(source.text):
            inputs.passed_over.append(FileError(source.name, None, _TEMPLATE))
        return _TEMPLATE
    documents, syntax_errors = readable_documents(source)
    if syntax_errors and not _is_template(source.text, syntax_errors[0].line or 1):
        is_listed = is_named or real_path in inputs.layout.builds
        if not (is_listed or file_name in KUSTOMIZATION_FILES or _may_be_manifest(source.text)):
            return _NO_MANIFEST
        raise syntax_errors[0]
    is_template = bool(syntax_errors)
    if is_template:
        documents = _plain_documents(inputs, source, documents, syntax_errors, is_named)
    elif file_name in KUSTOMIZATION_FILES:
        return "a kustomization"
    elif not documents:
        return "empty"
    objects = objects_of(documents)
    manifests = [each for each in objects if isinstance(each, Manifest)]
    errors = [each for each in objects if isinstance(each, NotAnObject)]
    is_for_kubernetes = manifests or any(error.looks_like_manifest for error in errors)
    must_be_manifests = is_for_kubernetes or (is_named and file_name != CHART_FILE)
    if must_be_manifests and not (is_patch or is_template):
        inputs.errors += errors
    elif not manifests:
        return _TEMPLATE if is_template else _NO_MANIFEST
    folder = os.path.dirname(real_path)
    builds = frozenset(inputs.layout.builds.get(real_path, ()))
    for manifest in manifests:
        manifest.real_path = real_path
        manifest.folder = folder
        manifest.builds = builds
        manifest.is_patch = is_patch
        manifest.has_variables |= is_template
    inputs.manifests += manifests
    inputs.sources[source.name] = source
    return None


def objects_of(documents: list[Document]) -> list[Manifest | NotAnObject]:
    """Return the objects in one file's documents, with those inside OpenShift Templates."""
    if len(documents) > 1:
        documents = [document for document in documents if not _is_helm_pull_notice(document)]
    return [each for outer in manifests_in(documents) for each in (outer, *template_objects(outer))]


def _plain_documents(
    inputs: Inputs,
    source: Source,
    documents: list[Document],
    syntax_errors: list[FileError],
    is_named: bool,
) -> list[Document]:
    """Return a template's plain documents, and report the others in `inputs`."""
    plain = []
    lines = [error.line or 1 for error in syntax_errors]
    for document in documents:
        if any(mark in document.text for mark in ("{{", "{%", "%{")):
            lines.append(document.line())
        else:
            plain.append(document)
    if is_named:
        inputs.errors.append(FileError(source.name, syntax_errors[0].line, _RENDER))
    elif plain and _TYPE_FIELD.search(source.text):
        inputs.passed_over += [FileError(source.name, line, _TEMPLATE) for line in sorted(lines)]
    elif _TYPE_FIELD.search(source.text):
        inputs.passed_over.append(FileError(source.name, None, _TEMPLATE))
    return plain


def _is_helm_pull_notice(document: Document) -> bool:
    """Return whether the document is the two lines that Helm prints before a registry's chart."""
    return type(document.value) is dict and document.value.keys() == {"Pulled", "Digest"}


def _chart_of(file: Path) -> str | None:
    """Return the Chart.yaml that a template belongs to, which for a subchart is its parent's."""
    chart = None
    for folder in file.parents:
        is_part = folder.name == ("charts" if chart else "templates")
        if is_part and (folder.parent / CHART_FILE).is_file():
            chart = str(folder.parent / CHART_FILE)
    return chart


def _is_template(text: str, error_line: int) -> bool:
    """Return whether template syntax is why the text does not parse."""
    if _TERRAFORM_SYNTAX.search(text):
        return True
    if "{{" not in text and "{%" not in text:
        return False
    # Alerting rules and dashboards have braces in strings. So look for a Helm expression, or for
    # unquoted braces on the error's line or the line before it.
    near_error = text.split("\n", error_line)[max(0, error_line - 2) : error_line]
    return bool(_HELM_EXPRESSION.search(text) or _UNQUOTED_BRACES.search("\n".join(near_error)))


def _may_be_manifest(text: str) -> bool:
    """Return whether text that does not parse has an apiVersion or kind where an object would."""
    return bool(_TOP_TYPE_FIELD.search(text)) or len(set(_TYPE_FIELD.findall(text))) > 1
