"""This module runs the validations, which are the `deny` and `warn` rules, on one object. The rules
come in stages, and a stage's rules in groups. `plans.py` defines both."""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import Any

from msgspec.structs import replace

from webhook.engine import not_checked
from webhook.engine.bindings import Bindings, Item, bindings_for, find_items
from webhook.engine.budget import RuleError
from webhook.engine.evaluation import Evaluation
from webhook.engine.exception_matching import apply_exception, exception_for
from webhook.engine.findings import Finding, Mode
from webhook.engine.inheritance import inherited_paths
from webhook.engine.modes import enter_stage, opted_out
from webhook.engine.plans import Group, Stage
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.rules import ASSUMED, POD_SPEC, Rule
from webhook.engine.related import objects_named_in
from webhook.engine.running import run_batch, run_rule
from webhook.objects.paths import Json, Path, ShapeError
from webhook.objects.shape import is_well_formed

_ALLOWED = "(Allowed, as this update did not introduce it.)"


def validate(
    evaluation: Evaluation, stages: list[Stage], object_to_check: Callable[[bool], Json]
) -> None:
    """Run the stages, and add their findings to the evaluation's result.

    `object_to_check(is_preview)` returns the object for the running stage. A policy that is not
    enforced checks a preview, which also has the patches that are not enforced, so that the mode
    `warn` shows what `enforce` would do.
    """
    lookups = evaluation.lookups
    bindings = None
    # Stages share their bindings for as long as `workload` and `is_preview` stay the same.
    workload, was_preview = None, False
    for stage in stages:
        mode = enter_stage(evaluation, stage)
        if mode is None or mode == "disabled" or opted_out(evaluation, stage.policy):
            continue
        if stage.policy.load_error:
            error = RuleError("this replica cannot load the policy", detail=stage.policy.load_error)
            for rule in stage.rules:
                not_checked.report_rule(evaluation, stage.policy, rule, mode, error)
            continue
        is_preview = mode != "enforce" and not evaluation.in_protected_namespace
        if bindings is None or stage.workload is not workload or is_preview != was_preview:
            bindings = bindings_for(evaluation, object_to_check(is_preview))
            workload, was_preview = stage.workload, is_preview
        lookups.reads.clear()
        findings = _run_stage(evaluation, stage, mode, bindings)
        if findings and stage.policy.reference_rule_names:
            findings = _first_for_each_reference(evaluation, stage, findings)
        if not findings:
            continue
        if lookups.has_assumed_absent and not evaluation.options.has_cluster:
            # With no cluster to ask, a denial must not rest on the guess that an object is absent.
            lookups.may_assume_absent = False
            without_guesses = _run_stage(evaluation, stage, mode, bindings)
            lookups.may_assume_absent = True
            findings = [f for f in findings if f.action != "deny" or f in without_guesses]
        if stage.policy.exceptions:
            findings = _apply_exceptions(evaluation, stage.policy, findings)
        if evaluation.old is not None and any(finding.action == "deny" for finding in findings):
            obj = bindings["object"]
            findings = _only_new_denials(evaluation, stage, findings, obj, evaluation.old)
        if any(finding.effect == "deny" for finding in findings):
            evaluation.result.reads += lookups.reads
            if evaluation.review.namespace:
                evaluation.result.reads.append(evaluation.namespace_query)
        evaluation.result.findings += findings


def _first_for_each_reference(
    evaluation: Evaluation, stage: Stage, findings: list[Finding]
) -> list[Finding]:
    """Keep only the first finding on each reference to nothing, which has the best evidence. If
    that is only an assumption, move it to the result's assumptions."""
    kept = []
    for finding in findings:
        if finding.rule in stage.policy.reference_rule_names:
            if (finding.policy, finding.path) in evaluation.judged_references:
                continue
            evaluation.judged_references.add((finding.policy, finding.path))
            if finding.rule == ASSUMED:
                evaluation.result.assumed.append(finding)
                continue
        kept.append(finding)
    return kept


def _run_stage(
    evaluation: Evaluation, stage: Stage, mode: Mode, bindings: Bindings
) -> list[Finding]:
    policy = stage.policy
    item_lists = [_items_of(evaluation, policy, group, mode, bindings) for group in stage.groups]
    if not any(item_lists):
        return []
    groups, sources, scope = stage.groups, stage.sources, stage.scope
    # The webhook has compiled the whole stage in advance. To start quickly, a command compiles only
    # the groups that have items, and compiles the whole stage once an object needs other groups.
    if not scope.has_batch(*sources):
        needed_sources = tuple(compress(sources, item_lists))
        if scope.has_batch(*needed_sources) or not scope.has_batch_within(*sources):
            sources = needed_sources
            groups = list(compress(groups, item_lists))
            item_lists = [items for items in item_lists if items]
    evaluation.options.on_rule_start(stage.title)
    findings = []
    if outputs := run_batch(scope, sources, bindings, item_lists):
        # Each item has a row with a column for each rule, which is False if the rule did not fire.
        for group, items, rows in zip(groups, item_lists, outputs, strict=True):
            if rows != [[False] * len(group.rules)] * len(rows):
                findings += [
                    _finding(evaluation, policy, rule, mode, path, output)
                    for column, rule in enumerate(group.rules)
                    for path, output in _fired(rule, items, (row[column] for row in rows))
                ]
        return findings
    for group, items in zip(groups, item_lists, strict=True):
        for rule in group.rules:
            try:
                for path, output in run_rule(policy, rule, mode, bindings, items):
                    findings.append(_finding(evaluation, policy, rule, mode, path, output))
            except RuleError as error:
                not_checked.report_rule(evaluation, policy, rule, mode, error)
    return findings


