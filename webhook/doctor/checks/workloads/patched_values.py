"""This module checks whether a value that Trimtab wrote is why pods are refused or Pending.

Such a value is a request that Trimtab added, or a topology key that it rewrote. Each is an Entry of
the workload's record of patches, with Trimtab's `value` and what the field `was` before. A value is
reported as the cause only if the pod would get past the same obstacle without it.
"""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from webhook.cluster.client.discovery import Resource
from webhook.doctor.checks.workloads import resources
from webhook.doctor.checks.workloads.unschedulable import scheduler_message, unschedulable_pods
from webhook.doctor.fields import at, kind_of, labels_of, name_of
from webhook.doctor.model import Depth, NotChecked, Problem, Step
from webhook.doctor.policy_runner import PolicyRunner
from webhook.doctor.reader import NODES, PODS, Reader
from webhook.doctor.relations import live_pods
from webhook.doctor.steps import Steps, failed_step, run_steps
from webhook.doctor.wording import compact_json, short_list
from webhook.engine.record import patch_record
from webhook.engine.record.authorship import last_applied
from webhook.engine.record.patch_record import Entry
from webhook.engine.record.provenance import Provenance
from webhook.names import SKIP_ANNOTATION
from webhook.objects.kinds import WORKLOADS
from webhook.objects.patch import put
from webhook.objects.paths import Json, get, pointer, walk
from webhook.objects.scheduling import REQUIRED, NodeFilter

_STEP = "trimtab-patches"
_LIMIT_RANGES = Resource("", "v1", "LimitRange", "limitranges", True)
_QUOTAS = Resource("", "v1", "ResourceQuota", "resourcequotas", True)
_POD_SPEC = ("spec", "template", "spec")
# A topology key in one of these places can keep a pod Pending, if nodes lack that label.
_BLOCKING_KEYS = (
    (patch_record.SPREAD_CONSTRAINTS, ..., patch_record.TOPOLOGY_KEY),
    ("affinity", "podAffinity", REQUIRED, ..., patch_record.TOPOLOGY_KEY),
)
_SKIP = ("metadata", "annotations", SKIP_ANNOTATION)
# A quota with any other scope, such as a priority class, may not cover the pod.
_KNOWN_SCOPES = {"BestEffort", "NotBestEffort", "NotTerminating"}
_LIMIT_RANGE_REFUSAL = re.compile(r"per (Container|Pod) is|must be less than or equal to \S+ limit")
_QUOTA_REFUSAL = re.compile(r"(?:exceeded|failed) quota: ([^\s,:]+)")
_WITHDRAWS = "Trimtab takes that off each new pod while it is running"


async def add_patches_step(runner: PolicyRunner, workload: Json, steps: Steps) -> Steps:
    """Put the step `trimtab-patches` before the others, if Trimtab patched pods that are stuck."""
    if not (steps["pods-created"].failed or steps["scheduled"].failed):
        return steps
    provenance = Provenance(workload, runner.engine.policies)
    entries = [
        entry
        for entry in patch_record.read(workload)
        # The template of a Job or a Pod cannot be patched back.
        if WORKLOADS[kind_of(workload)].mutable
        if entry.value is not None and entry.has_value_in(workload)
        # A value that the user may have written too is not blamed on Trimtab.
        if not (entry.unsure or entry.has_value_in(last_applied(workload)))
        # Anyone can edit the record, and the suggested commands write what the record says.
        if provenance.is_credible(entry)
    ]
    waiting = []
    with suppress(NotChecked):
        waiting = await unschedulable_pods(runner.reader, workload)
    if not (entries or (waiting and _keys_rewritten_on_pod(waiting[0], workload))):
        return steps
    steps = await run_steps({_STEP: _check(runner.reader, workload, entries, steps)}) | steps
    if steps[_STEP].failed:
        # Another step has seen the same fault, without knowing that the value is Trimtab's.
        is_refused = steps[_STEP].problems[0].rule == "patch-refused"
        name = "pods-created" if is_refused else "topology-keys"
        effects = [problem.demoted(Depth.EFFECT) for problem in steps[name].problems]
        steps[name] = replace(steps[name], problems=effects)
    return steps


async def _check(reader: Reader, workload: Json, entries: list[Entry], steps: Steps) -> Step:
    added = _added_requests(entries)
    for refusal in (line for each in steps["pods-created"].problems for line in each.evidence):
        quota = _QUOTA_REFUSAL.search(refusal)
        if not (quota or _LIMIT_RANGE_REFUSAL.search(refusal)):
            continue
        if refuser := await _refused_by(reader, workload, added, quota[1] if quota else None):
            message = f"{refuser} refuses these pods only because of {_describe(added)}."
            repair = f"{_WITHDRAWS}, so check that it is. Or set requests of your own"
            problem = Problem("patch-refused", message, repair, evidence=[refusal])
            return failed_step(_with_undo_command(reader, workload, added, problem))
    waiting = await unschedulable_pods(reader, workload)
    if waiting and not (steps["affinity"].failed or steps["anti-affinity"].failed):
        pod = waiting[0]
        # The pod may come from an earlier template, and so lack some of the patches.
        entries = [each for each in entries if each.has_value_in(_as_workload(pod["spec"]))]
        cause = await _missing_label_problem(reader, workload, entries, pod)
        if not (cause or steps["topology-keys"].failed):
            cause = await _capacity_problem(reader, workload, _added_requests(entries), pod)
        if cause:
            return failed_step(cause)
    if refuser := await _refused_by(reader, workload, added, None):
        return Step(f"{refuser} would refuse a new pod for {_describe(added)}. {_WITHDRAWS}")
    return Step("no value of Trimtab's is the cause")


