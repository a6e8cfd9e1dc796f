"""This module finds flaws: mistakes that let a policy load and then never work, such as a typo.

A flaw does not stop a load, since a stored policy must keep working as far as it did.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias, get_args

from webhook.engine.cel.constant_folding import is_always_false
from webhook.engine.cel.reads import LOOKED_UP, TEMPLATE, WORKLOAD, Reads
from webhook.engine.facts.needs import ANY_KIND
from webhook.engine.policy.exceptions import PolicyException
from webhook.engine.policy.lookup_fields import lookups_in
from webhook.engine.policy.policy import Policy, describe_policy_error
from webhook.engine.policy.rules import POD_SPEC, Rule
from webhook.engine.policy.schema import Lookup, Operation, PolicyError, did_you_mean
from webhook.engine.policy.spelling import Kind, Mistake, SpellingChecker
from webhook.engine.policy.view_flaws import check_own_views
from webhook.engine.views.view_reads import ViewReads
from webhook.objects.kinds import (
    ANY_WORKLOAD,
    NEVER_SENT_TO_WEBHOOKS,
    POD,
    kind_key,
)
from webhook.objects.paths import Path, Pattern, Step, parse, show

_OPERATIONS = set(get_args(Operation))
# Each mistake comes with its place in the Policy document.
_Mistakes: TypeAlias = Iterator[tuple[Path, Mistake]]


class Flaw(NamedTuple):
    path: Path
    # The text names the policy, the rule and the key, and then the cause.
    text: str
    # A flaw is uncertain if the policy may be right, as with a custom kind or a very new field.
    is_certain: bool
    # This is set if the flaw is an unknown kind, for a caller that may know the kind to exist.
    kind: str | None


def flaws(policy: Policy) -> list[Flaw]:
    return [flaw for part in flaws_by_part(policy) for flaw in part]


def flaws_by_part(policy: Policy) -> Iterator[list[Flaw]]:
    """Yield the flaws of one lookup, rule or exception at a time, so that the webhook can answer
    reviews in between."""
    spelling = SpellingChecker(policy)
    for index, lookup in enumerate(policy.spec.lookups):
        at = ("spec", "lookups", index)
        yield _as_flaws(policy, _check_declared_lookup(spelling, lookup, at))
    if policy.spec.views:
        yield _as_flaws(policy, check_own_views(policy, spelling))
    for rule in policy.rules:
        yield _as_flaws(policy, _RuleChecker(policy, spelling, rule).check())
    for exception in policy.exceptions:
        yield _as_flaws(policy, _check_exception(policy, exception))


def _as_flaws(policy: Policy, mistakes: Iterable[tuple[Path, Mistake]]) -> list[Flaw]:
    unique: dict[tuple[Path, str], Flaw] = {}
    for place, mistake in mistakes:
        text = describe_policy_error(PolicyError(place, mistake.cause), policy.document)
        unique[place, text] = Flaw(place, text, mistake.is_certain, mistake.unknown_kind)
    return list(unique.values())


def _check_declared_lookup(spelling: SpellingChecker, lookup: Lookup, at: Path) -> _Mistakes:
    # If the lookup declares no fields, the empty path still has its kind checked.
    for field in list(map(parse, lookup.fields)) or [()]:
        if mistake := _check_lookup(spelling, lookup.kind, (LOOKED_UP, *field), len(field)):
            yield at, mistake


def _check_lookup(
    spelling: SpellingChecker, written_kind: str, path: Pattern, new_steps: int
) -> Mistake | None:
    """Check a lookup's kind, and then the last `new_steps` steps of a path in that kind."""
    _, _, group = kind_key(written_kind).partition(".")
    kinds = spelling.resolve_kind(written_kind.partition(".")[0], [group], "the lookup")
    if isinstance(kinds, Mistake):
        return kinds
    return spelling.check_path(kinds, [path], new_steps)


def _check_exception(policy: Policy, exception: PolicyException) -> _Mistakes:
    """Find the rules and kinds that an exception names and its policy lacks. These are not errors,
    since an upgrade that drops a rule must not put the policy out of force."""
    at = ("spec", "exceptions", exception.index)
    rule_names = {rule.name for rule in policy.rules}
    for name in exception.spec.rules or ():
        if name not in rule_names:
            cause = f"there is no rule {name!r}{did_you_mean(name, rule_names)}"
            yield (*at, "rules"), Mistake(cause)
    kinds = {*policy.kinds, "Pod", ANY_WORKLOAD}
    for kind in exception.spec.match.kinds or ():
        if kind not in kinds:
            cause = f"no rule matches {kind}{did_you_mean(kind, kinds)}"
            yield (*at, "match", "kinds"), Mistake(cause)


