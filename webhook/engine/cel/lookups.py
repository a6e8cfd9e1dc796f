"""This module defines CEL's `cluster.*` and `known.*` functions, by which rules look up facts.

docs/reference/policy-language.md says what each function returns, under "Lookups".
"""

import re
from typing import Any

from msgspec.structs import replace

from webhook.engine.cel.functions import is_label_key
from webhook.engine.cel.lookup_context import LOOKUP_CONTEXT
from webhook.engine.cel.placement import PLACEMENT_FUNCTIONS
from webhook.engine.cel.runtime import Function
from webhook.engine.facts.needs import key_names
from webhook.engine.facts.queries import LABELS, NAME, Query
from webhook.objects import paths, scheduling
from webhook.objects.kinds import (
    CONFIG_MAP,
    NODE,
    SECRET,
    built_in_api_version,
    group_of,
    has_no_custom_kinds,
    is_generated,
    kind_key,
)
from webhook.objects.patch import put
from webhook.objects.paths import Json, show
from webhook.objects.selectors import NOTHING, read_labels, read_selector, selects

# Pipelines mark what they fill in as ${NAME}, {{ name }}, <name>, %NAME% or __NAME__.
_VARIABLE = re.compile(r"[${<%]|^__")


class _Lookups:
    """These lookups exist both as `cluster.*` and as `known.*`. The two differ only where the files
    being checked lack a fact, or the cluster lacks the kind. Then `known.*` gives an empty answer,
    while `cluster.*` gives none, so that the rule is not checked."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._absent_is_empty = prefix == "known"

    def functions(self) -> list[Function]:
        functions = [
            Function("workload", ["string"] * 3, "dyn", self.workload),
            Function("names", ["string"] * 2, "dyn", self.names),
            Function("nearNames", ["string"] * 3, "dyn", self.near_names),
            Function("keys", ["string"] * 3, "dyn", self.keys),
            Function("get", ["string"] * 3, "dyn", self.get),
            Function("has", ["string"] * 3, "bool", self.has),
            Function("named", ["string"] * 2, "dyn", self.named),
            Function("named", ["string", "string", "int"], "dyn", self.named),
            Function("named", ["string", "string", "int", "map"], "dyn", self.named),
            Function("list", ["string"] * 2, "dyn", self.in_namespace),
            Function("where", ["string"] * 4, "dyn", self.where),
            Function("podSpec", ["string"] * 3, "dyn", self.pod_spec),
            Function("domains", ["map", "string"], "dyn", self.domains),
            Function("values", ["string"] * 2, "dyn", self.values),
            Function("hasLabel", ["string"] * 2, "bool", self.has_label),
            Function("hasLabelWithout", ["string"] * 3, "bool", self.has_label),
            Function("labelValues", ["string"] * 2, "dyn", self.label_values),
            Function("matching", ["string", "string", "dyn"], "dyn", self.matching),
            Function("matchingTemplates", ["string", "string", "dyn"], "dyn", self.by_template),
            Function("selecting", ["string", "string", "string", "dyn"], "dyn", self.selecting),
            Function("version", [], "string", self.version),
        ]
        return [each._replace(name=f"{self._prefix}.{each.name}") for each in functions]

    def get(self, kind: str, namespace: str, name: str) -> Json | None:
        objects = self._objects(Query("objects", kind_key(kind), namespace, NAME, name))
        return objects[0] if objects else None

    def has(self, kind: str, namespace: str, name: str) -> bool:
        return bool(self._ask(Query("objects", kind_key(kind), namespace, NAME, name), []))

    def named(self, kind: str, name: str, limit: int | None = None, labels: Any = None) -> Any:
        if limit is not None and limit < 1:
            raise ValueError("a limit must be 1 or more")
        query = Query("objects", kind_key(kind), "", NAME, name, limit=limit)
        if selector := read_selector(labels or {}):
            query = replace(query, ask="matching", field=LABELS, selector=selector)
        return self._objects(query)

    def in_namespace(self, kind: str, namespace: str) -> list[Json]:
        return self._objects(Query("objects", kind_key(kind), namespace))

    def where(self, kind: str, namespace: str, field: str, value: str) -> list[Json]:
        LOOKUP_CONTEXT.get().require_field(kind, field)
        query = Query("objects", kind_key(kind), namespace, field, value if field else "")
        return self._objects(query)

    def matching(self, kind: str, namespace: str, raw_selector: Any, field: str = LABELS) -> Any:
        selector = read_selector(raw_selector)
        if selector == NOTHING:
            return []
        return self._objects(Query("matching", kind_key(kind), namespace, field, selector=selector))

    def by_template(self, kind: str, namespace: str, raw_selector: Any) -> Any:
        workload = LOOKUP_CONTEXT.get().policy.workloads.get(kind_key(kind))
        if workload is None:
            raise ValueError(f"{kind} has no pod template")
        return self.matching(kind, namespace, raw_selector, show(workload.labels))

    def selecting(self, kind: str, namespace: str, field: str, raw_labels: Any) -> list[Json]:
        LOOKUP_CONTEXT.get().require_field(kind, field)
        labels = tuple(sorted(_checked_labels(raw_labels).items()))
        return self._objects(Query("selecting", kind_key(kind), namespace, field, labels=labels))

    def workload(self, kind: str, namespace: str, name: str) -> Json | None:
        context, key = LOOKUP_CONTEXT.get(), kind_key(kind)
        if key not in context.policy.workloads:
            return None
        obj = self.get(kind, namespace, name)
        return None if obj is None else context.as_workload(key, obj)

    def names(self, kind: str, namespace: str) -> list[str]:
        objects = self._ask(Query("objects", kind_key(kind), namespace), [], names_only=True)
        return [obj["metadata"].get("name", "") for obj in objects]

    def near_names(self, kind: str, namespace: str, name: str) -> list[str]:
        query = Query("objects", kind_key(kind), namespace, NAME, name, near=True)
        return [obj["metadata"]["name"] for obj in self._ask(query, [], names_only=True)]

    def keys(self, kind: str, namespace: str, name: str) -> list[str] | None:
        if kind_key(kind) not in (CONFIG_MAP, SECRET):
            raise ValueError(f"only a ConfigMap or a Secret has keys, and not a {kind}")
        query = Query("objects", kind_key(kind), namespace, NAME, name)
        objects = self._ask(query, [], names_only=True)
        return key_names(objects[0]) if objects else None

    def pod_spec(self, kind: str, namespace: str, name: str) -> Any:
        """Return a workload's pod spec, with the patches that its Pods get."""
        context, key = LOOKUP_CONTEXT.get(), kind_key(kind)
        objects = self._ask(Query("objects", key, namespace, NAME, name), [])
        workload = context.policy.workloads.get(key)
        if not (objects and workload):
            return None
        pod_spec = context.pod_spec(key, workload, objects[0], context.facts)
        # The pod spec is trimmed last, since the patches read more of it than this policy does.
        # `trim` takes a whole object, so the pod spec is put into an empty one.
        patched, _ = put({}, workload.pod_spec, pod_spec)
        return paths.get(context.policy.needs.trim(key, patched), workload.pod_spec)

    def values(self, kind: str, field: str) -> Any:
        LOOKUP_CONTEXT.get().require_field(kind, field)
        return self._ask(Query("values", kind_key(kind), "", field), [])

    def domains(self, pod_spec: Any, key: str) -> Any:
        return scheduling.domains(self._ask(Query("objects", NODE), []), pod_spec, key)

    def has_label(self, kind: str, key: str, without: str = "") -> Any:
        return self._ask(Query("hasLabel", kind_key(kind), "", key, without), False)

    def label_values(self, kind: str, key: str) -> Any:
        if not is_label_key(key):
            return []
        return self._ask(Query("labelValues", kind_key(kind), "", key), [])

    def version(self) -> Any:
        return self._ask(Query("version"), "")

    def _ask(self, query: Query, empty_answer: Any, names_only: bool = False) -> Any:
        if_absent = empty_answer if self._absent_is_empty else None
        return LOOKUP_CONTEXT.get().ask(query, if_absent, names_only)

    def _objects(self, query: Query) -> list[Json]:
        return LOOKUP_CONTEXT.get().objects(query, [] if self._absent_is_empty else None)


