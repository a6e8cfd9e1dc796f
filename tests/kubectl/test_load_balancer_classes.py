"""Each way in which adding a load balancer class could do harm."""

import pytest

from dev.processes import wait_for
from tests.kubectl.user import wait_cached
from tests.objects import make, service

GROUP = "network.deckhouse.io"
PLURAL = "metalloadbalancerclasses"


def balancer(namespace, name="web", **spec):
    return service(namespace, name, type="LoadBalancer", **spec)


def class_of(stored):
    return stored.object["spec"].get("loadBalancerClass")


def test_without_the_crd_no_class_is_added_and_nothing_is_said(user, namespace):
    stored = user.send(balancer(namespace))
    assert (class_of(stored), stored.warnings) == (None, "")


@pytest.fixture(scope="module")
def crd(plane, server):
    """Installed while the server runs."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GROUP,
        "scope": "Cluster",
        "names": {"kind": "MetalLoadBalancerClass", "plural": PLURAL},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    plane.apply(
        make("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{PLURAL}.{GROUP}", spec=spec)
    )
    synced = f'trimtab_cache_synced{{kind="metalloadbalancerclass.{GROUP}"}} 1'
    wait_for(lambda: synced in server.request("/metrics")[1], "the new kind to be watched")


@pytest.fixture
def classes(plane, server, crd):
    def only(**defaults):
        plane.request("DELETE", f"/apis/{GROUP}/v1alpha1/{PLURAL}")
        wait_cached(server, plane, PLURAL, f"metalloadbalancerclass.{GROUP}")
        for name, default in defaults.items():
            spec = {"isDefault": default}
            body = make(f"{GROUP}/v1alpha1", "MetalLoadBalancerClass", name, spec=spec)
            plane.request("POST", f"/apis/{GROUP}/v1alpha1/{PLURAL}", body)
        wait_cached(server, plane, PLURAL, f"metalloadbalancerclass.{GROUP}")

    return only


def test_the_class_is_kept_whatever_the_default_becomes(user, classes, namespace):
    classes(front=True, back=False)
    first = user.send(balancer(namespace))
    assert class_of(first) == "front"
    assert 'set loadBalancerClass to "front"' in first.warnings
    classes(front=False, back=True)
    assert class_of(user.send(balancer(namespace, ports=[{"port": 81}]))) == "front"


def test_an_older_service_without_a_class_can_still_be_edited(user, classes, namespace):
    classes(front=False)
    assert "has no default MetalLoadBalancerClass" in user.send(balancer(namespace)).warnings
    classes(front=True)
    assert class_of(user.send(balancer(namespace, ports=[{"port": 81}]))) is None


def test_the_class_comes_and_goes_with_the_type(user, classes, namespace):
    classes(front=True)
    assert class_of(user.send(service(namespace, type="ClusterIP"))) is None
    assert class_of(user.send(balancer(namespace))) == "front"
    assert class_of(user.send(service(namespace, type="ClusterIP"))) is None
