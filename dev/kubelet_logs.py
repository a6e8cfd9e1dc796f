"""Stands in for a kubelet's log endpoint, so that `kubectl logs` works without containers."""

from typing import Any

from dev.controlplane import ControlPlane
from dev.loopback import LoopbackServer


class KubeletLogs(LoopbackServer):
    def __init__(self) -> None:
        super().__init__()
        # By container name: the log of the current run, and of the one before it.
        self.logs: dict[str, str] = {}
        self.previous: dict[str, str] = {}

    def serve_node(self, plane: ControlPlane, node: str) -> None:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.port}},
        }
        plane.request("PATCH", f"/api/v1/nodes/{node}/status", {"status": status})

    def answer(self, path: list[str], query: dict[str, str]) -> tuple[int, Any]:
        if len(path) != 4 or path[0] != "containerLogs":
            return 404, "not found"
        logs = self.previous if query.get("previous") == "true" else self.logs
        lines = logs.get(path[3], "").splitlines(keepends=True)
        return 200, "".join(lines[-int(query.get("tailLines", len(lines))) :])
