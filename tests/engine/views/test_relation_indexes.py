"""The indexes of a relation find what a search of every pair of objects finds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.views.helpers import (
    BACKUPS,
    COPIES,
    SELECTS,
    backup,
    claim,
    document,
    messages,
    trimmed,
)
from tests.objects import service, workload
from webhook.engine.policy.policy import Policy
from webhook.objects.likeness import is_misspelling, stem

NAMES = st.sampled_from(["front", "fornt", "front-svc", "db"])
NAMESPACES = st.sampled_from(["a", "a", "a", "b"])
KEYS, VALUES = st.sampled_from(["app", "tier"]), st.sampled_from(["front", "fornt", "db"])
LABELS = st.dictionaries(KEYS, VALUES)
EXPRESSIONS = st.fixed_dictionaries(
    {
        "key": KEYS,
        "operator": st.sampled_from(["In", "NotIn"]),
        "values": st.lists(VALUES, min_size=1, max_size=2),
    }
) | st.fixed_dictionaries({"key": KEYS, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
SELECTORS = st.none() | st.fixed_dictionaries(
    {}, optional={"matchLabels": LABELS, "matchExpressions": st.lists(EXPRESSIONS, max_size=2)}
)


@st.composite
def workloads(draw):
    obj = workload(draw(st.sampled_from(["Deployment", "CronJob"])), draw(NAMESPACES), draw(NAMES))
    labels = draw(st.dictionaries(KEYS, VALUES, min_size=1))
    template_of(obj)["metadata"]["labels"] = labels
    return obj


def template_of(obj):
    return obj["spec"].get("jobTemplate", obj)["spec"]["template"]


def identity(obj):
    return f"{obj['kind']}/{obj['metadata']['namespace']}/{obj['metadata']['name']}"


def requirements_of(source):
    """The source's selector as a list of match expressions, or None if it selects nothing."""
    spec = source["spec"]
    selector = spec.get("pods")
    if source["kind"] == "Service" and spec["selector"] and spec["type"] != "ExternalName":
        selector = {"matchLabels": spec["selector"]}
    if selector is None:
        return None
    pairs = selector.get("matchLabels", {}).items()
    plain = [{"key": key, "operator": "In", "values": [value]} for key, value in pairs]
    return plain + selector.get("matchExpressions", [])


def is_met(requirement, labels):
    value = labels.get(requirement["key"])
    is_there = value in requirement["values"] if "values" in requirement else value is not None
    return is_there == (requirement["operator"] in ("In", "Exists"))


def by_selector(source, target):
    """Whether the source selects the target, and whether it nearly does."""
    wanted, labels = requirements_of(source), template_of(target)["metadata"]["labels"]
    if wanted is None or source["metadata"]["namespace"] != target["metadata"]["namespace"]:
        return False, False
    unmet = [each for each in wanted if not is_met(each, labels)]
    is_slip = all(
        each["operator"] == "In"
        and any(
            value in labels.values() or is_misspelling(value, labels.get(each["key"], ""))
            for value in each["values"]
        )
        for each in unmet
    )
    return not unmet, is_slip or stem(source["metadata"]["name"]) == stem(
        target["metadata"]["name"]
    )


def by_name(source, target):
    spec, name = source["spec"], target["metadata"]["name"]
    places = spec["places"] or [source["metadata"]["namespace"]]
    if not (spec["everywhere"] or target["metadata"]["namespace"] in places):
        return False, False
    is_slip = stem(spec["claim"]) == stem(name) or is_misspelling(spec["claim"], name)
    return spec["claim"] == name, is_slip


TYPES = st.sampled_from(["ClusterIP", "ClusterIP", "ExternalName"])
PLACES = st.lists(NAMESPACES, max_size=2)
CASES = {
    "labels": (
        ("service", "workload", SELECTS, by_selector),
        st.builds(service, NAMESPACES, NAMES, selector=LABELS, type=TYPES),
        workloads(),
    ),
    "selector": (
        ("backup", "workload", SELECTS | {"from": "backup.pods"}, by_selector),
        st.builds(backup, NAMES, NAMESPACES, pods=SELECTORS),
        workloads(),
    ),
    "name": (
        ("backup", "claim", COPIES, by_name),
        st.builds(backup, NAMES, NAMESPACES, claim=NAMES, places=PLACES, everywhere=st.booleans()),
        st.builds(claim, NAMES, NAMESPACES),
    ),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    (source, target, relation, compare), sources, targets = CASES[request.param]
    # Each policy calls one method, so that no other method's fields are kept when it trims.
    policies = {}
    for is_reverse, (view, other) in enumerate([(source, target), (target, source)]):
        for variant in ("", "near", "lost"):
            method = f"{variant}{other.title()}s" if variant else f"{other}s"
            listed = f"{view}.{method}().map(x, [x.kind, x.namespace, x.name].join('/')).sort()"
            kinds = ["Service", "Workload", "Backup", "PersistentVolumeClaim"]
            written = document({"warn": f"=${{{listed}}}"}, kinds=kinds, **BACKUPS)
            written["spec"]["relations"] = [relation]
            policies[is_reverse, variant] = Policy(written)
    return policies, compare, sources, targets


@settings(max_examples=150)
@given(st.booleans(), st.data())
def test_the_indexes_find_what_a_search_of_every_pair_finds(case, is_reverse, data):
    policies, compare, *strategies = case
    stored = [
        data.draw(st.lists(s, min_size=1, max_size=5, unique_by=identity)) for s in strategies
    ]
    obj = data.draw(strategies[is_reverse])
    old = next((each for each in stored[is_reverse] if each["kind"] == obj["kind"]), None)
    if old:
        obj["metadata"] = old["metadata"]
    targets = [each for each in stored[1] if each is not old] + ([obj] if is_reverse else [])

    def pair(own, other):
        return (other, own) if is_reverse else (own, other)

    def is_near(source, target):
        return compare(source, target)[1] and not any(compare(source, t)[0] for t in targets)

    others = stored[not is_reverse]
    related = [each for each in others if compare(*pair(obj, each))[0]]
    expected = {
        "": related,
        "near": [each for each in others if is_near(*pair(obj, each))],
        "lost": [e for e in others if old and compare(*pair(old, e))[0] and e not in related],
    }
    for variant, objects in expected.items():
        compiled, everything = policies[is_reverse, variant], stored[0] + stored[1]
        text = "=" + ", ".join(sorted(map(identity, objects)))
        for facts in (everything, trimmed(compiled, everything)):
            assert messages(compiled, obj, old, facts) == [text], variant