async def _refused_by(
    reader: Reader, workload: Json, added: list[Entry], quota_name: str | None
) -> str | None:
    """Name the LimitRange or quota that refuses a pod with the added requests, provided that none
    refuses the pod without them. `quota_name` is a quota that is known to have refused a pod."""
    if not added:
        return None
    namespace, spec = workload["metadata"]["namespace"], get(workload, _POD_SPEC)
    limit_ranges = await reader.list_objects(_LIMIT_RANGES, namespace)
    patched = resources.with_defaults(spec, limit_ranges)
    unpatched = resources.with_defaults(_without_patches(spec, added), limit_ranges)
    if not resources.limit_ranges_admit(limit_ranges, unpatched):
        return None
    if not (quota_name or resources.limit_ranges_admit(limit_ranges, patched)):
        return f"LimitRange {short_list(map(name_of, limit_ranges))}"
    quotas = [
        each
        for each in await reader.list_objects(_QUOTAS, namespace)
        if name_of(each) == quota_name or resources.quota_scopes(each) <= _KNOWN_SCOPES
    ]
    if not all(resources.quota_admits(each, unpatched) for each in quotas):
        return None
    exceeded = (name_of(each) for each in quotas if not resources.quota_admits(each, patched))
    name = quota_name or next(exceeded, None)
    return f'ResourceQuota "{name}"' if name else None


async def _capacity_problem(
    reader: Reader, workload: Json, added: list[Entry], pod: Json
) -> Problem | None:
    """Return a problem if the Pending pod would fit on a node without the added requests."""
    evidence = scheduler_message(pod)
    insufficient = set(re.findall(r"(?:Insufficient|Too many) ([\w./-]*\w)", evidence))
    added = [entry for entry in added if entry.path[-1] in insufficient]
    if not added:
        return None
    unpatched = _without_patches(pod["spec"], added)
    # The nodes need not be read if the unpatched pod requests none of the resources that they lack.
    may_not_fit = "pods" in insufficient or any(map(resources.total(unpatched).get, insufficient))
    if may_not_fit and not await _fits_a_node(reader, workload, unpatched, added):
        return None
    message = f"pods are Pending, as no node has room for {_describe(added)}."
    repair = "Add nodes, or set smaller requests of your own"
    problem = Problem("patch-no-room", message, repair, evidence=[evidence])
    return _with_undo_command(reader, workload, added, problem)


async def _fits_a_node(reader: Reader, workload: Json, spec: Json, added: list[Entry]) -> bool:
    """Return whether a pod would fit a node if the workload's pods lacked the added requests."""
    used = await reader.cached("requests by node", lambda: _requests_by_node(reader))
    siblings = await live_pods(reader, workload)
    for node in await reader.list_objects(NODES):
        free = resources.amounts(node, "status.allocatable")
        on_node = [pod["spec"] for pod in siblings if at(pod, "spec.nodeName") == name_of(node)]
        for resource in free:
            free[resource] -= used[name_of(node)][resource]
            for sibling in on_node:
                free[resource] += resources.total(sibling).get(resource, 0)
                free[resource] -= resources.total(_without_patches(sibling, added)).get(resource, 0)
        if NodeFilter(spec).admits(node) and resources.fits_node(spec, free):
            return True
    return False


async def _requests_by_node(reader: Reader) -> dict[str, resources.Amounts]:
    used: dict[str, resources.Amounts] = defaultdict(lambda: defaultdict(Decimal))
    on_a_node = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
    async for pod in reader.stream(PODS, "", fieldSelector=on_a_node):
        for resource, amount in (resources.total(pod["spec"]) | {"pods": Decimal(1)}).items():
            used[pod["spec"]["nodeName"]][resource] += amount
    return used


