"""A cluster with Trimtab installed, and workloads with what the real controllers make of them."""

import subprocess

import pytest

from dev.processes import wait_for
from dev.trimtab import TRIMTAB
from tests.audit.running import audit, found, reader
from tests.objects import deployment, make, policy, workload

WORKLOADS = ["Deployment", "ReplicaSet", "Job", "Pod"]
UNPINNED = {
    "each": "podSpec.containers[*]",
    "when": "!item.image.contains('@')",
    "deny": "${request.name} runs ${item.image}",
}


def install(plane, *flags):
    """No pod runs the image, so nothing is intercepted."""
    command = [*TRIMTAB, "install", f"--kubeconfig={plane.kubeconfig}", "--image=example/trimtab:1"]
    subprocess.run([*command, "--no-wait", *flags], check=True, timeout=120)


@pytest.fixture(scope="module", autouse=True)
def installed(plane):
    plane.start_controllers()
    install(plane, "--namespace=admission", "--exclude-namespaces=vendor", "--mode=disabled")
    plane.apply(
        make("v1", "Namespace", "vendor"),
        policy("pinned", WORKLOADS, UNPINNED, mode="audit"),
        policy("pods-only", ["Pod"], {"warn": "${request.name} is a Pod"}, mode="warn"),
        policy("dormant", WORKLOADS, {"deny": "never"}, mode="disabled"),
        deployment("vendor"),
        deployment(),
        workload("Job", name="once"),
        workload("Pod", name="bare"),
    )
    # An earlier revision stays behind as an empty ReplicaSet.
    plane.kubectl(
        "patch",
        "deployment/web",
        "-p",
        '{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}',
    )
    wait_for(lambda: len(plane.get("pods")["items"]) == 3, "the first Pods")
    plane.kubectl("set", "image", "deployment/web", "app=example/app:2")
    plane.kubectl("scale", "deployment/web", "--replicas=3")

    def images():
        return sorted(
            pod["spec"]["containers"][0]["image"][-1] for pod in plane.get("pods")["items"]
        )

    wait_for(lambda: images() == ["1", "1", "2", "2", "2"], "the rollout")


@pytest.fixture(scope="module")
def report(plane):
    return audit(plane.kubeconfig)


def test_the_clusters_policies_are_used_as_if_enforced(report):
    assert {each["policy"] for each in report["findings"]} == {"pinned", "pods-only"}
    assert "Shown as if enforced: pinned, pods-only." in report["notes"]
    assert "Left out, as Trimtab never intercepts them: admission, vendor." in report["notes"]
    assert report["status"] == 1


def test_a_workloads_finding_is_not_repeated_for_what_it_generated(report):
    assert found(report, "pinned") == [
        "deny Deployment default/web rule-0",
        "deny Job default/once rule-0",
        "deny Pod default/bare rule-0",
    ]


def test_a_finding_on_pods_alone_comes_once_for_each_workload(report):
    names = [each["name"] for each in report["findings"] if each["policy"] == "pods-only"]
    assert sorted(name.partition("-")[0] for name in names) == ["bare", "once", "web"]


def test_flags_apply_over_the_clusters_policies(plane):
    flagged = audit(plane.kubeconfig, "--mode=pinned=disabled", "--mode=pods-only=disabled")
    assert (flagged["findings"], flagged["status"]) == ([], 0)


def test_a_broken_policy_is_reported_and_the_rest_still_run(plane, report):
    plane.apply(policy("broken", ["Pod"], {"when": "1 +", "deny": "no"}))
    try:
        broken = audit(plane.kubeconfig)
    finally:
        plane.kubectl("delete", "policies.trimtab.dev/broken")
    assert found(broken) == found(report)
    (entry,) = broken["unreadable"]
    assert entry["source"] == "policies.trimtab.dev/broken"
    assert "rule 'rule-0', when" in entry["reason"]
    assert broken["status"] == 2


def test_who_may_not_read_policies_gets_the_built_in_ones_and_is_told(plane):
    tenant = audit(reader(plane, "tenant", ["*"], namespace="default"), "-n", "default")
    assert found(tenant) == ["mutate Deployment default/web cpu"]
    assert {"source": "policies.trimtab.dev", "reason": "not allowed to list"} in tenant[
        "unreadable"
    ]
    assert "its own policies may differ" in tenant["notes"][1]
    assert tenant["status"] == 0


def test_where_pods_are_patched_and_not_templates_the_audit_says_so(plane):
    install(plane, "--pod-patches=pods")
    patched = audit(plane.kubeconfig, "--mode=default-cpu-requests=enforce", "-n", "default")
    kinds = {each["kind"] for each in patched["findings"] if each["rule"] == "cpu"}
    assert kinds == {"Pod"}
