"""Trimtab behind a real API server, driven by real kubectl."""

import pytest

from dev.nodes import add_node
from dev.trimtab import Server, register
from tests.kubectl.user import User
from tests.objects import ZONE


@pytest.fixture(scope="module")
def flags():
    return ()


@pytest.fixture(scope="module")
def server(plane, flags):
    for zone in "ab":
        add_node(plane, f"node-{zone}", {ZONE: zone})
    with Server(plane.folder, f"--kubeconfig={plane.kubeconfig}", *flags) as started:
        register(plane, started.url, started.ca)
        yield started


@pytest.fixture(params=["client-side", "server-side", "replace"])
def user(request, plane, server):
    return User(plane, request.param)


@pytest.fixture(params=["client-side", "server-side"])
def applier(request, plane, server):
    return User(plane, request.param)


@pytest.fixture
def any_user(plane, server):
    return User(plane, "client-side")
