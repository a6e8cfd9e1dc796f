"""A relation gives the objects at its other end."""

import gc

import pytest

from tests.engine.helpers import evaluate, texts
from tests.engine.views.helpers import (
    BACKUPS,
    SELECTS,
    WEB,
    backup,
    claim,
    document,
    found,
    listening,
    volumes,
)
from tests.objects import deployment, hpa, make, pod_from, policy, service, workload
from webhook.engine.engine import Engine
from webhook.engine.facts.static import StaticFacts
from webhook.engine.policy.policy import Policy
from webhook.engine.review import Review


def test_a_selector_is_followed_from_either_side_within_a_namespace():
    facts = [WEB, deployment(), deployment(name="api"), deployment("other"), service(name="none")]
    assert found("service.workloads()", WEB, facts) == ["web"]
    assert found("workload.services()", deployment(), facts) == ["web"]


def test_a_name_in_a_part_is_followed_from_either_side():
    user = deployment(volumes=volumes("logs", "data"))
    assert found("workload.volumes[1].claims()", user, [claim(), claim("logs")]) == ["data"]
    assert found("claim.volumes()", claim(), [user], shown="x.owner.name + x.name") == ["webv1"]


def test_covers_relates_everything_in_a_namespace():
    limits = make("v1", "LimitRange", "limits", "default")
    facts = [limits, deployment(), deployment("other", "far")]
    assert found("limitRange.workloads()", limits, facts) == ["web"]
    assert found("workload.limitRanges()", deployment(), facts) == ["limits"]


def test_kind_chooses_among_the_targets_kinds():
    both = [deployment(), workload("StatefulSet")]
    assert found("hpa.target.workloads()", hpa(), both, shown="x.kind") == ["Deployment"]
    assert found("workload.scaleTargets()", both[0], [hpa()]) == ["web"]
    assert found("workload.scaleTargets()", both[1], [hpa()]) == []


@pytest.mark.parametrize(
    ("spec", "namespaces"),
    [({}, ["a"]), ({"places": ["b", "c"]}, ["b", "c"]), ({"everywhere": True}, ["a", "b", "c"])],
)
def test_a_relation_of_a_custom_kind_may_lead_to_other_namespaces(spec, namespaces):
    source, claims = backup(namespace="a", claim="data", **spec), [claim("data", n) for n in "abc"]
    assert found("backup.claims()", source, claims, shown="x.namespace", **BACKUPS) == namespaces
    reached = [each for each in claims if found("claim.backups()", each, [source], **BACKUPS)]
    assert [each["metadata"]["namespace"] for each in reached] == namespaces


def test_a_relation_reaches_a_cluster_scoped_object():
    spec = {"views": {"storageClass": {"kinds": ["StorageClass"]}}}
    spec["relations"] = [{"from": "claim.className", "names": "storageClass"}]
    fast, data = make("storage.k8s.io/v1", "StorageClass", "fast"), claim(storageClassName="fast")
    assert found("claim.storageClasses()", data, [fast], **spec) == ["fast"]
    assert found("storageClass.claims()", fast, [data], **spec) == ["data"]


def test_a_reference_that_is_left_to_its_default_is_found_in_reverse():
    spec = {"views": {"account": {"kinds": ["ServiceAccount"]}}}
    spec["relations"] = [{"from": "workload.serviceAccount", "names": "account"}]
    account = make("v1", "ServiceAccount", "default", "default")
    facts = [deployment(), deployment(name="api", serviceAccountName="api")]
    assert found("account.workloads()", account, facts, **spec) == ["web"]


@pytest.mark.parametrize(
    ("call", "obj"), [("service.workloads()", "service"), ("workload.services()", "workload")]
)
def test_ignoring_leaves_keys_out_of_a_selector(call, obj):
    objects = {"service": service(selector={"app": "web", "a": "1"}), "workload": deployment()}
    spec = {"relations": [SELECTS | {"ignoring": "keys"}], "params": {"keys": ["a"]}}
    assert found(call, objects[obj], list(objects.values()), **spec) == ["web"]


