"""Pods that outnumber the places that the scheduler has for them."""

import random

import pytest

from dev.metrics_api import mark_running
from dev.processes import wait_for
from tests.objects import HOSTNAME, ZONE, affinity, container, hpa, spread, workload
from tests.outcomes.pods import placed, replicated
from tests.outcomes.signs import listed
from tests.outcomes.trial import Trial
from webhook.objects.room import PodPlacement
from webhook.objects.scheduling import REQUIRED

RESERVED = [{"key": "reserved", "effect": "NoSchedule"}]


def add_nodes(trial, nodes):
    """Return once the scheduler knows them all. It learns of changes to Nodes in order, so it does
    once it places a pod by a label that was added last."""
    for name, (labels, taints) in nodes.items():
        trial.node(name, labels, taints=taints)
    name, plane = next(iter(nodes)), trial.plane
    mark = {"mark": trial.new_namespace()}
    plane.request("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": mark}})
    probe = replicated(1, nodeSelector=mark, tolerations=[{"operator": "Exists"}])
    trial.store([probe], mark["mark"])
    wait_for(lambda: placed(plane, mark["mark"], 1) == [name], "the scheduler to know the nodes")


def two_workers(trial):
    add_nodes(trial, {"a": ({ZONE: "x"}, []), "b": ({ZONE: "y"}, []), "head": ({}, RESERVED)})


def on_port(port, **fields):
    return [container() | {"ports": [{"containerPort": 80, "hostPort": port, **fields}]}]


@pytest.mark.proves("pod-spread/too-few-domains")
def test_pods_beyond_the_domains_stay_pending(plane, trial):
    two_workers(trial)
    apart = trial.broken(replicated(3, affinity=affinity(HOSTNAME)))
    tolerant = trial.working(replicated(3, affinity=affinity(HOSTNAME), tolerations=RESERVED))
    three_zones, two_zones = ([spread(ZONE) | {"minDomains": count}] for count in (3, 2))
    too_few = trial.broken(replicated(3, topologySpreadConstraints=three_zones))
    enough = trial.working(replicated(4, topologySpreadConstraints=two_zones))
    assert placed(plane, apart, 3) == placed(plane, too_few, 3) == ["", "a", "b"]
    assert placed(plane, tolerant, 3) == ["a", "b", "head"]
    assert placed(plane, enough, 4) == ["a", "a", "b", "b"]


@pytest.mark.proves("node-labels/no-usable-node")
def test_pods_whose_labels_are_on_no_usable_node_stay_pending(plane, trial):
    two_workers(trial)
    tainted = trial.broken(replicated(1, nodeSelector={HOSTNAME: "head"}))
    apart = trial.broken(replicated(1, nodeSelector={HOSTNAME: "a", ZONE: "y"}))
    tolerant = trial.working(replicated(1, nodeSelector={HOSTNAME: "head"}, tolerations=RESERVED))
    assert placed(plane, tainted, 1) == placed(plane, apart, 1) == [""]
    assert placed(plane, tolerant, 1) == ["head"]


