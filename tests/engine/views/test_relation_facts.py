"""A relation asks only for the facts that it needs, and copes with those that are missing."""

import pytest

from tests.engine.helpers import evaluate
from tests.engine.views.helpers import (
    MOUNTS,
    SELECTS,
    WEB,
    document,
    messages,
)
from webhook.engine.facts.queries import Unknown
from webhook.engine.facts.static import StaticFacts
from webhook.engine.policy.policy import Policy


def test_the_server_watches_only_the_kinds_that_the_called_methods_search():
    def needs(call):
        return Policy(
            document({"any": {"x": call}, "warn": "-"}, relations=[SELECTS, MOUNTS])
        ).needs

    assert needs("workload.services()").watched == {"service."}
    assert {"service.", "deployment.apps"} <= needs("workload.nearServices()").watched
    forward = needs("service.workloads()")
    assert not forward.watched & {"service.", "pod.", "replicaset.apps", "job.batch"}
    assert "rollout.argoproj.io" in forward.optional
    assert "deployment.apps" in forward.watched - forward.optional


IN_ANY = {"any": {"w": "service.workloads()"}}
IN_WHEN = {"when": "size(service.workloads()) > 0"}


@pytest.mark.parametrize("rule", [IN_ANY, IN_WHEN])
def test_a_method_finds_nothing_where_the_files_have_nothing(rule):
    written = document(rule | {"deny": "no"}, kinds=["Service"], relations=[SELECTS])
    assert messages(written, WEB, facts=StaticFacts()) == []


class SilentAboutDeployments(StaticFacts):
    def answer(self, query):
        if query.kind == "deployment.apps":
            raise Unknown("no answer in time")
        return super().answer(query)


@pytest.mark.parametrize(
    "rule",
    [
        IN_ANY | {"deny": "no"},
        IN_WHEN | {"deny": "no"},
        IN_WHEN | {"each": {"port": "service.ports"}, "set": {"name": "'x'"}},
    ],
)
def test_an_unknown_fact_leaves_the_rule_not_checked(rule):
    written = document(rule, kinds=["Service"], relations=[SELECTS])
    result = evaluate([written], WEB, facts=SilentAboutDeployments(complete=True))
    assert result.findings == []
    assert [(each.cause, each.reason, each.might_have_denied) for each in result.unchecked] == [
        ("unknown", "no answer in time", "deny" in rule)
    ]
