"""Three policies judge a scaler's target, and a missing one gets exactly one finding."""

from functools import cache

import pytest

from tests.objects import cpu_metric, deployment, hpa, make, workload
from webhook.engine.engine import Engine
from webhook.engine.facts.static import StaticFacts
from webhook.engine.plans import Options
from webhook.engine.review import Review
from webhook.manifests.policy_files import built_in_policies

MISSING = "target-missing"
KEDA_FOR_ORDER = make(
    "keda.sh/v1alpha1", "ScaledObject", "own", "default", spec={"scaleTargetRef": {"name": "order"}}
)


@cache
def engine(during):
    policies = built_in_policies()
    names = "hpa-can-scale", "hpa-target-names", "keda-can-scale"
    return Engine([policies[name] for name in names], Options(during=during))


@pytest.mark.parametrize(
    ("others", "at_apply", "in_audit"),
    [
        ([], MISSING, MISSING),
        ([deployment(name="billing")], MISSING, MISSING),
        ([deployment(name="order")], "near-miss", "near-miss"),
        ([deployment(name="order"), deployment("shop", "orders")], "near-miss", "near-miss"),
        ([deployment(name="order"), hpa("default", name="own", target="order")], MISSING, MISSING),
        ([deployment(name="order"), KEDA_FOR_ORDER], MISSING, MISSING),
        ([deployment(name="orders-deployment")], "near-miss", "near-miss"),
        ([deployment(name="orders-jobs")], MISSING, "name-incomplete"),
        ([deployment(name="orders-canary")], MISSING, MISSING),
        ([workload("StatefulSet", "default", "orders")], MISSING, "other-kind"),
        ([workload("DaemonSet", "default", "orders")], MISSING, MISSING),
        ([deployment("shop", "orders")], *["target-in-other-namespace"] * 2),
    ],
)
def test_a_missing_target_gets_one_finding(others, at_apply, in_audit):
    scaler = hpa("default", cpu_metric(), target="orders")
    facts = StaticFacts([scaler, *others], complete=True, groups=["metrics.k8s.io"])
    for during, rule in (("apply", at_apply), ("audit", in_audit)):
        findings = engine(during).validate(Review.of(scaler), facts).findings
        assert [each.rule for each in findings] == [rule], during
        if during == "audit":
            keda = KEDA_FOR_ORDER | {"spec": {"scaleTargetRef": {"name": "orders"}}}
            keda["metadata"] = scaler["metadata"]
            facts = StaticFacts([keda, *others], complete=True)
            findings = engine(during).validate(Review.of(keda), facts).findings
            expected = MISSING if rule == "target-in-other-namespace" else rule
            assert [each.rule for each in findings] == [expected]
