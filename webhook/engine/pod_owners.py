"""Finds the workloads that a Pod was made from."""

from webhook.engine.facts.queries import NAME, Facts, Query
from webhook.objects.kinds import MAKES_PODS_THROUGH, controller_of, key_of
from webhook.objects.paths import Json


def controller_kind(obj: Json) -> str:
    """The kind of the object's controller, as `kinds.kind_key` gives it. Empty if it has none."""
    owner = controller_of(obj.get("metadata"))
    return key_of(str(owner.get("apiVersion", "")), str(owner.get("kind"))) if owner else ""


def kinds_behind(controller: str) -> list[str]:
    """The kinds of workload that a Pod with this kind of controller may have been made from."""
    return [controller, *(kind for kind, via in MAKES_PODS_THROUGH.items() if via == controller)]


def workloads_of(pod: Json, namespace: str, facts: Facts) -> list[Json]:
    """The Pod's controller and, for a ReplicaSet or a Job, the workload that made that.

    They are read whole from the API server: a cache has only some of their fields, and may not yet
    have the edit that this Pod was made for. Raises Unknown.
    """
    found: list[Json] = []
    child, kinds = pod, kinds_behind(controller_kind(pod))
    while (kind := controller_kind(child)) in kinds:
        owner = controller_of(child["metadata"])
        query = Query("objects", kind, namespace, NAME, str(owner.get("name")), whole=True)
        same = [o for o in facts.answer(query) if o["metadata"].get("uid") == owner.get("uid")]
        if not same:
            break
        found.append(child := same[0])
        kinds = kinds_behind(kind)[1:]
    return found
