"""Objects of any shape, in a base and its overlay, end in a report and never in a traceback."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.objects import (
    OLD_ZONE,
    affinity,
    container,
    cpu_metric,
    deployment,
    hpa,
    make,
    object_metric,
    service,
    spread,
)
from tests.strategies import mangled

OLD_METRIC = {"type": "Object", "object": {"target": {"name": "web"}, "targetValue": 1}}
BACKEND = {"backend": {"serviceName": "web", "servicePort": 80}}
SAMPLES = [
    deployment(affinity=affinity(OLD_ZONE), topologySpreadConstraints=[spread(OLD_ZONE)]),
    deployment(containers=[container(limits={"cpu": 0.5})]) | {"apiVersion": "apps/v1beta1"},
    hpa(None, cpu_metric(), object_metric("queue", "Namespace")),
    hpa("shop", OLD_METRIC) | {"apiVersion": "autoscaling/v2beta1"},
    hpa() | {"apiVersion": "autoscaling/v1"},
    service(type="LoadBalancer"),
    make("v1", "Namespace", "default", labels={"trimtab.dev/mode": "enforce"}),
    make("v1", "Node", "a", labels={OLD_ZONE: "a"}),
    make("v1", "List", None, items=[deployment()]),
    make(
        "extensions/v1beta1",
        "Ingress",
        "web",
        spec=BACKEND | {"rules": [{"http": {"paths": [BACKEND]}}]},
    ),
]
KUSTOMIZATION = {
    "namespace": "shop",
    "resources": ["../base"],
    "patches": [{"path": "patch.yaml", "target": {"kind": "Deployment", "name": "web"}}],
}


# Each example runs three commands, so a profile that asks for thousands gets a third of them.
@settings(max_examples=max(100, settings().max_examples // 3))
@given(
    base=st.lists(mangled(SAMPLES) | st.sampled_from(SAMPLES), min_size=1, max_size=3),
    patch=mangled(SAMPLES),
    kustomization=mangled([KUSTOMIZATION]) | st.just(KUSTOMIZATION),
)
def test_fix_never_breaks_what_check_could_read(repo, base, patch, kustomization):
    repo.write("base/all.yaml", *base)
    repo.write("base/kustomization.yaml", {"resources": ["all.yaml"]})
    repo.write("prod/patch.yaml", patch)
    repo.write("prod/kustomization.yaml", kustomization)
    before = repo.check()
    assert "did not read back" not in repo.run("fix", ".").stderr
    after = repo.check()
    assert after["summary"]["objects"] == before["summary"]["objects"]
    assert len(after["unreadable"]) == len(before["unreadable"])
