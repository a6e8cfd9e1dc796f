"""This module puts rendered objects in the place of their files, and notes what did not render."""

import os
from collections import Counter
from dataclasses import replace
from typing import Literal, TypeAlias

from webhook.documents.source import FileError
from webhook.manifests.file_paths import KUSTOMIZATION_FILES
from webhook.manifests.inputs import CHART_TEMPLATES, Inputs
from webhook.manifests.manifest import Manifest
from webhook.rendering.origins import Origins
from webhook.rendering.programs import NeedsFetch, NotInstalled
from webhook.rendering.renderer import GITOPS_KINDS, Renderer
from webhook.rendering.roots import RenderJob, files_of, root_jobs

_NOT_BUILT = "so it was not built, and only its own files were read, as they are written"
_NOT_TEMPLATED = "so its templates were not checked"
_ON_STANDARD_INPUT = "on standard input, its repository is not known"

# The last two states both mean "not checked". "failed" covers every cause that --fetch would not
# remove, such as a build that fails, or a program that is not installed.
BuildState: TypeAlias = Literal["checked", "not fully checked", "needs --fetch", "failed"]


def count_builds(renderer: Renderer) -> Counter[BuildState]:
    """Count each Flux or Argo CD object once, and each other chart or root kustomization."""
    rendered = {job.gitops_object or job for job in renderer.jobs if not job.failure}
    states: dict[Manifest | RenderJob, BuildState] = dict.fromkeys(rendered, "checked")
    flawed = [job for job in renderer.jobs if job.failure or job.output_errors]
    failures = [(job.gitops_object or job, job.failure) for job in flawed]
    for unit, reason in (*failures, *renderer.not_followed):
        if unit in rendered:
            states[unit] = "not fully checked"
        elif states.get(unit) != "needs --fetch":
            states[unit] = "needs --fetch" if isinstance(reason, NeedsFetch) else "failed"
    return Counter(states.values())


def rendered_inputs(
    written: Inputs, renderer: Renderer, origins: Origins, must_render: bool
) -> Inputs:
    """Return the inputs with each build's output, and an error or a note for each failure."""
    succeeded = [job for job in renderer.jobs if not job.failure]
    failed = [job for job in renderer.jobs if job.failure]
    built_files = files_of(succeeded)
    # The files of a kustomization that failed are still read as they are written.
    inputs = written.without(built_files - files_of(job for job in failed if not job.is_chart))
    inputs.built = {os.path.dirname(f) for f in built_files if f.endswith(KUSTOMIZATION_FILES)}
    # A chart's failure is reported below, and already says that its templates were not rendered.
    repeats = {(origins.file_name(file), CHART_TEMPLATES) for file in files_of(failed)}
    inputs.passed_over = [e for e in inputs.passed_over if (e.file, e.cause) not in repeats]
    inputs.manifests += [manifest for job in succeeded for manifest in job.output]
    named = renderer.downloads.with_names
    for job in renderer.jobs:
        causes = [f"line {error.line} of its output: {error.cause}" for error in job.output_errors]
        if job.failure:
            causes.append(named(f"it was not rendered: {job.failure}"))
        if obj := job.gitops_object:
            inputs.passed_over += [_not_followed(origins, obj, cause) for cause in causes]
        elif isinstance(job.failure, NotInstalled):
            inputs.passed_over.append(_not_rendered(origins, job, str(job.failure)))
        else:
            problems = inputs.errors if job.is_named and must_render else inputs.passed_over
            problems += [FileError(origins.file_name(job.file), None, cause) for cause in causes]
    for obj, reason in renderer.not_followed:
        inputs.passed_over.append(_not_followed(origins, obj, named(str(reason))))
    inputs.passed_over += renderer.unused_components
    for obj in written.manifests:
        if obj.kind in GITOPS_KINDS and not obj.real_path:
            inputs.passed_over.append(_not_followed(origins, obj, _ON_STANDARD_INPUT))
    return inputs


def unrendered_inputs(written: Inputs, renderer: Renderer, origins: Origins) -> Inputs:
    """Return the inputs for --no-render, with a note for each thing that would have been built."""
    cause = "--no-render was given"
    notes = [_not_rendered(origins, job, cause) for job in root_jobs(renderer.input_jobs)]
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
