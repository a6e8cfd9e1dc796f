"""These tests show where a patch from a user's own policy goes, by who writes the object."""

import json

import pytest

from tests.engine.helpers import evaluate, texts
from tests.objects import (
    container,
    deployment,
    make,
    pod_from,
    pod_spec_of,
    policy,
    spread,
    workload,
)
from webhook.engine.engine import Engine
from webhook.engine.facts.queries import Unknown
from webhook.engine.policy.policy import Policy
from webhook.engine.review import Review

CONTAINERS = {"each": "podSpec.containers[*]"}
ADDS = CONTAINERS | {"set": {"tty": "true"}}
REPLACES = CONTAINERS | {"set": {"image": "'mirror/app:1'"}}
REMOVES = CONTAINERS | {"remove": "volumeMounts"}
REKEYS = {"each": "podSpec.containers[*].volumeMounts[*]", "set": {"mountPath": "'/data'"}}
# Tools send a toleration, and the whole nodeSelector, as one value.
EXTENDS_LIST = {"each": "podSpec.tolerations[*]", "set": {"effect": "'NoSchedule'"}}
EXTENDS_MAP = {"set": {"podSpec.nodeSelector.pool": "'main'"}}
BY_FULL_PATH = {"set": {"spec.template.spec.schedulerName": "'other'"}}
LABELS = {"set": {"metadata.labels.team": "'a'"}}
RELABELS = {"set": {"spec.template.metadata.labels.app": "'other'"}}


def written_by(manager, kind="Deployment", **claim):
    mounted = container() | {"volumeMounts": [{"name": "data", "mountPath": "/old"}]}
    placed = {"tolerations": [{"key": "a"}], "nodeSelector": {"a": "b"}, "schedulerName": "own"}
    obj = workload(kind, containers=[mounted], serviceAccountName="own", **placed)
    obj["metadata"]["managedFields"] = [{"manager": manager, "operation": "Update", **claim}]
    # The copy has a selector of its own, where the original shares the labels of its template.
    return json.loads(json.dumps(obj))


def destination(rules, obj, **options):
    """Return where the patch went, and check that the finding, the object and a new Pod agree."""
    documents = [policy("own", [obj["kind"]], *rules)]
    result = evaluate(documents, obj, **options)
    pod = pod_from(result.object)
    on_pod = evaluate(documents, pod, facts=[result.object], **options)
    assert (result.unchecked, on_pod.unchecked) == ([], [])
    (told,) = {"pods" if each.on_pods else each.action for each in result.findings}
    assert (bool(result.patch), bool(on_pod.patch)) == (told == "mutate", told == "pods")
    return {"mutate": "object", "warn": "nowhere"}.get(told, told)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (ADDS, ["object", "object", "nowhere"]),
        (LABELS, ["object", "object", "nowhere"]),
        (REPLACES, ["object", "pods", "pods"]),
        (REMOVES, ["object", "pods", "pods"]),
        (BY_FULL_PATH, ["object", "pods", "pods"]),
        (EXTENDS_LIST, ["object", "pods", "pods"]),
        (EXTENDS_MAP, ["object", "pods", "pods"]),
        (CONTAINERS | {"set": ADDS["set"] | REPLACES["set"]}, ["object", "pods", "pods"]),
        (REKEYS, ["pods", "pods", "pods"]),
        ({"set": {"podSpec.serviceAccountName": "'other'"}}, ["object", "nowhere", "nowhere"]),
        (RELABELS, ["object", "nowhere", "nowhere"]),
    ],
)
def test_the_destination_follows_the_writer_and_the_kind_of_change(rule, expected):
    managers = ("kubectl", "argocd-controller", "Terraform")
    assert [destination([rule], written_by(each)) for each in managers] == expected


