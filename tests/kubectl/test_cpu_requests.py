"""Each way in which adding a CPU request could do harm."""

import json

import pytest

from tests.install.harness import helm
from tests.kubectl.user import User, set_mode, wait_cached
from tests.objects import OLD_ZONE, container, deployment, make, spread, workload


def limited(namespace, cpu, **more):
    return deployment(namespace, containers=[container(limits={"cpu": cpu}, **more)])


def test_a_request_is_added_and_sending_the_manifest_again_restarts_nothing(user, namespace):
    first = user.send(deployment(namespace))
    assert first.requests == {"cpu": "100m"}
    assert 'gave container "app" a CPU request of 100m' in first.warnings
    template = first.object["spec"]["template"]
    assert "annotations" not in template["metadata"]
    assert user.send(deployment(namespace)).object["spec"]["template"] == template


def test_native_sidecars_get_a_request_and_plain_init_containers_do_not(any_user, namespace):
    sidecar = container("proxy") | {"restartPolicy": "Always"}
    manifest = workload("StatefulSet", namespace, initContainers=[container("migrate"), sidecar])
    stored = any_user.send(manifest).pod_spec["initContainers"]
    assert [each["resources"] for each in stored] == [{}, {"requests": {"cpu": "100m"}}]


@pytest.mark.parametrize("limit", ["50m", "2"])
def test_a_container_with_a_limit_is_left_alone(user, namespace, limit):
    assert user.send(limited(namespace, limit)).requests == {}


def test_the_request_is_withdrawn_when_a_lower_limit_is_added(user, namespace):
    user.send(deployment(namespace))
    stored = user.send(limited(namespace, "50m"))
    assert stored.requests == {}
    assert "trimtab.dev/patched" not in stored.object["metadata"].get("annotations", {})


def test_the_request_is_withdrawn_when_a_higher_limit_is_added(user, namespace):
    user.send(deployment(namespace))
    assert user.send(limited(namespace, "2")).requests == {}


def test_a_request_that_the_user_takes_over_is_never_withdrawn(user, namespace):
    user.send(deployment(namespace))
    assert user.send(limited(namespace, "2", requests={"cpu": "100m"})).requests == {"cpu": "100m"}


def test_kubectl_set_resources_withdraws_only_a_request_that_would_not_fit(any_user, namespace):
    any_user.send(deployment(namespace))
    command = ("set", "resources", "deployment/web", "-n", namespace)
    higher = any_user.run(*command, "--limits=cpu=2")
    assert higher.requests == {"cpu": "100m"}
    assert "cannot tell whether you asked for it too" in higher.warnings
    assert any_user.run(*command, "--limits=cpu=50m").requests == {}


def test_the_same_request_set_by_hand_outlives_the_next_apply(applier, namespace):
    applier.send(deployment(namespace))
    amounts = ("--requests=cpu=100m", "--limits=cpu=2")
    applier.run("set", "resources", "deployment/web", "-n", namespace, *amounts)
    stored = applier.send(deployment(namespace, containers=[container(image="app:2")]))
    assert stored.requests == {"cpu": "100m"}


