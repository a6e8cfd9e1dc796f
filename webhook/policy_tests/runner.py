"""This module runs one test case, and lists how the result differs from what the case expects."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import yaml

from webhook.engine.engine import Engine
from webhook.engine.facts.queries import Query, Unknown
from webhook.engine.facts.static import StaticFacts
from webhook.engine.findings import Finding, Result, Unchecked
from webhook.engine.pod_owners import workload_kinds_for
from webhook.engine.policy.rules import POD_SPEC, Rule
from webhook.engine.policy.schema import as_list
from webhook.engine.record import patch_record, revisions
from webhook.engine.review import Review
from webhook.objects.kinds import POD, controller_kind, group_of, kind_key
from webhook.objects.patch import put
from webhook.objects.paths import Json, Path, get, show, walk
from webhook.policy_tests.cases import (
    Case,
    ExpectedFinding,
    ExpectedUnchecked,
    GivenFacts,
    resolve_path,
)

_Expected = TypeVar("_Expected")
_Actual = TypeVar("_Actual")


class CaseResult(NamedTuple):
    case: Case
    result: Result
    # A `-` line was expected and is missing, and a `+` line was not expected. A pass has no lines.
    differences: list[str]
    # A case is idle if it gives no rule an item to check, so that any `when` would have passed.
    is_idle: bool


class _CaseFacts:
    """This class answers the lookups of rules from the facts that a case gives."""

    def __init__(self, given: GivenFacts) -> None:
        self._forbidden = {kind_key(kind): kind for kind in given.forbidden}
        self._unreadable_namespaces = given.unreadable_namespaces
        self._static = StaticFacts(
            given.objects,
            complete=given.complete,
            version=given.kubernetes_version,
            groups=[*given.api_groups, *(group_of(obj["apiVersion"]) for obj in given.objects)],
        )

    def answer(self, query: Query) -> Any:
        if query.ask == "mayRead" and self._unreadable_namespaces:
            return query.namespace not in ("", *self._unreadable_namespaces)
        if query.kind in self._forbidden and query.reads_objects:
            raise Unknown(f"not allowed to list {self._forbidden[query.kind]}", is_forbidden=True)
        return self._static.answer(query)


def run_case(case: Case, engine: Engine) -> CaseResult:
    base = Review.of(case.object, case.old)
    user = case.user
    if case.facts.unreadable_namespaces:
        # The engine checks what the requester may read only if the request has a user.
        user = {"username": "tenant"} | user
    review = Review(base.kind, base.namespace, base.name, base.object, base.old, user)
    result = engine.evaluate(review, _CaseFacts(case.facts))
    differences = _finding_differences(case, result) + _not_checked_differences(case, result)
    if case.expect.assumed is not None:
        assumed = [
            f'{kind} "{name}"' + (f' in namespace "{namespace}"' if namespace else "")
            for kind, namespace, name in (each.missing for each in result.assumed)
        ]
        differences += [f"- assumed {each}" for each in case.expect.assumed if each not in assumed]
        differences += [f"+ assumed {each}" for each in assumed if each not in case.expect.assumed]
    opted_out = case.policy in result.skipped
    if opted_out != case.expect.opted_out:
        differences.append(f"{'+' if opted_out else '-'} opted out")
    is_idle = _is_idle(case, engine, result)
    if case.expect.no_items is not None and case.expect.no_items != is_idle:
        differences.append(f"{'+' if is_idle else '-'} no items")
    differences += _object_differences(case.expected_object, result.object)
    return CaseResult(case, result, differences, is_idle)


def _is_idle(case: Case, engine: Engine, result: Result) -> bool:
    if result.findings or result.unchecked or result.skipped:
        return False
    # If the facts have a Pod's workload, the rules for that workload check the Pod.
    if Review.of(case.object).kind == POD:
        workload_kinds = workload_kinds_for(controller_kind(case.object.get("metadata")))
        if any(Review.of(obj).kind in workload_kinds for obj in case.facts.objects):
            return False
    rules = [rule for policy in engine.policies.values() for rule in policy.rules]
    return bool(rules) and not any(_has_items(rule, case) for rule in rules)


def _has_items(rule: Rule, case: Case) -> bool:
    """Return whether the rule covers the case's kind, and its `each` finds a value to check."""
    kind = Review.of(case.object).kind
    workload = case.workloads.get(kind)
    pod_root = {POD_SPEC: workload.pod_spec_in(case.object) if workload else None}
    return rule.matcher.covers(kind) and any(
        walk(pod_root if path[:1] == (POD_SPEC,) else case.object, path, lenient=True)
        for path in rule.each
    )


