"""What the Pods of real controllers get, and which reach Trimtab. The last tests stop it."""

import json
import re

import pytest

from dev.nodes import add_node
from dev.processes import wait_for
from tests.doctor.states import pending, placed, pods, store
from tests.install.harness import replica, webhooks
from tests.kubectl.user import User, new_pod, set_mode, wait_cached
from tests.objects import (
    HOSTNAME,
    OLD_ZONE,
    ZONE,
    affinity,
    container,
    cpu_metric,
    deployment,
    hpa,
    make,
    pod_from,
    pod_spec_of,
    policy,
    spread,
    workload,
)
from tests.revert.manifests import PROGRAMS, send

pytestmark = pytest.mark.usefixtures("server")

OWN_REQUEST = [container(requests={"cpu": "20m"})]
OPERATOR = {"apiVersion": "example.com/v1", "kind": "Cache", "name": "main", "uid": "1"}


def spreading(namespace, kind="Deployment", **more):
    return workload(kind, namespace, topologySpreadConstraints=[spread(OLD_ZONE)], **more)


def stored_web(plane, namespace):
    return plane.get("deployment", "web", "-n", namespace)


def scaled(manifest, replicas):
    return manifest | {"spec": manifest["spec"] | {"replicas": replicas}}


def is_sent(plane, server, pod):
    def calls():
        found = re.findall(
            r'reviews_total{.*route="mutate".*} (\S+)', server.request("/metrics")[1]
        )
        return sum(map(float, found))

    before = calls()
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All"
    assert plane.request("POST", path, pod)[0] == 201
    return calls() > before


def made_by_a_replica_set(namespace, **pod_spec):
    owner = workload("ReplicaSet", namespace, **pod_spec)
    owner["metadata"]["uid"] = "1"
    return pod_from(owner)


# This comes first, while no controller is making Pods whose reviews would be counted too.
@pytest.mark.parametrize(
    ("where", "pod_spec", "expected"),
    [
        ("default", {}, False),
        ("default", {"containers": OWN_REQUEST}, False),
        ("default", {"containers": [*OWN_REQUEST, container("logs")]}, False),
        ("default", {"topologySpreadConstraints": [spread(ZONE)]}, False),
        ("default", {"affinity": affinity(HOSTNAME)}, False),
        ("default", {"affinity": affinity(ZONE, required=False)}, False),
        ("default", {"topologySpreadConstraints": [spread(OLD_ZONE)]}, True),
        ("default", {"affinity": affinity(OLD_ZONE, required=False)}, True),
        ("default", {"containers": [container(requests={"cpu": "0.1"})]}, True),
        ("kube-system", {"topologySpreadConstraints": [spread(OLD_ZONE)]}, False),
    ],
)
def test_only_pods_that_could_be_changed_are_sent(plane, server, where, pod_spec, expected):
    assert is_sent(plane, server, made_by_a_replica_set(where, **pod_spec)) == expected


@pytest.mark.parametrize("kind", ["DaemonSet", "Deployment", "Job", "StatefulSet"])
def test_a_spread_key_is_rewritten_on_the_pods(plane, namespace, kind):
    plane.apply(spreading(namespace, kind))
    constraints = placed(plane, namespace)[0]["spec"]["topologySpreadConstraints"]
    assert constraints == [spread(ZONE)]


@pytest.mark.parametrize(("way", "is_request_added"), [(w, w != "terraform") for w in PROGRAMS])
def test_a_program_keeps_its_values_in_the_template(plane, namespace, way, is_request_added):
    manifest = spreading(namespace, affinity=affinity(OLD_ZONE))
    warnings = send(plane, way, manifest)
    stored = stored_web(plane, namespace)
    assert ZONE not in json.dumps(stored)
    assert ("100m" in json.dumps(stored), "gave container" in warnings) == (is_request_added, True)
    assert "on each new Pod" in warnings and "no node has" not in warnings
    assert OLD_ZONE not in json.dumps(placed(plane, namespace)[0]["spec"])
    # The program will compare the template again, whoever edits it in between.
    plane.kubectl("rollout", "restart", "deployment/web", "-n", namespace)
    assert ZONE not in json.dumps(stored_web(plane, namespace))


