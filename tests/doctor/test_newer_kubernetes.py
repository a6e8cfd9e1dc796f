"""What later releases do, as read in their source. The controllers here are too old to show it."""

import pytest

from dev.controlplane import ControlPlane
from tests.doctor.states import store
from tests.objects import deployment, hpa, object_metric
from webhook.objects.scheduling import NodeFilter


@pytest.fixture(scope="module")
def plane():
    with ControlPlane("--feature-gates=HPAScaleToZero=true") as started:
        yield started


@pytest.mark.parametrize(
    ("least", "conditions", "is_off"),
    [
        (0, [("ScalingActive", "True", "ValidMetricFound")], False),
        (1, [("ScaledToZero", "True", "ScaledToZero")], False),
        (0, [("ScalingActive", "False", "ScalingDisabled")], True),
    ],
)
def test_an_hpa_wakes_only_what_it_scaled_to_zero(
    plane, doctor, namespace, least, conditions, is_off
):
    resting, scaler = deployment(namespace), hpa(namespace, object_metric("web"))
    resting["spec"]["replicas"], scaler["spec"]["minReplicas"] = 0, least
    store(plane, resting, scaler)
    written = [dict(zip(("type", "status", "reason"), each, strict=True)) for each in conditions]
    path = f"/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers/web/status"
    assert plane.request("PATCH", path, {"status": {"conditions": written}})[0] == 200
    outcome = doctor("hpa/web", "-n", namespace)
    assert outcome.steps["target"] == ("failed" if is_off else "passed")
    if is_off:
        outcome.blames("target-at-zero", "--replicas=1")


@pytest.mark.parametrize(
    ("operator", "own", "taint", "tolerated"),
    [
        ("Gt", "900", "950", True),
        ("Gt", "900", "900", False),
        ("Gt", "900", "1000", True),
        ("Lt", "900", "950", False),
        ("Lt", "0", "-1", True),
        ("Gt", "900", "0950", False),
        ("Gt", "900", "high", False),
    ],
)
def test_a_toleration_that_compares_numbers(operator, own, taint, tolerated):
    node = {"spec": {"taints": [{"key": "sla", "value": taint, "effect": "NoSchedule"}]}}
    spec = {"tolerations": [{"key": "sla", "operator": operator, "value": own}]}
    assert NodeFilter(spec).admits(node) == tolerated
