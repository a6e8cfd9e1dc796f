"""The fields that the API server lets no update change, and so need an object re-created.

It errs towards silence: a field that is not listed here is taken to be open to change.
"""

from webhook.engine.findings import Finding
from webhook.objects.kinds import POD, REPLICA_SET
from webhook.objects.paths import Json, Path, Pattern, get, parse

_FIXED = {
    "clusterrolebinding.rbac.authorization.k8s.io": "roleRef",
    "daemonset.apps": "spec.selector",
    "deployment.apps": "spec.selector",
    "job.batch": "spec.selector spec.template spec.completionMode",
    "persistentvolumeclaim.": "spec.accessModes spec.selector spec.volumeMode",
    POD: "spec",
    REPLICA_SET: "spec.selector",
    "rolebinding.rbac.authorization.k8s.io": "roleRef",
    "service.": "spec.loadBalancerClass spec.clusterIP",
    "statefulset.apps": "spec.selector spec.serviceName spec.podManagementPolicy "
    "spec.volumeClaimTemplates",
    "storageclass.storage.k8s.io": "provisioner parameters reclaimPolicy volumeBindingMode",
}
# Parts of those that can change after all.
_OPEN = {
    POD: "spec.containers[*].image spec.initContainers[*].image spec.tolerations "
    "spec.activeDeadlineSeconds spec.schedulingGates",
}


def needs_recreating(kind: str, stored: Json, finding: Finding) -> bool:
    """`kind` is a `kinds.kind_key`."""
    # A warning's way out may lie elsewhere, such as in labelling a node.
    if finding.on_pods or (finding.action == "warn" and not finding.changes):
        return False
    paths = [change.path for change in finding.changes] or [finding.path]
    return any(is_fixed(kind, stored, path) for path in paths)


def is_fixed(kind: str, stored: Json, path: Path) -> bool:
    fixed, opened = ([*map(parse, table.get(kind, "").split())] for table in (_FIXED, _OPEN))
    if kind == "service." and get(stored, ("spec", "type")) != "LoadBalancer":
        opened.append(("spec", "loadBalancerClass"))
    return any(len(path) >= len(each) and _overlap(path, each) for each in fixed) and not any(
        _overlap(path, each) for each in opened
    )


def in_unchanged_template(new: Json, old: Json, path: Path) -> bool:
    """For a custom kind, whose pod templates are known only by having containers."""
    for depth in range(1, len(path) + 1):
        holder = get(new, path[:depth])
        if list in (type(get(holder, ("containers",))), type(get(holder, ("spec", "containers")))):
            return bool(holder == get(old, path[:depth]))
    return False


def _overlap(path: Path, pattern: Pattern) -> bool:
    return all(wanted in (..., step) for step, wanted in zip(path, pattern, strict=False))
