"""AdmissionReviews for tests that call the server directly."""

import json


def review(obj, old=None, **request):
    group, _, version = obj["apiVersion"].rpartition("/")
    request = {
        "uid": "7d1b5a0e",
        "kind": {"group": group, "version": version, "kind": obj["kind"]},
        "operation": "UPDATE" if old else "CREATE",
        "namespace": obj["metadata"].get("namespace"),
        "name": obj["metadata"].get("name"),
        "object": obj,
        "oldObject": old,
    } | request
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def ask(server, route, obj, old=None, **request):
    status, text = server.request(f"/{route}", json.dumps(review(obj, old, **request)).encode())
    assert status == 200, text
    return json.loads(text)["response"]
