"""Makes the patches that go to a workload's Pods, and foresees them when the workload is judged."""

from typing import Protocol

from msgspec.structs import replace

from webhook.engine.cel.lookups import ASKER
from webhook.engine.evaluation import Evaluation
from webhook.engine.facts.queries import Facts, Unknown
from webhook.engine.findings import Finding, Result, Unchecked
from webhook.engine.mutation import ledger, revisions
from webhook.engine.mutation.on_pods import PodMutation
from webhook.engine.mutation.placement import Placement
from webhook.engine.plans import Options, Plan
from webhook.engine.pod_owners import controller_kind, kinds_behind, workloads_of
from webhook.engine.policy.policy import Policy
from webhook.engine.review import Review
from webhook.objects.kinds import POD, WORKLOADS
from webhook.objects.patch import put
from webhook.objects.paths import Json, get


class Evaluator(Protocol):
    """What this module needs of the engine."""

    options: Options
    policies: dict[str, Policy]

    def plan(self, kind: str, operation: str) -> Plan: ...

    def evaluation(self, review: Review, plan: Plan, facts: Facts) -> Evaluation: ...


def patch_pod(engine: Evaluator, review: Review, facts: Facts) -> Result:
    """Patches a new Pod that a controller made, by the rules for its workload."""
    result, spec = Result(review.object), review.object.get("spec")
    policies = {
        target.stage.policy.name
        for kind in kinds_behind(controller_kind(review.object))
        for target in engine.plan(kind, "CREATE").pod_targets
        if type(spec) is dict and target.is_in(spec)
    }
    if not policies or review.namespace == engine.options.own_namespace:
        return result
    try:
        workloads = workloads_of(review.object, review.namespace, facts)
    except Unknown as unknown:
        # The workload may have opted out, so the Pod is left alone.
        reason = f"reading this Pod's workload: {unknown.reason}"
        for name in () if unknown.absent else sorted(policies):
            result.unchecked.append(Unchecked(name, "workload", "enforce", "unknown", reason))
        return result
    for workload in workloads:
        stored = Review.of(workload)
        place = WORKLOADS[stored.kind].pod_spec
        placement = Placement(stored, in_place=False)
        found = _run(engine, stored, result.object["spec"], facts, placement)
        result.unchecked += found.unchecked
        for finding in (each for each in found.findings if each.effect == "mutate"):
            for change in finding.changes:
                path = ("spec", *change.path[len(place) :])
                result.object, made = put(result.object, path, change.after)
                result.patch += [made.operation] if made else []
            result.findings.append(replace(finding, path=("spec", *finding.path[len(place) :])))
    return result


def foresee(
    engine: Evaluator, evaluation: Evaluation, obj: Json, placement: Placement
) -> Result | None:
    """The workload `obj` with the patches that its Pods will get. None if there can be none."""
    review, options = evaluation.review, engine.options
    targets = engine.plan(review.kind, "CREATE").pod_targets
    if not targets or options.in_place or not options.has_cluster:
        return None
    spec = WORKLOADS[review.kind].pod_spec_in(obj)
    # The patches of a create have only just been decided, so none is to be withdrawn yet.
    is_new = options.during == "apply" and review.old is None
    has_record = not is_new and bool(get(obj, ledger.PLACE) or get(obj, revisions.PLACE))
    for target in targets if type(spec) is dict else ():
        if not target.is_in(spec):
            continue
        if target.rule.spec.upkeep:
            may_fire = has_record
        else:
            may_fire = target.is_merge_key or not placement.writer.accepts_replaced_values
        if may_fire:
            stored = Review(review.kind, review.namespace, review.name, obj)
            return _run(engine, stored, spec, evaluation.asker.facts, placement)
    return None


def explain(engine: Evaluator, evaluation: Evaluation, obj: Json, placement: Placement) -> None:
    """Tells of the patches that the Pods will get, in place of the warnings that none was made."""
    result = evaluation.result
    foreseen = foresee(engine, evaluation, obj, placement) or Result(obj)
    reached = {(each.policy, each.rule, each.path) for each in foreseen.findings}
    failed = {(each.policy, each.rule) for each in foreseen.unchecked if each.cause == "error"}
    is_every_pod_patched = engine.options.pod_patches == "both" and evaluation.review.kind != POD

    def is_replaced(finding: Finding) -> bool:
        if finding.action != "warn" or not finding.changes:
            return False
        rules = engine.policies[finding.policy].rules
        return (
            (finding.policy, finding.rule, finding.path) in reached
            or (finding.policy, finding.rule) in failed
            or (
                is_every_pod_patched and any(r.on_pod_spec for r in rules if r.name == finding.rule)
            )
        )

    result.findings = [f for f in result.findings if not is_replaced(f)] + foreseen.findings
    result.unchecked += [each for each in foreseen.unchecked if each not in result.unchecked]


def _run(
    engine: Evaluator, stored: Review, pod_spec: Json, facts: Facts, placement: Placement
) -> Result:
    """A Pod's review does not say who applied its workload, or how. So the rules never see that,
    and what they foresee at the apply is what they later do."""
    plan = engine.plan(stored.kind, "CREATE")
    obj = put(stored.object, WORKLOADS[stored.kind].pod_spec, pod_spec)[0]
    evaluation = engine.evaluation(replace(stored, object=obj), plan, facts)
    result = evaluation.result
    if not plan.pod_targets or evaluation.is_exempt():
        return result
    token = ASKER.set(evaluation.asker)
    try:
        mutation = PodMutation(evaluation, engine.policies, placement, stored.object)
        draft = mutation.apply(plan.mutations)
    finally:
        ASKER.reset(token)
    result.object, result.trial = draft.object, mutation.trial.object if mutation.trial else None
    result.findings = [each for each in draft.findings if each.action == "mutate"]
    return result
