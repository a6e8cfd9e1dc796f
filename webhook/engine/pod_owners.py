"""Finds the workloads that a Pod was made from, and the template that it was made from.

They are read whole from the API server: a cache has only some of their fields, and may not yet
have the edit that the Pod was made for. So these functions can raise Unknown.
"""

from typing import Any

from webhook.engine.facts.queries import NAME, Facts, Query
from webhook.objects.kinds import (
    DEPLOYMENT,
    MAKES_PODS_THROUGH,
    WORKLOADS,
    controller_kind,
    controller_of,
)
from webhook.objects.paths import Json, get


def kinds_behind(controller: str) -> list[str]:
    """The kinds of workload that a Pod with this kind of controller may have been made from."""
    return [controller, *(kind for kind, via in MAKES_PODS_THROUGH.items() if via == controller)]


def workloads_of(pod: Json, namespace: str, facts: Facts) -> list[Json]:
    """The Pod's controller and, for a ReplicaSet or a Job, the workload that made that."""
    found: list[Json] = []
    child, kinds = pod, kinds_behind(controller_kind(pod["metadata"]))
    while (kind := controller_kind(child["metadata"])) in kinds:
        owner = controller_of(child["metadata"])
        named = _read(facts, kind, namespace, owner.get("name"))
        if not named or named[0]["metadata"].get("uid") != owner.get("uid"):
            break
        found.append(child := named[0])
        kinds = kinds_behind(kind)[1:]
    # An Argo Rollout can borrow a Deployment's template, with the patches that it has.
    if found and get(child, ("spec", "workloadRef", "kind")) == "Deployment":
        found += _read(facts, DEPLOYMENT, namespace, child["spec"]["workloadRef"].get("name"))
    return found


def template_spec_of(pod: Json, controller: Json, facts: Facts) -> Any:
    """During a rollout, a StatefulSet still makes some Pods from its earlier template."""
    revision = get(pod, ("metadata", "labels", "controller-revision-hash"))
    current, newest = (get(controller, ("status", f"{n}Revision")) for n in ("current", "update"))
    if revision and revision == current != newest:
        namespace = controller["metadata"]["namespace"]
        for earlier in _read(facts, "controllerrevision.apps", namespace, revision):
            return get(earlier, ("data", "spec", "template", "spec"))
    return WORKLOADS[controller_kind(pod["metadata"])].pod_spec_in(controller)


def _read(facts: Facts, kind: str, namespace: str, name: Any) -> list[Json]:
    return list(facts.answer(Query("objects", kind, namespace, NAME, str(name), whole=True)))
