"""A cluster with problems and without Trimtab."""

import json
import os
import pty
import subprocess
from collections import Counter
from urllib.parse import urlsplit

import pytest

from dev.nodes import add_node
from dev.processes import free_port
from tests.audit.running import audit, create, found, reader, run
from tests.objects import (
    OLD_ZONE,
    ZONE,
    affinity,
    container,
    deployment,
    hpa,
    make,
    object_metric,
    policy,
    service,
    spread,
    workload,
)

CLASS = "--set=default-load-balancer-class.class=example.com/edge"
SIZED = [container(requests={"cpu": "10m"})]
MANY = 260  # more than a page


@pytest.fixture(scope="module", autouse=True)
def problems(plane):
    add_node(plane, "one", {ZONE: "a"})

    def spread_by(key, app):
        own = spread(key) | {"labelSelector": {"matchLabels": {"app": app}}}
        return {"containers": SIZED, "topologySpreadConstraints": [own]}

    plane.apply(
        *(make("v1", "Namespace", name) for name in ("shop", "queue", "many", "trimtab-system")),
        make("v1", "Namespace", "off", labels={"trimtab.dev/mode": "disabled"}),
        make("v1", "Namespace", "later", labels={"trimtab.dev/mode": "audit"}),
        *(deployment(name) for name in ("shop", "off", "later", "kube-system", "trimtab-system")),
        deployment("shop", "legacy", annotations={"trimtab.dev/skip": "default-cpu-requests"}),
        deployment("shop", "zonal", **spread_by(OLD_ZONE, "zonal")),
        workload("Job", "shop", "once", affinity=affinity(OLD_ZONE, required=False)),
        workload("Job", "shop", "racked", **spread_by("example.com/rack", "racked")),
        service("shop", "front", type="LoadBalancer"),
        service("queue", "broker"),
        hpa("shop", object_metric("broker")),
        deployment("queue", containers=SIZED),
        hpa("queue", object_metric("broker")),
        make("v1", "Secret", "password", "shop", stringData={"key": "swordfish"}),
    )
    many = [
        hpa("many", object_metric(f"gone-{i}"), name=f"h{i}", target=f"t{i}") for i in range(MANY)
    ]
    create(plane, "/apis/autoscaling/v2/namespaces/many/horizontalpodautoscalers", many)


@pytest.fixture(scope="module")
def report(plane):
    return audit(reader(plane, "auditor", ["*"]), CLASS)


def test_it_finds_what_enforcing_would_deny(report):
    lines = [line for line in found(report, "hpa-metric-namespace") if "many/" not in line]
    assert lines == ["deny HorizontalPodAutoscaler shop/web object-in-other-namespace"]
    assert report["status"] == 1


def test_namespaces_count_as_they_would_under_enforcement(report):
    assert found(report, "default-cpu-requests") == [
        "mutate Deployment later/web cpu",
        "mutate Deployment shop/web cpu",
        "warn Deployment kube-system/web cpu",
    ]


def test_changes_have_before_and_after_and_say_if_they_need_recreating(report):
    changes = {
        each["name"]: (each["changes"][0]["before"], each["changes"][0]["after"], each["recreate"])
        for each in report["findings"]
        if each["namespace"] == "shop" and each["changes"]
    }
    assert changes == {
        "front": (None, "example.com/edge", True),
        "once": (OLD_ZONE, ZONE, True),
        "web": (None, "100m", False),
        "zonal": (OLD_ZONE, ZONE, False),
    }


def test_a_warning_that_a_node_label_ends_needs_no_recreating(report):
    [finding] = [each for each in report["findings"] if each["name"] == "racked"]
    assert (finding["rule"], finding["recreate"]) == ("spread-on-no-node", False)


def test_the_api_server_agrees_on_what_needs_recreating(plane, report):
    changed = [each for each in report["findings"] if each["action"] == "mutate"]
    assert len(changed) == 5
    for each in changed:
        (change,) = each["changes"]
        stored = plane.get(each["kind"], each["name"], "-n", each["namespace"])
        operation = {"op": "add", "path": change["path"], "value": change["after"]}
        if change["path"].endswith("/requests/cpu"):
            operation |= {"path": change["path"][:-4], "value": {"cpu": change["after"]}}
        flags = ["--dry-run=server", "--type=json", "-p", json.dumps([operation])]
        done = plane.kubectl("patch", "-f", "-", *flags, stdin=stored, check=False)
        assert bool(done.returncode) == each["recreate"], done.stderr


