"""The same random steps in an enforcing namespace and in an untouched twin, with real kubectl,
Helm and controllers. Only Trimtab's side may never be refused, restart, or lose a value.

TWIN_STEPS sets the length of a run, and TWIN_SEED where it starts.
"""

import json
import os
import random
from collections import Counter
from contextlib import closing
from itertools import count

import pytest

from dev.nodes import add_node
from dev.trimtab import Server, register
from tests.differential.harm import Judge
from tests.differential.side import Side, until
from tests.differential.steps import GITOPS, Team
from tests.objects import OLD_ZONE, ZONE

STEPS = int(os.environ.get("TWIN_STEPS", "100"))
SEED = int(os.environ.get("TWIN_SEED", "0"))
_LENGTH = 20
_ENFORCED = {"twin": "no"}


@pytest.fixture(scope="module")
def server(plane):
    plane.start_controllers("--kube-api-qps=1000", "--kube-api-burst=1000")
    plane.stop("kube-scheduler")
    add_node(plane, "node-a", {OLD_ZONE: "a", ZONE: "a"})
    with Server(plane.folder, f"--kubeconfig={plane.kubeconfig}") as started:
        register(plane, started.url, started.ca)
        # The twin's requests do not even reach Trimtab.
        selector = {
            "op": "add",
            "path": "/webhooks/0/namespaceSelector/matchLabels",
            "value": _ENFORCED,
        }
        for kind in ("mutating", "validating"):
            name = f"{kind}webhookconfiguration/trimtab-local"
            plane.kubectl("patch", name, "--type=json", "-p", json.dumps([selector]))
        yield started


def wait_cached(server, bounds):
    """Each side has one inert bound of each kind, and `bounds` those that came since."""
    lines = [
        f'trimtab_cache_objects{{kind="{kind.lower()}"}} {2 + 2 * bool(bounds.get(kind))}.0'
        for kind in ("LimitRange", "ResourceQuota")
    ]
    until(lambda: all(map(server.request("/metrics")[1].__contains__, lines)), lines)


def run_sequence(plane, server, connection, seed, tally):
    """Returns what went wrong, if anything did."""
    team, judge, script, bounds = Team(random.Random(seed)), Judge(), [], {}
    twin, ours = (Side(plane, connection, team.kind, labels) for labels in ({}, _ENFORCED))
    wait_cached(server, bounds)
    try:
        for index in range(_LENGTH):
            step = team.next() if index else team.first()
            if twin.take(step).returncode:
                assert index, f"seed {seed}: the twin refused {step}"
                script.append(f"(refused by the twin, so not a step) {step}")
                continue
            done = ours.take(step)
            tally["steps"] += 1
            tally["steps by Argo CD or Flux"] += step.tool in GITOPS
            tally["steps in an outage"] += step.in_outage
            tally["steps with a patch"] += (
                "gave container" in done.stderr or "rewrote" in done.stderr
            )
            script.append(f"{step}\n      {done.stderr.strip()}".strip())
            if step.tool in ("LimitRange", "ResourceQuota"):
                bounds[step.tool] = step.what
                wait_cached(server, bounds)
            seen = twin.look(), ours.look() if index or not done.returncode else None
            if done.returncode:
                harm = judge.refusal(step, done.stderr)
            else:
                harm = judge.outcome(step, *seen, done.stderr)
            if harm and not harm.known:
                specs = [json.dumps(each and each.template["spec"]) for each in seen]
                heading = f"TWIN_SEED={seed}, a {team.kind}: {harm.what}"
                return "\n  ".join([heading, *script, f"twin {specs[0]}", f"ours {specs[1]}"])
            if harm:
                tally[harm.known] += 1
                if not harm.goes_on:
                    return None
        return None
    finally:
        twin.clear()
        ours.clear()


@pytest.mark.timeout(240 + 2 * STEPS)
def test_only_the_documented_cases_differ(plane, server):
    tally, failures = Counter(), []
    with closing(plane.connect()) as connection:
        for seed in count(SEED):
            tally["sequences"] += 1
            if failure := run_sequence(plane, server, connection, seed, tally):
                print(failure, flush=True)
                failures.append(seed)
            if tally["steps"] >= STEPS:
                break
    print(dict(tally))
    assert failures == []
    assert tally["steps with a patch"] > STEPS / 20
