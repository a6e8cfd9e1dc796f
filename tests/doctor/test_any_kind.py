"""Doctor takes what kubectl takes, and tells whatever an audit finds."""

import json

import pytest

from dev.processes import wait_for
from tests.audit.running import audit
from tests.doctor import states
from tests.doctor.states import create, ingress, serve
from tests.objects import container, crd, deployment, make, policy, service, workload
from webhook.cli.commands import doctor as cli

NS = "shop"
PROBED = container() | {
    "ports": [{"containerPort": 8080}],
    "readinessProbe": {"tcpSocket": {"port": 8080}},
}
SIZE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def claim(name, storage_class):
    spec = SIZE | {"storageClassName": storage_class}
    return make("v1", "PersistentVolumeClaim", name, NS, spec=spec)


@pytest.fixture(scope="module", autouse=True)
def world(cluster):
    plane = cluster
    plane.kubectl("create", "namespace", NS)
    # Like Knative's, this kind has the name of a built-in one.
    custom = crd("serving.example.com", "Service")
    custom["spec"]["names"]["shortNames"] = ["ksvc"]
    plane.apply(custom)
    states.discovered(plane, custom["metadata"]["name"])
    budget = {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 0}
    to_web = [{"to": [{"podSelector": {}}], "ports": [{"port": 80}]}]
    egress = {"podSelector": {}, "policyTypes": ["Ingress"], "egress": to_web}
    late = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    create(
        plane,
        deployment(NS, containers=[PROBED]),
        service(NS, selector={"app": "web"}, ports=[{"port": 80, "targetPort": 9090}]),
        ingress(NS, "web", "web"),
        make("policy/v1", "PodDisruptionBudget", "web", NS, spec=budget),
        make("networking.k8s.io/v1", "NetworkPolicy", "web", NS, spec=egress),
        make("storage.k8s.io/v1", "StorageClass", "late", **late),
        claim("lost", "absent"),
        claim("unused", "late"),
        claim("static", ""),
        workload("CronJob", NS, "nightly", containers=[container(requests={"cpu": "64"})]),
        make("serving.example.com/v1", "Service", "web", NS),
    )
    plane.kubectl("create", "job", "first", "--from=cronjob/nightly", "-n", NS)
    serve(plane, NS, "web")
    states.has_endpoints(plane, NS, "web")
    states.give_address(plane, NS, kind="ingresses")
    states.run_pods(plane, NS)
    states.pending(plane, NS, "nightly")
    for name in ("lost", "unused", "static"):
        events = f"/api/v1/namespaces/{NS}/events?fieldSelector=involvedObject.name%3D{name}"
        wait_for(lambda path=events: states.read(plane, path)["items"], f"{name}'s event")


@pytest.fixture
def own(tmp_path):
    document = policy("own", ["Service"], {"warn": "custom"})
    document["spec"]["match"]["apiGroups"] = ["serving.example.com"]
    (tmp_path / "own.yaml").write_text(json.dumps(document))
    return f"--policies={tmp_path}"


def subjects(outcome):
    return [(each["kind"], each["name"]) for each in outcome.document["diagnoses"]]


@pytest.mark.parametrize(
    "typed",
    [
        "deploy web",
        "Deployment.v1.apps/web",
        "ingresses.networking web",
        "pdb/web netpol/web",
        "deploy,poddisruptionbudgets.policy web",
        "persistentvolumeclaims lost unused",
        "cj/nightly",
        "ksvc web",
        "ns shop",
        "clusterrole/system:node",
    ],
)
def test_it_takes_the_objects_that_kubectl_takes(plane, doctor, own, typed):
    got = plane.get(*typed.split(), "-n", NS)
    expected = [(each["kind"], each["metadata"]["name"]) for each in got.get("items", [got])]
    assert sorted(subjects(doctor(*typed.split(), "-n", NS, own))) == sorted(expected)


