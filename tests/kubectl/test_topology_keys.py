"""Each way in which rewriting a topology key could do harm."""

import pytest

from dev.nodes import add_node
from tests.kubectl.user import User, new_pod, set_mode, wait_cached
from tests.objects import (
    HOSTNAME,
    OLD_ZONE,
    ZONE,
    affinity,
    deployment,
    pod_spec_of,
    spread,
    workload,
)
from tests.revert.manifests import WAYS, send


def spreading(namespace, *constraints):
    return deployment(namespace, topologySpreadConstraints=list(constraints))


def everywhere(kind, namespace, key=OLD_ZONE):
    terms = affinity(key) | affinity(key, "podAffinity", required=False)
    return workload(kind, namespace, affinity=terms, topologySpreadConstraints=[spread(key)])


def test_sending_a_rewritten_manifest_again_changes_nothing(user, namespace):
    manifest = everywhere("Deployment", namespace)
    first = user.send(manifest)
    assert OLD_ZONE not in str(first.pod_spec["affinity"])
    assert f'topology-key: rewrote topologyKey "{OLD_ZONE}" to "{ZONE}"' in first.warnings
    for _ in range(2):
        assert user.send(manifest).pod_spec == first.pod_spec


def test_a_spread_key_is_rewritten_on_the_pods_and_the_apply_says_so(user, plane, namespace):
    stored = user.send(spreading(namespace, spread(OLD_ZONE), spread(HOSTNAME)))
    assert stored.spread_keys == [OLD_ZONE, HOSTNAME]
    assert new_pod(plane, stored.object).spread_keys == [ZONE, HOSTNAME]
    assert "topology-key: on each new Pod, and not in the template: rewrote" in stored.warnings
    assert "no node has" not in stored.warnings
    assert "topology-key" not in str(stored.object["metadata"])


@pytest.mark.parametrize("kind", ["DaemonSet", "Job", "ReplicationController", "StatefulSet"])
def test_every_workload_kind_is_rewritten_and_can_be_applied_again(applier, plane, namespace, kind):
    first = applier.send(everywhere(kind, namespace))
    assert OLD_ZONE not in str(first.pod_spec["affinity"])
    assert OLD_ZONE not in str(new_pod(plane, first.object).pod_spec)
    assert applier.send(everywhere(kind, namespace)).pod_spec == first.pod_spec


@pytest.mark.parametrize("second", [HOSTNAME, OLD_ZONE, ZONE])
def test_a_pod_of_its_own_is_rewritten_and_can_be_applied_again(applier, namespace, second):
    constraints = [spread(OLD_ZONE), spread(second, "ScheduleAnyway", skew=2)]
    term = affinity(OLD_ZONE, required=False)
    manifest = workload("Pod", namespace, affinity=term, topologySpreadConstraints=constraints)
    first = applier.send(manifest)
    assert OLD_ZONE not in str(first.pod_spec)
    for _ in range(2):
        assert applier.send(manifest).pod_spec == first.pod_spec


@pytest.mark.parametrize("second", [OLD_ZONE, ZONE])
def test_two_constraints_that_end_on_one_key_both_survive(user, plane, namespace, second):
    hard = spread(OLD_ZONE, skew=3) | {"minDomains": 2}
    stored = user.send(spreading(namespace, hard, spread(second, "ScheduleAnyway")))
    assert new_pod(plane, stored.object).spread_keys == [ZONE, ZONE]
    assert "duplicate" not in stored.warnings


def test_a_key_is_left_while_a_node_has_only_the_old_label(any_user, plane, server, namespace):
    add_node(plane, "node-old", {OLD_ZONE: "b"})
    wait_cached(server, plane, "nodes", "node")
    stored = any_user.send(everywhere("Deployment", namespace))
    plane.kubectl("delete", "node", "node-old")
    wait_cached(server, plane, "nodes", "node")
    assert ZONE not in str(stored.pod_spec)
    assert f'some nodes lack "{ZONE}"' in stored.warnings


def test_moving_to_server_side_apply_does_not_conflict(plane, server, namespace):
    manifest = everywhere("Deployment", namespace)
    first = User(plane, "client-side").send(manifest)
    assert User(plane, "server-side").send(manifest).pod_spec == first.pod_spec
    assert User(plane, "server-side").send(deployment(namespace)).spread_keys == []


def test_old_and_new_key_written_together_are_left_with_a_warning(user, plane, namespace):
    stored = user.send(spreading(namespace, spread(OLD_ZONE), spread(ZONE)))
    assert new_pod(plane, stored.object).spread_keys == [OLD_ZONE, ZONE]
    assert "would duplicate another" in stored.warnings


def test_moving_the_manifest_to_the_new_key_restarts_nothing(user, namespace):
    first = user.send(deployment(namespace, affinity=affinity(OLD_ZONE)))
    moved = user.send(deployment(namespace, affinity=affinity(ZONE)))
    assert moved.pod_spec == first.pod_spec
    assert "topology-key" not in moved.warnings


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("last", [OLD_ZONE, ZONE])
def test_pods_that_outgrow_the_zones_get_the_key_that_the_manifest_has(
    plane, server, namespace, way, last
):
    for release, key in enumerate((OLD_ZONE, last)):
        # Helm 3 sends no request at all unless something differs from the stored object.
        noted = {"release": str(release)}
        send(plane, way, deployment(namespace, annotations=noted, affinity=affinity(key)))
    plane.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=4")
    stored = plane.get("deployment", "web", "-n", namespace)
    assert pod_spec_of(stored)["affinity"] == affinity(ZONE)
    assert new_pod(plane, stored).pod_spec["affinity"] == affinity(last)


def test_opting_out_gives_the_old_key_back(user, plane, namespace):
    manifest = everywhere("Deployment", namespace)
    user.send(manifest)
    manifest["metadata"]["annotations"] = {"trimtab.dev/skip": "other, topology-key"}
    assert ZONE not in str(new_pod(plane, user.send(manifest).object).pod_spec)


def test_a_replica_set_is_never_patched(user, namespace):
    stored = user.send(everywhere("ReplicaSet", namespace))
    assert stored.spread_keys == [OLD_ZONE]
    assert f'no node has the label "{OLD_ZONE}", so pods will stay Pending' in stored.warnings


@pytest.mark.parametrize("kind", ["Job", "Pod"])
def test_an_older_pod_or_job_can_still_lose_its_finalizer(any_user, plane, namespace, kind):
    set_mode(plane, namespace, "disabled")
    manifest = everywhere(kind, namespace)
    manifest["metadata"]["finalizers"] = ["example.com/hold"]
    any_user.send(manifest)
    set_mode(plane, namespace, "enforce")
    patch = ("--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    stored = any_user.run("patch", kind, "web", "-n", namespace, *patch)
    assert "finalizers" not in stored.object["metadata"]
    assert stored.spread_keys == [OLD_ZONE]
