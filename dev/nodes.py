"""Node objects that the real scheduler binds pods to, though no kubelet is behind them."""

from dev.controlplane import ControlPlane

_CAPACITY = {"cpu": "8", "memory": "32Gi", "pods": "110"}


def add_node(plane: ControlPlane, name: str, labels: dict[str, str]) -> None:
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **labels}},
        "status": {"capacity": _CAPACITY, "conditions": [{"type": "Ready", "status": "True"}]},
    }
    status, answer = plane.request("POST", "/api/v1/nodes", node)
    if status != 201:
        raise RuntimeError(f"could not create Node {name}: {answer}")
    # The API server taints a new Node as not ready.
    plane.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