@pytest.mark.parametrize(
    ("manager", "expected"),
    [
        ("helm", "object object"),
        ("terraform-provider-helm_v2.13.0_x5", "object object"),
        ("some-script", "object object"),
        ("argocd-application-controller", "object pods"),
        ("kustomize-controller", "object pods"),
        ("helm-controller", "object pods"),
        ("HashiCorp", "nowhere pods"),
        ("terraform-provider-kubernetes", "nowhere pods"),
        ("pulumi-kubernetes-0a1b2c3d", "nowhere pods"),
    ],
)
def test_each_writer_is_known_by_its_field_manager(manager, expected):
    found = [destination([rule], written_by(manager)) for rule in (ADDS, REPLACES)]
    assert found == expected.split()


def test_the_strictest_manager_decides_unless_it_wrote_only_a_subresource():
    obj = written_by("kubectl")
    managers = obj["metadata"]["managedFields"]
    managers.append({"manager": "Terraform", "operation": "Update", "subresource": "scale"})
    assert destination([ADDS], obj) == "object"
    managers.append({"manager": "Terraform", "operation": "Update"})
    assert destination([ADDS], obj) == "nowhere"


@pytest.mark.parametrize(("is_written", "expected"), [(False, "object"), (True, "nowhere")])
def test_a_default_of_the_api_server_is_not_a_value_that_the_user_wrote(is_written, expected):
    rule = {"set": {"spec.concurrencyPolicy": "'Forbid'"}}
    sent = {"schedule": "@daily"} | ({"concurrencyPolicy": "Allow"} if is_written else {})
    claims = {"f:spec": {f"f:{name}": {} for name in sent}}
    flux = written_by("kustomize-controller", "CronJob", operation="Apply", fieldsV1=claims)
    key = "kubectl.kubernetes.io/last-applied-configuration"
    claims = {"f:metadata": {"f:annotations": {f"f:{key}": {}}}, "f:spec": {}}
    argo = written_by("argocd-controller", "CronJob", fieldsV1=claims)
    argo["metadata"]["annotations"] = {key: json.dumps({"spec": sent})}
    for obj in (flux, argo):
        obj["spec"]["concurrencyPolicy"] = "Allow"
        assert destination([rule], obj) == expected


def test_another_appliers_silence_does_not_make_a_value_a_default():
    claims = {"f:spec": {"f:template": {"f:spec": {"f:schedulerName": {}}}}}
    obj = written_by("helm-controller", fieldsV1=claims)
    labels = {"f:metadata": {"f:labels": {"f:a": {}}}}
    obj["metadata"]["managedFields"] += [{"manager": "x", "operation": "Apply", "fieldsV1": labels}]
    assert destination([BY_FULL_PATH], obj) == "pods"


def test_what_chooses_a_daemon_sets_nodes_cannot_change_on_its_pods():
    assert destination([EXTENDS_MAP], written_by("argocd-controller", "DaemonSet")) == "nowhere"


def test_a_replaced_list_keeps_what_was_added_to_the_pod_however_often_it_is_reviewed():
    rule = {
        "when": "size(podSpec.tolerations) == 1",
        "set": {"podSpec.tolerations": "podSpec.tolerations + [{'key': 'b'}]"},
    }
    obj = written_by("argocd-controller")
    pod = json.loads(json.dumps(pod_from(obj)))
    pod["spec"]["tolerations"].append({"key": "not-ready"})
    for _ in range(2):
        result = evaluate([policy("own", ["Deployment"], rule)], pod, facts=[obj])
        pod = result.object
        assert [each["key"] for each in pod["spec"]["tolerations"]] == ["a", "b", "not-ready"]
        assert result.unchecked == []


def test_a_value_that_another_webhook_gave_the_pod_stays_and_is_reported():
    obj = written_by("argocd-controller")
    pod = pod_from(obj)
    pod["spec"] = pod["spec"] | {"containers": [container(image="pinned/app@sha256:0")]}
    result = evaluate([policy("own", ["Deployment"], REPLACES)], pod, facts=[obj])
    assert result.patch == [] and "is not that of its template" in result.unchecked[0].reason