def test_relations_with_the_same_method_share_it():
    by_name = {"from": "service.loadBalancerClass", "names": "workload"}
    obj, facts = service(selector={"app": "web"}, loadBalancerClass="api"), [deployment()]
    facts += [deployment(name="api")]
    assert found("service.workloads()", obj, facts, relations=[SELECTS, by_name]) == ["api", "web"]


def test_an_object_that_two_relations_reach_is_found_once():
    by_name = {"from": "service.loadBalancerClass", "names": "workload"}
    obj = service(selector={"app": "web"}, loadBalancerClass="web")
    assert found("service.workloads()", obj, [deployment()], relations=[SELECTS, by_name]) == [
        "web"
    ]


def test_the_reviewed_object_takes_the_place_of_its_stored_copy():
    old, new = deployment(), deployment(priorityClassName="x", nodeName="new")
    there_and_back = "workload.services()[0].workloads()"
    assert found(there_and_back, new, [WEB, old], old, shown="x.nodeName") == ["new"]


def test_an_object_is_not_related_to_itself():
    relation = {"from": "workload.selector", "selects": "workload.podLabels", "reverse": "rivals"}
    facts = [deployment(), listening(name="twin")]
    assert found("workload.workloads()", deployment(), facts, relations=[relation]) == ["twin"]


def test_a_claim_that_is_no_longer_named_is_found_from_the_stored_object():
    old, new = deployment(volumes=volumes("data")), deployment(volumes=volumes("logs"))
    assert found("oldWorkload.volumes[0].claims()", new, [claim()], old) == ["data"]


def test_generated_objects_are_never_found_and_the_webhook_finds_no_pod_or_job():
    owned = pod_from(deployment())
    owned["metadata"]["labels"] = {"app": "web"}
    facts = [owned, workload("Job")]
    assert found("service.workloads()", WEB, facts, during="check", shown="x.kind") == ["Job"]
    assert found("service.workloads()", WEB, facts) == []


def test_the_webhook_finds_a_replica_set_that_kind_names():
    scaler = hpa()
    scaler["spec"]["scaleTargetRef"]["kind"] = "ReplicaSet"
    assert found("hpa.target.workloads()", scaler, [workload("ReplicaSet")]) == ["web"]


@pytest.mark.parametrize(("is_asked", "image"), [(True, "patched"), (False, "example/app:1")])
def test_with_pod_patches_a_workload_is_found_with_what_its_pods_get(is_asked, image):
    patch = {"each": "podSpec.containers[*]", "set": {"image": "'patched'"}}
    patcher = document(patch, kinds=["Deployment"]) | {"metadata": {"name": "patcher"}}
    rule = {"any": {"w": "service.workloads()"}, "warn": "${w.containers[0].image}"}
    written = document(rule, relations=[SELECTS | {"withPodPatches": is_asked}])
    result = evaluate([patcher, written], WEB, facts=[deployment()], pod_patches="pods")
    assert texts(result) == [image]


def test_where_searches_every_element_of_a_list():
    def ingress(name, *hosts):
        rules = [{"host": host} for host in hosts]
        return make("networking.k8s.io/v1", "Ingress", name, "default", spec={"rules": rules})

    facts = [ingress("first", "a", "b", "b"), ingress("second", "a", None, 3), ingress("none")]
    call = "cluster.where('Ingress', '', 'spec.rules[*].host', '{}')"
    assert found(call.format("a"), WEB, facts, shown="x.metadata.name") == ["first", "second"]
    assert found(call.format("b"), WEB, facts, shown="x.metadata.name") == ["first"]


def test_a_review_that_follows_relations_leaves_nothing_for_the_garbage_collector():
    """A worker seldom collects garbage, so a cycle would keep each review's objects for long."""
    rule = {"warn": "${service.workloads().map(each, each.name)}"}
    relations = [{"from": "service.selector", "selects": "workload.podLabels"}]
    engine = Engine([Policy(policy("follows", ["Service"], rule, relations=relations))])
    review = Review.of(service(selector={"app": "web"}))
    facts = StaticFacts([deployment()], complete=True)
    assert texts(engine.validate(review, facts)) == ["web"]
    gc.collect()
    gc.disable()
    try:
        engine.validate(review, facts)
        assert gc.collect() == 0
    finally:
        gc.enable()
