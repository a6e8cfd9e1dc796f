"""A rewritten spread constraint that more than one tool has written."""

import json

import pytest

from tests.kubectl.user import User
from tests.objects import HOSTNAME, OLD_ZONE, ZONE, deployment, pod_spec_of, spread
from tests.revert.manifests import WAYS, send

pytestmark = pytest.mark.usefixtures("server")
SOFT = "ScheduleAnyway"


def spreading(namespace, *constraints):
    return deployment(namespace, topologySpreadConstraints=list(constraints))


def stored(plane, namespace):
    pod_spec = pod_spec_of(plane.get("deployment", "web", "-n", namespace))
    return pod_spec.get("topologySpreadConstraints", [])


def stored_keys(plane, namespace):
    return [each["topologyKey"] for each in stored(plane, namespace)]


@pytest.mark.parametrize("way", ["client-side", "server-side"])
@pytest.mark.parametrize("first", ["helm-client-side", "helm"])
def test_a_key_that_a_chart_has_left_does_not_come_back(plane, namespace, first, way):
    send(plane, first, spreading(namespace, spread(HOSTNAME), spread(OLD_ZONE)))
    send(plane, "helm-client-side", spreading(namespace, spread(ZONE)))
    send(plane, way, spreading(namespace, spread(ZONE)))
    assert stored_keys(plane, namespace) == [ZONE]
    # It is the chart's too.
    send(plane, "server-side", spreading(namespace, spread(ZONE)))
    send(plane, "server-side", deployment(namespace))
    assert stored_keys(plane, namespace) == [ZONE]


def test_who_wrote_the_old_key_has_no_claim_on_the_new(plane, namespace):
    User(plane, "replace").send(spreading(namespace, spread(OLD_ZONE, skew=2)))
    send(plane, "client-side", spreading(namespace, spread(OLD_ZONE)))
    send(plane, "client-side", spreading(namespace, spread(ZONE)))
    assert "failed" not in send(plane, "server-side", spreading(namespace, spread(HOSTNAME)))
    assert stored_keys(plane, namespace) == [HOSTNAME]


def test_a_constraint_stays_for_the_applier_that_still_wants_it(plane, namespace):
    manifest = spreading(namespace, spread(OLD_ZONE))
    send(plane, "helm-client-side", manifest)
    send(plane, "server-side", manifest)
    send(plane, "helm", deployment(namespace))
    assert stored_keys(plane, namespace) == [ZONE]


def test_an_original_that_comes_back_keeps_its_place(plane, namespace):
    User(plane, "replace").send(spreading(namespace, spread(OLD_ZONE)))
    send(plane, "server-side", spreading(namespace, spread(ZONE)))
    assert stored_keys(plane, namespace) == [OLD_ZONE, ZONE]


@pytest.mark.parametrize("named", [0, 1])
def test_an_apply_of_one_constraint_leaves_anothers_with_the_same_key(plane, namespace, named):
    both = [spread(OLD_ZONE, skew=3), spread(OLD_ZONE, SOFT)]
    before = User(plane, "replace").send(spreading(namespace, *both))
    for _ in range(2):
        after = User(plane, "client-side").send(spreading(namespace, both[named]))
        assert after.pod_spec == before.pod_spec


def test_a_helm_patch_spares_anothers_constraint_under_the_old_key(plane, namespace):
    send(plane, "server-side", spreading(namespace, spread(OLD_ZONE, SOFT)))
    manifest = spreading(namespace, spread(OLD_ZONE), spread(ZONE, SOFT, skew=2))
    send(plane, "helm", manifest)
    before = stored(plane, namespace)
    assert len(before) == 3
    send(plane, "helm-client-side", manifest)
    assert stored(plane, namespace) == before


def test_a_helm_patch_on_the_new_key_spares_anothers_rewritten_constraint(plane, namespace):
    send(plane, "client-side", spreading(namespace, spread(OLD_ZONE, SOFT)))
    for skew in (2, 2, 3):
        send(plane, "helm-client-side", spreading(namespace, spread(ZONE, skew=skew)))
        assert stored(plane, namespace) == [spread(ZONE, skew=skew), spread(ZONE, SOFT)]


def test_a_constraint_that_kubectl_merges_away_is_named_and_restarts_nothing(plane, namespace):
    send(plane, "client-side", spreading(namespace, spread(OLD_ZONE)))
    both = spreading(namespace, spread(OLD_ZONE), spread(OLD_ZONE, SOFT))
    assert f'{SOFT} spread constraint on "{OLD_ZONE}" is not stored' in send(
        plane, "client-side", both
    )
    assert stored(plane, namespace) == [spread(ZONE)]
    send(plane, "server-side", both)
    assert stored(plane, namespace) == [spread(ZONE), spread(ZONE, SOFT)]


def patch(plane, namespace, kind, *constraints):
    edit = {"spec": {"template": {"spec": {"topologySpreadConstraints": constraints}}}}
    plane.kubectl("patch", "deploy/web", "-n", namespace, f"--type={kind}", "-p", json.dumps(edit))


def test_a_chart_that_deletes_the_new_key_spares_anothers_rewritten_one(plane, namespace):
    send(plane, "server-side", spreading(namespace, spread(OLD_ZONE, SOFT)))
    for key in (ZONE, HOSTNAME):
        send(plane, "helm-client-side", spreading(namespace, spread(key)))
    assert sorted(stored(plane, namespace), key=str) == sorted(
        [spread(ZONE, SOFT), spread(HOSTNAME)], key=str
    )


