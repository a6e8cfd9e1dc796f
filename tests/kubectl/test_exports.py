"""A manifest that was exported from a cluster has Trimtab's values and its record in it."""

import pytest

from tests.kubectl.user import User, set_mode
from tests.objects import OLD_ZONE, ZONE, affinity, deployment, pod_spec_of
from webhook.names import PATCHED


def written(namespace):
    return deployment(namespace, affinity=affinity(OLD_ZONE))


@pytest.fixture
def exported(any_user, namespace):
    stored = any_user.send(written(namespace), "--dry-run=server").object
    annotations = {PATCHED: stored["metadata"]["annotations"][PATCHED]}
    return deployment(namespace, annotations=annotations) | {"spec": stored["spec"]}


def test_it_takes_effect_on_an_unpatched_copy(user, plane, namespace, exported):
    set_mode(plane, namespace, "disabled")
    user.send(written(namespace))
    stored = user.send(exported)
    assert (stored.requests, stored.pod_spec["affinity"]) == ({"cpu": "100m"}, affinity(ZONE))


def test_its_request_stays_beside_a_higher_limit(user, exported):
    pod_spec_of(exported)["containers"][0]["resources"]["limits"] = {"cpu": "2"}
    for _ in range(2):
        assert user.send(exported).requests == {"cpu": "100m"}


def test_a_restored_backup_still_takes_the_original_manifest(plane, any_user, namespace, exported):
    restored = User(plane, "replace").send(exported)
    assert any_user.send(written(namespace)).pod_spec == restored.pod_spec
