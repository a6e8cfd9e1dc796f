"""This module defines the CEL functions by which rules ask whether a workload's pods have room.

docs/reference/policy-language.md says what each returns, under "Room for pods".
"""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from webhook.engine.cel.lookup_context import LOOKUP_CONTEXT, LookupContext
from webhook.engine.cel.runtime import Function
from webhook.engine.facts.queries import NAME, Query
from webhook.engine.views.values import is_placeholder
from webhook.objects.kinds import DEPLOYMENT, NODE, WORKLOADS, kind_key
from webhook.objects.paths import Json, get
from webhook.objects.room import Limit, PodPlacement, host_ports
from webhook.objects.scheduling import maps_in, name_of_node

_DAEMON_SET = "daemonset.apps"
# The lookups find stored workloads of these kinds only, so that no more need be held in memory.
STORED_KINDS = (_DAEMON_SET, DEPLOYMENT, "statefulset.apps")
ROOM_LOOKUPS = {"known.room", "known.nodeCount", "known.portClash"}
# Each workload that shares a port takes a pass over all nodes, and any tenant can make thousands.
_MAX_SHARING_A_PORT = 64
_ANSWERS: WeakKeyDictionary[LookupContext, dict[Any, Any]] = WeakKeyDictionary()
_Answer = TypeVar("_Answer")


def _once(context: LookupContext, question: Any, work: Callable[[], _Answer]) -> _Answer:
    """Keep an answer for the rest of a review, since several rules and items ask the same."""
    # A denial is confirmed by the lookups that its rule made, so such a rule has to make them.
    answers = _ANSWERS.setdefault(context, {}) if context.policy.only_warns else {}
    if (key := (context.policy, question)) not in answers:
        answers[key] = work()
    return cast(_Answer, answers[key])


def _room(kind: str, name: str, count: Any, passing_taints: list[str]) -> Json:
    context, wanted = LOOKUP_CONTEXT.get(), count if type(count) is int else 0

    def find_limit() -> Limit | None:
        placement = _find_placement(context, kind, name, passing_taints) if wanted > 1 else None
        return _limit_below(context, placement, wanted) if placement else None

    limit = _once(context, (kind, name, wanted, str(passing_taints)), find_limit)
    names = ("pods", "cause", "key", "term", "countsOldPods", "taintedDomain")
    return dict(zip(names, limit or Limit(wanted, "", "", None, False), strict=True))


def _limit_below(context: LookupContext, placement: PodPlacement, count: int) -> Limit | None:
    """Return the limit that leaves no room for `count` pods, if there is one."""

    def domain_count(key: str) -> float:
        # Hostnames are too many to list, and too high a count can only hide room in a sample.
        is_hostname = key == "kubernetes.io/hostname"
        return inf if is_hostname else len(context.ask(Query("labelValues", NODE, "", key), []))

    if not placement.has_limits:
        return None
    # A sample of the nodes mostly shows that there is room. Only all can show that there is none.
    for sample_size in (8, 32, count + 100, None):
        nodes = context.ask(Query("objects", NODE, limit=sample_size, is_sample=True), [])
        if sample_size is None or len(nodes) < sample_size:
            break
        if (limit := placement.tightest_limit(nodes, domain_count)) and limit.pods >= count:
            return None
    limit = placement.tightest_limit(nodes)
    return limit if limit and limit.pods < count else None


def _node_count(kind: str, name: str) -> int:
    context = LOOKUP_CONTEXT.get()
    placement = _find_placement(context, kind, name, [])
    return len(placement.usable(context.ask(Query("objects", NODE), []))) if placement else 0


def _port_clash(passing_taints: list[str]) -> Json | None:
    context = LOOKUP_CONTEXT.get()
    return _once(context, str(passing_taints), lambda: _first_clash(context, passing_taints))


def _first_clash(context: LookupContext, passing_taints: list[str]) -> Json | None:
    kind, obj = context.review.kind, context.review.object
    own = _placement_of(context, kind, obj, passing_taints) if kind in STORED_KINDS else None
    any_node = Query("objects", NODE, limit=1, is_sample=True)
    if not (own and own.ports and context.ask(any_node, [])):
        return None
    compared = 0
    for other_kind, other in _other_workloads(context):
        ports = host_ports(_pod_spec(context, other_kind, other))
        shared = [port for port in own.ports if any(map(port.clashes_with, ports))]
        if not shared or not (theirs := _placement_of(context, other_kind, other, passing_taints)):
            continue
        if (compared := compared + 1) > _MAX_SHARING_A_PORT:
            raise ValueError(f"more than {_MAX_SHARING_A_PORT} workloads share its host ports")
        if compared == 1:
            nodes = context.ask(Query("objects", NODE), [])
            own_nodes = set(map(name_of_node, own.usable(nodes)))
        their_nodes = set(map(name_of_node, theirs.usable(nodes)))
        pods = _pods_on(own_nodes, kind, obj) + _pods_on(their_nodes, other_kind, other)
        if pods > (node_count := len(own_nodes | their_nodes)):
            names = {key: other["metadata"].get(key, "") for key in ("name", "namespace")}
            counts = {"port": shared[0].number, "pods": pods, "nodes": node_count}
            return {"kind": WORKLOADS[other_kind].kind} | names | counts
    return None


