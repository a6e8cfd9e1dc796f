"""This module renders a Helm chart, by running `helm template` on a copy of it."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from webhook.documents.source import Source
from webhook.manifests.boundary import Boundary
from webhook.manifests.file_paths import CHART_FILE, display_path
from webhook.objects.kinds import built_in_api_version
from webhook.objects.paths import Json, get
from webhook.rendering import programs
from webhook.rendering.build_failures import explain_failure
from webhook.rendering.builders import Edits, Output, as_json, parse_output
from webhook.rendering.chart_copy import ChartCopy
from webhook.rendering.dependencies import missing_dependencies, read_metadata
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.programs import NotRendered, ProgramFailed

_SOURCE_COMMENT = re.compile(r"^# Source: ([^/\n]+/(.+?))\s*$", re.MULTILINE)
# Helm fails with such a message when a schema refers to a URL or a file that the sandbox denies.
_SCHEMA_NOT_LOADED = re.compile(
    r"specifications of the schema.*(failing loading|dial tcp|permission denied)", re.DOTALL
)
_SKIP_SCHEMA = "--skip-schema-validation"
_SCHEMA_NOTE = "its schema refers to a URL or to a file outside the chart, which is not read"
# These kinds have changed their API version, so charts ask which version a cluster serves.
_KINDS_CHARTS_ASK_ABOUT = (
    "APIService ClusterRole CronJob CustomResourceDefinition DaemonSet Deployment "
    "HorizontalPodAutoscaler Ingress IngressClass MutatingWebhookConfiguration NetworkPolicy "
    "PodDisruptionBudget PriorityClass StatefulSet StorageClass ValidatingWebhookConfiguration"
)


@dataclass
class Chart:
    folder: str
    boundary: Boundary = field(compare=False)
    downloads: Downloads = field(compare=False)
    # Later values override earlier ones.
    values: Sequence[Source | Json]
    namespace: str | None
    kubernetes_version: str | None
    # Only a chart that Flux or Argo CD applies has a release name, or flags for Helm.
    release: str | None = None
    flags: Sequence[str] = ()
    # With `replaces_defaults`, the chart's own values.yaml is left out.
    replaces_defaults: bool = False

    @property
    def is_downloaded(self) -> bool:
        return self.downloads.with_names(self.folder) != self.folder

    def without_own_values(self) -> "Chart":
        """Return the chart without the values that the repository has, in any of its files."""
        flags = [flag for flag in self.flags if not flag.startswith("--set")]
        return replace(self, values=(), flags=flags, replaces_defaults=not self.is_downloaded)

    @property
    def is_library(self) -> bool:
        metadata = read_metadata(os.path.join(self.folder, CHART_FILE), self.boundary)
        return bool(get(metadata, ("type",)) == "library")

    @cached_property
    def files(self) -> frozenset[str]:
        """Return Chart.yaml and the templates. Helm leaves the files in crds/ out of its output."""
        return frozenset(
            os.path.realpath(file)
            for file in self._all_files
            if file.name == CHART_FILE or "templates" in file.relative_to(self.folder).parts
            if self.boundary.allows(str(file))
        )

    @cached_property
    def _all_files(self) -> list[Path]:
        return [Path(folder, name) for folder, _, names in os.walk(self.folder) for name in names]

    def run(self, edits: Edits) -> Output:
        program = programs.find("helm")
        options = [f"--namespace={self.namespace}"] if self.namespace else []
        if self.kubernetes_version:
            options.append(f"--kube-version={self.kubernetes_version}")
        arguments = ["template", *options, *self.flags]
        # Flux and Argo CD give Helm the cluster's API versions. Without those, some charts fall
        # back to versions that Kubernetes has removed.
        if self.release is not None:
            served = [(built_in_api_version(k), k) for k in _KINDS_CHARTS_ASK_ABOUT.split()]
            arguments += [f"--api-versions={each},{each}/{kind}" for each, kind in served if each]
        name = display_path(self.folder)
        with tempfile.TemporaryDirectory(prefix="trimtab-") as scratch:
            chart = Path(os.path.realpath(scratch), "chart")
            try:
                # Values are copied, since Helm splits a file's name at commas and fetches a URL.
                for index, each in enumerate(self.values):
                    file = Path(scratch, f"values-{index}.yaml")
                    data = each.encode(each.text) if isinstance(each, Source) else as_json(each)
                    file.write_bytes(data)
                    arguments.append(f"--values={file}")
                copy = ChartCopy(self.folder, chart, self.boundary, self.downloads)
                if self.replaces_defaults:
                    (chart / "values.yaml").unlink(missing_ok=True)
            except OSError as error:
                raise NotRendered(f"the chart cannot be copied: {error.strerror}") from None

            names = ["--", *filter(None, [self.release]), str(chart)]
            while True:
                try:
                    stdout = programs.run(program, [*arguments, *names], scratch, name)
                    break
                except ProgramFailed as failure:
                    if _SKIP_SCHEMA in arguments or not _SCHEMA_NOT_LOADED.search(failure.message):
                        raise self._explain(failure, copy, options) from None
                arguments.append(_SKIP_SCHEMA)
                copy.notes.append(f"The values of {name} were not validated: {_SCHEMA_NOTE}.")
        output = parse_output(stdout)
        templates = {}
        # A document with no `# Source:` comment comes from the same template as the one before.
        full_name = template = CHART_FILE
        for manifest in output.manifests:
            if match := _SOURCE_COMMENT.search(manifest.document.text):
                full_name, template = match.groups()
            manifest.real_path = _template_file(self.folder, template, self.boundary)
            if self.is_downloaded or os.path.basename(manifest.real_path) == CHART_FILE:
                templates[manifest] = full_name
        return output._replace(notes=copy.notes, templates=templates)

    def _explain(self, failure: ProgramFailed, copy: ChartCopy, options: list[str]) -> NotRendered:
        """Return an error that says why Helm failed, and quotes nothing of Helm's message."""
        for path, reason in copy.left_out.items():
            if f"irregular file {path} " in failure.message:
                return NotRendered(reason)
        files = {
            f"/{file.relative_to(self.folder).as_posix()}": display_path(str(file))
            for file in self._all_files
        }
        command = ["helm", "template", display_path(self.folder), *options]
        for index, values in enumerate(self.values):
            name = values.name if isinstance(values, Source) else "its inline values"
            files[f"{os.sep}values-{index}.yaml"] = name
            if os.path.isfile(name):
                command.append(f"--values={name}")
        error = explain_failure(failure.message, files, command, self.release is not None)
        return NotRendered(f"{error}, after `helm pull --untar`") if self.is_downloaded else error


def _template_file(folder: str, template: str, boundary: Boundary) -> str:
    """Return a template's file or, in a packed or fetched dependency, the parent's Chart.yaml."""
    file = os.path.join(folder, template)
    # A template can print a `# Source:` line of its own, with any path in it.
    if os.path.isfile(file) and boundary.allows(file):
        return os.path.realpath(file)
    if match := re.fullmatch(r"charts/(?P<dependency>[^/]+)/(?P<template>.+)", template):
        for name, alias, _, _, path in missing_dependencies(folder, boundary):
            if path and match["dependency"] in (name, alias):
                return _template_file(path, match["template"], boundary)
    return os.path.join(folder, CHART_FILE)
