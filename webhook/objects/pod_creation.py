"""Carries a change to a template's pod spec over to a Pod that has already been made from it.

By the time a webhook sees the Pod, its controller, the API server and other webhooks have added to
it: sidecars, tolerations, a token's volume, and values that they derive from the template's.
"""

from typing import Any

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
    place, written = _same_place(template, pod, path), get(template, path)
    found: Any = None if place is None else get(pod, place)
    # The API server calls again after a later webhook, and the Pod then has the patch already.
    if found == value:
        return []
    is_extended = type(found) is list and type(written or []) is list
    if place and is_extended and found[: len(written or [])] == (written or []):
        added = [each for each in found[len(written or []) :] if each not in (value or [])]
        return [(place, [*(value or []), *added] or None)]
    if place is None or found != written:
        raise ShapeError(f"{show(path)} of the Pod is not that of its template")
    stale = _derived_from(place, pod, get(template, path[:2]))
    unwritten = [each for each in stale if len(each) > 1 or get(template, each) is None]
    return [(place, value), *((each, None) for each in unwritten)]


def _same_place(template: Json, pod: Json, path: Path) -> Path | None:
    """An injected element can move the others, so those that have a name are found by it."""
    place: Path = ()
    for depth, step in enumerate(path):
        if type(step) is int:
            name = get(template, (*path[: depth + 1], "name"))
            elements = get(pod, place)
            named = [i for i, each in enumerate(elements or ()) if get(each, ("name",)) == name]
            if step not in named and not (name and named):
                return None
            step = step if step in named else named[0]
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
