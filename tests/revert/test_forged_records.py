"""A tenant can write any record on its own objects. An administrator's revert must not obey it."""

import json

import pytest

from dev.processes import wait_for
from tests.doctor.states import deployment_of, store
from tests.objects import OLD_ZONE, ZONE, affinity, container, deployment, make, pod_spec_of
from tests.revert.manifests import send
from webhook.names import PATCHED

POD_SPEC = ["spec", "template", "spec"]
APP = [*POD_SPEC, "containers", {"name": "app"}]
TERM = [
    *POD_SPEC,
    "affinity",
    "podAntiAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
    0,
]
HOST_PATH = [*POD_SPEC, "volumes", {"name": "certs"}, "hostPath", "path"]
BUNDLE = "/etc/ssl/certs/ca-bundle.crt"


def tenants_deployment(namespace, policy, path, value, was):
    record = json.dumps([{"policy": policy, "path": path, "value": value, "was": was}])
    app = container(image="example/cluster-autoscaler:v1.34.0", requests={"cpu": "100m"})
    return deployment(
        namespace,
        annotations={PATCHED: record},
        containers=[app | {"securityContext": {"privileged": False}}],
        affinity=affinity(ZONE),
        volumes=[{"name": "certs", "hostPath": {"path": BUNDLE}}],
    )


def test_a_role_gains_no_rights(plane, namespace, revert):
    few = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    every = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    entry = {"policy": "default-cpu-requests", "path": ["rules"], "value": few, "was": every}
    annotations = {PATCHED: json.dumps([entry])}
    role = make("rbac.authorization.k8s.io/v1", "Role", "reader", namespace, None, annotations)
    plane.kubectl("create", "-f", "-", stdin=role | {"rules": few})
    assert "may be forged" in revert("--yes", status=1)
    assert plane.get("role/reader", "-n", namespace)["rules"] == few


FORGED = {
    "another field": ("default-cpu-requests", [*APP, "securityContext", "privileged"], False, True),
    "a removal": ("default-cpu-requests", [*POD_SPEC, "hostPID"], None, True),
    "a guard said to be added": (
        "topology-key",
        [*APP, "securityContext", "privileged"],
        False,
        None,
    ),
    "a request that it never replaces": (
        "default-cpu-requests",
        [*APP, "resources", "requests", "cpu"],
        "100m",
        "64",
    ),
    "a key that it never rewrites": ("topology-key", [*TERM, "topologyKey"], ZONE, "rack"),
    "a path that it never corrects": ("cluster-autoscaler", HOST_PATH, BUNDLE, "/"),
    "an unknown policy": ("other", [*TERM, "topologyKey"], ZONE, OLD_ZONE),
}


@pytest.mark.parametrize("entry", FORGED.values(), ids=FORGED)
def test_a_workload_keeps_its_values(plane, namespace, leave, revert, entry):
    store(plane, tenants_deployment(leave(namespace), *entry))
    before = deployment_of(plane, namespace)
    assert "may be forged" in revert("--yes", status=1)
    assert deployment_of(plane, namespace) == before


def test_a_patch_that_rested_on_the_clusters_nodes_is_believed(plane, namespace, leave, revert):
    was = "/etc/ssl/certs/ca-certificates.crt"
    store(plane, tenants_deployment(leave(namespace), "cluster-autoscaler", HOST_PATH, BUNDLE, was))
    revert("--yes")
    assert pod_spec_of(deployment_of(plane, namespace))["volumes"][0]["hostPath"]["path"] == was


def test_nor_does_the_webhook_obey_one_during_an_administrators_write(plane, namespace, leave):
    manifest = tenants_deployment(leave(namespace), "cluster-autoscaler", HOST_PATH, BUNDLE, "/")
    send(plane, "flux", manifest)
    plane.kubectl("label", "namespace", namespace, "away-")
    probe = ("create", "deployment", "probe", "--image=a", "--dry-run=server", "-n", namespace)
    wait_for(lambda: "gave container" in plane.kubectl(*probe).stderr, "the webhook")
    plane.kubectl("rollout", "restart", "deployment/web", "-n", namespace)
    assert pod_spec_of(deployment_of(plane, namespace))["volumes"][0]["hostPath"]["path"] == BUNDLE
