"""NetworkPolicies as the API server stores them, beside the network plugins' own kinds of policy.

Trimtab runs under the shipped ServiceAccounts, so these tests also check the roles.
"""

import pytest

from dev.processes import wait_for
from tests.audit.running import audit, found, reader
from tests.install.harness import HOME, running
from tests.objects import crd, deployment, make, service
from tests.publishing.cluster import ACCOUNT, events

POLICY = "network-policy-rules"
TENANTS = ("shop", "bank")
# These are the groups, kinds and scopes of the plugins' own definitions.
KINDS = [
    ("cilium.io", "CiliumNetworkPolicy", "Namespaced"),
    ("cilium.io", "CiliumClusterwideNetworkPolicy", "Cluster"),
    ("crd.antrea.io", "NetworkPolicy", "Namespaced"),
    ("crd.antrea.io", "ClusterNetworkPolicy", "Cluster"),
    ("crd.projectcalico.org", "NetworkPolicy", "Namespaced"),
    ("crd.projectcalico.org", "GlobalNetworkPolicy", "Cluster"),
    ("networking.k8s.aws", "ApplicationNetworkPolicy", "Namespaced"),
    ("networking.k8s.aws", "ClusterNetworkPolicy", "Cluster"),
    ("policy.networking.k8s.io", "AdminNetworkPolicy", "Cluster"),
    ("policy.networking.k8s.io", "ClusterNetworkPolicy", "Cluster"),
    ("projectcalico.org", "NetworkPolicy", "Namespaced"),
    ("projectcalico.org", "GlobalNetworkPolicy", "Cluster"),
]


def plural(kind):
    return kind.lower().removesuffix("y") + "ies"


def definition(group, kind, scope):
    obj = crd(group, kind)
    obj["metadata"]["name"] = f"{plural(kind)}.{group}"
    obj["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for a test"}
    obj["spec"] |= {"scope": scope, "names": {"kind": kind, "plural": plural(kind)}}
    return obj


def network_policy(namespace, rule):
    # The API server fills in the podSelector and the policyTypes.
    return make("networking.k8s.io/v1", "NetworkPolicy", "own", namespace, spec={"egress": [rule]})


def cut_off(*namespaces):
    lines = ["warn NetworkPolicy {}/own no-dns", "warn Service {}/web service-unreachable"]
    return sorted(line.format(each) for line in lines for each in namespaces)


@pytest.fixture(scope="module")
def account(plane):
    plane.apply(*(definition(*each) for each in KINDS))
    names = [f"{plural(kind)}.{group}" for group, kind, _ in KINDS]
    served = ("api-resources", "--output=name")
    wait_for(lambda: set(names) <= set(plane.kubectl(*served).stdout.split()), "the kinds")
    for name in TENANTS:
        plane.apply(make("v1", "Namespace", name), deployment(name))
        plane.apply(service(name, selector={"app": "web"}))
        plane.apply(network_policy(name, {"to": [{"podSelector": {}}]}))
    with running(plane, "--audit-every=10m"):
        yield plane.service_account_kubeconfig(*ACCOUNT.split(":"))


def findings(kubeconfig, *flags):
    report = audit(kubeconfig, *flags)
    assert (report["notChecked"], report["unreadable"]) == ([], [])
    return found(report, POLICY)


def test_the_webhook_lists_the_plugins_policies_only_before_it_would_warn(plane, account):
    def warnings(*ports):
        obj = network_policy("shop", {"ports": list(ports)})
        return plane.kubectl("replace", "--dry-run=server", "-f-", stdin=obj).stderr

    def listed():
        asked = (each.get("objectRef", {}) for each in plane.audit_events(f"{HOME}:trimtab"))
        return {(each.get("apiGroup"), each.get("resource")): each for each in asked}

    plugins = {(group, plural(kind)) for group, kind, _ in KINDS}
    assert warnings({"port": 53}, {"port": 53, "protocol": "UDP"}) == warnings({"port": 80}) == ""
    plane.apply(deployment("shop", "other"), service("shop", selector={"app": "web"}))
    assert plugins.isdisjoint(listed())
    assert "only for TCP" in warnings({"port": 53})
    wait_for(lambda: plugins <= listed().keys(), "the audit log")
    assert {listed()[each].get("namespace") for each in plugins} == {"shop", None}


def test_kinds_without_objects_silence_nothing(plane, account):
    assert findings(account) == cut_off(*TENANTS)
    audit(account, "--publish")
    assert any("DNS" in each["message"] for each in events(plane, "shop"))


@pytest.mark.parametrize(("group", "kind", "scope"), KINDS)
def test_a_plugins_policy_silences_the_namespaces_it_covers(plane, account, group, kind, scope):
    obj = make(f"{group}/v1", kind, "base", "shop" if scope == "Namespaced" else None)
    plane.apply(obj)
    try:
        assert findings(account) == (cut_off("bank") if scope == "Namespaced" else [])
    finally:
        plane.kubectl("delete", "-f-", stdin=obj)


def test_without_the_right_the_rules_are_reported_as_not_checked(plane, account):
    resources = ["daemonsets", "deployments", "networkpolicies", "services"]
    resources += ["cronjobs", "jobs", "pods", "replicasets", "replicationcontrollers"]
    report = audit(reader(plane, "narrow", [*resources, "statefulsets"]), "-n", "shop")
    assert found(report, POLICY) == []
    unchecked = [each for each in report["notChecked"] if each["policy"] == POLICY]
    assert sorted(each["rule"] for each in unchecked) == ["no-dns", "service-unreachable"]
    assert all("not allowed to list applicationnetworkpolicies" in e["reason"] for e in unchecked)
