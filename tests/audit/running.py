"""Runs `trimtab audit` as a user would, and makes users with few rights."""

import json
import subprocess

from dev.processes import wait_for
from dev.trimtab import TRIMTAB, isolated_environment
from tests.objects import make


def run(kubeconfig, *flags, **streams):
    return subprocess.run(
        [*TRIMTAB, "audit", f"--kubeconfig={kubeconfig}", *flags],
        **(streams or {"capture_output": True}),
        env=isolated_environment() | {"TERM": "xterm"},
        text=True,
        timeout=120,
    )


def audit(kubeconfig, *flags):
    """The JSON report, with the exit status under `status`."""
    done = run(kubeconfig, "-o", "json", *flags)
    assert done.stdout and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout) | {"status": done.returncode}


def found(report, policy=None):
    """Sorted `action Kind namespace/name rule` lines."""
    return sorted(
        "{action} {kind} {namespace}/{name} {rule}".format(**each)
        for each in report["findings"]
        if policy in (None, each["policy"])
    )


def reader(plane, name, resources, namespace=None):
    """The kubeconfig of service account `default:NAME`, who may get and list the resources."""
    rbac = "rbac.authorization.k8s.io"
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}]
    binding = make(
        f"{rbac}/v1",
        "RoleBinding" if namespace else "ClusterRoleBinding",
        name,
        namespace,
        roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": name},
        subjects=[{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    )
    account = make("v1", "ServiceAccount", name, "default")
    plane.apply(account, make(f"{rbac}/v1", "ClusterRole", name, rules=rules), binding)
    question = ["auth", "can-i", "list", "deployments", f"--namespace={namespace or 'default'}"]
    user = f"--as=system:serviceaccount:default:{name}"
    wait_for(lambda: not plane.kubectl(*question, user, check=False).returncode, "the binding")
    return plane.service_account_kubeconfig("default", name)


def create(plane, path, objects):
    connection = plane.connect()
    try:
        answers = [plane.request("POST", path, obj, connection) for obj in objects]
    finally:
        connection.close()
    assert all(status == 201 for status, _ in answers), answers[-1]
    return [stored for _, stored in answers]
