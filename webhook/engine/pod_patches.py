"""This module makes the patches that go on a workload's Pods and not in its template. It also
predicts those patches when the workload itself is reviewed."""

from itertools import groupby
from typing import Protocol

from msgspec.structs import replace

from webhook.engine.cel.lookup_context import LOOKUP_CONTEXT
from webhook.engine.evaluation import Evaluation
from webhook.engine.facts.queries import Facts, Unknown
from webhook.engine.findings import Finding, Result, Unchecked
from webhook.engine.mutation.on_pods import PodMutation
from webhook.engine.mutation.placement import Placement
from webhook.engine.plans import Options, Plan, Stage
from webhook.engine.pod_owners import template_spec_of, workload_kinds_for, workloads_of
from webhook.engine.policy.policy import Policy
from webhook.engine.record import patch_record, revisions
from webhook.engine.record.draft import Draft
from webhook.engine.review import Review
from webhook.objects.kinds import POD, WORKLOADS, controller_kind
from webhook.objects.merging import is_merge_key
from webhook.objects.patch import put
from webhook.objects.paths import Json, ShapeError, get
from webhook.objects.pod_creation import edits_for_pod


class EngineProtocol(Protocol):
    """This protocol stands for the Engine, because importing the Engine would make a cycle."""

    options: Options
    policies: dict[str, Policy]

    def plan(self, kind: str, operation: str) -> Plan: ...

    def new_evaluation(self, review: Review, plan: Plan, facts: Facts) -> Evaluation: ...


def patch_pod(engine: EngineProtocol, review: Review, facts: Facts) -> Result:
    """Patch a new Pod that a controller made, by the rules for its workload.

    The rules run on the workload, so they mean the same as when it was applied, and the workload's
    opt-out, exceptions and mode hold for the Pod.
    """
    pod = review.object
    result = Result(pod)
    policies = {
        target.stage.policy.name
        for kind in workload_kinds_for(controller_kind(pod["metadata"]))
        for target in engine.plan(kind, "CREATE").pod_targets
        if target.is_in(pod.get("spec"))
    }
    if not policies or review.namespace == engine.options.own_namespace:
        return result
    try:
        workloads = workloads_of(pod, review.namespace, facts)
        template_spec = template_spec_of(pod, workloads[0], facts) if workloads else None
    except Unknown as unknown:
        # The workload may have opted out, so the Pod is left alone.
        if not unknown.absent:
            reason = f"reading this Pod's workload: {unknown.reason}"
            for name in sorted(policies):
                result.unchecked.append(Unchecked(name, "workload", "enforce", "unknown", reason))
        return result
    if type(template_spec) is not dict:
        return result
    for workload in workloads:
        stored = Review.of(workload)
        placement = Placement(stored, in_place=False)
        stages = engine.plan(stored.kind, "CREATE").mutations
        # Rules skip a generated object because they run on its owner instead. The last workload
        # may be generated too, as an operator's Job is, but it has no owner that rules run on.
        if workload is workloads[-1]:
            stages = [stage._replace(skip_generated=False) for stage in stages]
        # Upkeep rules see the Pod's own spec, to which a webhook may have added a limit.
        for is_upkeep in (False, True):
            spec = result.object["spec"] if is_upkeep else template_spec
            pass_stages = [stage.filtered(upkeep=is_upkeep) for stage in stages]
            on_workload = _run_for_pods(engine, stored, spec, pass_stages, facts, placement)
            _copy_changes_to_pod(on_workload, spec, len(WORKLOADS[stored.kind].pod_spec), result)
    return result


def _copy_changes_to_pod(on_workload: Result, spec: Json, depth: int, on_pod: Result) -> None:
    """Repeat on the Pod the changes that rules made to a workload. `spec` is the pod spec that the
    rules saw, and `depth` is the length of its path in the workload."""
    on_pod.unchecked += on_workload.unchecked
    patches = [finding for finding in on_workload.findings if finding.effect == "mutate"]
    # One rule may add a volume and the next mount it, so a Pod gets all of a policy's patches or
    # none of them.
    for policy, findings in groupby(patches, lambda finding: finding.policy):
        draft = Draft(on_pod.object)
        try:
            for finding in findings:
                for change in finding.changes:
                    path = change.path[depth:]
                    edits = edits_for_pod(spec, draft.object["spec"], path, change.after)
                    spec = put(spec, path, change.after)[0]
                    for pod_path, value in edits:
                        draft.put(("spec", *pod_path), value)
                draft.findings.append(replace(finding, path=("spec", *finding.path[depth:])))
        except ShapeError as error:
            failure = Unchecked(policy, finding.rule, "enforce", "unknown", str(error))
            on_pod.unchecked.append(failure)
            continue
        if draft.patch:
            on_pod.object = draft.object
            on_pod.patch += draft.patch
            on_pod.findings += draft.findings


