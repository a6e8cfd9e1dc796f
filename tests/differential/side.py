"""One namespace: carries steps out with the real tools, and reads what came of them."""

import json
import subprocess
import time
from typing import NamedTuple

from dev.binaries import binary
from tests.objects import OLD_ZONE, affinity, container, deployment, make, pod_from, workload
from tests.revert.manifests import PROGRAMS

_PLURALS = {"LimitRange": "limitranges", "ResourceQuota": "resourcequotas"}
# The slowest part of a kubectl call, and no part of what it sends.
_QUICK = ("--validate=false",)
_FORCED = ("--server-side", "--force-conflicts")


class Seen(NamedTuple):
    template: dict
    replicas: int | None
    # The Pod that the API server would make of the template now, or why it would not.
    pod: dict | str


class Side:
    def __init__(self, plane, connection, kind, labels):
        self._plane, self._connection, self._kind = plane, connection, kind
        self._labels = labels
        body = {"metadata": {"generateName": "twin-", "labels": labels}}
        self.namespace = self._call("POST", "/api/v1/namespaces", body)[1]["metadata"]["name"]
        self._core = f"/api/v1/namespaces/{self.namespace}"
        self._path = f"/apis/apps/v1/namespaces/{self.namespace}/{kind.lower()}s/web"
        self._exists = False
        # Where its watch shows none of a kind, the API server trusts a list for 30 s. With these,
        # which bound nothing here, a change takes effect at once.
        storage = {"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "1Ti"}}]}
        self._create(make("v1", "LimitRange", "inert", spec=storage))
        self._create(make("v1", "ResourceQuota", "inert", spec={"hard": {"services": "9"}}))

    def take(self, step):
        """The finished command. Its stderr has the warnings, or why it was refused."""
        if step.in_outage and self._labels:
            self._set_called(False)
            try:
                return self.take(step._replace(in_outage=False))
            finally:
                self._set_called(True)
        if step.tool in _PLURALS:
            self._bound(step.tool, step.what)
            return subprocess.CompletedProcess([], 0, "", "")
        if step.tool.startswith("helm"):
            done = self._helm(step.what, step.tool == "helm-server-side")
        elif step.tool == "kubectl":
            done = self._kubectl(*step.what)
        elif step.tool == "script":
            stored = self._settled()
            containers = stored["spec"]["template"]["spec"]["containers"]
            next(each for each in containers if each["name"] == "app")["image"] = step.what
            del stored["metadata"]["resourceVersion"]
            status, answer = self._call("PUT", f"{self._path}?fieldManager=script", stored)
            done = subprocess.CompletedProcess(
                [], int(status != 200), "", answer.get("message", "")
            )
        else:
            verb = {
                "client-side": ["apply", "--openapi-patch=false"],
                "server-side": ["apply", "--server-side"],
                "replace": ["replace" if self._exists else "create"],
                "argo-cd": ["apply", "--openapi-patch=false", *PROGRAMS["argo-cd"]],
                "argo-cd-server-side": ["apply", *_FORCED, *PROGRAMS["argo-cd"]],
                "flux": ["apply", *PROGRAMS["flux"]],
            }[step.tool]
            # Flux applies only what has passed a dry run.
            for flags in (["--dry-run=server"], []) if step.tool == "flux" else ([],):
                done = self._kubectl(*verb, *flags, *_QUICK, "-f", "-", stdin=step.what)
                if done.returncode:
                    break
        self._exists |= done.returncode == 0
        return done

    def look(self):
        stored = self._settled()
        spec = stored["spec"]
        return Seen(spec["template"], spec.get("replicas"), self._admit(pod_from(stored)))

    def clear(self):
        self._call("DELETE", self._path)
        for plural in ("secrets", *_PLURALS.values()):
            self._call("DELETE", f"{self._core}/{plural}")

    def _settled(self):
        """Once its controller has made a revision of it."""

        def settled():
            stored = self._call("GET", self._path)[1]
            seen = stored["status"].get("observedGeneration")
            return stored if seen == stored["metadata"]["generation"] else None

        return until(settled, "the controller")

    def _set_called(self, is_called):
        """The webhooks select the namespace by its labels."""
        labels = self._labels if is_called else dict.fromkeys(self._labels)
        self._call("PATCH", self._core, {"metadata": {"labels": labels}})
        path = f"/apis/apps/v1/namespaces/{self.namespace}/deployments?dryRun=All"
        probe = deployment(self.namespace, "probe", affinity=affinity(OLD_ZONE))

        def has_changed():
            status, stored = self._call("POST", path, probe)
            assert status == 201, stored
            return ("annotations" in stored["metadata"]) == is_called

        until(has_changed, "the namespace's new labels")

    def _admit(self, pod):
        status, answer = self._call("POST", f"{self._core}/pods?dryRun=All", pod)
        return answer if status == 201 else answer["message"]

    def _bound(self, kind, obj):
        probes = [
            workload("Pod", self.namespace, containers=[container(**resources)])
            for resources in ({}, {"requests": {"cpu": "20m"}})
        ]

        def effect():
            pods = map(self._admit, probes)
            return [p if type(p) is str else p["spec"]["containers"] for p in pods]

        def is_pending():
            return "status unknown" in str(effect())

        until(lambda: not is_pending(), "the quota controller")
        before = effect()
        if obj:
            self._create(obj)
        else:
            self._call("DELETE", f"{self._core}/{_PLURALS[kind]}/bound")
        until(lambda: effect() != before and not is_pending(), f"the {kind} to take effect")

    def _create(self, obj):
        status, answer = self._call("POST", f"{self._core}/{_PLURALS[obj['kind']]}", obj)
        assert status == 201, answer

    def _helm(self, manifest, server_side):
        folder = self._plane.folder / "helm"
        (folder / "chart/templates").mkdir(parents=True, exist_ok=True)
        (folder / "chart/Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
        (folder / "chart/templates/web.json").write_text(json.dumps(manifest))
        command = [
            *(binary("helm"), "upgrade", "web", folder / "chart", "--install", "--take-ownership"),
            *(f"--kubeconfig={self._plane.kubeconfig}", f"--namespace={self.namespace}"),
            *(f"--server-side={json.dumps(server_side)}", "--disable-openapi-validation"),
        ]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=120, env={"HOME": str(folder)}
        )
        if done.returncode:
            # The other side is spared a refused step, so it must leave no trace in this one.
            self._call("DELETE", f"{self._core}/secrets?labelSelector=status%3Dfailed")
        return done

    def _kubectl(self, *args, stdin=None):
        return self._plane.kubectl("-n", self.namespace, *args, stdin=stdin, check=False)

    def _call(self, method, path, body=None):
        return self._plane.request(method, path, body, self._connection)


def until(condition, what):
    """As `wait_for`, whose pause would be a good part of each step."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < 60, f"waited 60 s for {what}"
        time.sleep(min(0.01 + waited / 2, 0.5))
    return value