def _finding_differences(case: Case, result: Result) -> list[str]:
    def path_of(text: str) -> Path:
        return resolve_path(case.object, text, case.workloads)

    def matches(expected: ExpectedFinding, actual: Finding) -> bool:
        return (
            (expected.policy or case.policy, expected.rule) == (actual.policy, actual.rule)
            and expected.action in (None, actual.effect)
            and (expected.path is None or path_of(expected.path) == actual.path)
            and all(part in actual.text for part in as_list(expected.message))
            and not any(part in actual.text for part in as_list(expected.not_in_message))
        )

    missing, extra = _unmatched(case.expect.findings, result.findings, matches)
    lines = []
    for expected in missing:
        lines.append(
            f"- {expected.action or 'finding'} {expected.policy or case.policy}/{expected.rule}"
            + (f" at {show(path_of(expected.path))}" if expected.path else "")
            + _quoted_parts("with", expected.message)
            + _quoted_parts("without", expected.not_in_message)
        )
    for actual in extra:
        place = f" at {show(actual.path)}" if actual.path else ""
        lines.append(f"+ {actual.effect} {actual.policy}/{actual.rule}{place}: {actual.text}")
    return lines


def _not_checked_differences(case: Case, result: Result) -> list[str]:
    def matches(expected: ExpectedUnchecked, actual: Unchecked) -> bool:
        return (
            (expected.policy or case.policy, expected.rule) == (actual.policy, actual.rule)
            and expected.cause in (None, actual.cause)
            and all(part in actual.reason for part in as_list(expected.reason))
        )

    missing, extra = _unmatched(case.expect.not_checked, result.unchecked, matches)
    return [
        f"- not checked {each.policy or case.policy}/{each.rule}"
        + (f" ({each.cause})" if each.cause else "")
        + _quoted_parts("with", each.reason)
        for each in missing
    ] + [f"+ not checked {each.policy}/{each.rule} ({each.cause}): {each.reason}" for each in extra]


def _unmatched(
    expected: Sequence[_Expected],
    actual: Sequence[_Actual],
    matches: Callable[[_Expected, _Actual], bool],
) -> tuple[list[_Expected], list[_Actual]]:
    """Pair expected and actual entries one to one, in any order. Return the unpaired of each."""
    # `partners` maps the index of an actual entry to the index of its expected entry.
    partners: dict[int, int] = {}

    # An actual entry that is already paired is taken over if its partner can be paired elsewhere.
    def pair(expected_index: int, tried: set[int]) -> bool:
        for index, candidate in enumerate(actual):
            if index not in tried and matches(expected[expected_index], candidate):
                tried.add(index)
                if index not in partners or pair(partners[index], tried):
                    partners[index] = expected_index
                    return True
        return False

    missing = [each for index, each in enumerate(expected) if not pair(index, set())]
    return missing, [each for index, each in enumerate(actual) if index not in partners]


def _quoted_parts(word: str, parts: str | list[str]) -> str:
    return f" {word} {' and '.join(map(repr, as_list(parts)))}" if parts else ""


class _DiffDumper(yaml.SafeDumper):
    """This dumper writes repeated values in full, because YAML aliases would show in a diff."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _object_differences(expected: Json, actual: Json) -> list[str]:
    """Return a diff of two objects. They are compared as text, because Python's True equals 1."""
    wanted, found = (
        yaml.dump(_without_record(obj), Dumper=_DiffDumper, width=1000, allow_unicode=True)
        for obj in (expected, actual)
    )
    if wanted == found:
        return []
    if actual.get("kind") == "Secret":
        return ["+ the result differs, and is not shown because it is a Secret"]
    diff = difflib.unified_diff(wanted.splitlines(), found.splitlines(), lineterm="", n=4)
    lines = list(diff)[2:]  # The first two lines are the headers `---` and `+++`.
    return ["  ..." if line[0] == "@" else f"{line[0]} {line[1:]}" for line in lines]


def _without_record(obj: Json) -> Json:
    """Remove the annotations in which Trimtab records its patches, since no policy sets them."""
    for path in (patch_record.RECORD_PATH, revisions.REVISIONS_PATH):
        obj = put(obj, path, None)[0]
    annotations = ("metadata", "annotations")
    return obj if get(obj, annotations) else put(obj, annotations, None)[0]