def _fired(rule: Rule, items: list[Item], outputs: Iterable[Any]) -> Iterator[tuple[Path, Any]]:
    """Yield the path and output of each item on which a rule fired. A rule with `any` has only one
    finding for each path, which is that of the first frame."""
    last_path = None
    for (path, _, _), output in zip(items, outputs, strict=True):
        if output is not False and not (rule.spec.any and path == last_path):
            last_path = path
            yield path, output


def _items_of(
    evaluation: Evaluation, policy: Policy, group: Group, mode: Mode, bindings: Bindings
) -> list[Item]:
    """Return the items of a group's rules, and report the rules if some items cannot be found."""
    rule, pod_spec = group.rules[0], bindings[POD_SPEC]
    # Skip a rule whose items are in a field, such as `affinity`, that the pod spec lacks. A rule
    # that may read any field has `...` in its `pod_spec_keys`, and is never skipped.
    keys = rule.pod_spec_keys
    if (
        rule.on_pod_spec
        and type(pod_spec) is dict
        and keys.isdisjoint(pod_spec)
        and ... not in keys
    ):
        return []
    for lenient in (False, True):
        try:
            return find_items(bindings, rule, lenient)
        except (ShapeError, RuleError, LookupError) as error:
            cause = evaluation.lookups.unknown_that_caused(error) or error
            for each in group.rules:
                not_checked.report_rule(evaluation, policy, each, mode, cause)
            if not isinstance(error, ShapeError):
                break
    return []


def _apply_exceptions(
    evaluation: Evaluation, policy: Policy, findings: list[Finding]
) -> list[Finding]:
    rules = {finding.rule for finding in findings}
    exceptions = {rule: exception_for(evaluation, policy, rule) for rule in rules}
    remaining = []
    for finding in findings:
        exception = exceptions[finding.rule]
        remaining += apply_exception(evaluation, finding, exception) if exception else [finding]
    return remaining


def _finding(
    evaluation: Evaluation, policy: Policy, rule: Rule, mode: Mode, path: Path, output: list[Any]
) -> Finding:
    action = evaluation.action_of(rule)
    if rule.is_assumption:
        return Finding(policy.name, rule.name, action, mode, path, "", missing=tuple(output))
    message = rule.message(output)
    related = objects_named_in(message, evaluation.lookups)
    return Finding(
        policy.name, rule.name, action, mode, path, message, severity=rule.severity, related=related
    )


def _only_new_denials(
    evaluation: Evaluation, stage: Stage, findings: list[Finding], obj: Json, old: Json
) -> list[Finding]:
    """Turn the denials that an update did not introduce into warnings. Otherwise nobody could edit
    an object that already violates a rule."""
    if not _matches_stored_object(evaluation, stage, old):
        return findings
    mode = findings[0].mode
    unchecked = evaluation.result.unchecked
    first_new = len(unchecked)
    old_findings = _run_stage(evaluation, stage, mode, bindings_for(evaluation, old))
    # A rule's failure on the stored object says nothing about this request, and is not reported.
    unchecked[first_new:] = [entry for entry in unchecked[first_new:] if entry.cause != "error"]
    rules_lacking_facts = {entry.rule for entry in unchecked[first_new:]}
    allowed: set[tuple[str, Path]] = set()
    for rule in stage.rules:
        if evaluation.action_of(rule) != "deny":
            continue
        paths = [finding.path for finding in findings if finding.rule == rule.name]
        old_paths = [finding.path for finding in old_findings if finding.rule == rule.name]
        # If it cannot be decided which violations are new, all of them are allowed.
        try:
            if rule.name not in rules_lacking_facts:
                paths = inherited_paths(evaluation, rule, obj, paths, old, old_paths)
        except RuleError as error:
            not_checked.report_rule(evaluation, stage.policy, rule, mode, error)
        allowed.update((rule.name, path) for path in paths)
    return [
        replace(finding, action="warn", message=f"{finding.message} {_ALLOWED}")
        if (finding.rule, finding.path) in allowed
        else finding
        for finding in findings
    ]


def _matches_stored_object(evaluation: Evaluation, stage: Stage, old: Json) -> bool:
    """Return False if it is this update, by a new label or image, that makes the stage match."""
    review, workload = evaluation.review, evaluation.workload
    pod_spec = workload.pod_spec_in(old) if workload else None
    return is_well_formed(old, workload, pod_spec) and stage.matcher.accepts(
        review.namespace, review.name, old.get("metadata") or {}, pod_spec
    )