def test_a_client_side_apply_spares_anothers_constraint_that_was_left(plane, namespace):
    send(plane, "server-side", spreading(namespace, spread(OLD_ZONE), spread(ZONE, SOFT)))
    send(plane, "helm", spreading(namespace, spread(OLD_ZONE, SOFT)))
    before = stored(plane, namespace)
    assert spread(OLD_ZONE, SOFT) in before
    send(plane, "client-side", spreading(namespace, spread(OLD_ZONE)))
    assert stored(plane, namespace) == before


def test_a_merge_patch_can_keep_the_last_of_two(plane, namespace):
    send(plane, "client-side", spreading(namespace, spread(OLD_ZONE), spread(OLD_ZONE, SOFT)))
    patch(plane, namespace, "merge", spread(OLD_ZONE, SOFT))
    assert stored(plane, namespace) == [spread(ZONE, SOFT)]


def test_a_patch_by_hand_reaches_the_first_of_two(plane, namespace):
    send(plane, "server-side", spreading(namespace, spread(OLD_ZONE, SOFT), spread(OLD_ZONE)))
    patch(plane, namespace, "strategic", {"topologyKey": OLD_ZONE, "maxSkew": 5})
    assert stored(plane, namespace) == [spread(ZONE, SOFT, skew=5), spread(ZONE)]


@pytest.mark.parametrize("way", WAYS)
def test_a_field_added_by_hand_outlives_the_manifest_and_other_patches(plane, namespace, way):
    manifest, added = spreading(namespace, spread(OLD_ZONE)), {"nodeTaintsPolicy": "Honor"}
    send(plane, way, manifest)
    patch(plane, namespace, "strategic", {"topologyKey": ZONE} | added)
    send(plane, way, manifest)
    assert stored(plane, namespace) == [spread(ZONE) | added]
    patch(plane, namespace, "strategic", spread(OLD_ZONE, skew=4))
    assert stored(plane, namespace) == [spread(ZONE, skew=4) | added]


@pytest.mark.parametrize("way", WAYS)
def test_a_field_that_the_manifest_drops_goes(plane, namespace, way):
    send(plane, way, spreading(namespace, spread(OLD_ZONE) | {"nodeTaintsPolicy": "Honor"}))
    send(plane, way, spreading(namespace, spread(OLD_ZONE)))
    assert stored(plane, namespace) == [spread(ZONE)]


@pytest.mark.parametrize(("kept", "keys"), [([HOSTNAME], [ZONE, HOSTNAME]), ([], [])])
def test_a_chart_takes_anothers_constraint_only_with_the_whole_list(plane, namespace, kept, keys):
    rest = [spread(key) for key in kept]
    send(plane, "helm-client-side", spreading(namespace, spread(ZONE), *rest))
    patch(plane, namespace, "merge", spread(OLD_ZONE, skew=3), *rest)
    send(plane, "helm-client-side", spreading(namespace, *rest) if rest else deployment(namespace))
    assert stored_keys(plane, namespace) == keys


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_reaches_the_users_own_constraint_behind_a_rewritten_one(plane, namespace, way):
    for skew in (2, 3):
        send(plane, way, spreading(namespace, spread(OLD_ZONE), spread(ZONE, SOFT, skew)))
    assert stored(plane, namespace) == [spread(ZONE), spread(ZONE, SOFT, skew=3)]


@pytest.mark.parametrize("way", ["client-side", "server-side", "helm"])
def test_an_apply_can_move_to_the_new_key_and_drop_a_field_at_once(plane, namespace, way):
    send(plane, way, spreading(namespace, spread(OLD_ZONE) | {"nodeTaintsPolicy": "Honor"}))
    send(plane, way, spreading(namespace, spread(ZONE)))
    assert stored(plane, namespace) == [spread(ZONE)]


def rewrite(plane, namespace, edit):
    """As a program does that names no field manager. Returns who then owns a constraint."""
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments/web"
    obj = plane.request("GET", path)[1]
    edit(obj)
    status, obj = plane.request("PUT", path, obj)
    assert status == 200, obj
    return [each["manager"] for each in obj["metadata"]["managedFields"] if ZONE in str(each)]


def test_removing_the_record_leaves_a_constraint_with_its_owner(plane, namespace):
    User(plane, "replace").send(spreading(namespace, spread(OLD_ZONE)))
    owners = rewrite(plane, namespace, lambda obj: obj["metadata"].pop("annotations"))
    assert owners == ["kubectl-create"]


def test_a_client_can_give_a_constraint_another_owner(plane, namespace):
    def rename(obj):
        obj["metadata"]["managedFields"][0]["manager"] = "heir"
        obj["spec"]["replicas"] = 3

    User(plane, "replace").send(spreading(namespace, spread(OLD_ZONE)))
    assert rewrite(plane, namespace, rename) == ["heir"]


def test_a_program_without_a_name_can_drop_its_own_field(plane, namespace):
    User(plane, "replace").send(deployment(namespace))
    for fields in ({"minDomains": 2}, {}):
        both = [spread(OLD_ZONE) | fields, *stored(plane, namespace)]
        edit = {"topologySpreadConstraints": both}
        rewrite(plane, namespace, lambda obj, edit=edit: pod_spec_of(obj).update(edit))
        assert stored(plane, namespace) == [spread(ZONE) | fields]
