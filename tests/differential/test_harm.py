"""The judge's allowances must not let real harm through."""

import pytest

from tests.differential.harm import TWIN_STRAYS, Judge
from tests.differential.side import Seen
from tests.differential.steps import Step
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


@pytest.mark.parametrize(
    ("first", "known"), [("client-side", TWIN_STRAYS), ("helm-patch", None), ("replace", None)]
)
def test_a_tool_may_lose_only_a_constraint_that_it_had_sent(first, known):
    harm = verdict(
        (first, spreading(OLD_ZONE), spreading(OLD_ZONE), spreading(ZONE)),
        ("client-side", spreading(HOSTNAME), spreading(HOSTNAME, OLD_ZONE), spreading(HOSTNAME)),
    )
    assert (harm.what, harm.known) == ("other spread constraints", known)


@pytest.mark.parametrize(("first", "known"), [("server-side", TWIN_STRAYS), ("helm-patch", None)])
def test_a_tool_may_lose_only_a_term_that_it_had_sent(first, known):
    old, new = ({"affinity": affinity(key)} for key in (OLD_ZONE, ZONE))
    other = spreading(HOSTNAME)
    harm = verdict((first, old, old, new), ("server-side", other, old | other, other))
    assert (harm.what, harm.known) == ("another template", known)
