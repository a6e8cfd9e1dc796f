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

_UNDEFINED = (
    "nothing defines ${{{0}}}, so Flux puts an empty string in its place. "
    "Define it, or write $${{{0}}} to keep the text."
)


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


def check_output(obj: Manifest, job: RenderJob, is_whole: bool) -> tuple[list[Finding], list[str]]:
    """Return the findings and omissions that only the output of an object's job shows. Unless the
    whole repository is checked, another Flux object may give this one more variables."""
    variables = job.builder.variables if isinstance(job.builder, Kustomization) else None
    variables = variables or FluxVariables()
    undefined = variables.undefined if is_whole and not _may_be_patched(obj) else set()
    rule = partial(Finding, GITOPS_RULES, "undefined-variable", "warn", "enforce")
    findings = [rule(("spec", "postBuild"), _UNDEFINED.format(name)) for name in sorted(undefined)]
    omissions = []
    if any("sops" in each.object and each.kind != SECRET for each in job.output):
        omissions.append("it was rendered without decryption")
    if unknown := variables.unknown | (variables.undefined - undefined):
        names = ", ".join(f"${{{name}}}" for name in sorted(unknown))
        omissions.append(f"it was rendered without the value of {names}")
    return findings, omissions


def _may_be_patched(obj: Manifest) -> bool:
    """Return whether the object is in a kustomization that was not built."""
    return bool(obj.builds) and not obj.build
