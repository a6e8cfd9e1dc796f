import pytest

from tests.objects import OLD_ZONE, ZONE, affinity, spread
from tests.outcomes.pods import placed, replicated


@pytest.mark.proves(
    "topology-key/rewrite-spread",
    "topology-key/rewrite-affinity",
    "topology-key/spread-on-no-node",
    "topology-key/affinity-on-no-node",
)
def test_a_key_on_no_node_leaves_pods_pending(plane, trial):
    trial.node("only", {ZONE: "east"})

    def uses(key):
        yield replicated(1, topologySpreadConstraints=[spread(key)])
        yield replicated(1, affinity=affinity(key, "podAffinity"))

    broken = [trial.broken(each) for key in (OLD_ZONE, "rack") for each in uses(key)]
    working = [trial.working(each) for each in uses(ZONE)]
    assert [placed(plane, each, 1) for each in broken] == [[""]] * 4
    assert [placed(plane, each, 1) for each in working] == [["only"]] * 2


@pytest.mark.proves("topology-key/rewrite-hard-anti-affinity", "topology-key/ignored-on-no-node")
def test_anti_affinity_on_such_a_key_keeps_no_pods_apart(plane, trial):
    trial.node("only", {ZONE: "east"})
    # The key is rewritten only where every pod has a zone, and these two come later.
    broken = [trial.broken(replicated(0, affinity=affinity(key))) for key in (OLD_ZONE, "rack")]
    working = trial.working(replicated(0, affinity=affinity(ZONE)))
    for namespace in (*broken, working):
        plane.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=2")
    assert [placed(plane, each, 2) for each in broken] == [["only", "only"]] * 2
    assert placed(plane, working, 2) == ["", "only"]


@pytest.mark.proves("topology-key/too-few-domains")
def test_on_the_new_key_each_pod_needs_a_zone(plane, trial):
    trial.node("only", {ZONE: "east"})
    left = trial.broken(replicated(2, affinity=affinity(OLD_ZONE)))
    as_if_rewritten = trial.working(replicated(2, affinity=affinity(ZONE)))
    assert placed(plane, left, 2) == ["only", "only"]
    assert placed(plane, as_if_rewritten, 2) == ["", "only"]