def test_a_custom_kind_is_not_taken_for_its_namesake(plane, doctor, own):
    outcome = doctor("ksvc/web", "-n", NS, own).is_well()
    assert list(outcome.skipped) == ["working"]
    (note,) = outcome.findings
    assert "edit service.serving.example.com/web" in note["commands"][0]
    surveyed = doctor("-n", NS, own).findings
    assert {"rule-0", "wrong-number"} <= {each["rule"] for each in surveyed}


def test_a_wrong_target_port_is_a_fault_of_the_service_and_its_ingress(doctor):
    outcome = doctor("svc", "web", "-n", NS).blames("wrong-number", "9090")
    assert outcome.steps["endpoints"] == "failed"
    doctor("ing/web", "-n", NS).blames("wrong-number", f"Service {NS}/web")
    assert "wrong-number" in doctor("deploy/web", "-n", NS).is_well().notes


def test_claims_and_cron_jobs(doctor):
    doctor("pvc/lost", "-n", NS).blames("unknown-class", "absent")
    doctor("pvc/static", "-n", NS).blames("volume-unbound", "no persistent volumes")
    assert "once a pod uses it" in doctor("pvc/unused", "-n", NS).is_well().skipped["bound"]
    doctor("cronjob/nightly", "-n", NS).blames("no-room", f"Job {NS}/first")


def test_a_kind_alone_is_surveyed_in_the_contexts_namespace_or_in_all(doctor):
    assert subjects(doctor("pvc")) == []
    assert subjects(doctor("svc", "-A").blames("wrong-number")) == [("Service", "web")]
    assert {name for _, name in subjects(doctor("pvc", "-n", NS))} == {"lost", "static", "unused"}


def test_all_that_an_audit_finds_is_told_by_name_and_in_a_survey(plane, doctor):
    def said(entries):
        return {(each["kind"], each["name"], each["rule"]) for each in entries}

    def told(*args):
        document = doctor(*args).document
        return said(document["findings"] + document["leftOut"])

    found = said(audit(plane.kubeconfig, "-n", NS)["findings"])
    kinds = {"Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy"}
    assert kinds < {kind for kind, _, _ in found}
    assert found <= told("-n", NS)
    assert found <= told("-A")
    assert found <= told(*(f"{kind}/{name}" for kind, name, _ in found), "-n", NS)
    text = doctor.run("-n", NS).stdout
    assert f"Also found  default-cpu-requests/cpu, on Deployment {NS}/web" in text


def test_each_named_object_gets_its_own_notes(doctor):
    text = doctor.run("deploy/web", "pdb/web", "-n", NS).stdout
    assert text.count("with maxUnavailable: 0") == 2


def test_a_survey_says_what_its_audit_could_not_see(plane, doctor, monkeypatch):
    outsider = states.account(plane, NS, "deployments")
    skipped = doctor("-n", NS, kubeconfig=outsider).document["notChecked"]
    assert f"poddisruptionbudgets.policy in {NS}: not allowed to list" in str(skipped)
    monkeypatch.setattr(cli, "_AUDIT_SECONDS", 0)
    outcome = doctor("-n", NS).blames("no-room")
    assert "not all objects were checked" in outcome.skipped["policies"]


def test_a_scaled_object_has_one_cause_and_its_repair_edits_the_right_object(
    plane, doctor, namespace
):
    def diagnosed(name, target):
        trigger = {"type": "memory", "metricType": "Utilization", "metadata": {"value": "60"}}
        spec = {"scaleTargetRef": {"name": target}, "triggers": [trigger]}
        plane.apply(make("keda.sh/v1", "ScaledObject", name, namespace, spec=spec))
        outcome = doctor(f"scaledobject/{name}", "-n", namespace)
        plane.kubectl("delete", "scaledobject", name, "-n", namespace)
        assert len(outcome.findings) == 1
        return outcome

    plane.apply(keda := crd("keda.sh", "ScaledObject"))
    states.discovered(plane, keda["metadata"]["name"])
    create(plane, deployment(namespace, "frontend"))
    diagnosed("slip", "fronted").blames("near-miss", 'Use "frontend"')
    diagnosed("gone", "billing").blames("target-missing")
    diagnosed("bare", "frontend").blames("no-request", "edit deployment/frontend")