def predict(
    engine: EngineProtocol, evaluation: Evaluation, obj: Json, placement: Placement
) -> Result | None:
    """Return the workload `obj` with the patches that its Pods will get, or None if no rule can
    patch its Pods."""
    review, options = evaluation.review, engine.options
    plan = engine.plan(review.kind, "CREATE")
    if not plan.pod_targets or options.in_place or not options.has_cluster:
        return None
    spec = WORKLOADS[review.kind].pod_spec_in(obj)
    # A create's patches were made in this very request, so upkeep rules have nothing to withdraw.
    is_new = options.during == "apply" and review.old is None
    has_record = not is_new and _has_record(obj)
    for target in plan.pod_targets:
        is_upkeep = target.rule.spec.upkeep
        if (is_upkeep and not has_record) or not target.is_in(spec):
            continue
        if is_upkeep or is_merge_key(target.field) or not placement.writer.accepts_replaced_values:
            stored = Review(review.kind, review.namespace, review.name, obj)
            # No earlier stage can patch the Pods, but a later one may follow from this patch.
            stages = plan.mutations[plan.mutations.index(target.stage) :]
            return _run_for_pods(engine, stored, spec, stages, evaluation.lookups.facts, placement)
    return None


def add_predicted_findings(
    engine: EngineProtocol, evaluation: Evaluation, obj: Json, placement: Placement
) -> Json:
    """Add findings for the patches that the workload's Pods will get, and drop the warnings which
    say that those patches were not made. Return the workload with those patches."""
    result = evaluation.result
    # If no mutation fired on the workload, only the upkeep of earlier patches can fire on its Pods.
    if not (result.findings or _has_record(obj)):
        return obj
    predicted = predict(engine, evaluation, obj, placement) or Result(obj)
    on_pods = {(each.policy, each.rule, each.path) for each in predicted.findings}
    failed_rules = {(e.policy, e.rule) for e in predicted.unchecked if e.cause == "error"}
    is_every_pod_patched = engine.options.pod_patches == "both" and evaluation.review.kind != POD

    def is_superseded(finding: Finding) -> bool:
        if finding.action != "warn" or not finding.changes:
            return False
        rules = [rule for rule in engine.policies[finding.policy].rules if rule.on_pod_spec]
        return (
            (finding.policy, finding.rule, finding.path) in on_pods
            or (finding.policy, finding.rule) in failed_rules
            or (is_every_pod_patched and any(rule.name == finding.rule for rule in rules))
        )

    result.findings = [f for f in result.findings if not is_superseded(f)] + predicted.findings
    result.unchecked += [each for each in predicted.unchecked if each not in result.unchecked]
    return predicted.object


def _has_record(obj: Json) -> bool:
    return bool(get(obj, patch_record.RECORD_PATH) or get(obj, revisions.REVISIONS_PATH))


def _run_for_pods(
    engine: EngineProtocol,
    stored: Review,
    pod_spec: Json,
    stages: list[Stage],
    facts: Facts,
    placement: Placement,
) -> Result:
    """Run the mutations on the workload with this pod spec, and make the patches meant for Pods.

    A Pod's review does not say who applied its workload, or how. So `stored` has no requester,
    even in a prediction, and the rules predict exactly what they will later do to the Pod.
    """
    plan = engine.plan(stored.kind, "CREATE")
    if not plan.pod_targets:
        return Result(stored.object)
    obj = put(stored.object, WORKLOADS[stored.kind].pod_spec, pod_spec)[0]
    evaluation = engine.new_evaluation(replace(stored, object=obj), plan, facts)
    result = evaluation.result
    if evaluation.is_exempt():
        return result
    token = LOOKUP_CONTEXT.set(evaluation.lookups)
    try:
        mutation = PodMutation(evaluation, engine.policies, placement, stored.object)
        draft = mutation.apply([stage for stage in stages if stage.groups])
    finally:
        LOOKUP_CONTEXT.reset(token)
    result.object = draft.object
    result.preview = mutation.preview.object if mutation.preview else None
    result.findings = [each for each in draft.findings if each.action == "mutate"]
    return result