def _workloads(namespace: str, raw_selector: Any) -> list[Json]:
    """Return the workloads of any kind whose pods the selector matches. In the webhook, only the
    kinds that are watched are searched, so that this lookup never costs an API call."""
    context, selector = LOOKUP_CONTEXT.get(), read_selector(raw_selector)
    if selector == NOTHING:
        return []
    workloads = []
    for kind, workload in context.policy.workloads.items():
        if context.during != "apply" or kind in context.policy.declared_needs.watched:
            query = Query("matching", kind, namespace, show(workload.labels), selector=selector)
            workloads += [
                context.as_workload(kind, obj)
                for obj in context.objects(query, [])
                if not is_generated(kind, obj["metadata"])
            ]
    return workloads


def _serves(group: str) -> Any:
    return LOOKUP_CONTEXT.get().ask(Query("serves", value=group), None)


def _may_read(kind: str, namespace: str) -> bool:
    return LOOKUP_CONTEXT.get().may_read(kind_key(kind), namespace)


def _answers(kind: str, namespace: str) -> bool:
    """Return whether `known.*` has an answer about the kind's objects in the namespace."""
    try:
        LOOKUP_CONTEXT.get().ask(Query("objects", kind_key(kind), namespace, limit=1), [])
    except LookupError:
        return False
    return True


