"""This module works out how many pods of one template the nodes can take.

Host ports, required anti-affinity to the pods' own labels and hard spread constraints each set a
limit. Other pods and resources are not counted, so the scheduler may place fewer, but no more.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from math import inf
from typing import NamedTuple

from webhook.objects.paths import Json, get
from webhook.objects.scheduling import REQUIRED, NodeFilter, labels_of_node, maps_in
from webhook.objects.selectors import read_labels, read_selector, selects

# This module reads these fields of a pod spec.
POD_SPEC_FIELDS = """affinity containers[*].ports containers[*].resources.limits hostNetwork
    initContainers[*].ports initContainers[*].restartPolicy nodeName nodeSelector runtimeClassName
    schedulerName tolerations topologySpreadConstraints"""
_ANY_ADDRESS = "0.0.0.0"
_DomainCount = Callable[[str], float]


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        addresses = {self.address, other.address}
        return self[:2] == other[:2] and (len(addresses) == 1 or _ANY_ADDRESS in addresses)


class Limit(NamedTuple):
    pods: float  # This is a whole number, or infinity.
    cause: str  # It is "hostPort", "antiAffinity" or "spread".
    key: str  # It is the port's number, or the term's topologyKey.
    term: Json | None
    # In an update, the pods of the old template count against such a limit too.
    counts_old_pods: bool
    # A spread constraint counts this domain, though taints keep the pods off all its nodes.
    tainted_domain: str = ""


def host_ports(pod_spec: Json) -> list[HostPort]:
    inits = maps_in(pod_spec.get("initContainers"))
    sidecars = [each for each in inits if each.get("restartPolicy") == "Always"]
    field = "containerPort" if pod_spec.get("hostNetwork") is True else "hostPort"
    return [
        HostPort(port[field], str(port.get("protocol") or "TCP"), str(address or _ANY_ADDRESS))
        for container in maps_in(pod_spec.get("containers")) + sidecars
        for port in maps_in(container.get("ports"))
        for address in [port.get("hostIP")]
        if type(port.get(field)) is int and port[field] > 0
    ]


class PodPlacement:
    """This is what a pod template asks of the nodes. `fixed_labels` are those of its labels that no
    update can change. Raise ValueError for a selector that the API server would refuse."""

    def __init__(
        self,
        pod_spec: Json,
        namespace: str,
        labels: Json,
        fixed_labels: Json,
        passing_taints: Iterable[str] = (),
    ) -> None:
        self._labels, self._fixed_labels = read_labels(labels), read_labels(fixed_labels)
        self.ports = host_ports(pod_spec)
        # The API server can add a toleration for a resource that a container asks for, as a GPU.
        limits = (
            get(each, ("resources", "limits")) for each in maps_in(pod_spec.get("containers"))
        )
        resources = [name for each in limits if type(each) is dict for name in each]
        tolerations = maps_in(pod_spec.get("tolerations"))
        tolerations += [{"key": name, "operator": "Exists"} for name in resources]
        anti_affinity = maps_in(get(pod_spec, ("affinity", "podAntiAffinity", REQUIRED)))
        spreads = maps_in(pod_spec.get("topologySpreadConstraints"))
        spreads = [each for each in spreads if each.get("whenUnsatisfiable") == "DoNotSchedule"]
        # A RuntimeClass can add tolerations and selectors, and another scheduler has its own ways.
        if pod_spec.get("runtimeClassName") or not _uses_default_scheduler(pod_spec):
            tolerations, spreads = [{"operator": "Exists"}], []
        self._filter = NodeFilter(pod_spec | {"tolerations": tolerations}, passing_taints)
        # A node is neither used nor counted unless it has the key of every hard constraint.
        self._spread_keys = {str(each.get("topologyKey")) for each in spreads}
        self._anti_affinity = [
            term
            for term in anti_affinity
            if not pod_spec.get("nodeName") and _covers_namespace(term, namespace)
            if _matches(term, self._labels) and not term.get("mismatchLabelKeys")
        ]
        # A spread constraint with an empty selector counts no pods.
        self._spreads = [
            term
            for term in spreads
            if read_selector(term.get("labelSelector")) and _matches(term, self._labels)
            if type(term.get("maxSkew")) is int and term["maxSkew"] > 0
        ]

    @property
    def has_limits(self) -> bool:
        return bool(self.ports or self._anti_affinity or self._spreads)

    def usable(self, nodes: list[Json]) -> list[Json]:
        return list(filter(self._filter.admits, self._with_spread_keys(nodes)))

    def tightest_limit(
        self, nodes: list[Json], domain_count: _DomainCount = lambda _key: 0
    ) -> Limit | None:
        """Return None if the pods can use no node. For a part of a cluster's nodes, `domain_count`
        says how many values a label has in all. The whole cluster then takes at least as many."""
        if not (usable := self.usable(nodes)):
            return None
        limits = self._one_pod_limits(usable)
        limits += [self._spread_limit(term, nodes, usable, domain_count) for term in self._spreads]
        return min(limits, key=lambda each: (each.pods, not each.counts_old_pods), default=None)

    def _one_pod_limits(self, usable: list[Json]) -> list[Limit]:
        """Return the limits that allow one pod on each node, or in each domain."""
        limits = [Limit(len(usable), "hostPort", str(p.number), None, True) for p in self.ports[:1]]
        for term in self._anti_affinity:
            key = str(term.get("topologyKey"))
            labels = list(map(labels_of_node, usable))
            # A node that lacks the label takes any number of pods.
            is_unbounded = any(key not in each for each in labels)
            pods = inf if is_unbounded else len({str(each[key]) for each in labels})
            limits.append(Limit(pods, "antiAffinity", key, term, self._counts_old_pods(term)))
        return limits

    def _spread_limit(
        self, term: Json, nodes: list[Json], usable: list[Json], domain_count: _DomainCount
    ) -> Limit:
        key = str(term.get("topologyKey"))
        counted = self._with_spread_keys(nodes)
        if term.get("nodeAffinityPolicy") != "Ignore":
            counted = list(filter(self._filter.selects, counted))
        if term.get("nodeTaintsPolicy") == "Honor":
            counted = list(filter(self._filter.tolerates, counted))
        counted_by_domain, usable_by_domain = _by_domain(counted, key), _by_domain(usable, key)
        room = [self._room_on(each) for each in usable_by_domain.values()]
        empty = sorted(counted_by_domain.keys() - usable_by_domain.keys())
        min_domains = term["minDomains"] if type(term.get("minDomains")) is int else 0
        # No domain may be more than maxSkew pods ahead of the one that has the fewest.
        fewest = 0 if empty or len(room) < max(min_domains, domain_count(key)) else min(room)
        pods = sum(min(each, fewest + term["maxSkew"]) for each in room)
        tainted = (d for d in empty if any(map(self._filter.selects, counted_by_domain[d])))
        counts_old_pods = all(map(self._counts_old_pods, [term, *self._anti_affinity]))
        return Limit(pods, "spread", key, term, counts_old_pods, next(tainted, ""))

    def _room_on(self, usable: list[Json]) -> float:
        return min((each.pods for each in self._one_pod_limits(usable)), default=inf)

    def _with_spread_keys(self, nodes: list[Json]) -> list[Json]:
        keys = self._spread_keys
        return [node for node in nodes if labels_of_node(node).keys() >= keys] if keys else nodes

    def _counts_old_pods(self, term: Json) -> bool:
        """Return whether the term goes only by fixed labels, and not by one such as a version."""
        keys = [each.key for each in read_selector(term.get("labelSelector"))]
        merged_keys = term.get("matchLabelKeys")
        keys += map(str, merged_keys) if type(merged_keys) is list else []
        return bool(self._fixed_labels) and all(key in self._fixed_labels for key in keys)


def _uses_default_scheduler(pod_spec: Json) -> bool:
    is_default = pod_spec.get("schedulerName") in (None, "", "default-scheduler")
    return is_default and not pod_spec.get("nodeName")


def _matches(term: Json, labels: Json) -> bool:
    return selects(read_selector(term.get("labelSelector")), labels)


def _covers_namespace(term: Json, namespace: str) -> bool:
    """Return whether the term is known to match pods of its own namespace."""
    listed, selector = term.get("namespaces"), term.get("namespaceSelector")
    if type(listed) is list and namespace in listed:
        return True
    return not listed if selector is None else not read_selector(selector)


def _by_domain(nodes: list[Json], key: str) -> dict[str, list[Json]]:
    by_domain = defaultdict(list)
    for node in nodes:
        by_domain[str(labels_of_node(node)[key])].append(node)
    return by_domain
