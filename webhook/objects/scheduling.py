"""This module works out which nodes a pod may run on, by their names, labels and taints."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from webhook.objects.paths import Json, get
from webhook.objects.selectors import read_selector, selects

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# This module reads these fields of a Node, and its name and labels. A cordoned node has a taint.
NODE_FIELDS = [("spec", "taints")]

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class NodeFilter:
    """A NodeFilter reads a pod spec once, to test many nodes. It raises ValueError for a selector
    that the API server would refuse. It ignores a taint whose key starts with a passing one."""

    def __init__(self, pod_spec: Json, passing_taints: Iterable[str] = ()) -> None:
        self._passing_taints = tuple(passing_taints)
        self._tolerations = maps_in(pod_spec.get("tolerations"))
        self._selector = read_selector(pod_spec.get("nodeSelector") or {})
        terms = get(pod_spec, ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"))
        self._terms = [_NodeTerm(term) for term in maps_in(terms)]

    def admits(self, node: Json) -> bool:
        return self.selects(node) and self.tolerates(node)

    def selects(self, node: Json) -> bool:
        if self._selector and not selects(self._selector, labels_of_node(node)):
            return False
        return not self._terms or any(term.matches(node) for term in self._terms)

    def tolerates(self, node: Json) -> bool:
        taints = get(node, ("spec", "taints"))
        return not taints or all(
            taint.get("effect") == "PreferNoSchedule"
            or str(taint.get("key")).startswith(self._passing_taints)
            or any(_tolerates(each, taint) for each in self._tolerations)
            for taint in maps_in(taints)
        )


class _NodeTerm:
    def __init__(self, term: Json) -> None:
        on_labels, on_fields = (maps_in(term.get(f"match{of}")) for of in ("Expressions", "Fields"))
        self._is_empty = not (on_labels or on_fields)
        self._comparisons = [each for each in on_labels if each.get("operator") in ("Gt", "Lt")]
        others = [each for each in on_labels if each not in self._comparisons]
        self._labels = read_selector({"matchExpressions": others})
        self._fields = read_selector({"matchExpressions": on_fields})

    def matches(self, node: Json) -> bool:
        labels = labels_of_node(node)
        # The scheduler takes an empty term to match no node.
        if self._is_empty or not selects(self._labels, labels):
            return False
        if self._fields and not selects(self._fields, {"metadata.name": name_of_node(node)}):
            return False
        return all(
            _compares(labels.get(str(each.get("key"))), each["operator"], get(each, ("values", 0)))
            for each in self._comparisons
        )


def domains(nodes: Iterable[Json], pod_spec: Json, key: str) -> dict[str, int]:
    """Count the nodes that the pod may run on, for each value of the node label `key`."""
    labels = map(labels_of_node, filter(NodeFilter(pod_spec).admits, nodes))
    return dict(sorted(Counter(str(each[key] or "") for each in labels if key in each).items()))


def labels_of_node(node: Json) -> Json:
    labels = node["metadata"].get("labels")
    return labels if type(labels) is dict else {}


def name_of_node(node: Json) -> str:
    return str(node["metadata"].get("name"))


def maps_in(value: Any) -> list[Json]:
    return [each for each in value if type(each) is dict] if type(value) is list else []


def _tolerates(toleration: Json, taint: Json) -> bool:
    # A toleration without a key or an effect matches any key or effect.
    if any(toleration.get(name) not in (None, "", taint.get(name)) for name in ("key", "effect")):
        return False
    operator = toleration.get("operator")
    if operator in ("Gt", "Lt"):
        return _compares(taint.get("value"), operator, toleration.get("value"))
    return operator == "Exists" or (toleration.get("value") or "") == (taint.get("value") or "")


def _compares(left: Any, operator: str, right: Any) -> bool:
    if not (_INTEGER.fullmatch(str(left)) and _INTEGER.fullmatch(str(right))):
        return False
    return int(left) > int(right) if operator == "Gt" else int(left) < int(right)
