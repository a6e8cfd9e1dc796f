"""A rule that doctor has never heard of improves it, and one that gave no answer does not pass."""

import json
from fnmatch import fnmatchcase

import pytest

from tests.doctor import states
from tests.doctor.states import crash, create, ingress, pending, placed, run_pods, serve
from tests.objects import HOSTNAME, container, cpu_metric, deployment, hpa, make, policy, service
from webhook.doctor.model import Depth
from webhook.doctor.ranking import ranks
from webhook.manifests.policy_files import built_in_policies
from webhook.objects.scheduling import REQUIRED

pytestmark = pytest.mark.usefixtures("cluster")

DEBUG = container() | {"env": [{"name": "DEBUG", "value": "yes"}]}
ON_ENV = {"name": "no-debug", "each": "podSpec.containers[*].env[*]", "warn": "unset ${item.name}"}
ON_LABEL = {"name": "team", "when": "!has(object.metadata.labels)", "warn": "label it"}


@pytest.fixture
def given(tmp_path):
    def given(*policies):
        file = tmp_path / "own.yaml"
        file.write_text("\n---\n".join(map(json.dumps, policies)))
        return f"--policies={file}"

    return given


def test_each_rule_that_the_ranking_names_exists():
    shipped = [f"{name}/{r.name}" for name, each in built_in_policies().items() for r in each.rules]
    named = [name for rank in ranks() for name in rank.rules]
    assert [name for name in named if not any(fnmatchcase(r, name) for r in shipped)] == []
    assert {each.depth.upper() for each in ranks()} <= set(Depth.__members__)


@pytest.mark.parametrize(
    "rule",
    [ON_ENV, {"name": "no-debug", "when": "has(podSpec.containers[0].env)", "warn": "unset it"}],
    ids=["by its path", "by what it reads"],
)
def test_a_finding_is_a_note_until_it_fits_what_is_wrong(plane, doctor, namespace, given, rule):
    flags = ("-n", namespace, given(policy("own", ["Deployment"], rule, ON_LABEL)))
    create(plane, deployment(namespace, containers=[DEBUG]))
    run_pods(plane, namespace)
    assert doctor("deploy/web", *flags).is_well().notes == ["no-debug", "team"]

    (pod,) = placed(plane, namespace)
    crash(plane, pod, "CrashLoopBackOff")
    plane.kubectl("wait", "--for=condition=Available=false", "deploy/web", "-n", namespace)
    outcome = doctor("deploy/web", *flags).blames("no-debug", "CrashLoopBackOff", "--previous")
    assert (outcome.cause["policy"], outcome.cause["step"]) == ("own", "pods-ready")
    assert doctor.run("deploy/web", *flags).stdout.count("does not stay up") == 0
    owner = f"Deployment {namespace}/web: unset"
    doctor(f"pod/{pod['metadata']['name']}", *flags).blames("no-debug", owner)

    crash(plane, pod, "ImagePullBackOff")
    assert doctor("deploy/web", *flags).blames("image-pull").notes == ["no-debug"]


def test_an_unplaced_finding_is_blamed_only_for_want_of_better(plane, doctor, namespace, given):
    flags = ("-n", namespace, given(policy("own", ["Deployment"], ON_LABEL)))
    huge = deployment(namespace, "huge", containers=[container(requests={"cpu": "64"})])
    create(plane, deployment(namespace), huge)
    pending(plane, namespace, "huge")
    placed(plane, namespace)
    doctor("deploy/huge", *flags).blames("no-room")
    doctor("deploy/web", *flags).blames("team")
    assert "May be why  label it" in doctor.run("deploy/web", *flags).stdout
    # It has no CPU request, which is no reason for a pod not to start.
    assert [each["rule"] for each in doctor("deploy/web", "-n", namespace).findings] == [
        "not-ready"
    ]


def test_an_error_is_a_fault_though_no_status_shows_it(plane, doctor, namespace, given):
    create(plane, deployment(namespace), make("policy/v1", "PodDisruptionBudget", "web", namespace))
    run_pods(plane, namespace)
    doctor("pdb/web", "-n", namespace).blames("no-selector")
    error = given(policy("own", ["Deployment"], ON_LABEL | {"severity": "error"}))
    doctor("deploy/web", "-n", namespace, error).blames("team")
    denial = given(policy("own", ["Deployment"], {"name": "team", "deny": "label it"}))
    assert doctor("deploy/web", "-n", namespace, denial).is_well().notes == ["team"]


