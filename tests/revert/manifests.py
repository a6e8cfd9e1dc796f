"""A workload with every sort of built-in patch, and the ways in which users send it."""

import json

from tests.install.harness import helm
from tests.objects import HOSTNAME, OLD_ZONE, affinity, deployment, spread

WAYS = ("client-side", "server-side", "helm", "helm-client-side")
# The flags with which `kubectl apply` sends what these programs do, going by their source.
PROGRAMS = {
    "argo-cd": ("--field-manager=argocd-controller",),
    "flux": ("--server-side", "--force-conflicts", "--field-manager=kustomize-controller"),
    "terraform": ("--server-side", "--field-manager=Terraform"),
}


def web(namespace, skew=1, zone=True, term=OLD_ZONE):
    constraints = [spread(OLD_ZONE, skew=skew)] * zone + [spread(HOSTNAME, "ScheduleAnyway")]
    return deployment(namespace, topologySpreadConstraints=constraints, affinity=affinity(term))


def send(plane, way, manifest):
    if way in PROGRAMS:
        return plane.kubectl("apply", *PROGRAMS[way], "-f", "-", stdin=manifest).stderr
    if not way.startswith("helm"):
        flags = ["--server-side"] * (way == "server-side")
        return plane.kubectl("apply", *flags, "-f", "-", stdin=manifest).stderr
    chart = plane.folder / "chart"
    (chart / "templates").mkdir(parents=True, exist_ok=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    (chart / "templates/web.yaml").write_text(json.dumps(manifest, indent=1))
    where = [f"--kubeconfig={plane.kubeconfig}", "-n", manifest["metadata"]["namespace"]]
    side = f"--server-side={str(way == 'helm').lower()}"
    flags = ("--install", "--take-ownership", side)
    return helm(plane.folder, "upgrade", "web", chart, *flags, *where).stderr
