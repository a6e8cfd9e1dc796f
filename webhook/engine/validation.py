"""Runs the validations on one object."""

from collections import Counter
from typing import Any

import msgspec

from webhook.engine.cel import CelError
from webhook.engine.facts import Unknown
from webhook.engine.findings import Finding, Mode
from webhook.engine.paths import Json, ShapeError
from webhook.engine.plans import Group, Stage
from webhook.engine.policy import Policy
from webhook.engine.rules import Rule
from webhook.engine.run import Inputs, Item, RuleError, Run, budgeted


def validate(run: Run, stages: list[Stage], obj: Json) -> None:
    inputs = run.inputs(obj)
    reads = run.asker.reads
    for stage in stages:
        mode = run.mode(stage)
        if mode is None or run.opted_out(stage.policy):
            continue
        for group in stage.groups:
            reads.clear()
            findings = _group(run, stage.policy, group, mode, inputs)
            if any(finding.action == "deny" for finding in findings):
                if run.old is not None:
                    findings = _only_new_denials(run, stage, group, findings, run.old)
                if any(finding.effect == "deny" for finding in findings):
                    run.result.reads += reads
            run.result.findings += findings
    if run.review.namespace and run.result.findings and run.result.denials:
        run.result.reads.append(run.namespace_query)


def _group(run: Run, policy: Policy, group: Group, mode: Mode, inputs: Inputs) -> list[Finding]:
    try:
        items = run.items(inputs, group.each)
    except ShapeError as error:
        for rule in group.rules:
            run.unchecked(policy, rule, mode, error)
        return []
    if group.fused is not None:
        try:
            findings = []
            for path, inputs["item"] in budgeted(items):
                for rule, output in zip(group.rules, group.fused.run(inputs), strict=True):
                    if output is not False:
                        findings.append(_finding(policy, rule, mode, (path, output)))
            return findings
        except (CelError, RuleError):
            pass  # one at a time, the rules that can answer still do
    return [each for rule in group.rules for each in _rule(run, policy, rule, mode, inputs, items)]


def _rule(
    run: Run, policy: Policy, rule: Rule, mode: Mode, inputs: Inputs, items: list[Item]
) -> list[Finding]:
    findings = []
    try:
        for path, inputs["item"] in budgeted(items):
            try:
                output = run.output(rule.program, inputs)
            except Unknown as unknown:
                run.unchecked(policy, rule, mode, unknown)
                continue
            if output is not False:
                findings.append(_finding(policy, rule, mode, (path, output)))
    except RuleError as error:
        run.unchecked(policy, rule, mode, error)
        return []
    return findings


def _finding(policy: Policy, rule: Rule, mode: Mode, fired: tuple[Any, list[Any]]) -> Finding:
    return Finding(policy.name, rule.name, rule.action, mode, fired[0], rule.message(fired[1]))


def _only_new_denials(
    run: Run, stage: Stage, group: Group, findings: list[Finding], old: Json
) -> list[Finding]:
    """An update is denied only for what it introduces, or nobody could edit the object at all.
    A violation is the same one if the stored object gives the same rule and message."""
    inputs = run.inputs(old)
    known = len(run.result.unchecked)
    before: Counter[tuple[str, str]] = Counter()
    if run.matched_before(stage, old):
        found = _group(run, stage.policy, group, findings[0].mode, inputs)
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
