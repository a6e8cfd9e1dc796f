"""`rollout undo` brings back a template with Trimtab's values in it, and no record of them."""

import json

import pytest

from dev.processes import wait_for
from tests.kubectl.user import User, set_mode, wait_cached
from tests.objects import OLD_ZONE, ZONE, affinity, container, make, workload

pytestmark = pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])


@pytest.fixture(scope="module", autouse=True)
def controllers(plane):
    plane.start_controllers("--kube-api-qps=1000", "--kube-api-burst=1000")


def sized(kind, namespace, **resources):
    return workload(kind, namespace, containers=[container(**resources)])


def release(user, *manifests):
    for manifest in manifests:
        stored = user.send(manifest)

        def is_revision(kind=manifest["kind"], namespace=manifest["metadata"]["namespace"]):
            obj = user.plane.get(kind, "web", "-n", namespace)
            return obj["status"].get("observedGeneration") == obj["metadata"]["generation"]

        wait_for(is_revision, "a revision")
    return stored


def undo(user, kind, namespace):
    user.plane.kubectl("rollout", "undo", f"{kind}/web", "-n", namespace)
    return user.run("get", kind, "web", "-n", namespace)


@pytest.mark.parametrize("limit", ["50m", "2"])
def test_the_request_is_withdrawn_again(applier, namespace, kind, limit):
    limited = sized(kind, namespace, limits={"cpu": limit})
    release(applier, workload(kind, namespace), limited)
    assert undo(applier, kind, namespace).requests == {"cpu": "100m"}
    assert applier.send(limited).requests == {}


@pytest.mark.parametrize(
    "later", [{"requests": {"cpu": "20m"}}, {"image": "app:2", "requests": {"cpu": "100m"}}]
)
def test_a_lower_limit_is_not_refused(applier, namespace, kind, later):
    """Even if the revision that was left had asked for Trimtab's amount."""
    release(applier, workload(kind, namespace), sized(kind, namespace, **later))
    undo(applier, kind, namespace)
    limited = applier.run("set", "resources", f"{kind}/web", "-n", namespace, "--limits=cpu=50m")
    assert limited.requests == {}


def test_a_later_limit_range_decides_after_a_rollback(applier, plane, server, namespace, kind):
    own = sized(kind, namespace, image="app:2", requests={"cpu": "100m"})
    release(applier, workload(kind, namespace), own)
    limits = [{"type": "Container", "defaultRequest": {"cpu": "300m"}}]
    plane.apply(make("v1", "LimitRange", "default", namespace, spec={"limits": limits}))
    wait_cached(server, plane, "limitranges", "limitrange")
    assert undo(applier, kind, namespace).requests == {}


def test_it_is_the_users_again_once_they_apply_it(applier, namespace, kind):
    own = sized(kind, namespace, image="app:2", requests={"cpu": "100m"})
    release(applier, workload(kind, namespace), own)
    undo(applier, kind, namespace)
    again = applier.send(sized(kind, namespace, requests={"cpu": "100m"}))
    assert not again.object["metadata"]["annotations"].get("trimtab.dev/patched")


def test_an_apply_of_another_request_does_not_conflict(applier, namespace, kind):
    release(applier, workload(kind, namespace), sized(kind, namespace, limits={"cpu": "1"}))
    undo(applier, kind, namespace)
    own = {"cpu": "250m"}
    assert applier.send(sized(kind, namespace, requests=own)).requests == own


def test_the_manifest_of_that_revision_restarts_nothing(user, namespace, kind):
    manifest = workload(kind, namespace, affinity=affinity(OLD_ZONE))
    release(user, manifest, workload(kind, namespace))
    back = undo(user, kind, namespace)
    assert back.pod_spec["affinity"] == affinity(ZONE)
    assert user.send(manifest).pod_spec == back.pod_spec


def test_the_users_own_request_stays_theirs(any_user, namespace, kind):
    release(any_user, workload(kind, namespace), sized(kind, namespace, requests={"cpu": "20m"}))
    own = any_user.run("set", "resources", f"{kind}/web", "-n", namespace, "--requests=cpu=100m")
    assert "trimtab.dev/patched" not in own.object["metadata"]["annotations"]


def test_the_controller_has_room_for_its_copies_of_the_record(plane, server, namespace, kind):
    def version(number, **annotations):
        containers = [container(name, f"app:{number}") for name in ("app", "proxy")]
        return workload(kind, namespace, annotations=annotations, containers=containers)

    last = version(3, big="x" * 261_544)
    stored = release(User(plane, "server-side"), version(1), version(2), version(3), last)
    assert "leave no room" in stored.warnings


def test_a_revision_from_before_trimtab_comes_back_as_it_was(any_user, plane, namespace, kind):
    set_mode(plane, namespace, "disabled")
    before = release(any_user, workload(kind, namespace))
    set_mode(plane, namespace, "enforce")
    assert release(any_user, sized(kind, namespace, image="app:2")).requests == {"cpu": "100m"}
    assert undo(any_user, kind, namespace).pod_spec == before.pod_spec


def test_a_record_that_has_ended_does_not_come_back(applier, namespace, kind):
    old, new, later = (
        workload(kind, namespace, containers=[own], affinity=affinity(key))
        for key, own in (
            (OLD_ZONE, container(requests={"cpu": "20m"})),
            (ZONE, container(requests={"cpu": "20m"})),
            (ZONE, container(requests={"cpu": "30m"})),
        )
    )
    release(applier, old, new, later)
    annotations = undo(applier, kind, namespace).object["metadata"].get("annotations", {})
    # A server-side apply does not prove the move, and so leaves the entry in doubt.
    entries = json.loads(annotations.get("trimtab.dev/patched") or "[]")
    assert [each["unsure"] for each in entries] == ([True] if applier.way == "server-side" else [])
    assert applier.send(new).pod_spec["affinity"] == affinity(ZONE)