def _is_complete(kind: str) -> bool:
    return LOOKUP_CONTEXT.get().is_complete(kind_key(kind))


def _may_be_made(kind: str, name: str) -> Any:
    context, query = LOOKUP_CONTEXT.get(), Query("mayBeMade", kind_key(kind), value=name)
    # The objects of all namespaces count.
    is_allowed = context.during == "check" and context.may_read(query.kind, "")
    return is_allowed and context.ask(query, False)


def _scalable(kind: str) -> Any:
    return LOOKUP_CONTEXT.get().ask(Query("scalable", kind_key(kind)), None)


def _intended_api_version(api_version: str, kind: str) -> str:
    """Return the apiVersion that a reference to a kind means, such as `v1` for a Service that is
    written with `apps/v1`. The written group is replaced only if it is known to lack the kind. A
    custom group that is not served is kept, since it may be installed later with such a kind."""
    context = LOOKUP_CONTEXT.get()
    group = api_version.partition("/")[0] if "/" in api_version else ""
    built_in = built_in_api_version(kind)
    if built_in and has_no_custom_kinds(group):
        return built_in
    served_versions: list[str] = context.ask(Query("apiVersions", value=kind.lower()), [])
    by_group = {group_of(version): version for version in served_versions}
    if group in by_group:
        return by_group[group]
    only_served_version = next(iter(by_group.values())) if len(by_group) == 1 else None
    alternative = built_in or only_served_version
    if not alternative:
        return api_version
    lacks_kind = has_no_custom_kinds(group) or context.ask(Query("serves", value=group), False)
    return alternative if lacks_kind else api_version


def _at_apply(text: str, otherwise: str = "") -> str:
    return text if LOOKUP_CONTEXT.get().during == "apply" else otherwise


def _is_unfilled(value: Any) -> bool:
    is_in_file = LOOKUP_CONTEXT.get().during == "check"
    return is_in_file and type(value) is str and _VARIABLE.search(value) is not None


def _checked_labels(raw_labels: Any) -> dict[str, str]:
    if raw_labels is not None and type(raw_labels) is not dict:
        raise ValueError("labels must be a map, or null")
    return read_labels(raw_labels)


def _matches_selector(raw_selector: Any, raw_labels: Any) -> bool:
    return selects(read_selector(raw_selector), _checked_labels(raw_labels))


LOOKUPS: list[Function] = [
    Function("atApply", ["string"], "string", _at_apply),
    Function("atApply", ["string"] * 2, "string", _at_apply),
    Function("isUnfilled", ["dyn"], "bool", _is_unfilled),
    Function("matchesSelector", ["dyn", "dyn"], "bool", _matches_selector),
    *_Lookups("cluster").functions(),
    *_Lookups("known").functions(),
    *PLACEMENT_FUNCTIONS,
    Function("cluster.serves", ["string"], "bool", _serves),
    Function("cluster.mayRead", ["string"] * 2, "bool", _may_read),
    Function("cluster.scalable", ["string"], "bool", _scalable),
    # Every cluster lacks some workload kinds, so a `cluster.workloads` would always be unknown.
    Function("known.workloads", ["string", "dyn"], "dyn", _workloads),
    Function("known.answers", ["string"] * 2, "bool", _answers),
    Function("known.mayBeMade", ["string"] * 2, "bool", _may_be_made),
    Function("known.isComplete", ["string"], "bool", _is_complete),
    Function("known.apiVersion", ["string"] * 2, "string", _intended_api_version),
]
