"""Runs the validations on one object."""

from collections import Counter
from typing import Any

import msgspec

from webhook.engine.findings import Finding, Mode
from webhook.engine.paths import Json, ShapeError
from webhook.engine.plans import Stage
from webhook.engine.policy import Policy
from webhook.engine.rules import Rule
from webhook.engine.run import Inputs, Item, RuleError, Run


def validate(run: Run, stages: list[Stage], obj: Json) -> None:
    inputs = run.inputs(obj)
    reads = run.asker.reads
    for stage in stages:
        mode = run.mode(stage)
        if mode is None or mode == "disabled" or run.opted_out(stage.policy):
            continue
        reads.clear()
        findings = _stage(run, stage, mode, inputs)
        if not findings:
            continue
        if run.asker.assumed and not run.options.deny_on_absence:
            run.asker.may_assume = False
            certain = _stage(run, stage, mode, inputs)
            run.asker.may_assume = True
            findings = [each for each in findings if each.action != "deny" or each in certain]
        if run.old is not None and any(finding.action == "deny" for finding in findings):
            findings = _only_new_denials(run, stage, findings, run.old)
        if any(finding.effect == "deny" for finding in findings):
            run.result.reads += [*reads, run.namespace_query] if run.review.namespace else reads
        run.result.findings += findings


def _stage(run: Run, stage: Stage, mode: Mode, inputs: Inputs) -> list[Finding]:
    policy = stage.policy
    items: list[list[Item]] = []
    for group in stage.groups:
        try:
            items.append(run.items(inputs, group.each))
        except ShapeError as error:
            items.append([])
            for rule in group.rules:
                run.unchecked(policy, rule, mode, error)
    if not any(items):
        return []
    findings = []
    if batch := run.batch(policy, stage.sources, inputs, items):
        for group, some, rows in zip(stage.groups, items, batch, strict=True):
            if any(row.count(False) < len(row) for row in rows):
                findings += [
                    _finding(policy, rule, mode, (path, row[index]))
                    for index, rule in enumerate(group.rules)
                    for (path, _), row in zip(some, rows, strict=True)
                    if row[index] is not False
                ]
        return findings
    for group, some in zip(stage.groups, items, strict=True):
        for rule in group.rules:
            try:
                fired = run.fired(policy, rule, mode, inputs, some)
                findings += [_finding(policy, rule, mode, each) for each in fired]
            except RuleError as error:
                run.unchecked(policy, rule, mode, error)
    return findings


def _finding(policy: Policy, rule: Rule, mode: Mode, fired: tuple[Any, list[Any]]) -> Finding:
    return Finding(policy.name, rule.name, rule.action, mode, fired[0], rule.message(fired[1]))


def _only_new_denials(run: Run, stage: Stage, findings: list[Finding], old: Json) -> list[Finding]:
    """An update is denied only for what it introduces, or nobody could edit the object at all.
    A violation is the same one if the stored object gives the same rule and message."""
    inputs = run.inputs(old)
    known = len(run.result.unchecked)
    before: Counter[tuple[str, str]] = Counter()
    if run.matched_before(stage, old):
        found = _stage(run, stage, findings[0].mode, inputs)
        before.update((each.rule, each.message) for each in found)
    doubts = run.result.unchecked[known:]
    # That a rule fails on the stored object says nothing about this request.
    run.result.unchecked[known:] = [each for each in doubts if each.cause != "error"]
    undecided = {each.rule for each in run.result.unchecked[known:]}
    judged = []
    for finding in findings:
        key = (finding.rule, finding.message)
        if finding.action == "deny" and (before[key] > 0 or finding.rule in undecided):
            before[key] -= 1
            message = f"{finding.message} (Allowed, as this update did not introduce it.)"
            finding = msgspec.structs.replace(finding, action="warn", message=message)
        judged.append(finding)
    return judged