def test_so_does_an_operator(plane, namespace):
    manifest = deployment(namespace, affinity=affinity(OLD_ZONE))
    manifest["metadata"]["ownerReferences"] = [OPERATOR | {"controller": True}]
    warnings = plane.apply(manifest).stderr
    assert 'In Cache "main", set spec.template.spec.containers[0].resources' in warnings
    assert placed(plane, namespace)[0]["spec"]["affinity"] == affinity(ZONE)
    assert not re.search(f"{ZONE}|100m|trimtab", json.dumps(stored_web(plane, namespace)))


def first_spread_key(plane, namespace):
    first = wait_for(lambda: pods(plane, namespace), "a Pod")[0]
    return first["spec"]["topologySpreadConstraints"][0]["topologyKey"]


def test_a_workloads_opt_out_holds_for_its_pods(plane, namespace):
    plane.apply(spreading(namespace, annotations={"trimtab.dev/skip": "topology-key"}))
    assert first_spread_key(plane, namespace) == OLD_ZONE


@pytest.mark.parametrize("mode", ["warn", "audit", "disabled"])
def test_so_does_its_mode(plane, namespace, mode):
    set_mode(plane, namespace, mode)
    plane.apply(spreading(namespace))
    assert first_spread_key(plane, namespace) == OLD_ZONE


def test_so_does_an_exception_by_its_kind_name_and_labels(plane, namespace):
    match = {"kinds": ["Deployment"], "names": ["web"], "namespaces": [namespace]}
    match["objectSelector"] = {"matchLabels": {"tier": "old"}}
    exceptions = {"spec": {"exceptions": [{"match": match, "reason": "Soon."}]}}
    plane.kubectl("patch", "ttp", "topology-key", "--type=merge", "-p", json.dumps(exceptions))
    manifest = spreading(namespace)
    manifest["metadata"]["labels"] = {"tier": "old"}
    user = User(plane, "client-side")
    wait_for(lambda: "rewrote" not in user.send(manifest, "--dry-run=server").warnings, "a reload")
    user.send(manifest)
    assert first_spread_key(plane, namespace) == OLD_ZONE


@pytest.mark.parametrize("way", ["client-side", "flux"])
def test_four_replicas_in_three_zones_all_run(plane, namespace, way):
    warnings = send(plane, way, scaled(deployment(namespace, affinity=affinity(OLD_ZONE)), 4))
    assert "can use 3, but there can be 5 pods" in warnings
    assert len(placed(plane, namespace, count=4)) == 4


@pytest.mark.parametrize("way", ["client-side", "flux"])
def test_so_they_do_when_an_hpa_comes_after_the_rewrite(plane, server, namespace, way):
    send(plane, way, deployment(namespace, affinity=affinity(OLD_ZONE)))
    assert placed(plane, namespace)[0]["spec"]["affinity"] == affinity(ZONE)
    autoscaler = hpa(namespace, cpu_metric())
    autoscaler["spec"] |= {"minReplicas": 4, "maxReplicas": 6}
    plane.apply(autoscaler)
    assert len(placed(plane, namespace, count=4)) == 4


def test_a_daemon_sets_pods_are_counted_for_all_its_nodes(plane, server, namespace):
    add_node(plane, "node-a2", {ZONE: "a"})
    wait_cached(server, plane, "nodes", "node")
    send(plane, "flux", workload("DaemonSet", namespace, affinity=affinity(OLD_ZONE)))
    assert len(placed(plane, namespace, count=4)) == 4
    plane.kubectl("delete", "node", "node-a2")
    wait_cached(server, plane, "nodes", "node")


def test_where_rewritten_pods_fill_every_zone_deleting_one_makes_room(plane, namespace):
    manifest = scaled(workload("StatefulSet", namespace, affinity=affinity(OLD_ZONE)), 3)
    manifest["spec"]["podManagementPolicy"] = "Parallel"
    plane.apply(manifest)
    placed(plane, namespace, count=3)
    plane.kubectl("scale", "statefulset/web", "-n", namespace, "--replicas=4")
    pending(plane, namespace)
    plane.kubectl("delete", "pod/web-0", "-n", namespace, "--force")
    assert len(placed(plane, namespace, count=4)) == 4