def on_pod(rules, obj, **pod_spec):
    """Review twice a Pod to which Kubernetes or a webhook has added fields, and return its spec."""
    pod = pod_from(obj)
    pod["spec"] = pod["spec"] | pod_spec
    for _ in range(2):
        pod = evaluate([policy("own", ["Deployment"], *rules)], pod, facts=[obj]).object
    return pod["spec"]


def test_a_pod_gets_all_of_a_policys_patches_or_none():
    pinned = [container(image="pinned/app@sha256:0")]
    spec = on_pod([BY_FULL_PATH, REPLACES], written_by("argocd-controller"), containers=pinned)
    assert spec["schedulerName"] == "own"


def test_an_element_that_is_appended_to_a_merged_list_is_an_added_field():
    mount = "[{'name': 'ca', 'mountPath': '/ca'}]"
    rules = [
        {"when": "!has(podSpec.volumes)", "set": {"podSpec.volumes": "[{'name': 'ca'}]"}},
        CONTAINERS
        | {"when": "size(item.volumeMounts) == 1"}
        | {"set": {"volumeMounts": f"item.volumeMounts + {mount}"}},
    ]
    found = [destination(rules, written_by(each)) for each in ("argocd-controller", "Terraform")]
    assert found == ["object", "nowhere"]


def test_replaced_resources_take_the_place_of_the_requests_that_the_pod_was_given():
    obj = written_by("argocd-controller")
    pod_spec_of(obj)["containers"] = [container(limits={"cpu": "2", "memory": "1Gi"})]
    amounts = "{'limits': {'cpu': '1', 'memory': '2Gi'}, 'requests': {'cpu': '10m'}}"
    given = {"cpu": "2", "memory": "1Gi"}
    defaulted = [container(limits=given, requests=given)]
    spec = on_pod([CONTAINERS | {"set": {"resources": amounts}}], obj, containers=defaulted)
    expected = {"limits": {"cpu": "1", "memory": "2Gi"}, "requests": {"cpu": "10m"}}
    assert spec["containers"][0]["resources"] == expected


@pytest.mark.parametrize(("injected", "key"), [("rack", "new"), ("new", "old")])
def test_a_constraint_is_found_behind_an_injected_one_and_never_duplicates_it(injected, key):
    obj = deployment(topologySpreadConstraints=[spread("old")])
    rule = {"each": "podSpec.topologySpreadConstraints[*]", "set": {"topologyKey": "'new'"}}
    spec = on_pod([rule], obj, topologySpreadConstraints=[spread(injected), spread("old")])
    assert spec["topologySpreadConstraints"] == [spread(injected), spread(key)]


