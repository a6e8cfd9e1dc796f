import json

import pytest

from dev.nodes import add_node
from dev.processes import wait_for
from dev.trimtab import Server, register
from tests.install.harness import command
from tests.objects import ZONE, deployment, make


@pytest.fixture(scope="module")
def flags():
    return ()


@pytest.fixture(scope="module", autouse=True)
def server(plane, flags):
    """It is not called for a namespace labelled `away`."""
    for zone in "ab":
        add_node(plane, f"node-{zone}", {ZONE: zone})
    with Server(plane.folder, f"--kubeconfig={plane.kubeconfig}", *flags) as started:
        register(plane, started.url, started.ca)
        selector = {"matchExpressions": [{"key": "away", "operator": "DoesNotExist"}]}
        patch = [{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": selector}]
        both = [f"{each}webhookconfiguration/trimtab-local" for each in ("mutating", "validating")]
        plane.kubectl("patch", *both, "--type=json", "-p", json.dumps(patch))
        yield started


@pytest.fixture
def leave(plane):
    """Takes Trimtab away from a namespace, as an uninstall does. It makes one that is missing."""

    def leave(namespace):
        labelled = make("v1", "Namespace", namespace, labels={"away": ""})
        plane.request("POST", "/api/v1/namespaces", labelled)
        plane.request("PATCH", f"/api/v1/namespaces/{namespace}", labelled)
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments?dryRun=All"

        def is_away():
            status, stored = plane.request("POST", path, deployment(namespace, "probe"))
            return status == 201 and "annotations" not in stored["metadata"]

        wait_for(is_away, "the webhook not to be called")
        return namespace

    return leave


@pytest.fixture
def revert(plane, namespace):
    def revert(*flags, status=0, kubeconfig=plane.kubeconfig):
        done = command("revert", "-n", namespace, f"--kubeconfig={kubeconfig}", *flags)
        assert done.exit_code == status, done.output
        return done.output

    return revert
