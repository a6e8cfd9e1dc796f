"""This module puts rendered objects in the place of their files, and notes what did not render."""

from collections import Counter
from dataclasses import replace
from typing import Literal, TypeAlias

from webhook.documents.source import FileError
from webhook.manifests.inputs import CHART_TEMPLATES, Inputs
from webhook.manifests.manifest import Manifest
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.options import RenderOptions
from webhook.rendering.origins import Origins
from webhook.rendering.programs import NeedsFetch, NotInstalled
from webhook.rendering.references import ReferenceScanner
from webhook.rendering.renderer import GITOPS_KINDS, Renderer
from webhook.rendering.roots import RenderJob, jobs_for_inputs, root_jobs

_NOT_BUILT = "so it was not built, and only its own files were read, as they are written"
_NOT_TEMPLATED = "so its templates were not checked"

# The last two states both mean "not checked". "failed" covers every cause that --fetch would not
# remove, such as a build that fails, or a program that is not installed.
BuildState: TypeAlias = Literal["checked", "not fully checked", "needs --fetch", "failed"]


def count_builds(renderer: Renderer) -> Counter[BuildState]:
    """Count each Flux or Argo CD object once, and each other chart or root kustomization."""
    rendered: set[Manifest | RenderJob] = set()
    problems: dict[Manifest | RenderJob, list[object]] = {}
    for job in renderer.jobs:
        unit = job.gitops_object or job
        problems.setdefault(unit, []).extend(filter(None, [job.failure, *job.output_errors]))
        if not job.failure:
            rendered.add(unit)
    for obj, reason in renderer.not_followed:
        problems.setdefault(obj, []).append(reason)
    counts: Counter[BuildState] = Counter()
    for unit, reasons in problems.items():
        if unit in rendered:
            counts["not fully checked" if reasons else "checked"] += 1
        elif any(isinstance(reason, NeedsFetch) for reason in reasons):
            counts["needs --fetch"] += 1
        else:
            counts["failed"] += 1
    return counts


def rendered_inputs(
    written: Inputs, renderer: Renderer, origins: Origins, must_render: bool
) -> Inputs:
    """Return the inputs with each build's output, and an error or a note for each failure."""
    succeeded = [job for job in renderer.jobs if not job.failure]
    failed = [job for job in renderer.jobs if job.failure]
    replaced_files = {file for job in succeeded for file in job.builder.files}
    # The files of a kustomization that failed are still read as they are written.
    replaced_files -= {file for job in failed if not job.is_chart for file in job.builder.files}
    inputs = written.without(replaced_files)
    # A chart's failure is reported below, and already says that its templates were not rendered.
    charts = {origins.file_name(file) for job in failed for file in job.builder.files}
    inputs.passed_over = [
        each
        for each in inputs.passed_over
        if each.cause != CHART_TEMPLATES or each.file not in charts
    ]
    inputs.manifests += [manifest for job in succeeded for manifest in job.output]
    for job in renderer.jobs:
        causes = [f"line {error.line} of its output: {error.cause}" for error in job.output_errors]
        if job.failure:
            causes.append(f"it was not rendered: {job.failure}")
        if job.gitops_object:
            inputs.passed_over += [
                _not_followed(origins, job.gitops_object, cause) for cause in causes
            ]
        elif isinstance(job.failure, NotInstalled):
            inputs.passed_over.append(_not_rendered(origins, job, str(job.failure)))
        else:
            problems = inputs.errors if job.is_named and must_render else inputs.passed_over
            problems += [FileError(origins.file_name(job.file), None, cause) for cause in causes]
    inputs.passed_over += [
        _not_followed(origins, obj, str(why)) for obj, why in renderer.not_followed
    ]
    inputs.passed_over += renderer.unused_components
    inputs.passed_over += [
        _not_followed(origins, manifest, "on standard input, its repository is not known")
        for manifest in written.manifests
        if manifest.kind in GITOPS_KINDS and not manifest.real_path
    ]
    return inputs


def unrendered_inputs(written: Inputs, origins: Origins) -> Inputs:
    """Return the inputs for --no-render, with a note for each thing that would have been built."""
    cause = "--no-render was given"
    scanner = ReferenceScanner(written.boundary)
    jobs = list(jobs_for_inputs(written, RenderOptions(), scanner, Downloads(False)))
    notes = [_not_rendered(origins, job, cause) for job in root_jobs(jobs)]
    gitops_objects = [m for m in written.manifests if m.kind in GITOPS_KINDS and not m.is_patch]
    notes += [_not_followed(origins, obj, cause) for obj in gitops_objects]
    return replace(written, passed_over=written.passed_over + notes)


def _not_rendered(origins: Origins, job: RenderJob, cause: str) -> FileError:
    reason = f"{cause}, {_NOT_TEMPLATED if job.is_chart else _NOT_BUILT}"
    return FileError(origins.file_name(job.file), None, reason)


def _not_followed(origins: Origins, gitops_object: Manifest, cause: str) -> FileError:
    kind = gitops_object.object["kind"]
    # One line of a template may make many objects, so the line alone would not identify one.
    is_templated = gitops_object.build and origins.source_of(gitops_object) is None
    label = f'{kind} "{gitops_object.name}"' if is_templated else f"this {kind}"
    reason = f"what {label} applies is not fully checked: {cause}"
    return FileError(*origins.place(gitops_object), reason)
