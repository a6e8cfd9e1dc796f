"""Replicas of a real installation stop, one at a time and then both."""

import json
from contextlib import ExitStack

import pytest

from dev.processes import free_port, wait_for
from dev.proxy import Proxy
from tests.faults.traffic import CROSSING, DEPLOYMENTS, Traffic, attempt, set_scene
from tests.install.harness import HOME, replica, trimtab, wait_until_called
from tests.objects import deployment


@pytest.fixture(scope="module")
def endpoints(plane):
    set_scene(plane)
    with Proxy(free_port()) as proxy:
        trimtab(plane, "install", f"--url={proxy.url}", "--failure-policy=Fail", "--no-wait")
        yield proxy


def test_each_replica_is_replaced_in_turn_and_no_request_fails(plane, endpoints):
    with ExitStack() as stack:

        def start():
            return stack.enter_context(replica(plane, "--drain-seconds=2"))

        old = [start(), start()]
        endpoints.backends = [each.port for each in old]
        wait_until_called(plane)
        with Traffic(plane) as traffic:
            for leaving in old:
                # As in Kubernetes, the signal comes before the endpoint goes.
                leaving.process.popen.terminate()
                wait_for(lambda leaving=leaving: not leaving.ready(), "it to turn unready")
                endpoints.backends.remove(leaving.port)
                assert leaving.process.popen.wait(60) == 0
                traffic.wait("right")
                endpoints.backends.append(start().port)
        assert traffic.counts["not checked"] == 0


def test_with_both_down_fail_spares_two_namespaces_and_audit_finds_what_ignore_let_by(
    plane, endpoints
):
    with replica(plane) as server:
        endpoints.backends = [server.port]
        wait_until_called(plane)

    def status(namespace):
        return attempt(plane, DEPLOYMENTS, deployment(namespace))[0]

    assert [status(each) for each in ("default", "kube-system", HOME)] == [500, 201, 201]

    trimtab(plane, "install", f"--url={endpoints.url}", "--failure-policy=Ignore", "--no-wait")
    wait_for(lambda: status("default") == 201, "Ignore to take effect")
    plane.apply(CROSSING, deployment())
    found = json.loads(trimtab(plane, "audit", "-o", "json", status=1).stdout)["findings"]
    assert {(each["policy"], each["action"]) for each in found} >= {
        ("hpa-metric-namespace", "deny"),
        ("default-cpu-requests", "mutate"),
    }
