"""An HPA's metric is judged without going through its object's namesakes in every namespace."""

import json

from dev.bench import workload
from webhook.manifests.places import PoolPart


def test_the_work_grows_with_the_namespaces_and_no_faster(repo, monkeypatch):
    searches, find = [], PoolPart.find
    monkeypatch.setattr(PoolPart, "find", lambda *args: searches.append(1) or find(*args))

    def searches_for(count):
        objects = [workload.service("broker", f"queue-{n}") for n in range(count)]
        for namespace in (f"team-{n}" for n in range(count)):
            scaler = workload.hpa("shop", namespace, "worker", "broker")
            scaler["metadata"]["labels"] = {"app": namespace}
            objects.append(scaler)
        repo.write("all.yaml", "\n---\n".join(map(json.dumps, objects)).encode())
        searches.clear()
        findings = repo.check(".")["findings"]
        assert sum(each["rule"] == "object-in-other-namespace" for each in findings) == count
        return len(searches)

    assert searches_for(160) <= 4.5 * searches_for(40)
