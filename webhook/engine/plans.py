"""Sorts rules ahead of time by kind and operation, so that a review meets only its own."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from webhook.engine.cel import CelError
from webhook.engine.expressions import Program
from webhook.engine.kinds import POD, REPLICA_SET, WORKLOADS
from webhook.engine.matching import Matcher
from webhook.engine.paths import Pattern
from webhook.engine.policy import Policy
from webhook.engine.rules import Rule

PodPatches: TypeAlias = Literal["templates", "pods", "both"]


@dataclass(frozen=True)
class Options:
    # Where pod-spec patches go: on workloads' templates, on every Pod at creation, or both.
    pod_patches: PodPatches = "templates"
    # Never intercepted, so that Trimtab cannot block its own repair.
    own_namespace: str | None = None
    # Keep the ledger annotation. Off for files and audits, where nothing is applied again.
    record: bool = True
    # Treat warn and audit as enforce, to show what enforcing would do.
    as_enforced: bool = False
    # kube-system gets warnings at most. Off only for editing files.
    spare_system: bool = True


class Group(NamedTuple):
    """Rules that look at the same items. `fused` gives all their outputs in one call."""

    each: tuple[Pattern, ...]
    rules: list[Rule]
    fused: Program | None


class Stage(NamedTuple):
    """A policy's consecutive rules that match alike."""

    policy: Policy
    matcher: Matcher
    skip_generated: bool
    groups: list[Group]


def mutations(
    policies: Iterable[Policy], kind: str, operation: str, pod_patches: PodPatches
) -> list[Stage]:
    # Patching a ReplicaSet makes its Deployment create new ones without end.
    if kind == REPLICA_SET or (kind == POD and operation != "CREATE"):
        return []
    stages = []
    for policy in policies:
        rules = []
        for rule in policy.rules:
            moves = rule.on_pod_spec and not rule.spec.upkeep and pod_patches != "templates"
            covered = rule.matcher.covers(kind)
            if moves:
                covered = kind == POD or (covered and pod_patches == "both")
            if covered and rule.action == "mutate" and _can_fire(rule, operation):
                rules.append((rule, bool(rule.matcher.match.skip_generated) and not moves))
        for (matcher, skips), same in groupby(rules, lambda pair: (pair[0].matcher, pair[1])):
            groups = [Group(rule.each, [rule], None) for rule, _ in same]
            stages.append(Stage(policy, matcher, skips, groups))
    return stages


def validations(policies: Iterable[Policy], kind: str, operation: str) -> list[Stage]:
    stages = []
    for policy in policies:
        rules = [
            rule
            for rule in policy.rules
            if rule.action != "mutate" and rule.matcher.covers(kind) and _can_fire(rule, operation)
            if kind in WORKLOADS or not rule.on_pod_spec
        ]
        for matcher, same in groupby(rules, lambda rule: rule.matcher):
            groups = [_fuse(policy, list(alike)) for _, alike in groupby(same, lambda r: r.each)]
            stages.append(Stage(policy, matcher, bool(matcher.match.skip_generated), groups))
    return stages


def _can_fire(rule: Rule, operation: str) -> bool:
    """False for a rule that the parameters or the operation switch off."""
    if operation not in rule.matcher.operations or (rule.spec.upkeep and operation != "UPDATE"):
        return False
    return not rule.program.is_false_given({"request": {"operation": operation}})


def _fuse(policy: Policy, rules: list[Rule]) -> Group:
    fused = None
    if len(rules) > 1:
        with suppress(CelError):  # together they may pass CEL's limit on nesting
            fused = policy.scope.program(f"[{','.join(rule.source for rule in rules)}]")
    return Group(rules[0].each, rules, fused)
