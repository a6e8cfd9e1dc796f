"""This module turns the inputs as they are written into the inputs as they will be applied.

So that a check of plain files starts quickly, `renderer` and `outcome` are imported only when the
inputs have something to render, and `roots` only for its types.
"""

import os
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from webhook.engine.findings import Finding
from webhook.errors import UserError
from webhook.manifests.file_paths import CHART_FILE, KUSTOMIZATION_FILES
from webhook.manifests.inputs import Inputs
from webhook.manifests.manifest import Manifest
from webhook.rendering.options import RenderOptions
from webhook.rendering.origins import Origins

if TYPE_CHECKING:
    from webhook.rendering.outcome import BuildState
    from webhook.rendering.roots import RenderJob


class AppliedInputs(NamedTuple):
    # `inputs` has the rendered objects in the place of their source files.
    inputs: Inputs
    # `jobs` has only the builds that succeeded.
    render_jobs: list["RenderJob"]
    origins: Origins
    # `build_counts` counts releases and other builds. It is empty with --no-render.
    build_counts: Counter["BuildState"]
    # `findings` has the mistakes in Flux and Argo CD objects that only rendering shows.
    findings: list[tuple[Manifest, Finding]]


def as_applied(written: Inputs, options: RenderOptions) -> AppliedInputs:
    """Render the kustomizations, charts, and Flux and Argo CD objects among the inputs."""
    if options.values and options.no_render:
        raise UserError("--values is for Helm, which --no-render does not run")
    if options.fetch and options.no_render:
        raise UserError("--fetch downloads what is to be rendered, which --no-render does not do")
    plain = AppliedInputs(written, [], Origins(written, []), Counter(), [])
    if not _has_something_to_render(written):
        _require_chart_for_values(options, [])
        return plain
    from webhook.rendering.outcome import count_builds, rendered_inputs, unrendered_inputs
    from webhook.rendering.renderer import Renderer

    renderer = Renderer(written, options)
    if options.no_render:
        return plain._replace(inputs=unrendered_inputs(written, renderer, plain.origins))
    renderer.run()
    _require_chart_for_values(options, renderer.jobs)
    origins = Origins(written, renderer.jobs)
    inputs = rendered_inputs(written, renderer, origins, options.must_render)
    succeeded = [job for job in renderer.jobs if not job.failure]
    return AppliedInputs(inputs, succeeded, origins, count_builds(renderer), renderer.findings)


def _has_something_to_render(inputs: Inputs) -> bool:
    names = {os.path.basename(file.display_name) for file in inputs.files.values()}
    if names & {*KUSTOMIZATION_FILES, CHART_FILE}:
        return True
    return any(each.kind.endswith((".fluxcd.io", ".argoproj.io")) for each in inputs.manifests)


def _require_chart_for_values(options: RenderOptions, jobs: list["RenderJob"]) -> None:
    if options.values and not any(job.is_chart and not job.gitops_object for job in jobs):
        raise UserError(
            "--values: there is no chart to give them to. One that Flux or Argo CD applies "
            "gets only their values, unless you name its folder"
        )
