"""Earlier releases rewrote spread keys in templates, and patched whatever tool had sent them."""

import json

import pytest

from dev.nodes import add_node
from dev.processes import wait_for
from dev.trimtab import Server, register
from tests.kubectl.user import Stored, new_pod
from tests.objects import HOSTNAME, OLD_ZONE, ZONE, deployment, make, pod_spec_of, spread
from tests.revert.manifests import PROGRAMS, send, web
from tests.upgrade.released import RELEASES, restore, written_by

WORKLOADS = {
    (release, way): stored
    for release in RELEASES
    for way, stored in written_by(release, "workloads").items()
}


@pytest.fixture(scope="module")
def server(plane):
    """It is called only for the namespaces that are labelled `upgraded`."""
    for zone in "ab":
        add_node(plane, f"node-{zone}", {ZONE: zone})
    with Server(plane.folder, f"--kubeconfig={plane.kubeconfig}") as started:
        register(plane, started.url, started.ca)
        selector = {"matchLabels": {"upgraded": ""}}
        patch = [{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": selector}]
        both = [f"{each}webhookconfiguration/trimtab-local" for each in ("mutating", "validating")]
        plane.kubectl("patch", *both, "--type=json", "-p", json.dumps(patch))
        wait_for(lambda: not is_called(plane, "default"), "the selector")
        yield started


def is_called(plane, namespace):
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments?dryRun=All"
    status, stored = plane.request("POST", path, deployment(namespace, "probe"))
    return status == 201 and "annotations" in stored["metadata"]


class Workload:
    """One that an earlier release patched, and the tool that sends it."""

    def __init__(self, plane, namespace, release, way):
        self._plane, self._namespace, self.way = plane, namespace, way
        if way.startswith("helm"):
            send(plane, way, web(namespace))
        restore(plane, namespace, WORKLOADS[release, way])
        labelled = make("v1", "Namespace", namespace, labels={"upgraded": ""})
        plane.request("PATCH", f"/api/v1/namespaces/{namespace}", labelled)
        wait_for(lambda: is_called(plane, namespace), "the webhook to be called")
        self.before = self.read()

    def read(self, warnings=""):
        path = f"/apis/apps/v1/namespaces/{self._namespace}/deployments/web"
        return Stored(self._plane.request("GET", path)[1], warnings)

    def send(self, manifest):
        return self.read(send(self._plane, self.way, manifest))

    def run(self, *args):
        return self.read(self._plane.kubectl(*args, "-n", self._namespace).stderr)


@pytest.fixture(params=WORKLOADS, ids=" ".join)
def patched(request, plane, server, namespace):
    return Workload(plane, namespace, *request.param)


def constraints(stored):
    return sorted(stored.pod_spec["topologySpreadConstraints"], key=lambda c: c["topologyKey"])


def assert_is_patched_as_today(plane, stored, way):
    template, annotations = stored.pod_spec, stored.object["metadata"].get("annotations", {})
    assert sorted(stored.spread_keys) == [OLD_ZONE, HOSTNAME]
    assert (ZONE in json.dumps(template["affinity"])) == (way not in PROGRAMS)
    assert bool(stored.requests) == ("trimtab" in str(annotations)) == (way != "terraform")
    assert OLD_ZONE not in json.dumps(new_pod(plane, stored.object).pod_spec)


def test_nothing_restarts_until_the_manifest_changes(plane, patched, namespace):
    for _ in range(2):
        assert patched.send(web(namespace)).pod_spec == patched.before.pod_spec
    assert patched.run("label", "deployment/web", "team=a").pod_spec == patched.before.pod_spec
    changed = web(namespace)
    pod_spec_of(changed)["containers"][0]["image"] = "example/app:2"
    stored = patched.send(changed)
    assert_is_patched_as_today(plane, stored, patched.way)
    assert patched.send(changed).pod_spec == stored.pod_spec


def test_a_restart_by_hand_ends_the_old_patches_too(plane, patched, namespace):
    stored = patched.run("rollout", "restart", "deployment/web")
    assert_is_patched_as_today(plane, stored, patched.way)
    assert constraints(patched.send(web(namespace))) == constraints(stored)


@pytest.mark.parametrize("edited", [spread(OLD_ZONE, skew=2), spread(OLD_ZONE, "ScheduleAnyway")])
def test_an_edit_to_the_constraint_takes_effect(patched, namespace, edited):
    manifest = web(namespace)
    pod_spec_of(manifest)["topologySpreadConstraints"][0] = edited
    assert constraints(patched.send(manifest)) == [edited, spread(HOSTNAME, "ScheduleAnyway")]


def test_a_move_to_the_new_keys_restarts_nothing_and_lasts(patched, namespace):
    moved = json.loads(json.dumps(web(namespace)).replace(OLD_ZONE, ZONE))
    assert patched.send(moved).pod_spec == patched.before.pod_spec
    restarted = patched.run("rollout", "restart", "deployment/web")
    assert OLD_ZONE not in json.dumps(restarted.pod_spec)


def test_a_deleted_constraint_goes(patched, namespace):
    stored = patched.send(web(namespace, zone=False))
    if patched.way == "helm-client-side":
        # Helm 3's patch names a key that the stored list lacks, and so changes nothing.
        assert "remove the copy with `kubectl edit`" in stored.warnings
    else:
        assert stored.spread_keys == [HOSTNAME]


def test_a_patch_by_hand_reaches_the_constraint(patched):
    edit = {"topologySpreadConstraints": [{"topologyKey": OLD_ZONE, "maxSkew": 5}]}
    patch = json.dumps({"spec": {"template": {"spec": edit}}})
    stored = patched.run("patch", "deployment/web", "-p", patch)
    assert spread(OLD_ZONE, skew=5) in constraints(stored)
    assert ZONE not in stored.spread_keys
