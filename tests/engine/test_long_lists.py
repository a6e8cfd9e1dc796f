"""Items that run in groups give what they would one at a time, and long lists take linear work."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dev.costly import large_deployment
from tests.engine.helpers import evaluate
from tests.objects import make, pod_spec_of, policy
from webhook.engine.cel.programs import Program
from webhook.engine.facts.index import Index
from webhook.engine.facts.queries import Query
from webhook.engine.policy.policy import Policy

DIVIDES = Policy(
    policy("own", ["Thing"], {"each": "spec.n[*]", "when": "6 / item > 2", "warn": "x"})
)


@given(st.lists(st.sampled_from([0, 1, 2, 3, 3, 3, 3]), min_size=17, max_size=120))
def test_an_item_that_fails_hides_no_other(numbers):
    result = evaluate([DIVIDES], make("a.io/v1", "Thing", "a", "default", spec={"n": numbers}))
    assert [each.path[-1] for each in result.findings] == [
        index for index, number in enumerate(numbers) if number in (1, 2)
    ]
    assert len(result.unchecked) == (0 in numbers)


def test_a_thousand_recorded_requests_are_kept_up_in_few_calls(built_in, monkeypatch):
    calls = []
    run = Program.run

    def counting_run(program, inputs):
        calls.append(program)
        return run(program, inputs)

    monkeypatch.setattr(Program, "run", counting_run)
    old, new = (large_deployment("a", "default", image, 1000) for image in ("i:1", "i:2"))
    containers = pod_spec_of(new)["containers"]
    containers[-1] |= {"resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": "50m"}}}
    result = evaluate([built_in["default-cpu-requests"]], new, old=old)
    assert [(f.rule, f.path[4]) for f in result.findings] == [("withdraw-cpu", 999)]
    assert len(calls) < 500


def test_a_packed_object_is_found_by_any_field_and_comes_back_whole():
    large, index = large_deployment("a", "default"), Index(packs=True)
    assert index.put(large) and not index.put(large)
    assert 0 < index.bytes < 100_000
    last = "spec.template.spec.containers[2999].name"
    for field, value in (("metadata.name", "a"), (last, "c2999"), ("kind", "Deployment")):
        assert index.answer(Query("objects", "deployment.apps", "", field, value)) == [large]
    index.remove(large)
    assert index.bytes == 0


@given(
    st.lists(st.tuples(st.sampled_from("abcdef"), st.sampled_from(["x", "y", None])), max_size=8)
)
def test_objects_may_change_while_an_index_is_built(changes):
    def node(name, label):
        return make("v1", "Node", name, labels={label or "x": "1"}, spec={"label": label})

    queries = Query("values", "node.", "", "spec.label"), Query("hasLabel", "node.", "", "x", "y")
    index = Index([node(name, "x") for name in "abc"], packs=True)
    builds = [index.build(query) for query in queries]
    for name, label in changes:
        for steps in builds:
            next(steps, None)
        if label:
            index.put(node(name, label))
        else:
            index.remove(node(name, label))
    for query, steps in zip(queries, builds, strict=True):
        list(steps)
        assert not index.lacks_table_for(query)
        rebuilt = Index(index.answer(Query("objects", "node.")))
        assert index.answer(query) == rebuilt.answer(query)


@pytest.mark.parametrize(("text", "is_limit"), [("[" * 60 + "]" * 60, True), ("[", False)])
def test_yaml_that_is_too_deep_stops_a_denial_as_a_limit(text, is_limit):
    own = policy("own", ["ConfigMap"], {"when": "fromYaml(object.data.a).root", "deny": "no"})
    (entry,) = evaluate([own], make("v1", "ConfigMap", "a", "default", data={"a": text})).unchecked
    assert entry.might_have_denied and entry.is_limit == is_limit
