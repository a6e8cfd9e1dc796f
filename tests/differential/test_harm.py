"""The judge's allowances must not let real harm through."""

import pytest

from tests.differential.harm import TWIN_STRAYS, Judge
from tests.differential.side import Seen
from tests.differential.steps import GITOPS, Step
from tests.objects import HOSTNAME, OLD_ZONE, ZONE, affinity, spread, workload


def verdict(*steps):
    """Of the last step. Each is a tool with three pod specs: sent, the twin's and Trimtab's."""
    judge = Judge()
    for tool, *specs in steps:
        sent, *sides = (workload("Deployment", None, **spec) for spec in specs)
        templates = (side["spec"]["template"] for side in sides)
        seen = (Seen(template, 1, template) for template in templates)
        harm = judge.outcome(Step(tool, sent), *seen, "")
    return harm


def spreading(*keys):
    return {"topologySpreadConstraints": [spread(key) for key in keys]}


def test_a_template_may_not_have_a_rewritten_constraint():
    harm = verdict(("client-side", spreading(OLD_ZONE), spreading(OLD_ZONE), spreading(ZONE)))
    assert (harm.what, harm.known) == ("other spread constraints", None)


def test_a_pod_must_have_it():
    harm = verdict(("client-side", *[spreading(OLD_ZONE)] * 3))
    assert (harm.what, harm.known) == ("a Pod with other topology keys", None)


@pytest.mark.parametrize("tool", GITOPS)
def test_a_gitops_tools_template_may_have_no_rewritten_key_at_all(tool):
    old, new = ({"affinity": affinity(key)} for key in (OLD_ZONE, ZONE))
    harm = verdict((tool, old, old, new))
    assert (harm.what, harm.known) == ("another template", None)


@pytest.mark.parametrize(("first", "known"), [("server-side", TWIN_STRAYS), ("helm-patch", None)])
def test_a_tool_may_lose_only_a_term_that_it_had_sent(first, known):
    old, new = ({"affinity": affinity(key)} for key in (OLD_ZONE, ZONE))
    other = spreading(HOSTNAME)
    harm = verdict((first, old, old, new), ("server-side", other, old | other, other))
    assert (harm.what, harm.known) == ("another template", known)