def test_a_patch_comes_with_its_command(plane, doctor, namespace, given):
    rule = {"name": "pool", "set": {"podSpec.nodeSelector": "{'kubernetes.io/hostname': 'a'}"}}
    flags = ("deploy/web", "-n", namespace, given(policy("own", ["Deployment"], rule)))
    terms = [{"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["a"]}]}]
    on_a = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    create(plane, deployment(namespace, nodeSelector={HOSTNAME: "b"}, affinity=on_a))
    pending(plane, namespace)
    doctor.repair(doctor(*flags).blames("pool", "would patch"))
    run_pods(plane, namespace)
    assert doctor(*flags).is_well().findings == []


def test_policies_run_on_all_that_is_related_and_nothing_else(plane, doctor, namespace, given):
    kinds = ["Ingress", "Service", "Deployment", "HorizontalPodAutoscaler", "PodDisruptionBudget"]
    flag = given(policy("own", kinds, {"name": "seen", "warn": "${object.kind} ${request.name}"}))
    for name in ("web", "other"):
        budget = {"selector": {"matchLabels": {"app": name}}, "maxUnavailable": 1}
        create(
            plane,
            ingress(namespace, name, name),
            service(namespace, name, selector={"app": name}),
            deployment(namespace, name),
            hpa(namespace, cpu_metric(), name=name, target=name),
            make("policy/v1", "PodDisruptionBudget", name, namespace, spec=budget),
        )
    serve(plane, namespace, "web")
    states.has_endpoints(plane, namespace, "web")
    states.give_address(plane, namespace, kind="ingresses")
    run_pods(plane, namespace)
    for subject in ("ing/web", "svc/web", "deploy/web"):
        findings = doctor(subject, "-n", namespace, flag).is_well().findings
        seen = [each["message"].rpartition(": ")[2] for each in findings if each["rule"] == "seen"]
        assert sorted(seen) == sorted(f"{kind} web" for kind in kinds)


def test_a_rule_that_fails_or_is_missing_is_not_checked(plane, doctor, namespace, given):
    create(plane, deployment(namespace))
    run_pods(plane, namespace)
    failing = policy("own", ["Deployment"], {"when": "int(request.name) > 0", "warn": "never"})
    emptied = policy("topology-key", ["Deployment"], {"when": False, "warn": "never"})
    flags = ("deploy/web", "-n", namespace, given(failing, emptied))
    skipped = doctor(*flags).is_well().skipped
    assert "(own)" in skipped["policies"]
    assert "there is no rule topology-key/spread-on-no-node" in skipped["topology-keys"]
    assert "No fault found" not in doctor.run(*flags).stdout


def test_the_clusters_policies_run_too(plane, doctor, namespace):
    states.install_kind(plane, "trimtab.dev", "Policy", "policies")
    labelled = policy("own", ["Deployment"], ON_ENV | {"when": "params.on"}, params={"on": True})
    labelled["spec"]["match"]["namespaceSelector"] = {"matchLabels": {"tier": "gold"}}
    off = policy("off", ["Deployment"], ON_LABEL, mode="disabled")
    broken = policy("broken", ["Deployment"], {"when": "(", "warn": "never"})
    flags = ("deploy/web", "-n", namespace)
    try:
        create(plane, labelled, off, broken, deployment(namespace, containers=[DEBUG]))
        run_pods(plane, namespace)
        assert doctor(*flags).notes == []
        plane.kubectl("label", "namespace", namespace, "tier=gold", "trimtab.dev/mode=disabled")
        outcome = doctor(*flags).is_well()
        assert outcome.notes == ["no-debug"] and "policy 'broken'" in outcome.skipped["policies"]
        assert doctor(*flags, "--set=own.on=false").notes == []
        outsider = states.account(plane, namespace, "deployments")
        skipped = doctor(*flags, kubeconfig=outsider).skipped
        assert "not allowed to list policies" in skipped["policies"]
    finally:
        plane.kubectl("delete", "crd", "policies.trimtab.dev")


def test_a_reference_rule_can_have_a_repair(plane, doctor, namespace, given):
    rule = {"name": "near", "each": {"named": "workload.volumes"}}
    rule["reference"] = {"to": {"claim": "named.claims()"}, "effect": "it cannot start"}
    relations = [{"from": "workload.volumes.claimName", "names": "claim"}]
    own = policy("own", ["Deployment"], rule, relations=relations)
    own["metadata"]["annotations"] = {"trimtab.dev/repair": "Order ${named.claimName}."}
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "ledger"}}
    create(plane, deployment(namespace, volumes=[volume]))
    pending(plane, namespace)
    done = doctor.run("deployment/web", "-n", namespace, given(own))
    assert "Order ledger." in done.output
