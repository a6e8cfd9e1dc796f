"""Runs the mutations on one object, and keeps the promises that make patches safe."""

import math
from typing import Any

import msgspec

from webhook.engine import ledger, reapply
from webhook.engine.authorship import Authorship
from webhook.engine.draft import Draft
from webhook.engine.findings import Finding, Mode, Unchecked
from webhook.engine.functions import as_text
from webhook.engine.limits import MAX_ANNOTATION_BYTES
from webhook.engine.matching import is_generated
from webhook.engine.patch import Change, put
from webhook.engine.paths import Json, Path, ShapeError, Step, get, show
from webhook.engine.plans import Stage
from webhook.engine.policy import Policy
from webhook.engine.rules import Rule
from webhook.engine.run import Inputs, Item, RuleError, Run, budgeted

# Fields by which the ledger finds a list element, so that changing one loses entries below it.
_NAMING = ("name", "whenUnsatisfiable")


class Mutation:
    def __init__(self, run: Run, policies: dict[str, Policy]) -> None:
        self._run = run
        self._policies = policies
        self._draft = Draft(run.object)
        # Nobody applies a generated object again, so it needs no ledger.
        self._records = run.options.record and not is_generated(run.review.kind, run.metadata)
        self._stored: list[ledger.Entry] = []
        # Whether an entry may be about a value that is no longer there.
        self._may_be_stale = False
        # The fields that the pod spec may have, by now. `...` is for rules that name none.
        self._pod_spec_keys: set[Step] = {..., *(run.pod_spec or ())} if run.workload else set()
        # The part of the object that this request must leave as it is.
        self._frozen: Path | None = None

    def apply(self, stages: list[Stage]) -> Draft:
        run = self._run
        if self._records:
            self._settle()
        if run.old is not None and run.workload:
            template = run.workload.template
            if not run.workload.mutable or get(self._draft.object, template) == get(
                run.old, template
            ):
                self._frozen = template
        settled = self._draft
        for stage in stages:
            mode = run.mode(stage)
            if mode is not None:
                self._stage(stage, mode)
        if self._records and not self._record():
            for finding in self._draft.findings[len(settled.findings) :]:
                reason = "the object's annotations leave no room to record a patch"
                unchecked = Unchecked(finding.policy, finding.rule, finding.mode, "error", reason)
                run.result.unchecked.append(unchecked)
            return settled
        return self._draft

    def _settle(self) -> None:
        run, draft = self._run, self._draft
        draft.entries = ledger.read(run.object)
        self._may_be_stale = run.old is not None or bool(draft.entries)
        if run.old is None or run.review.old is None:
            return
        self._stored = [entry for entry in ledger.read(run.old) if entry.policy in self._policies]
        if not self._stored and not draft.entries:
            return
        run.authorship = authorship = Authorship(run.review.object, run.review.old)
        draft.entries = [entry for entry in draft.entries if not authorship.wrote(entry)]
        if run.workload:
            reapply.drop_twins(draft, self._stored, authorship)
            # Opting out is how a user gets their own value back, where the template can change.
            kept = [
                entry
                for entry in self._stored
                if not (run.workload.mutable and run.opted_out(self._policies[entry.policy]))
            ]
            self._draft = reapply.restore(draft, kept, run.old, run.workload)

    def _stage(self, stage: Stage, mode: Mode) -> None:
        policy = stage.policy
        opted_out = self._run.opted_out(policy)
        patched_before = any(entry.policy == policy.name for entry in self._stored)
        # Where the policy is not enforced, its rules work on a copy and only the findings count.
        trial = None
        for group in stage.groups:
            rule = group.rules[0]
            # Most pod specs have no affinity or constraints, which is quick to see.
            if rule.on_pod_spec and (self._frozen or not self._pod_spec_keys & rule.pod_spec_keys):
                continue
            if (mode == "enforce" and not opted_out) or (rule.spec.upkeep and patched_before):
                self._draft = self._rule(self._draft, policy, rule, "enforce")
            elif not opted_out:
                trial = self._rule(trial or Draft(self._draft.object), policy, rule, mode)
        if trial:
            self._draft = self._draft.copy()
            self._draft.findings += trial.findings

    def _rule(self, draft: Draft, policy: Policy, rule: Rule, mode: Mode) -> Draft:
        """The draft after the rule, or as it was if the rule fails on any item."""
        try:
            inputs = self._run.inputs(draft.object)
            items = self._run.items(inputs, rule.each)
            fired = self._fired(draft, inputs, items, policy, rule, mode) if items else None
            if not fired:
                return draft
            after = draft.copy()
            # From the end, so that removing an element does not move those still to go.
            if rule.spec.remove:
                fired.sort(key=lambda each: [(type(s) is str, s) for s in each[0]], reverse=True)
            for path, output in budgeted(fired):
                self._edit(after, policy, rule, mode, path, output)
            # Where its items lie below those fields, a rule cannot have added one.
            if self._run.workload and (not rule.on_pod_spec or ... in rule.pod_spec_keys):
                pod_spec = get(after.object, self._run.workload.pod_spec)
                self._pod_spec_keys.update(pod_spec if type(pod_spec) is dict else ())
            if rule.feeds_itself:
                self._check_settles(after, [path for path, _ in fired], policy, rule, mode)
            return after
        except (RuleError, ShapeError) as error:
            self._run.unchecked(policy, rule, mode, error)
            return draft

    def _fired(
        self,
        draft: Draft,
        inputs: Inputs,
        items: list[Item],
        policy: Policy,
        rule: Rule,
        mode: Mode,
    ) -> list[Item]:
        if rule.spec.upkeep:
            patched = _patched_paths(draft, policy)
            return self._run.fired(policy, rule, mode, inputs, items, patched)
        if len(items) > 1 and (outputs := self._run.batch(policy, (rule.source,), inputs, [items])):
            pairs = zip(items, outputs[0], strict=True)
            return [(path, output) for (path, _), output in pairs if output is not False]
        return self._run.fired(policy, rule, mode, inputs, items)

    def _edit(
        self, draft: Draft, policy: Policy, rule: Rule, mode: Mode, at: Path, output: list[Any]
    ) -> None:
        changes = []
        for field, value in rule.edits(output):
            path = at + field
            if self._frozen and _overlaps(path, self._frozen):
                continue
            if type(value) is not str:
                _check_json(value)
            before = draft.object
            if change := draft.put(path, value):
                changes.append(change)
                if self._records:
                    self._note(draft, policy, rule, change, before)
        if changes:
            message = rule.message(output) or "; ".join(map(_describe, changes))
            path = changes[0].path if len(changes) == 1 else at
            finding = Finding(policy.name, rule.name, "mutate", mode, path, message, (*changes,))
            draft.findings.append(finding)

    def _note(self, draft: Draft, policy: Policy, rule: Rule, change: Change, before: Json) -> None:
        """Only what a later update must know of is worth an annotation."""
        workload = self._run.workload
        if not (policy.has_upkeep or (workload and _overlaps(change.path, workload.template))):
            return
        entry = ledger.entry_for(
            policy.name, change, before if change.after is None else draft.object
        )
        # A patch on top of a patch keeps what the user had at first.
        if change.before is not None:
            self._may_be_stale |= type(change.before) is not str or change.path[-1] in _NAMING
            for earlier in draft.entries:
                if earlier.value == change.before and (
                    ledger.locate(before, earlier.path) == change.path
                ):
                    draft.entries.remove(earlier)
                    entry = msgspec.structs.replace(entry, was=earlier.was)
                    break
        if entry.value != entry.was:
            draft.entries.append(entry)

    def _check_settles(
        self, draft: Draft, paths: list[Path], policy: Policy, rule: Rule, mode: Mode
    ) -> None:
        inputs = self._run.inputs(draft.object)
        items = [(path, get(draft.object, path)) for path in paths]
        for at, output in self._fired(draft, inputs, items, policy, rule, mode):
            for field, value in rule.edits(output):
                frozen = self._frozen and _overlaps(at + field, self._frozen)
                if not frozen and put(draft.object, at + field, value)[1]:
                    raise RuleError(
                        f"it would change {show(at + field)} again on every pass; "
                        "make `when` false once the field is right"
                    )

    def _record(self) -> bool:
        """Writes the ledger. False if the API server would refuse the annotations for it."""
        draft = self._draft
        annotations = get(draft.object, ledger.PLACE[:2]) or {}
        if not draft.entries and ledger.ANNOTATION not in annotations:
            return True
        entries = draft.entries
        if self._may_be_stale:
            entries = [entry for entry in entries if entry.holds_in(draft.object)]
        text = ledger.write(entries)
        if text and not _fits(annotations | {ledger.ANNOTATION: text}):
            return text == annotations.get(ledger.ANNOTATION)
        draft.put(ledger.PLACE, text)
        return True


def _patched_paths(draft: Draft, policy: Policy) -> list[Path]:
    held = [e for e in draft.entries if e.policy == policy.name and e.holds_in(draft.object)]
    return [path for entry in held if (path := ledger.locate(draft.object, entry.path))]


def _fits(annotations: Json) -> bool:
    texts = "".join(map(str, [*annotations, *annotations.values()]))
    return len(texts.encode(errors="replace")) <= MAX_ANNOTATION_BYTES


def _overlaps(one: Path, other: Path) -> bool:
    return one[: len(other)] == other[: len(one)]


def _check_json(value: Any) -> None:
    """A patch that the API server cannot read fails the request, even under `Ignore`."""
    if type(value) is dict and all(type(key) is str for key in value):
        value = list(value.values())
    if type(value) is list:
        for each in value:
            _check_json(each)
    elif not (value is None or type(value) in (str, int, bool)) and not (
        type(value) is float and math.isfinite(value)
    ):
        raise RuleError("it sets a value that JSON cannot hold")


def _describe(change: Change) -> str:
    if change.after is None:
        return f"removed {show(change.path)}"
    return f"set {show(change.path)} to {as_text(change.after)}"