def test_opt_outs_are_listed(report):
    assert report["optedOut"] == [
        {
            "policy": "default-cpu-requests",
            "kind": "Deployment",
            "namespace": "shop",
            "name": "legacy",
        }
    ]
    assert report["unreadable"] == report["notChecked"] == []


def test_the_audit_log_shows_only_reads(plane, report):
    events = plane.audit_events("default:auditor")
    assert {event["verb"] for event in events} == {"get", "list"}
    assert not [event for event in events if "secrets" in event["requestURI"]]


def test_each_kind_is_listed_once_in_pages(plane, report):
    assert sum("many/" in line for line in found(report, "hpa-metric-namespace")) == MANY
    uris = [
        each["requestURI"] for each in plane.audit_events("default:auditor") if "objectRef" in each
    ]
    assert all("limit=" in uri for uri in uris)
    calls = Counter(urlsplit(uri).path.rpartition("/")[2] for uri in uris)
    assert calls.pop("horizontalpodautoscalers") == 2
    assert {kind for kind, count in calls.items() if count > 1} == set()


def test_one_namespace_is_judged_with_facts_from_the_others(plane, report):
    alone = audit(plane.kubeconfig, CLASS, "-n", "shop")
    assert found(alone) == [line for line in found(report) if " shop/" in line]


def test_rights_in_one_namespace_give_a_useful_audit(plane):
    tenant = reader(plane, "tenant", ["*"], namespace="shop")
    own = audit(tenant, CLASS, "-n", "shop")
    assert found(own, "default-cpu-requests") == ["mutate Deployment shop/web cpu"]
    assert found(own, "default-load-balancer-class") == ["mutate Service shop/front add-class"]
    # Where the Service is cannot be known, and unknown never denies.
    assert own["status"] == 0
    unchecked = {(each["rule"], each["reason"]) for each in own["notChecked"]}
    assert (
        "object-in-other-namespace",
        "not allowed to list services in all namespaces",
    ) in unchecked
    assert {"source": "nodes", "reason": "not allowed to list"} in own["unreadable"]

    everywhere = run(tenant)
    assert everywhere.returncode == 2
    assert "name it with -n" in everywhere.stdout


def test_rights_that_were_enough_for_the_first_release_still_are(plane):
    kinds = "cronjobs daemonsets deployments jobs pods replicasets replicationcontrollers "
    kinds += (
        "statefulsets services horizontalpodautoscalers configmaps namespaces nodes limitranges"
    )
    earlier = reader(plane, "earlier", kinds.split())
    report = audit(earlier, "--fail-on=never")
    assert "clusterroles.rbac.authorization.k8s.io" in str(report["unreadable"])
    assert report["status"] == 0
    assert audit(earlier, "--fail-on=never", "--strict")["status"] == 2


def test_a_kind_that_may_not_be_listed_is_named_and_the_rest_is_audited(plane):
    allowed = ["deployments", "limitranges", "resourcequotas"]
    partial = audit(reader(plane, "partial", allowed), "-n", "shop")
    assert found(partial) == ["mutate Deployment shop/web cpu"]
    sources = [each["source"] for each in partial["unreadable"]]
    assert {"horizontalpodautoscalers.autoscaling in shop", "namespaces/shop"} <= set(sources)
    assert partial["status"] == 2


def test_secrets_are_not_read_even_for_a_policy_on_them(plane, tmp_path):
    file = tmp_path / "policy.json"
    file.write_text(json.dumps(policy("peek", ["Secret"], {"warn": "${object.data}"})))
    peeked = audit(plane.kubeconfig, "-n", "shop", f"--policies={file}")
    assert found(peeked, "peek") == []
    assert peeked["unreadable"] == [
        {"source": "secrets", "reason": "Trimtab does not read Secrets"}
    ]


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(plane):
    piped = run(plane.kubeconfig, "-n", "later", "--fail-on", "mutate")
    assert (piped.returncode, piped.stderr) == (1, "")
    assert "\x1b" not in piped.stdout

    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        done = run(plane.kubeconfig, "-n", "later", stdout=subprocess.PIPE, stderr=terminal)
        os.set_blocking(screen, False)
        assert b"Listing deployments" in shown.read()
    assert (done.returncode, done.stdout) == (0, piped.stdout)


def test_a_mistyped_namespace_is_an_error_and_not_a_clean_audit(plane):
    done = run(plane.kubeconfig, "-n", "shpo")
    assert (done.returncode, done.stderr) == (2, "trimtab: there is no namespace 'shpo'\n")


def test_no_cluster_is_status_2_with_the_cause(plane):
    url = f"https://127.0.0.1:{free_port()}"
    done = run(plane.write_kubeconfig("nowhere", "token", url))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"trimtab: cannot reach {url}")