def test_an_operators_job_gets_its_key_too(plane, namespace):
    manifest = spreading(namespace, "Job")
    manifest["metadata"]["ownerReferences"] = [OPERATOR | {"controller": True}]
    plane.apply(manifest)
    assert first_spread_key(plane, namespace) == ZONE


def test_an_own_policy_leaves_what_kubernetes_adds_to_a_pod_consistent(plane, namespace):
    rules = [
        {"each": "podSpec.containers[*]", "set": {"resources.limits.cpu": "'1'"}},
        {"each": "podSpec.tolerations[*]", "set": {"effect": "'NoSchedule'"}},
        {"set": {"podSpec.priorityClassName": "'low'"}},
        {
            "each": "podSpec.containers[*]",
            "set": {"image": "'mirror/' + parseImage(item.image).tag"},
            "when": "!item.image.startsWith('mirror/')",
        },
    ]
    own = policy("own", [], *rules, match={"kinds": ["StatefulSet"], "namespaces": [namespace]})
    classes = [("high", 1000), ("low", 10)]
    plane.apply(
        own, *(make("scheduling.k8s.io/v1", "PriorityClass", n, value=v) for n, v in classes)
    )
    plane.kubectl("wait", "--for=condition=Ready", "ttp/own")
    spec = {"tolerations": [{"key": "a", "operator": "Exists"}], "priorityClassName": "high"}

    def version(tag):
        limited = [container(image=f"app:{tag}", limits={"cpu": "2"})]
        manifest = workload("StatefulSet", namespace, containers=limited, **spec)
        manifest["spec"]["updateStrategy"] = {"rollingUpdate": {"partition": 1}}
        return manifest

    send(plane, "argo-cd", scaled(version("old"), 0))
    stored = plane.get("statefulset/web", "-n", namespace)
    wait_for(lambda: new_pod(plane, stored).pod_spec["priority"] == 10, "the API server to use it")
    send(plane, "argo-cd", scaled(version("old"), 1))
    pod = placed(plane, namespace)[0]["spec"]
    assert (pod["priority"], pod["containers"][0]["resources"]) == (10, cpu("1", "1"))
    assert [each["effect"] for each in pod["tolerations"]] == ["NoSchedule", *["NoExecute"] * 2]

    # Below the partition, a Pod is made again from the earlier template.
    send(plane, "argo-cd", scaled(version("new"), 1))
    plane.kubectl(
        "wait", "--for=jsonpath={.status.observedGeneration}=3", "sts/web", "-n", namespace
    )
    plane.kubectl("delete", "pod/web-0", "-n", namespace, "--force")
    assert placed(plane, namespace)[0]["spec"]["containers"][0]["image"] == "mirror/old"
    plane.kubectl("delete", "ttp/own")


def limit_range(namespace, **bounds):
    spec = {"limits": [{"type": "Container", **bounds}]}
    return make("v1", "LimitRange", "cap", namespace, spec=spec)


def quota(namespace, hard):
    spec = {"hard": hard, "scopes": ["NotBestEffort"]}
    return make("v1", "ResourceQuota", "cap", namespace, spec=spec)


def resources_under(plane, namespace, bound):
    """Of the first Pod of a patched Deployment, when the bound has come after the patch."""
    plane.apply(scaled(deployment(namespace), 0), bound)
    template = pod_spec_of(stored_web(plane, namespace))
    assert template["containers"][0]["resources"]["requests"]
    # Until a Pod that Trimtab leaves alone is refused, the API server has not seen the bound.
    bare = workload("Pod", namespace, containers=template["containers"])
    path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    wait_for(lambda: plane.request("POST", path, bare)[0] != 201, "the bound")
    plane.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=1")
    return placed(plane, namespace)[0]["spec"]["containers"][0]["resources"]


def cpu(request, limit=None):
    return {"requests": {"cpu": request}} | ({"limits": {"cpu": limit}} if limit else {})


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"max": {"cpu": "50m"}}, cpu("50m", "50m")),
        ({"default": {"cpu": "50m"}, "defaultRequest": {"cpu": "20m"}}, cpu("20m", "50m")),
        ({"min": {"cpu": "200m"}}, cpu("200m")),
        ({"default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "2"}}, cpu("1", "1")),
    ],
)
def test_a_later_limit_range_gives_pods_what_it_would_without_trimtab(
    plane, namespace, bounds, expected
):
    assert resources_under(plane, namespace, limit_range(namespace, **bounds)) == expected