def test_a_helm_3_upgrade_with_a_higher_limit_is_warned_once(plane, server, namespace, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    flags = (f"--kubeconfig={plane.kubeconfig}", "-n", namespace, "--server-side=false")

    def warns(manifest):
        (tmp_path / "chart/templates/web.json").write_text(json.dumps(manifest))
        done = helm(tmp_path, "upgrade", "--install", "web", tmp_path / "chart", *flags)
        return "Guaranteed" in done.stderr

    later = limited(namespace, "2", image="app:2")
    manifests = (deployment(namespace), limited(namespace, "2"), later)
    assert list(map(warns, manifests)) == [False, True, False]


def test_the_record_follows_a_container_that_is_renamed(any_user, namespace):
    any_user.send(deployment(namespace))
    rename = {"op": "replace", "path": "/spec/template/spec/containers/0/name", "value": "main"}
    target = ("deployment/web", "-n", namespace)
    any_user.run("patch", *target, "--type=json", "-p", json.dumps([rename]))
    assert any_user.run("set", "resources", *target, "--limits=cpu=50m").requests == {}


def test_an_operator_sees_no_drift(user, namespace):
    manifest = deployment(namespace, topologySpreadConstraints=[spread(OLD_ZONE)])
    owner = {"apiVersion": "example.com/v1", "kind": "Cache", "name": "main", "uid": "1"}
    manifest["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    stored = user.send(manifest)
    assert (stored.requests, stored.spread_keys) == ({}, [OLD_ZONE])
    assert 'not patched, as Cache "main" manages this Deployment' in stored.warnings
    assert "topology-key: on each new Pod" in stored.warnings


def test_the_record_makes_way_for_the_users_own_annotations(plane, server, namespace):
    applier = User(plane, "server-side")
    applier.send(deployment(namespace))
    stored = applier.send(deployment(namespace, annotations={"big": "x" * (256 * 1024 - 10)}))
    assert list(stored.object["metadata"]["annotations"]) == ["big"]
    assert stored.requests == {"cpu": "100m"}
    assert "leave no room for trimtab.dev/patched" in stored.warnings


@pytest.mark.parametrize("mode", ["warn", "disabled"])
def test_the_request_is_withdrawn_even_after_enforcing_stops(applier, plane, namespace, mode):
    applier.send(deployment(namespace))
    set_mode(plane, namespace, mode)
    assert applier.send(limited(namespace, "50m")).requests == {}


def test_the_request_is_withdrawn_even_after_opting_out(applier, namespace):
    applier.send(deployment(namespace))
    manifest = limited(namespace, "50m")
    manifest["metadata"]["annotations"] = {"trimtab.dev/skip": "default-cpu-requests"}
    assert applier.send(manifest).requests == {}


def test_pod_level_resources_decide(user, plane, namespace):
    pod_level = {"resources": {"requests": {"cpu": "50m"}}}
    # Before 1.34 the API server does not keep the field, and the container does need a request.
    is_kept = int(plane.request("GET", "/version")[1]["minor"]) >= 34
    user.send(deployment(namespace, "later"))
    for name in ("at-once", "later"):
        stored = user.send(deployment(namespace, name, **(pod_level if is_kept else {})))
        assert stored.requests == ({} if is_kept else {"cpu": "100m"})


def test_a_limit_range_decides(user, plane, server, namespace):
    limits = [{"type": "Container", "min": {"cpu": "200m"}}]
    plane.apply(make("v1", "LimitRange", "floor", namespace, spec={"limits": limits}))
    wait_cached(server, plane, "limitranges", "limitrange")
    assert user.send(deployment(namespace)).requests == {}


def test_an_update_that_leaves_the_template_alone_starts_no_rollout(user, plane, namespace):
    set_mode(plane, namespace, "disabled")
    before = user.send(deployment(namespace)).object["spec"]["template"]
    set_mode(plane, namespace, "enforce")

    labelled = user.run("label", "deployment/web", "-n", namespace, "team=a")
    assert labelled.object["spec"]["template"] == before
    scaled = deployment(namespace)
    scaled["spec"]["replicas"] = 3
    assert user.send(scaled).object["spec"]["template"] == before

    new_image = deployment(namespace, containers=[container(image="example/app:2")])
    assert user.send(new_image).requests == {"cpu": "100m"}


def test_a_dry_run_gets_the_same_answer_and_stores_nothing(any_user, plane, namespace):
    assert any_user.send(deployment(namespace), "--dry-run=server").requests == {"cpu": "100m"}
    assert plane.get("deployments", "-n", namespace)["items"] == []


def test_only_an_apply_withdraws_a_request_for_a_new_limit_range(
    any_user, plane, server, namespace
):
    any_user.send(deployment(namespace))
    limits = [{"type": "Container", "max": {"cpu": "2"}}]
    plane.apply(make("v1", "LimitRange", "ceiling", namespace, spec={"limits": limits}))
    wait_cached(server, plane, "limitranges", "limitrange")
    patched = any_user.run("set", "image", "deployment/web", "-n", namespace, "app=app:2")
    assert patched.requests == {"cpu": "100m"}
    applied = any_user.send(deployment(namespace, containers=[container(image="app:3")]))
    assert applied.requests == {}