@pytest.mark.proves("pod-spread/no-room-to-roll")
def test_an_update_needs_a_spare_node_or_an_old_pod_to_go_first(plane, trial):
    def images(namespace):
        """Do the kubelets' part, and return the images of the pods that have a node."""
        for pod in listed(plane, namespace, "pods"):
            if "deletionTimestamp" in pod["metadata"]:
                path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}"
                plane.request("DELETE", f"{path}?gracePeriodSeconds=0")
        mark_running(plane, namespace)
        specs = (pod["spec"] for pod in listed(plane, namespace, "pods"))
        return [spec["containers"][0]["image"] for spec in specs if "nodeName" in spec]

    two_workers(trial)
    in_turn, by_revision = (replicated(2, affinity=affinity(HOSTNAME)) for _ in range(2))
    in_turn["spec"]["strategy"] = {"rollingUpdate": {"maxUnavailable": 1}}
    (term,) = by_revision["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
    term["matchLabelKeys"] = ["pod-template-hash"]
    stuck = trial.broken(replicated(2, affinity=affinity(HOSTNAME)))
    working = [trial.working(in_turn), trial.working(by_revision)]
    for namespace in (stuck, *working):
        wait_for(lambda at=namespace: len(images(at)) == 2, "the first pods")
        plane.kubectl("-n", namespace, "rollout", "status", "deployment/web", "--timeout=60s")
        plane.kubectl("-n", namespace, "set", "image", "deployment/web", "app=example/app:2")
    for namespace in working:
        wait_for(lambda at=namespace: images(at) == ["example/app:2"] * 2, "the update")
    assert placed(plane, stuck, 3) == ["", "a", "b"]
    assert images(stuck) == ["example/app:1"] * 2


@pytest.mark.proves("pod-spread/hpa-maximum-out-of-reach")
def test_an_hpa_cannot_scale_past_the_nodes(plane, trial):
    def scaled_to(count, **pod_spec):
        # The minimum makes the HPA scale without metrics.
        scaler = hpa()
        scaler["spec"] |= {"minReplicas": count, "maxReplicas": count}
        return replicated(1, **pod_spec), scaler

    two_workers(trial)
    limits = [{"affinity": affinity(HOSTNAME)}, {"containers": on_port(91)}]
    broken = [trial.broken(*scaled_to(3, **each)) for each in limits]
    working = trial.working(*scaled_to(2, affinity=affinity(HOSTNAME)))
    assert [placed(plane, each, 3) for each in broken] == [["", "a", "b"]] * 2
    assert placed(plane, working, 2) == ["a", "b"]


@pytest.mark.proves("host-ports/port-taken")
def test_two_workloads_cannot_have_one_port_on_a_node(plane, trial):
    def agent(port, name="agent", **pod_spec):
        return workload("DaemonSet", name=name, containers=on_port(port), **pod_spec)

    def web(port, node, **fields):
        return replicated(1, containers=on_port(port, **fields), nodeSelector={HOSTNAME: node})

    add_nodes(trial, {"a": ({}, []), "b": ({}, [])})
    two_agents = trial.broken(agent(92), agent(92, "second"))
    both_on_a = trial.broken(agent(93, nodeSelector={HOSTNAME: "a"}), web(93, "a"))
    one_each = trial.working(agent(94, nodeSelector={HOSTNAME: "a"}), web(94, "b"))
    over_udp = trial.working(agent(95), web(95, "a", protocol="UDP"))
    assert placed(plane, two_agents, 4) == ["", "", "a", "b"]
    assert placed(plane, both_on_a, 2) == ["", "a"]
    assert placed(plane, one_each, 2) == ["a", "b"]
    assert placed(plane, over_udp, 3) == ["a", "a", "b"]


def random_node(rng):
    labels = {"pool": rng.choice("pq"), "cores": rng.choice(["2", "8"])}
    labels |= {ZONE: rng.choice("xxyz")} if rng.random() < 0.9 else {}
    return labels, RESERVED if rng.random() < 0.25 else []


def random_pod(rng, port):
    """Return a pod spec, and whether its limits combine so that the calculation is exact."""

    def random_spread(key):
        return spread(key, skew=rng.choice([1, 1, 2])) | {
            "nodeTaintsPolicy": rng.choice(["Honor", "Ignore"]),
            "nodeAffinityPolicy": rng.choice(["Honor", "Honor", "Ignore"]),
            "minDomains": rng.choice([1, 1, 3]),
        }

    apart = rng.choice([None, None, HOSTNAME, ZONE])
    keys = rng.choice([[], [], [ZONE], [ZONE], [HOSTNAME], [ZONE, HOSTNAME]])
    has_port = rng.random() < 0.3
    terms = [{"key": "cores", "operator": "Gt", "values": ["4"]}]
    terms.append({"key": ZONE, "operator": "NotIn", "values": ["y"]})
    chosen = [{"matchExpressions": [each]} for each in terms if rng.random() < 0.25]
    pod_spec = {
        "containers": on_port(port) if has_port else [container()],
        "nodeSelector": rng.choice([{}, {}, {"pool": "p"}]),
        "tolerations": rng.choice([[], RESERVED]),
        "topologySpreadConstraints": [random_spread(key) for key in keys],
        "affinity": (affinity(apart) if apart else {})
        | ({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": chosen}}} if chosen else {}),
    }
    return pod_spec, len(keys) < 2 and not (apart == ZONE and (has_port or keys))


# With these seeds, each kind of limit is the tightest for some pods.
@pytest.mark.parametrize("seed", [3, 10])
def test_the_scheduler_places_as_many_pods_as_were_worked_out(plane, seed):
    # All the pods together are fewer than the 110 that one node takes.
    rng, replicas, labels = random.Random(seed), 7, {"app": "web"}
    with Trial(plane, ()) as trial:
        add_nodes(trial, {f"node-{number}": random_node(rng) for number in range(6)})
        nodes = plane.request("GET", "/api/v1/nodes")[1]["items"]
        pods = [random_pod(rng, 1000 + 100 * seed + number) for number in range(15)]
        namespaces = [trial.new_namespace() for _ in pods]
        for namespace, (pod_spec, _) in zip(namespaces, pods, strict=True):
            path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
            web = replicated(replicas, namespace=namespace, **pod_spec)
            assert plane.request("POST", path, web)[0] == 201
        for namespace, (pod_spec, is_exact) in zip(namespaces, pods, strict=True):
            placement = PodPlacement(pod_spec, namespace, labels, labels)
            limit = placement.tightest_limit(nodes)
            room = limit.pods if limit else replicas if placement.usable(nodes) else 0
            running = sum(map(bool, placed(plane, namespace, replicas)))
            assert running == min(room, replicas) if is_exact else running <= room, pod_spec
