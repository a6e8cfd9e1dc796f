"""This module adjusts the policies' findings by what only rendering knows."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from webhook.engine.findings import Finding, Mode, Result
from webhook.manifests.fields import list_at, text_at
from webhook.manifests.manifest import Manifest
from webhook.names import GITOPS_RULES, SKIP_ANNOTATION
from webhook.objects.paths import Json

# A check of plain files imports this module too, and starts faster without importing the builders.
if TYPE_CHECKING:
    from webhook.rendering.roots import RenderJob


class RenderedFindings:
    def __init__(
        self,
        jobs: list["RenderJob"],
        own: list[tuple[Manifest, Finding]],
        mode: Mode,
        check: Callable[[list[Manifest]], Iterable[tuple[Manifest, Result]]],
    ) -> None:
        """`own` has the findings of the gitops rules, which are given `mode`. `check` runs the
        policies."""
        self._jobs = {job.build: job for job in jobs}
        self._own: dict[Manifest, list[Finding]] = {}
        for obj, finding in dict.fromkeys(own) if mode != "disabled" else ():
            in_mode = finding if mode == "deny" else replace(finding, mode=mode)
            self._own.setdefault(obj, []).append(in_mode)
        self._check = check
        self._keys_with_defaults = cache(self._check_with_defaults)

    def adjusted(self, manifest: Manifest, result: Result) -> Result:
        own = self._own.get(manifest, [])
        if not (result.findings or own):
            return result
        skipped = text_at(manifest.object, "metadata", "annotations", SKIP_ANNOTATION)
        if own and GITOPS_RULES in map(str.strip, skipped.split(",")):
            own, result = [], replace(result, skipped=[*result.skipped, GITOPS_RULES])
        findings = [*result.findings, *own]
        job = self._jobs.get(manifest.build) if manifest.build else None
        if job and any(_keeps_replicas(rule, manifest) for rule in job.ignored_differences):
            findings = [each for each in findings if each.policy != "fixed-replicas"]
        if job and manifest in job.templates:
            findings = [self._with_template(each, manifest, job) for each in findings]
        return replace(result, findings=findings)

    def _check_with_defaults(self, job: "RenderJob") -> set[tuple[str, ...]]:
        results = self._check(job.output_with_default_values())
        return {_key(each, finding) for each, result in results for finding in result.findings}

    def _with_template(self, finding: Finding, manifest: Manifest, job: "RenderJob") -> Finding:
        is_default = _key(manifest, finding) in self._keys_with_defaults(job)
        also = ", even with the chart's default values" if is_default else ""
        # The quotes let a report group the same change in many charts.
        message = f'{finding.message} (From "{job.templates[manifest]}"{also}.)'
        return replace(finding, message=message, is_chart_default=is_default)


def _key(manifest: Manifest, finding: Finding) -> tuple[str, ...]:
    return manifest.kind, manifest.name, finding.policy, finding.rule, finding.message


def _keeps_replicas(rule: Json, manifest: Manifest) -> bool:
    """Return whether an entry of `ignoreDifferences` makes a sync keep the live replica count."""
    return (
        fnmatchcase(manifest.kind.partition(".")[2], text_at(rule, "group"))
        and fnmatchcase(manifest.object["kind"], text_at(rule, "kind"))
        and text_at(rule, "name") in ("", manifest.name)
        and text_at(rule, "namespace") in ("", manifest.namespace)
        and (
            "/spec/replicas" in list_at(rule, "jsonPointers")
            or ".spec.replicas" in list_at(rule, "jqPathExpressions")
            or "kube-controller-manager" in list_at(rule, "managedFieldsManagers")
        )
    )
