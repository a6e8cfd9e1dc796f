"""Carries a change to a template's pod spec over to a Pod that has already been made from it.

By the time a webhook sees the Pod, its controller, the API server and other webhooks have added to
it: sidecars, tolerations, a token's volume, and values that they derive from the template's.
"""

from typing import Any

from webhook.objects.merging import is_merge_key, merge_keys
from webhook.objects.patch import put
from webhook.objects.paths import Json, Path, ShapeError, get, overlaps, show

# These fields have had their effect by then, so changing them on the Pod would do half the job.
_USED_UP: list[Path] = [
    *((name,) for name in ("serviceAccountName", "serviceAccount", "runtimeClassName")),
    *((name,) for name in ("automountServiceAccountToken", "hostNetwork")),
]
# A DaemonSet's controller chooses the nodes by these, and ties each Pod to one.
_CHOOSE_NODES: list[Path] = [
    *((name,) for name in ("nodeName", "nodeSelector", "tolerations")),
    ("affinity", "nodeAffinity"),
]


def can_change_on_pod(kind: str, path: Path) -> bool:
    """The path starts from the pod spec of a workload of this kind."""
    fields = _USED_UP + _CHOOSE_NODES if kind == "daemonset.apps" else _USED_UP
    return not any(overlaps(path, each) for each in fields)


def edits_for_pod(template: Json, pod: Json, path: Path, value: Any) -> list[tuple[Path, Any]]:
    """The edits that do to a Pod's spec what setting the path does to its template's. Raises
    ShapeError if something else has given the Pod another value there."""
    place, written = _same_place(template, pod, path, value), get(template, path)
    found: Any = None if place is None else get(pod, place)
    # The API server calls again after a later webhook, and the Pod then has the patch already.
    if found == value:
        return []
    shapes = {type(each) for each in (written, value) if each is not None}
    if place and found != written and type(found) is dict and shapes == {dict}:
        before, after = written or {}, value or {}
        changed = sorted(key for key in before | after if before.get(key) != after.get(key))
        return [e for k in changed for e in edits_for_pod(template, pod, (*path, k), after.get(k))]
    if place and type(found) is list and shapes == {list}:
        before, after = written or [], value or []
        if all(each in found or each not in after for each in before):
            added = [each for each in found if each not in before and each not in after]
            return [(place, [*after, *added] or None)]
    is_defaulted_request = written is None and path[2:4] == ("resources", "requests")
    if place is None or (found != written and not is_defaulted_request):
        raise ShapeError(f"{show(path)} of the Pod is not that of its template")
    if is_merge_key(place):
        keys = merge_keys(place[-3])
        wanted = get(pod, place[:-1]) | {place[-1]: value}
        if any(all(get(e, (k,)) == wanted.get(k) for k in keys) for e in get(pod, place[:-2])):
            raise ShapeError(f"the Pod has an element with the new {show(path)} already")
    stale = _derived_from(place, pod, get(template, path[:2]))
    unwritten = [each for each in stale if len(each) > 1 or get(template, each) is None]
    return [(place, value), *((each, None) for each in unwritten)]


def _same_place(template: Json, pod: Json, path: Path, value: Any) -> Path | None:
    """An injected element can move the others, so each is found by its name, or else by being
    equal to the template's, with or without the change."""
    place: Path = ()
    changed = template if value is None and type(path[-1]) is int else put(template, path, value)[0]
    for depth, step in enumerate(path, 1):
        if type(step) is int:
            own = [get(each, path[:depth]) for each in (template, changed)]
            elements = list(enumerate(get(pod, place) or ()))
            same = [i for wanted in own for i, each in elements if each == wanted]
            names = [name for each in own if (name := get(each, ("name",)))]
            same += [i for i, each in elements if get(each, ("name",)) in names]
            if not same:
                return None
            step = same[0]
        place = (*place, step)
    return place


def _derived_from(place: Path, pod: Json, container: Any) -> list[Path]:
    """The fields that the API server works out from this one, and again once they are removed."""
    if place == ("priorityClassName",):
        return [("priority",), ("preemptionPolicy",)]
    if place[2:4] != ("resources", "limits"):
        return []
    # A container that has a limit and no request gets a request of the same amount.
    requests = (*place[:3], "requests")
    return [
        (*requests, name)
        for name in place[4:] or get(pod, place) or ()
        if get(container, ("resources", "requests", name)) is None
        if get(pod, (*requests, name)) == get(pod, (*place[:4], name))
    ]