def _other_workloads(context: LookupContext) -> Iterator[tuple[str, Json]]:
    """Yield those of the review's namespace, and then the DaemonSets of the others."""
    review = context.review
    for kind in STORED_KINDS:
        for obj in context.ask(Query("objects", kind, review.namespace), []):
            if (kind, obj["metadata"].get("name")) != (review.kind, review.name):
                yield kind, obj
    # Other namespaces are not even searched for a requester who may not read them all.
    if context.may_read(_DAEMON_SET, ""):
        for obj in context.ask(Query("objects", _DAEMON_SET), []):
            # A file that names no namespace may be the source of its namesake in any other.
            may_be_itself = context.during == "check" and obj["metadata"].get("name") == review.name
            if obj["metadata"].get("namespace") != review.namespace and not may_be_itself:
                yield _DAEMON_SET, obj


def _pods_on(nodes: set[str], kind: str, obj: Json) -> int:
    """Return how many of the nodes the workload would fill if it had them to itself."""
    replicas = len(nodes) if kind == _DAEMON_SET else get(obj, ("spec", "replicas"))
    if get(obj, ("metadata", "deletionTimestamp")) or type(replicas) not in (int, type(None)):
        return 0
    return min(len(nodes), 1 if replicas is None else replicas)


def _find_placement(
    context: LookupContext, kind: str, name: str, passing_taints: list[str]
) -> PodPlacement | None:
    """Find the reviewed workload, or else a stored one in the review's namespace."""
    review, key = context.review, kind_key(kind)
    if (kind, name) == (review.object["kind"], review.name):
        key, found = review.kind, [review.object] if review.kind in context.policy.workloads else []
    else:
        query = Query("objects", key, review.namespace, NAME, name)
        found = context.ask(query, []) if key in STORED_KINDS else []
    return _placement_of(context, key, found[0], passing_taints) if found else None


def _pod_spec(context: LookupContext, kind: str, obj: Json) -> Json:
    pod_spec = get(obj, context.policy.workloads[kind].pod_spec)
    return pod_spec if type(pod_spec) is dict else {}


def _placement_of(
    context: LookupContext, kind: str, obj: Json, passing_taints: list[str]
) -> PodPlacement | None:
    """Return None where a placeholder, or a malformed selector, hides where the pods may go."""
    pod_spec = _pod_spec(context, kind, obj)
    tolerations = pod_spec.get("tolerations") or []
    node_affinity = get(pod_spec, ("affinity", "nodeAffinity"))
    demands = [tolerations, node_affinity, pod_spec.get("topologySpreadConstraints")]
    if type(tolerations) is not list or _has_placeholder(demands):
        return None
    labels = context.policy.workloads[kind].labels_in(obj)
    fixed_labels = get(obj, ("spec", "selector", "matchLabels"))
    try:
        namespace, taints = context.review.namespace, map(str, passing_taints)
        return PodPlacement(pod_spec, namespace, labels, fixed_labels, taints)
    except ValueError:
        return None


def _has_placeholder(value: Any) -> bool:
    if type(value) in (dict, list):
        return any(map(_has_placeholder, value.values() if type(value) is dict else value))
    return type(value) is str and is_placeholder(value)


def _waits_for_new_pod(strategy: Json, replicas: Any) -> bool:
    """Return whether a Deployment's update stops no old pod until a new one is ready."""
    surge, unavailable = (str(strategy.get(key)) for key in ("maxSurge", "maxUnavailable"))
    if strategy.get("type") != "RollingUpdate" or surge in ("0", "0%") or type(replicas) is not int:
        return False
    # A percentage is rounded down.
    percent = unavailable.removesuffix("%")
    is_percent = percent != unavailable and percent.isdecimal() and len(percent) <= 3
    return unavailable == "0" or (is_percent and int(percent) * replicas < 100)


def _requirements(selector: Any) -> list[Json]:
    """Return the requirements of a selector, a node selector term or a plain map of labels."""
    written = selector if type(selector) is dict else {}
    is_plain = bool(written.keys() - {"matchLabels", "matchExpressions", "matchFields"})
    labels = written if is_plain else written.get("matchLabels")
    pairs = sorted(labels.items()) if type(labels) is dict else []
    requirements = maps_in(written.get("matchExpressions"))
    requirements += [{"key": key, "operator": "In", "values": [value]} for key, value in pairs]
    return [
        {key: str(each.get(key) or "") for key in ("key", "operator")}
        | {"values": each["values"] if type(each.get("values")) is list else []}
        for each in requirements
    ]


PLACEMENT_FUNCTIONS = [
    Function("known.room", ["string", "string", "dyn", "dyn"], "dyn", _room),
    Function("known.nodeCount", ["string", "string"], "int", _node_count),
    Function("known.portClash", ["dyn"], "dyn", _port_clash),
    Function("waitsForNewPod", ["dyn", "dyn"], "bool", _waits_for_new_pod),
    Function("requirementsOf", ["dyn"], "dyn", _requirements),
]
