"""These tests check `known.room` in a large cluster. tests/outcomes asks the real scheduler."""

from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.objects import HOSTNAME, ZONE, affinity, container, deployment, make, policy, spread
from webhook.engine.engine import Engine
from webhook.engine.facts.static import StaticFacts
from webhook.engine.plans import Options
from webhook.engine.policy.policy import Policy
from webhook.engine.review import Review
from webhook.manifests.policy_files import built_in_policies
from webhook.objects.room import PodPlacement

NODE_COUNT = 5000
ON_PORT = [container() | {"ports": [{"containerPort": 80, "hostPort": 80}]}]


class CountingFacts(StaticFacts):
    nodes_read = 0

    def answer(self, query):
        answer = super().answer(query)
        self.nodes_read += len(answer) if query.kind == "node." and query.finds_objects else 0
        return answer


@cache
def nodes():
    """The last two are a pool of their own, and the very last is alone in its zone."""
    made = []
    for number in range(NODE_COUNT):
        name, left = f"node-{number:04}", NODE_COUNT - number
        labels = {HOSTNAME: name, "rack": str(number % 3), "pool": "main" if left > 2 else "edge"}
        labels["region"] = str(3 * number // NODE_COUNT)
        made.append(make("v1", "Node", name, labels=labels | {ZONE: "a" if left > 1 else "b"}))
    return made


def review(replicas, **pod_spec):
    policies = [built_in_policies()[name] for name in ("host-ports", "pod-spread")]
    web, facts = deployment(**pod_spec), CountingFacts(nodes(), complete=True)
    web["spec"]["replicas"] = replicas
    result = Engine(policies, Options()).evaluate(Review.of(web), facts)
    assert not result.unchecked
    return [each.rule for each in result.findings], facts.nodes_read


@pytest.mark.parametrize(
    ("pod_spec", "most_nodes"),
    [
        ({"affinity": affinity(HOSTNAME)}, 50),
        ({"containers": ON_PORT}, 50),
        ({"topologySpreadConstraints": [spread("rack"), spread(HOSTNAME)]}, 200),
        ({"topologySpreadConstraints": [spread("rack")]}, 8),
        ({"topologySpreadConstraints": [spread("region")]}, 8),
        ({"affinity": affinity(HOSTNAME), "nodeSelector": {"region": "2"}}, 200),
    ],
)
def test_a_few_nodes_show_that_there_is_room(pod_spec, most_nodes):
    rules, nodes_read = review(20, **pod_spec)
    assert (rules, nodes_read <= most_nodes) == ([], True)


def random_node(random, number, rarity):
    """A node seldom has a zone of its own, a second pool, a taint, or lacks a label."""

    def is_rare():
        return random.random() < rarity

    zone = f"edge-{number}" if is_rare() else random.choice("abc")
    labels = {HOSTNAME: str(number), ZONE: zone, "pool": "edge" if is_rare() else "main"}
    if is_rare():
        del labels[random.choice([HOSTNAME, ZONE])]
    taints = [{"key": "gpu", "effect": "NoSchedule"}] if is_rare() else []
    return make("v1", "Node", f"node-{number}", labels=labels, spec={"taints": taints})


def random_pod_spec(random):
    options = [{}, {}, {"minDomains": 4}, {"nodeTaintsPolicy": "Honor"}]
    options += [{"nodeAffinityPolicy": "Ignore"}]
    spreads = [
        spread(key, skew=random.choice([1, 1, 3])) | random.choice(options)
        for key in random.sample([HOSTNAME, ZONE], random.randint(0, 2))
    ]
    return {
        "topologySpreadConstraints": spreads,
        "containers": random.choice([[container()], ON_PORT]),
        "affinity": random.choice([{}, {}, affinity(HOSTNAME), affinity(ZONE)]),
        "nodeSelector": random.choice([{}, {}, {"pool": "main"}, {"pool": "edge"}]),
    }


@cache
def engine_that_reports_room():
    room = "known.room('Deployment', 'web', object.spec.replicas, [])"
    return Engine([Policy(policy("room", ["Deployment"], {"warn": f"${{{room}.pods}} fit"}))])


@settings(max_examples=300)
@given(st.integers())
def test_samples_give_the_same_answer_as_all_nodes(seed):
    random = Random(seed)
    rarity, node_count = random.choice([0, 0.01, 0.05, 0.3]), random.choice([7, 8, 9, 32, 60, 300])
    cluster = [random_node(random, number, rarity) for number in range(node_count)]
    pod_spec, labels = random_pod_spec(random), {"app": "web"}
    limit = PodPlacement(pod_spec, "default", labels, labels).tightest_limit(cluster)
    room = min(limit.pods, 1000) if limit else 1000
    web, facts = deployment(**pod_spec), StaticFacts(cluster, complete=True)
    for replicas in (2, 5, 20, max(room, 2), room + 2):
        web["spec"]["replicas"] = replicas
        [finding] = engine_that_reports_room().validate(Review.of(web), facts).findings
        assert finding.message == f"{min(replicas, limit.pods) if limit else replicas} fit"


@pytest.mark.parametrize(
    ("replicas", "pod_spec", "expected"),
    [
        (1, {"affinity": affinity(ZONE)}, []),
        (2, {"affinity": affinity(ZONE)}, ["no-room-to-roll"]),
        (3, {"containers": ON_PORT, "nodeSelector": {"pool": "edge"}}, ["too-few-nodes"]),
        (
            4,
            {"containers": ON_PORT, "topologySpreadConstraints": [spread(ZONE)]},
            ["too-few-domains"],
        ),
    ],
)
def test_the_last_nodes_count_too_and_are_read_once_for_a_policy(replicas, pod_spec, expected):
    rules, nodes_read = review(replicas, **pod_spec)
    assert (rules, nodes_read < 2.1 * NODE_COUNT) == (expected, True)


def test_too_many_workloads_on_one_port_are_reported_as_not_checked():
    pools = [
        deployment(name=f"pool-{number}", containers=ON_PORT, nodeSelector={"pool": str(number)})
        for number in range(65)
    ]
    engine = Engine([built_in_policies()["host-ports"]], Options())
    facts = StaticFacts([*nodes()[:2], *pools], complete=True)
    result = engine.evaluate(Review.of(deployment(containers=ON_PORT)), facts)
    assert "more than 64 workloads" in str(result.unchecked)