def test_a_rollout_that_borrows_a_deployments_template_gets_its_patches():
    lender = written_by("argocd-controller")
    borrowed = {"workloadRef": {"kind": "Deployment", "name": "web"}}
    rollout = make("argoproj.io/v1alpha1", "Rollout", "canary", "default", spec=borrowed)
    middle = make("apps/v1", "ReplicaSet", "canary-1", "default", spec=lender["spec"])
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "canary"}
    middle["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    documents = [policy("own", ["Deployment"], REPLACES)]
    patched = evaluate(documents, pod_from(middle), facts=[lender, rollout, middle]).object
    assert patched["spec"]["containers"][0]["image"] == "mirror/app:1"


def test_a_patch_that_follows_from_one_on_the_pods_goes_there_too():
    secret = {
        "when": "podSpec.containers.exists(c, c.image.startsWith('mirror/'))",
        "set": {"podSpec.imagePullSecrets": "[{'name': 'mirror'}]"},
    }
    obj = written_by("Terraform")
    assert destination([REPLACES, secret], obj) == "pods"
    documents = [policy("own", ["Deployment"], REPLACES, secret, ADDS)]
    spec = evaluate(documents, pod_from(obj), facts=[obj]).object["spec"]
    assert spec["imagePullSecrets"] == [{"name": "mirror"}]
    assert "tty" not in spec["containers"][0]


def test_a_sidecar_that_was_injected_into_the_pod_is_left_alone():
    obj = written_by("argocd-controller")
    pod = pod_from(obj)
    pod["spec"] = pod["spec"] | {"containers": [container("proxy"), container()]}
    patched = evaluate([policy("own", ["Deployment"], REPLACES)], pod, facts=[obj]).object
    assert [each["image"] for each in patched["spec"]["containers"]] == [
        "example/app:1",
        "mirror/app:1",
    ]


def test_a_denial_checks_what_the_pods_will_have():
    denies = CONTAINERS | {"when": "!item.image.startsWith('mirror/')", "deny": "use the mirror"}
    documents = [policy("own", ["Deployment"], REPLACES, denies)]
    assert evaluate(documents, written_by("argocd-controller")).denials == []


def test_a_rule_that_needs_the_request_cannot_be_repeated_for_a_pod():
    rule = REPLACES | {"match": {"operations": ["UPDATE"]}}
    obj = written_by("argocd-controller")
    (text,) = texts(evaluate([policy("own", ["Deployment"], rule)], obj, old=deployment()))
    assert 'In Argo CD, set spec.template.spec.containers[0].image to "mirror/app:1"' in text


def test_nothing_is_promised_for_pods_by_a_server_that_cannot_read_their_workload():
    assert destination([REKEYS], written_by("kubectl")) == "pods"
    result = evaluate([policy("own", ["Deployment"], REKEYS)], written_by("a"), has_cluster=False)
    assert "not patched" in texts(result)[0]


def test_files_take_every_patch_whoever_applies_them():
    documents = [policy("own", ["Deployment"], ADDS, REPLACES, REKEYS)]
    result = evaluate(documents, written_by("Terraform"), in_place=True)
    assert [(each.action, each.on_pods) for each in result.findings] == [("mutate", False)] * 3


def test_an_audit_reports_upkeep_that_fires_only_on_the_pods():
    withdraws = CONTAINERS | {"upkeep": True, "remove": "tty"}
    withdraws["when"] = "history.onPod && 'tty' in patched"
    documents = [policy("own", ["Deployment"], ADDS, withdraws)]
    stored = evaluate(documents, deployment()).object
    result = evaluate(documents, stored, during="audit", record=False)
    assert [(each.rule, each.on_pods) for each in result.findings] == [("rule-1", True)]


def test_a_field_that_cannot_change_keeps_an_earlier_patch():
    rule = {"each": "spec.volumeClaimTemplates[*]", "set": {"spec.storageClassName": "'fast'"}}
    sent, stored = (written_by("Terraform", "StatefulSet") for _ in range(2))
    sent["spec"]["volumeClaimTemplates"] = [{"spec": {}}]
    stored["spec"]["volumeClaimTemplates"] = [{"spec": {"storageClassName": "fast"}}]
    assert evaluate([policy("own", ["StatefulSet"], rule)], sent, old=stored).object == stored


@pytest.mark.parametrize(("uid", "is_patched"), [("1", True), ("earlier", False)])
def test_a_pod_is_traced_through_its_replica_set_by_uid(uid, is_patched):
    obj = written_by("argocd-controller")
    obj["metadata"]["uid"] = uid
    middle = make("apps/v1", "ReplicaSet", "web-1", "default", spec=obj["spec"])
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1"}
    middle["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    documents = [policy("own", ["Deployment"], REPLACES)]
    patched = evaluate(documents, pod_from(middle), facts=[obj, middle]).object
    assert (pod_spec_of(patched)["containers"][0]["image"] == "mirror/app:1") == is_patched


def test_a_pod_whose_workload_cannot_be_read_is_left_and_reported():
    class Forbidden:
        def answer(self, query):
            raise Unknown("not allowed to list deployments")

    engine = Engine([Policy(policy("own", ["Deployment"], REPLACES))])
    result = engine.mutate(Review.of(pod_from(deployment())), Forbidden())
    assert (result.patch, [each.cause for each in result.unchecked]) == ([], ["unknown"])
