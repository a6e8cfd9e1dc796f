"""The API server stores objects that are nested far deeper than Python can decode."""

import json

from dev.processes import wait_for
from tests.audit.running import audit, found
from tests.objects import crd, make, policy, service

LEVELS = 2000


def test_an_object_that_is_too_deep_does_not_end_the_audit(plane, namespace, tmp_path):
    plane.apply(crd("deep.example", "Well"), service(namespace))
    path = f"/apis/deep.example/v1/namespaces/{namespace}/wells"
    wait_for(lambda: plane.request("GET", path)[0] == 200, "the kind to be served")
    # Python cannot encode this object either, so its text is put together here.
    text = json.dumps(make("deep.example/v1", "Well", "deep", namespace, spec={"shaft": "HERE"}))
    manifest = tmp_path / "well.json"
    manifest.write_text(text.replace('"HERE"', "[" * LEVELS + "]" * LEVELS))
    plane.kubectl("create", "--raw", path, "-f", str(manifest))
    policies = tmp_path / "policy.json"
    rule = {"when": "true", "warn": "seen"}
    policies.write_text(json.dumps(policy("everything", ["Service", "Well"], rule)))

    report = audit(plane.kubeconfig, "-n", namespace, f"--policies={policies}")

    assert found(report, "everything") == [f"warn Service {namespace}/web rule-0"]
    [unreadable] = report["unreadable"]
    assert "wells.deep.example" in unreadable["source"] and "nested" in unreadable["reason"]
    assert report["status"] == 2