class _RuleChecker:
    def __init__(self, policy: Policy, spelling: SpellingChecker, rule: Rule) -> None:
        self._policy = policy
        self._rule = rule
        self._at = rule.at  # This is the rule's place in the Policy document.
        self._spelling = spelling
        # `_check_match` fills this with the kinds that the rule can run on.
        self._kinds: list[Kind] = []
        self._item_paths = [
            pattern if pattern[:1] == (POD_SPEC,) else ("object", *pattern) for pattern in rule.each
        ]

    def check(self) -> _Mistakes:
        self._spelling.existing_fields.clear()
        yield from self._check_match()
        yield from self._check_each_set_and_remove()
        yield from self._check_expressions()
        reads = self._rule.scope.reads(self._rule.source)
        # A rule that tests the pod spec for null, or tests a kind, may expect kinds without one.
        tests_kind = any(read[1:2] == ("kind",) for read in reads.whole)
        is_guarded = tests_kind or (POD_SPEC,) in reads.whole
        if POD_SPEC in reads.variables and not is_guarded:
            yield from self._kinds_without_pod_spec(self._at)
        if not self._rule.scope.program(self._rule.source).is_ordered:
            # These macros run only in their rewritten form, for which there is no room.
            words = self._rule.scope.variables.words_in(self._rule.source)
            fails = not words.isdisjoint({"transformMap", "transformMapEntry"})
            effect = (
                "run transformMap, so it fails"
                if fails
                else "keep loops apart and go through a map in key order, so replicas may differ"
            )
            cause = f"it is nested too deeply to {effect}; use fewer loops or variables"
            yield self._at, Mistake(cause, is_certain=fails)

    def _check_match(self) -> _Mistakes:
        own_match, matcher = self._rule.spec.match, self._rule.matcher
        has_own_kinds = own_match and (own_match.kinds or own_match.api_groups)
        place = (*self._at, "match") if has_own_kinds else ("spec", "match")
        for name, groups in matcher.kinds.items():
            kinds = self._spelling.resolve_kind(name, groups, "apiGroups")
            if isinstance(kinds, Mistake):
                yield (*place, "kinds"), kinds
            else:
                self._kinds += kinds
        if "apply" in matcher.during:
            yield from self._requests_never_sent(place)
        if matcher.match.images is not None:
            yield from self._kinds_without_pod_spec((*place, "images"))

    def _requests_never_sent(self, place: Path) -> _Mistakes:
        """Find the requests that the rule is meant for, but that the webhook never gets. These
        mistakes are uncertain, since the rule still works on files and in audits."""
        matcher = self._rule.matcher
        for kind in matcher.kinds:
            keys = [key for key in NEVER_SENT_TO_WEBHOOKS if key.startswith(f"{kind.lower()}.")]
            if any(map(matcher.covers, keys)):
                cause = f"the API server sends no webhook a {kind}; add `during: [check, audit]`"
                yield place, Mistake(cause, is_certain=False)
        is_on_ephemeral = any(path[1:2] == ("ephemeralContainers",) for path in self._rule.each)
        if is_on_ephemeral and matcher.covers(POD) and not matcher.match.ephemeral_containers:
            cause = "`kubectl debug` is not checked; add `ephemeralContainers: true` to the match"
            yield place, Mistake(cause, is_certain=False)

    def _kinds_without_pod_spec(self, place: Path) -> _Mistakes:
        workloads = {kind.name for kind in self._kinds if kind.key in self._policy.workloads}
        for name in sorted({kind.name for kind in self._kinds} - workloads):
            cause = f"{name} has no podSpec, so this does not work for it; take it out of `kinds`"
            yield place, Mistake(f"{cause}, or declare its template under `podTemplates`")

    def _check_each_set_and_remove(self) -> _Mistakes:
        rule = self._rule
        if rule.on_pod_spec or rule.pod_fields:
            yield from self._kinds_without_pod_spec(self._at)
        # The paths that come from a view are checked with that view.
        for path in () if isinstance(rule.spec.each, dict) else self._item_paths:
            if mistake := self._spelling.check_path(self._kinds, [path], len(path)):
                yield (*self._at, "each"), mistake
        for field in rule.fields:
            starts = [()] if field in rule.pod_fields else self._item_paths
            paths = [start + field for start in starts]
            if mistake := self._spelling.check_path(self._kinds, paths, len(field)):
                yield (*self._at, rule.action_key), mistake

    def _check_expressions(self) -> _Mistakes:
        missing_fields: dict[Mistake, Path] = {}
        for place, source in self._rule.expressions:
            reads = self._rule.scope.reads(source)
            for field, text in sorted(reads.comparisons, key=str):
                if field == ("request", "operation") and (mistake := self._check_operation(text)):
                    yield place, mistake
            for mistake in (*self._check_input_fields(reads), *self._check_result_fields(reads)):
                missing_fields.setdefault(mistake, place)
            for mistake in self._check_lookup_calls(reads):
                yield place, mistake
            for cause in ViewReads(reads, self._rule.loops, self._policy.model).unknown_fields():
                yield place, Mistake(cause)
        # In `(c ? a : b).x`, only one of `a` and `b` may have `x`. So a field is not reported if
        # the rule also reads a field of that name that does exist.
        for mistake, place in missing_fields.items():
            if mistake.missing_field not in self._spelling.existing_fields:
                yield place, mistake

    def _check_operation(self, operation: str) -> Mistake | None:
        """Check a text that the rule compares `request.operation` with."""
        if operation in _OPERATIONS:
            return None
        is_off_for = partial(is_always_false, self._rule.scope, self._rule.when)
        is_real_operation = operation in ("DELETE", "CONNECT")
        # A test such as `!= 'DELETE'` only excludes the operation, which does no harm.
        switches_rule_off = is_off_for(operation)
        if is_real_operation and switches_rule_off:
            return None
        hint = "" if is_real_operation else did_you_mean(operation.upper(), _OPERATIONS)
        cause = f"request.operation is never {operation!r}, as only CREATE and UPDATE reach Trimtab"
        is_certain = not switches_rule_off and all(map(is_off_for, self._rule.matcher.operations))
        return Mistake(cause + hint, is_certain)

    def _check_input_fields(self, reads: Reads) -> Iterator[Mistake]:
        """Check the fields that an expression reads of the object, its pod spec and the item."""
        roots: dict[Step, list[Pattern]] = {"item": self._item_paths}
        roots |= {name: [(POD_SPEC,)] for name in (POD_SPEC, "oldPodSpec")}
        roots |= {name: [("object",)] for name in ("object", "oldObject", "lastApplied")}
        for variable, *steps in sorted(reads.present, key=show):
            paths = [(*root, *steps) for root in roots.get(variable, ())]
            # `reads.present` has every prefix of a path too, so only the last step is checked.
            if steps and (mistake := self._spelling.check_path(self._kinds, paths, 1)):
                yield mistake

    def _check_result_fields(self, reads: Reads) -> Iterator[Mistake]:
        """Check the fields that an expression reads of the objects that its lookups find."""
        for read in sorted(reads.present, key=show):
            # A last step `...` is not checked, since `size()` adds that step even for text.
            if read[0] != LOOKED_UP or read[-1] is ...:
                continue
            kind, steps = read[1], read[2:]
            is_mixed = any(read[:depth] in reads.mixed_with_others for depth in range(len(read)))
            if kind == WORKLOAD and steps[0] == POD_SPEC and not is_mixed:
                if mistake := self._spelling.check_path([Kind("Pod", POD)], [steps], 1):
                    yield mistake
            elif kind in (ANY_KIND, WORKLOAD) or is_mixed:
                # The value's type is not known, so it may have the field.
                self._spelling.existing_fields.add(read[-1])
            else:
                # The steps into the result of a `podSpec` lookup start with TEMPLATE and "spec".
                path = (POD_SPEC, *steps[2:]) if steps[0] == TEMPLATE else (LOOKED_UP, *steps)
                mistake = _check_lookup(self._spelling, str(kind), path, 1)
                # A mistake in the kind is left to `_check_lookup_calls`.
                if mistake and mistake.missing_field:
                    yield mistake

    def _check_lookup_calls(self, reads: Reads) -> Iterator[Mistake]:
        """Check the kind of each lookup, and the field that the lookup searches."""
        for function, kind, field in lookups_in(reads):
            if not kind:
                continue
            needs_template = function in (POD_SPEC, "matchingTemplates")
            if mistake := _check_lookup(self._spelling, kind, (LOOKED_UP, *field), len(field)):
                yield mistake
            elif needs_template and kind_key(kind) not in self._policy.workloads:
                yield Mistake(f"{kind} has no podSpec; declare its template under `podTemplates`")
