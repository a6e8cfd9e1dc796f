"""Stands in for metrics-server and a metrics adapter, so that the real HPA controller can scale.

with MetricsApi(plane) as metrics:
    metrics.register()
    metrics.usage["default"] = {"cpu": "200m", "memory": "64Mi"}
    mark_running(plane, "default")
"""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from dev.controlplane import ControlPlane
from dev.loopback import LoopbackServer
from dev.processes import wait_for

RESOURCE = "metrics.k8s.io"
CUSTOM = "custom.metrics.k8s.io"
EXTERNAL = "external.metrics.k8s.io"

_SERVICES = {RESOURCE: "metrics-server", CUSTOM: "custom-metrics", EXTERNAL: "external-metrics"}
_NOT_FOUND = {
    "apiVersion": "v1",
    "kind": "Status",
    "status": "Failure",
    "reason": "NotFound",
    "code": 404,
    "message": "the server could not find the metric",
}


def _time(seconds_ago: int = 0) -> str:
    return f"{datetime.now(UTC) - timedelta(seconds=seconds_ago):%Y-%m-%dT%H:%M:%SZ}"


def mark_running(plane: ControlPlane, namespace: str, selector: str = "") -> list[str]:
    """Does a kubelet's part for the pods that have a node. Returns their names."""
    # The HPA controller ignores the CPU of a pod that has only just become ready.
    since = _time(3600)
    ready = [{"type": "Ready", "status": "True", "lastTransitionTime": since}]
    names = []
    for pod in _pods(plane, namespace, selector):
        if pod["spec"].get("nodeName"):
            names.append(pod["metadata"]["name"])
            if pod["status"]["phase"] != "Running":
                status = {"phase": "Running", "startTime": since, "conditions": ready}
                path = f"/api/v1/namespaces/{namespace}/pods/{names[-1]}/status"
                plane.request("PATCH", path, {"status": status})
    return names


def _pods(plane: ControlPlane, namespace: str, selector: str) -> list[Any]:
    query = urlencode({"labelSelector": selector})
    return list(plane.request("GET", f"/api/v1/namespaces/{namespace}/pods?{query}")[1]["items"])


class MetricsApi(LoopbackServer):
    def __init__(self, plane: ControlPlane) -> None:
        super().__init__()
        self._plane = plane
        # By namespace, what each container of a running pod uses. Other namespaces have no values.
        self.usage: dict[str, dict[str, str]] = {}
        # By `services/queue_depth` or `pods/rps`, and by name. None is listed, and has no values.
        self.custom: dict[str, str | None] = {}
        self.external: dict[str, str | None] = {}

    def register(self, group: str = RESOURCE, port: int | None = None) -> None:
        """Points the group here and waits until it is available. With another loopback `port`,
        it does not wait."""
        name = _SERVICES[group]
        self._plane.apply(
            {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"name": name, "namespace": "kube-system"},
                "spec": {"type": "ExternalName", "externalName": "localhost"},
            },
            {
                "apiVersion": "apiregistration.k8s.io/v1",
                "kind": "APIService",
                "metadata": {"name": f"v1beta1.{group}"},
                "spec": {
                    "group": group,
                    "version": "v1beta1",
                    "service": {
                        "name": name,
                        "namespace": "kube-system",
                        "port": port or self.port,
                    },
                    "insecureSkipTLSVerify": True,
                    "groupPriorityMinimum": 100,
                    "versionPriority": 100,
                },
            },
        )
        if port is None:
            path = f"/apis/{group}/v1beta1"
            wait_for(lambda: self._plane.request("GET", path)[0] == 200, f"{group} to be served")

    def unregister(self, group: str = RESOURCE) -> None:
        self._plane.kubectl("delete", "apiservice", f"v1beta1.{group}", "--ignore-not-found")

    def answer(self, path: list[str], query: dict[str, str]) -> tuple[int, Any]:
        selector = query.get("labelSelector", "")
        match path:
            case ["apis", group, "v1beta1"] if group in _SERVICES:
                return 200, self._discovery(group)
            case ["apis", "metrics.k8s.io", _, "namespaces", namespace, "pods"]:
                kind, items = "PodMetricsList", self._pod_metrics(namespace, selector)
            case [
                "apis",
                "custom.metrics.k8s.io",
                _,
                "namespaces",
                namespace,
                plural,
                name,
                metric,
            ]:
                value = self.custom.get(f"{plural}/{metric}")
                if value is None:
                    return 404, _NOT_FOUND
                pods = self._running(namespace, selector) if name == "*" else None
                names = [name] if pods is None else [pod["metadata"]["name"] for pod in pods]
                kind, sample = "MetricValueList", _sample(metric, value)
                items = [
                    sample | {"describedObject": {"namespace": namespace, "name": each}}
                    for each in names
                ]
            case ["apis", "external.metrics.k8s.io", _, "namespaces", _, metric]:
                if metric not in self.external:
                    return 404, _NOT_FOUND
                value = self.external[metric]
                kind, items = "ExternalMetricValueList", [_sample(metric, value)] if value else []
            case _:
                return 404, _NOT_FOUND
        return 200, {"apiVersion": f"{path[1]}/v1beta1", "kind": kind, "items": items}

    def _discovery(self, group: str) -> dict[str, Any]:
        names, kind = {
            RESOURCE: (["pods"], "PodMetrics"),
            CUSTOM: (list(self.custom), "MetricValueList"),
            EXTERNAL: (list(self.external), "ExternalMetricValueList"),
        }[group]
        verbs = ["get", "list"] if group == RESOURCE else ["get"]
        common = {"singularName": "", "namespaced": True, "kind": kind, "verbs": verbs}
        return {
            "apiVersion": "v1",
            "kind": "APIResourceList",
            "groupVersion": f"{group}/v1beta1",
            "resources": [common | {"name": name} for name in names],
        }

    def _running(self, namespace: str, selector: str) -> list[Any]:
        pods = _pods(self._plane, namespace, selector)
        return [pod for pod in pods if pod["status"]["phase"] == "Running"]

    def _pod_metrics(self, namespace: str, selector: str) -> list[Any]:
        usage = self.usage.get(namespace)
        return [
            {
                "metadata": {"name": pod["metadata"]["name"], "namespace": namespace},
                "timestamp": _time(),
                "window": "15s",
                "containers": [
                    {"name": each["name"], "usage": usage} for each in pod["spec"]["containers"]
                ],
            }
            for pod in (self._running(namespace, selector) if usage else ())
        ]


def _sample(metric: str, value: str) -> dict[str, Any]:
    return {"metricName": metric, "timestamp": _time(), "value": value}
