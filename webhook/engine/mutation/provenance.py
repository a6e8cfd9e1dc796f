"""Tells whether a policy could have made a patch that an object's record lists.

Whoever may write an object may write its record. Taking a patch back writes the record's `was`,
often with an administrator's rights, so an entry is believed only if its policy bears it out.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from webhook.engine.cel.lookups import ASKER, Asker
from webhook.engine.cel.runtime import CelError
from webhook.engine.evaluation import Evaluation
from webhook.engine.facts.queries import Query, Unknown
from webhook.engine.findings import Result
from webhook.engine.mutation import ledger
from webhook.engine.mutation.ledger import Entry
from webhook.engine.plans import Options
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.rules import POD_SPEC, Rule
from webhook.engine.review import Review
from webhook.objects.kinds import POD
from webhook.objects.paths import Json, Path, ShapeError, get

# Few rules set more fields of one item, and a forged record must not make the check slow.
_MAX_FIELDS = 32


class _UnknownFacts:
    """The cluster may have been in any state when the patch was made."""

    def answer(self, query: Query) -> NoReturn:
        raise Unknown("the cluster's earlier state is not known")


def is_credible(entry: Entry, obj: Json, policies: Mapping[str, Policy]) -> bool:
    """Whether the entry's policy could have made this patch to the object, which now has it.

    Some rule must match the kind and namespace, and edit that field. If taking the patch back would
    write a value, the rule must also fire on that value in some state of the cluster.
    """
    if (policy := policies.get(entry.policy)) is None:
        return False
    for unpatched in _earlier_states(entry, obj):
        with suppress(ShapeError):
            if _edits(policy, entry, *ledger.taken_back(entry, unpatched)):
                return True
    return False


def _earlier_states(entry: Entry, obj: Json) -> Iterator[Json]:
    """A rule that changed several fields at once may fire only with all of them as they were."""
    yield obj
    elements = [depth for depth, step in enumerate(entry.path) if not isinstance(step, str)]
    item = entry.path[: max(elements, default=-1) + 1]
    others = (e for e in ledger.read(obj) if e.policy == entry.policy and e != entry)
    beside = [each for each in others if each.path[: len(item)] == item][:_MAX_FIELDS]
    with suppress(ShapeError):
        yield ledger.undone(obj, beside)


def _edits(policy: Policy, entry: Entry, unpatched: Json, path: Path) -> bool:
    review = Review.of(unpatched)
    workload = policy.workloads.get(review.kind)
    asker = Asker(_UnknownFacts(), "apply", lambda *_: None)
    asker.policy = policy
    evaluation = Evaluation(review, [workload] if workload else [], asker, Options(), Result({}))
    for rule in policy.rules:
        # With `--pod-patches pods`, a rule on the pod spec patches Pods whatever its kinds.
        covers = rule.matcher.covers(review.kind) or (review.kind == POD and rule.on_pod_spec)
        if not (covers and rule.matcher.covers_namespace(review.namespace)):
            continue
        if rule.action != "mutate" or bool(rule.spec.remove) != (entry.value is None):
            continue
        for item in _items_that_edit(evaluation, rule, path):
            if entry.was is None or _may_fire(evaluation, rule, item):
                return True
    return False


def _items_that_edit(evaluation: Evaluation, rule: Rule, path: Path) -> Iterator[Any]:
    pod_spec = evaluation.workload.pod_spec if evaluation.workload else ()
    if pod_spec and any(pod_spec + field[1:] == path for field in rule.pod_fields):
        inputs = evaluation.inputs(evaluation.object)
        yield from (item for _, item in evaluation.items(inputs, rule.each, lenient=True))
    for each in rule.each:
        pattern = (*pod_spec, *each[1:]) if each[:1] == (POD_SPEC,) else each
        at, field = path[: len(pattern)], path[len(pattern) :]
        fits = len(at) == len(pattern) and all(
            p in (..., s) for p, s in zip(pattern, at, strict=True)
        )
        if fits and field in rule.fields:
            yield get(evaluation.object, at)


def _may_fire(evaluation: Evaluation, rule: Rule, item: Any) -> bool:
    inputs = evaluation.inputs(evaluation.object)
    inputs["item"] = item
    token = ASKER.set(evaluation.asker)
    try:
        return rule.program.run(inputs) is not False
    except CelError as error:
        return evaluation.asker.unknown_behind(error) is not None
    finally:
        ASKER.reset(token)
