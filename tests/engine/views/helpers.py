"""Small policies with views, and a way to see what their expressions give."""

import json

import pytest

from tests.engine.helpers import evaluate, texts
from tests.objects import container, deployment, make, policy, service
from webhook.engine.facts.static import StaticFacts
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.schema import PolicyError
from webhook.objects.kinds import key_of
from webhook.objects.paths import show

SELECTS = {"from": "service.selector", "selects": "workload.podLabels"}
MOUNTS = {"from": "workload.volumes.claimName", "names": "claim"}
COVERS = {"from": "limitRange", "covers": "workload"}
SCALES = {"from": "hpa.target.name", "names": "workload", "kind": "kind"}
WEB = service(selector={"app": "web"})
FIELDS = {
    "claimName": {"at": "spec.claim", "type": "name"},
    "places": {"at": "spec.places[*]", "listOf": "text"},
    "everywhere": {"at": "spec.everywhere", "type": "bool"},
    "note": {"at": "spec.note"},
    "pods": {"at": "spec.pods", "type": "selector"},
}
COPIES = {"from": "backup.claimName", "names": "claim"}
COPIES |= {"namespace": "places", "anyNamespace": "everywhere"}
BACKUPS = {
    "views": {"backup": {"kinds": ["Backup.example.com"], "fields": FIELDS}},
    "relations": [COPIES],
}


def document(*rules, kinds=None, **spec):
    """A policy that has no `match`, unless it is given kinds."""
    written = policy("p", kinds, *rules, **spec)
    if kinds is None and "match" not in spec:
        del written["spec"]["match"]
    return written


def load_error(*rules, **spec):
    """The place and the text of the error that keeps a policy from loading."""
    with pytest.raises(PolicyError) as caught:
        Policy(document(*rules or [{"warn": "-"}], **{"kinds": ["Workload"]} | spec))
    return f"{show(caught.value.path)}: {caught.value}"


def messages(written, obj, old=None, facts=(), **options):
    """The messages of a policy whose rules must all be checked."""
    result = evaluate([written], obj, old, facts, **options)
    assert result.unchecked == []
    return texts(result)


def assert_gives(expression, expected, obj, old=None, facts=(), **spec):
    rule = {"when": f"dyn({expression}) != {json.dumps(expected)}", "warn": f"${{{expression}}}"}
    witness = {"warn": "the rules ran"}
    written = document(rule, witness, kinds=[obj["kind"]], **spec)
    assert messages(written, obj, old, facts) == ["the rules ran"]


def trimmed(compiled, objects):
    """The objects as the server's cache holds them for a policy."""
    return [
        {key: obj[key] for key in ("apiVersion", "kind")}
        | compiled.needs.trim(key_of(obj["apiVersion"], obj["kind"]), obj)
        for obj in objects
    ]


def found(call, obj, facts, old=None, during="apply", shown="x.name", **spec):
    """What a method finds. It must find the same in the objects that the server would cache."""
    spec = {"relations": [SELECTS, MOUNTS, COVERS, SCALES]} | spec
    rule = {"warn": f"=${{{call}.map(x, {shown}).join(',')}}"}
    compiled = Policy(document(rule, kinds=[obj["kind"]], **spec))
    (text,) = messages(compiled, obj, old, facts, during=during)
    assert messages(compiled, obj, old, trimmed(compiled, facts), during=during) == [text]
    return sorted(filter(None, text[1:].split(",")))


def backup(name="nightly", namespace="default", **spec):
    return make("example.com/v1", "Backup", name, namespace, spec=spec)


def claim(name="data", namespace="default", **spec):
    return make("v1", "PersistentVolumeClaim", name, namespace, spec=spec)


def volumes(*claims):
    return [
        {"name": f"v{index}", "persistentVolumeClaim": {"claimName": name}}
        for index, name in enumerate(claims)
    ]


def listening(*ports, name="web", app="web", namespace="default"):
    """A Deployment whose pods have these ports and the label `app`."""
    app_container = container() | {"ports": [{"containerPort": port} for port in ports]}
    obj = deployment(namespace, name, containers=[app_container])
    obj["spec"]["template"]["metadata"]["labels"] = {"app": app}
    return obj


class Cluster(StaticFacts):
    """A whole cluster, of which the requester may read only the `readable` namespaces."""

    def __init__(self, objects, readable=()):
        super().__init__(objects, complete=True)
        self.readable = readable

    def answer(self, query):
        return query.namespace in self.readable if query.ask == "mayRead" else super().answer(query)
