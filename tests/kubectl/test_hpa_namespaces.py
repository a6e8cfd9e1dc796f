"""Denials through kubectl, and the API calls behind them."""

import pytest

from dev.processes import wait_for
from dev.trimtab import Server
from tests.kubectl.user import set_mode, wait_cached
from tests.objects import deployment, hpa, make, object_metric, service
from tests.reviews import ask

DENIED = "denied the request: hpa-metric-namespace"


@pytest.fixture(scope="module", autouse=True)
def broker(plane, server):
    plane.apply(make("v1", "Namespace", "rabbitmq"), service("rabbitmq", "rabbitmq"))
    wait_cached(server, plane, "services", "service")


def test_the_founding_case_is_denied_with_both_namespaces_and_the_way_out(user, namespace):
    done = user.attempt(hpa(namespace, object_metric("rabbitmq")))
    assert done.returncode == 1
    for part in (DENIED, 'in namespace "rabbitmq"', f'("{namespace}")', "External metric"):
        assert part in done.stderr


def test_the_same_hpa_beside_the_service_is_fine(any_user):
    stored = any_user.send(hpa("rabbitmq", object_metric("rabbitmq")))
    assert "hpa-metric-namespace" not in stored.warnings


def test_a_namespace_key_that_the_api_server_dropped_is_found(any_user, namespace):
    manifest = hpa(namespace, object_metric("anything", namespace="queue"))
    assert 'refers to namespace "queue"' in any_user.attempt(manifest, "--validate=false").stderr


def test_a_kind_that_is_not_cached_is_looked_up(any_user, plane, namespace):
    plane.apply(make("v1", "ServiceAccount", "uncached", "rabbitmq"))
    done = any_user.attempt(hpa(namespace, object_metric("uncached", "serviceaccount")))
    assert '"uncached" is in namespace "rabbitmq"' in done.stderr


def test_an_update_is_denied_only_for_what_it_introduces(user, plane, namespace):
    manifest = hpa(namespace, object_metric("rabbitmq"))
    set_mode(plane, namespace, "warn")
    assert "would deny" in user.send(manifest).warnings
    set_mode(plane, namespace, "enforce")

    manifest["spec"]["maxReplicas"] = 9
    assert "this update did not introduce it" in user.send(manifest).warnings
    manifest["spec"]["metrics"].append(object_metric("broker.queue.svc"))
    assert DENIED in user.attempt(manifest).stderr


def test_audit_mode_shows_kubectl_nothing_and_logs_the_finding(any_user, plane, server, namespace):
    set_mode(plane, namespace, "audit")
    assert any_user.send(hpa(namespace, object_metric("rabbitmq"))).warnings == ""
    wanted = {"namespace": namespace, "action": "deny", "mode": "audit"}
    wait_for(lambda: any(event | wanted == event for event in server.events()), "the log line")


def test_kube_system_gets_warnings_at_most(any_user):
    assert "would deny" in any_user.send(hpa("kube-system", object_metric("rabbitmq"))).warnings
    stored = any_user.send(deployment("kube-system"))
    assert (stored.requests, "would patch" in stored.warnings) == ({}, True)


def server_as(plane, account, resources):
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["list", "watch"]}]
    plane.apply(
        make("v1", "ServiceAccount", account, "default"),
        make("rbac.authorization.k8s.io/v1", "ClusterRole", account, rules=rules),
    )
    binding = (f"--clusterrole={account}", f"--serviceaccount=default:{account}")
    plane.kubectl("create", "clusterrolebinding", account, *binding)
    kubeconfig = plane.service_account_kubeconfig("default", account)
    return Server(plane.folder, f"--kubeconfig={kubeconfig}")


def test_only_a_denial_costs_api_calls(plane):
    def lists():
        return [
            e["requestURI"] for e in plane.audit_events("default:reader") if e["verb"] == "list"
        ]

    with server_as(plane, "reader", ["*"]) as server:
        wait_for(lambda: "customresourcedefinitions" in str(lists()), "start-up to end")
        before = len(lists())
        assert ask(server, "validate", hpa("rabbitmq", object_metric("rabbitmq")))["allowed"]
        assert "patch" in ask(server, "mutate", deployment("rabbitmq"))
        assert lists()[before:] == []
        assert not ask(server, "validate", hpa("default", object_metric("rabbitmq")))["allowed"]
        assert any(uri.startswith("/api/v1/services?") for uri in lists()[before:])


def test_a_missing_permission_is_not_checked_and_never_a_denial(plane):
    with server_as(plane, "blind", ["namespaces"]) as server:
        answer = ask(server, "validate", hpa("default", object_metric("rabbitmq")))
        assert answer["allowed"]
        assert (
            "hpa-metric-namespace: not checked: not allowed to list services" in answer["warnings"]
        )
        # A LimitRange that Trimtab cannot see could refuse the request that it would add.
        assert "patch" not in ask(server, "mutate", deployment())
