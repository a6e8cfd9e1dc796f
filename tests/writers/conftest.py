"""A real installation with the real controllers, so that its Pod webhook is the one in use."""

import pytest

from dev.nodes import add_node
from tests.install.harness import running
from tests.objects import ZONE


@pytest.fixture(scope="module")
def server(plane):
    plane.start_controllers("--kube-api-qps=1000", "--kube-api-burst=1000")
    for zone in "abc":
        add_node(plane, f"node-{zone}", {ZONE: zone})
    with running(plane, "--set=default-load-balancer-class.class=example.com/lb") as started:
        yield started
