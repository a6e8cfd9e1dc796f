"""Through a relation, a tenant can neither crowd out nor read another namespace."""

import pytest

from tests.engine.helpers import evaluate, texts
from tests.engine.views.helpers import (
    BACKUPS,
    Cluster,
    backup,
    claim,
    document,
    found,
)
from tests.objects import make
from webhook.engine.engine import Engine
from webhook.engine.policy.policy import Policy
from webhook.engine.review import Review


def crowd(**spec):
    return [backup(f"b{n}", "noisy", claim="data", everywhere=True, **spec) for n in range(9)]


def test_a_namespace_with_too_many_referring_objects_is_left_out_and_reported():
    written = document({"warn": "${claim.backups().map(b, b.note)}"}, kinds=[claim()["kind"]])
    written["spec"] |= BACKUPS
    facts = [*crowd(note="x" * 4000), backup("b", "quiet", claim="data", everywhere=True, note="q")]
    result = evaluate([written], claim(), facts=facts)
    assert texts(result) == ["q"]
    assert [(each.cause, each.detail) for each in result.unchecked] == [("unknown", "in noisy")]


def test_fields_that_no_policy_reads_do_not_crowd_a_namespace():
    assert len(found("claim.backups()", claim(), crowd(unread="x" * 4000), **BACKUPS)) == 9


def reasons_given_to_a_tenant(rule, readable=()):
    facts = [
        backup("open", "public", claim="data", everywhere=True, note="a"),
        backup("hush", "secret", claim="data", everywhere=True, note="hush"),
        make("v1", "ConfigMap", "own", "default", data={"a": "b"}),
    ]
    written = document(rule | {"warn": "-"}, kinds=[claim()["kind"]], **BACKUPS)
    review = Review("persistentvolumeclaim.", "default", "data", claim(), user={"username": "u"})
    result = Engine([Policy(written)]).evaluate(review, Cluster(facts, readable))
    assert result.unchecked
    return " ".join(each.reason for each in result.unchecked)


FAILING_RULES = {
    "in any": {"any": {"b": "claim.backups()"}, "when": "{'a': false}[b.note]"},
    "in when": {"when": "claim.backups().exists(b, {'a': false}[b.note])"},
    "after a readable object": {
        "any": {"a": "claim.backups()", "b": "claim.backups()"},
        "when": "{'a': false}[b.note]",
    },
    "beside a lookup": {
        "any": {"b": "claim.backups()"},
        "when": "cluster.list('ConfigMap', 'default').exists(c, c.data[b.note] == '')",
    },
    "before a readable object": {
        "when": "claim.backups().exists(b, b.name == 'hush' && "
        "cluster.list('ConfigMap', 'default').exists(c, c.data[b.note] == ''))",
    },
}


@pytest.mark.parametrize("case", FAILING_RULES)
def test_an_error_reveals_nothing_of_a_namespace_that_the_requester_may_not_read(case):
    reasons = reasons_given_to_a_tenant(FAILING_RULES[case], readable=["public"])
    assert "hush" not in reasons
    assert "secret" not in reasons


@pytest.mark.parametrize("case", ["in any", "in when"])
def test_an_error_names_the_object_to_a_requester_who_may_read_it(case):
    assert '"secret/hush"' in reasons_given_to_a_tenant(FAILING_RULES[case], ["public", "secret"])
