"""Waits for what the real controllers do, and does a kubelet's part."""

from dev.metrics_api import mark_running
from dev.processes import wait_for
from webhook.install.objects import path_of


def read(plane, path):
    return plane.request("GET", path)[1]


def store(plane, *objects):
    """Creates or merges them, without the cost of starting kubectl."""
    for obj in objects:
        status, answer = plane.request("PATCH", path_of(obj), obj)
        if status == 404:
            status, answer = plane.request("POST", path_of(obj).rpartition("/")[0], obj)
        assert status in (200, 201), answer


def pods(plane, namespace, app="web"):
    return read(plane, f"/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{app}")["items"]


def reasons(obj):
    return [each.get("reason") for each in obj.get("status", {}).get("conditions") or ()]


def deployment_of(plane, namespace, name="web"):
    return read(plane, f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}")


def run_pods(plane, namespace, name="web"):
    """Until the Deployment is rolled out."""

    def rolled_out():
        mark_running(plane, namespace, f"app={name}")
        for pod in pods(plane, namespace, name):
            if pod["metadata"].get("deletionTimestamp"):
                path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}"
                plane.request("DELETE", f"{path}?gracePeriodSeconds=0")
                return False
        found = deployment_of(plane, namespace, name)
        counts = {
            found["status"].get(key) for key in ("replicas", "readyReplicas", "updatedReplicas")
        }
        is_seen = found["status"].get("observedGeneration") == found["metadata"]["generation"]
        return is_seen and counts == {found["spec"]["replicas"]}

    wait_for(rolled_out, f"{name} to roll out")


def placed(plane, namespace, app="web", count=1):
    def found():
        on_nodes = [pod for pod in pods(plane, namespace, app) if pod["spec"].get("nodeName")]
        return len(on_nodes) >= count and on_nodes

    return wait_for(found, f"{count} pods of {app} on nodes")


def pending(plane, namespace, app="web"):
    def found():
        return any("Unschedulable" in reasons(pod) for pod in pods(plane, namespace, app))

    wait_for(found, f"a pod of {app} to be unschedulable")


def hpa_says(plane, namespace, words, name="web"):
    path = f"/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers/{name}"
    wait_for(lambda: words in str(read(plane, path)["status"]), f"the HPA to say {words}")


def set_pod_status(plane, pod, **status):
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
    assert plane.request("PATCH", f"{path}/status", {"status": status})[0] == 200


def crash(plane, pod, reason, message=""):
    state = {
        "name": pod["spec"]["containers"][0]["name"],
        "image": "",
        "imageID": "",
        "ready": False,
        "restartCount": 3,
        "state": {"waiting": {"reason": reason, "message": message}},
    }
    not_ready = [{"type": "Ready", "status": "False"}]
    set_pod_status(plane, pod, containerStatuses=[state], conditions=not_ready)