@pytest.mark.parametrize("hard", [{"pods": "0"}, {"limits.memory": "1Gi"}])
def test_a_later_scoped_quota_does_not_cover_them(plane, namespace, hard):
    assert resources_under(plane, namespace, quota(namespace, hard)) == {}


def test_a_limit_range_decides_once_argo_cd_heals_an_edit(plane, server, namespace):
    send(plane, "argo-cd", scaled(deployment(namespace), 0))
    plane.kubectl("set", "image", "deployment/web", "app=example/app:2", "-n", namespace)
    plane.apply(limit_range(namespace, defaultRequest={"cpu": "300m"}))
    wait_cached(server, plane, "limitranges", "limitrange")
    send(plane, "argo-cd", scaled(deployment(namespace), 0))
    assert pod_spec_of(stored_web(plane, namespace))["containers"][0]["resources"] == {}


def test_the_apply_of_such_a_workload_does_not_warn_of_refused_pods(plane, namespace):
    resources_under(plane, namespace, limit_range(namespace, max={"cpu": "50m"}))
    labelled = plane.kubectl("label", "deployment/web", "-n", namespace, "team=a")
    assert "refused" not in labelled.stderr


def test_a_request_from_before_a_change_of_the_default_is_withdrawn_too(plane, namespace):
    plane.apply(scaled(deployment(namespace), 0))
    amount = json.dumps({"spec": {"params": {"cpu": "0.03"}}})
    plane.kubectl("patch", "ttp", "default-cpu-requests", "--type=merge", "-p", amount)
    user, later = User(plane, "client-side"), scaled(deployment(namespace, "later"), 0)
    wait_for(lambda: user.send(later, "--dry-run=server").requests == {"cpu": "30m"}, "a reload")
    wait_for(lambda: "100m" not in json.dumps(webhooks(plane)["pods.mutate"]), "a new condition")
    assert resources_under(plane, namespace, limit_range(namespace, max={"cpu": "50m"})) == cpu(
        "50m", "50m"
    )


@pytest.mark.parametrize("way", ["client-side", "argo-cd", "terraform"])
def test_the_autoscalers_ca_bundle_is_corrected_in_kube_system_and_nothing_else(plane, way):
    for zone in "abc":
        status = {"status": {"nodeInfo": {"osImage": "Amazon Linux 2"}}}
        plane.request("PATCH", f"/api/v1/nodes/node-{zone}/status", status)
    manifest = deployment(
        "kube-system",
        way,
        containers=[container(image="example/cluster-autoscaler:v1.34.0")],
        volumes=[{"name": "certs", "hostPath": {"path": "/etc/ssl/certs/ca-certificates.crt"}}],
        affinity=affinity(OLD_ZONE, required=False),
    )
    user = User(plane, "client-side")
    wait_for(lambda: "ca-bundle" in user.send(manifest, "--dry-run=server").warnings, "the nodes")
    send(plane, way, manifest)
    spec = json.dumps(placed(plane, "kube-system", way)[0]["spec"])
    assert "/etc/ssl/certs/ca-bundle.crt" in spec
    assert not re.search(f"{ZONE}|requests", spec)
    template = pod_spec_of(plane.get("deployment", way, "-n", "kube-system"))
    assert ("ca-bundle" in json.dumps(template)) == (way == "client-side")


def test_pods_are_created_while_trimtab_is_down_even_under_fail(plane, server, namespace):
    store(plane, scaled(spreading(namespace), 0))
    assert new_pod(plane, stored_web(plane, namespace)).spread_keys == [ZONE]
    server.process.stop()
    assert User(plane, "client-side").attempt(deployment(namespace, "other")).returncode == 1
    plane.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=1")
    assert first_spread_key(plane, namespace) == OLD_ZONE


def test_the_ca_bundle_is_also_corrected_where_every_pod_is_patched(plane, server):
    with replica(plane, "--pod-patches=pods", port=server.port):
        owner = plane.get("deployment", "argo-cd", "-n", "kube-system")
        wait_for(lambda: "ca-bundle" in json.dumps(new_pod(plane, owner).pod_spec), "a patch")
