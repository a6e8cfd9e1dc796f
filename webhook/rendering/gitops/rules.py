"""This module has the rules `gitops/...`, for mistakes that only rendering shows."""

from collections.abc import Iterator, Sequence
from functools import partial

from webhook.engine.findings import Finding
from webhook.manifests.manifest import Manifest
from webhook.names import GITOPS_RULES
from webhook.objects.paths import get
from webhook.rendering.gitops.context import MissingFolder
from webhook.rendering.gitops.flux_references import SECRET
from webhook.rendering.kustomization import Kustomization
from webhook.rendering.roots import RenderJob
from webhook.rendering.variables import FluxVariables


def missing_folders(
    jobs: list[RenderJob], not_followed: Sequence[tuple[Manifest, object]]
) -> Iterator[tuple[Manifest, Finding]]:
    partly_followed = {obj for obj, _ in not_followed}
    charts_without_values = {
        job.build
        for job in jobs
        if job.is_chart and not job.is_named
        if not job.gitops_object or job.gitops_object in partly_followed
    }
    for obj, error in not_followed:
        if not isinstance(error, MissingFolder) or _may_be_patched(obj):
            continue
        if (doubt := error.doubt()) is None:
            continue
        if obj.build in charts_without_values:
            doubt = "the chart that makes this object may be given other values"
        elif get(obj.object, ("spec", "suspend")):
            doubt = "this object is suspended"
        message = f"{error}, so nothing is applied from it. Correct the path."
        if doubt:
            message += f" This is only a warning, as {doubt}."
        rule = partial(Finding, GITOPS_RULES, "missing-folder", "warn" if doubt else "deny")
        yield obj, rule("enforce", ("spec",), message, severity="warning" if doubt else "error")


def undefined_variables(job: RenderJob, is_whole: bool) -> Iterator[tuple[Manifest, Finding]]:
    """`is_whole` says whether the whole repository is checked. If not, a Flux object that is not
    among the inputs may give this one more variables."""
    obj = job.gitops_object
    if obj and is_whole and not _may_be_patched(obj):
        for name in sorted(_variables(job).undefined):
            message = (
                f"nothing defines ${{{name}}}, so Flux puts an empty string in its place. "
                f"Define it, or write $${{{name}}} to keep the text."
            )
            at = ("spec", "postBuild")
            yield obj, Finding(GITOPS_RULES, "undefined-variable", "warn", "enforce", at, message)


def unknown_values(job: RenderJob, is_whole: bool) -> Iterator[tuple[Manifest, str]]:
    """Yield the omissions that only a job's output shows."""
    if not (obj := job.gitops_object):
        return
    if any("sops" in each.object and each.kind != SECRET for each in job.output):
        yield obj, "it was rendered without decryption"
    unknown = _variables(job).unknown
    if not is_whole or _may_be_patched(obj):
        unknown = unknown | _variables(job).undefined
    if unknown:
        names = ", ".join(f"${{{name}}}" for name in sorted(unknown))
        yield obj, f"it was rendered without the value of {names}"


def _variables(job: RenderJob) -> FluxVariables:
    variables = job.builder.variables if isinstance(job.builder, Kustomization) else None
    return variables or FluxVariables()


def _may_be_patched(obj: Manifest) -> bool:
    """Return whether the object is in a kustomization that was not built."""
    return bool(obj.builds) and not obj.build
