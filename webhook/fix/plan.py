"""This module works out and verifies the new text of every file, before any file is written."""

from itertools import chain, groupby

from webhook.documents.source import FileError
from webhook.engine.findings import Finding, Result
from webhook.fix.editor import Edit, steps_between
from webhook.fix.fixer import FileFix, Repair, fix_file
from webhook.fix.hazards import UpdateChecks, hazard_in_cluster, hazard_in_file
from webhook.fix.overlay_check import OverlayCheck
from webhook.fix.source_edits import SourceFinder
from webhook.manifests.checker import Checker
from webhook.manifests.inputs import Inputs
from webhook.manifests.manifest import Manifest
from webhook.objects.paths import get
from webhook.rendering.applied import AppliedInputs

_IN_CHART = "it comes from a chart; change this template, or the values that it reads"
_NOT_GIVEN = "this file was not given; run fix on a folder that holds it and all its overlays"


class EditPlan:
    """An EditPlan has the fix of each file, and says which patches no edit of a file can make.

    The edits come from the findings of `checker`, so `fix` makes no change that `check` does not
    report. It has checked what is `applied` to a cluster, and the files are as they are `written`.
    """

    def __init__(
        self, written: Inputs, applied: AppliedInputs, checker: Checker, updates: UpdateChecks
    ) -> None:
        self._files = written.files
        charts = [job for job in applied.render_jobs if job.is_chart]
        self._charts = {job.build for job in charts}
        self.results = list(checker.results())
        # Several overlays may need the same edit of their base, which is made once.
        repairs: dict[Manifest, dict[str, Repair]] = {}
        # This has the repairs in files that stand for each finding, by the finding's id.
        self._repairs_for: dict[tuple[Manifest, int], list[Repair]] = {}
        results = dict(self.results)
        finder = SourceFinder(written, applied)
        for manifest, result in self.results:
            findings = [each for each in result.findings if each.effect == "mutate"]
            if not findings or manifest.build in self._charts:
                continue
            for source, finding, in_file in finder.changes_in_files(manifest, findings):
                key = _effect(in_file)
                new = Repair(source, result, in_file, _edit(source, in_file))
                repair = repairs.setdefault(source, {}).setdefault(key, new)
                repair.edit.declined = (
                    repair.edit.declined
                    or hazard_in_file(applied.inputs, source, in_file)
                    or _unwanted_as_written(results.get(source), key)
                    or hazard_in_cluster(checker, manifest, finding, updates)
                )
                self._repairs_for.setdefault((manifest, id(finding)), []).append(repair)
        # The keys of `fixes` are the files' paths, with symbolic links resolved.
        self.fixes: dict[str, FileFix] = {}
        self.errors: list[FileError] = []
        for file, group in groupby(written.manifests, lambda each: each.real_path):
            manifests = list(group)
            if in_order := [each for m in manifests for each in repairs.get(m, {}).values()]:
                text = written.sources[manifests[0].document.file]
                try:
                    self.fixes[file] = fix_file(text, manifests, in_order)
                except FileError as error:
                    self.errors.append(error)
        self._overlay_check = OverlayCheck(applied, checker, self.fixes)
        self._overlay_check.run()

    def remaining_patches(self, manifest: Manifest, result: Result) -> list[tuple[Finding, str]]:
        """Return the patches that a rendered object still needs after the edits, with reasons."""
        if manifest.build is None:
            return []
        if manifest.build in self._charts:
            reason = _IN_CHART
        elif manifest.real_path and manifest.real_path not in self._files:
            reason = _NOT_GIVEN
        else:
            reason = f"it is needed in {manifest.build.name}, where no edit of this file reaches"
        after = self._overlay_check.rebuilt.get(manifest, manifest.object)
        return [
            (each, reason)
            for each in result.findings
            if each.effect == "mutate" and any(get(after, c.path) == c.before for c in each.changes)
            # A declined repair is printed with its own reason.
            if not any(r.edit.declined for r in self._repairs_for.get((manifest, id(each)), ()))
        ]


def _effect(finding: Finding) -> str:
    return repr([(each.path, each.after) for each in finding.changes])


def _unwanted_as_written(result: Result | None, effect: str) -> str | None:
    """A base has a result of its own if one of its overlays did not build. Both have to agree."""
    if result and effect not in map(_effect, result.findings):
        return "it may be wrong for another overlay of this file, which was not built"
    return None


def _edit(written: Manifest, finding: Finding) -> Edit:
    steps = (steps_between(written.at + c.path, c.before, c.after) for c in finding.changes)
    return Edit(list(chain.from_iterable(steps)))