async def _missing_label_problem(
    reader: Reader, workload: Json, entries: list[Entry], pod: Json
) -> Problem | None:
    """Return a problem if the pod is Pending because nodes lack a key that Trimtab wrote."""
    evidence = scheduler_message(pod)
    on_pod = _keys_rewritten_on_pod(pod, workload)
    blocking = [entry for entry in entries + on_pod if _is_blocking_key(entry, pod)]
    if not blocking:
        return None
    spec = _without_patches(pod["spec"], blocking)
    spreads = spec.get(patch_record.SPREAD_CONSTRAINTS) or ()
    terms = [each for each in spreads if each["whenUnsatisfiable"] == "DoNotSchedule"]
    terms += at(spec, f"affinity.podAffinity.{REQUIRED}") or ()
    admitted = filter(NodeFilter(spec).admits, await reader.list_objects(NODES))
    nodes = [n for n in admitted if all(term["topologyKey"] in labels_of(n) for term in terms)]
    for entry in blocking:
        if unlabelled := short_list(name_of(n) for n in nodes if entry.value not in labels_of(n)):
            message = (
                f'pods are Pending, as Trimtab rewrote topologyKey "{entry.was}" to '
                f'"{entry.value}", and nodes that have the first lack the second: {unlabelled}.'
            )
            repair = f'Give those nodes the label "{entry.value}"'
            problem = Problem("patch-key-lacking", message, repair, evidence=[evidence])
            if entry in on_pod:
                repair += ". Or delete the Pending pod: the next one keeps the key that you wrote."
                return replace(problem, repair=repair, commands=[reader.kubectl_on("delete", pod)])
            in_template = [each for each in blocking if each not in on_pod]
            return _with_undo_command(reader, workload, in_template, problem)
    return None


def _is_blocking_key(entry: Entry, pod: Json) -> bool:
    """Return whether the entry rewrote a topology key, in a term that keeps the pod Pending."""
    is_rewrite = isinstance(entry.was, str) and isinstance(entry.value, str)
    if entry.path[-1] != "topologyKey" or not is_rewrite:
        return False
    # The scheduler gives the two reasons below only for a node whose free resources, taints and
    # labels otherwise suit the pod.
    reasons = scheduler_message(pod)
    if entry.is_spread_key:
        term = patch_record.value_at(_as_workload(pod["spec"]), entry.path[:-1])
        return term["whenUnsatisfiable"] == "DoNotSchedule" and "required label" in reasons
    list_of_terms = entry.path[:-2]  # The path ends with a term and its topologyKey.
    return list_of_terms[-2:] == ["podAffinity", REQUIRED] and "pod affinity rules" in reasons


def _keys_rewritten_on_pod(pod: Json, workload: Json) -> list[Entry]:
    """Return an entry for each topology key in which the pod differs from its template. A patch to
    a Pod is in no record, so only this difference shows it."""
    patched = _as_workload(pod["spec"])
    entries = []
    for pattern in _BLOCKING_KEYS:
        for path, key in walk(patched, (*_POD_SPEC, *pattern)):
            if (original := get(workload, path)) and original != key:
                entries.append(Entry("", patch_record.address_of(patched, path), key, original))
    return entries


def _added_requests(entries: list[Entry]) -> list[Entry]:
    """Return the entries that added a field `resources.requests.NAME`."""
    return [e for e in entries if e.was is None and e.path[-3:-1] == ["resources", "requests"]]


def _describe(added: list[Entry]) -> str:
    requests = short_list(f"{entry.path[-1]}: {entry.value}" for entry in added)
    return f"the request that Trimtab added ({requests})"


def _as_workload(spec: Json) -> Json:
    """Wrap a pod spec in a template, so that the paths in a workload's record apply to it."""
    return put({}, _POD_SPEC, spec)[0]


def _without_patches(spec: Json, entries: list[Entry]) -> Json:
    obj = _as_workload(spec)
    for entry in entries:
        if entry.has_value_in(obj) and (path := patch_record.locate(obj, entry.path)):
            obj = put(obj, path, entry.was)[0]
    unpatched: Json = get(obj, _POD_SPEC)
    return unpatched


def _with_undo_command(
    reader: Reader, workload: Json, entries: list[Entry], problem: Problem
) -> Problem:
    """Return the problem with a command that undoes the entries' patches. The same write opts out
    of their policies, which would otherwise put the values straight back."""
    skipped = [each.strip() for each in (get(workload, _SKIP) or "").split(",") if each.strip()]
    skip = ",".join(dict.fromkeys([*skipped, *(entry.policy for entry in entries)]))
    operations = [{"op": "add", "path": pointer(_SKIP), "value": skip}]
    paths = [patch_record.locate(workload, entry.path) or () for entry in entries]
    for entry, path in zip(entries, paths, strict=True):
        operations.append({"op": "test", "path": pointer(path), "value": get(workload, path)})
        if change := put(workload, path, entry.was)[1]:
            operations.append(change.operation)
    command = reader.kubectl_on("patch", workload, "--type=json", "-p", compact_json(operations))
    repair = problem.repair
    repair += f'. Or annotate the manifest with "{SKIP_ANNOTATION}: {skip}", and take it back.'
    if workload["kind"] == "StatefulSet" and problem.rule != "patch-refused":
        repair += " Then delete the Pending pod, which a StatefulSet does not replace."
    repair += " This does so on the live object, and restarts the pods:"
    return replace(problem, repair=repair, commands=[command], path=paths[0])
