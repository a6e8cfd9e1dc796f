import json
from typing import NamedTuple

from dev.processes import wait_for
from tests.objects import deployment, pod_from, pod_spec_of


class Stored(NamedTuple):
    object: dict
    warnings: str

    @property
    def pod_spec(self):
        return pod_spec_of(self.object)

    @property
    def requests(self):
        return self.pod_spec["containers"][0]["resources"].get("requests", {})

    @property
    def spread_keys(self):
        return [each["topologyKey"] for each in self.pod_spec.get("topologySpreadConstraints", [])]


class User:
    """Sends manifests in one of kubectl's three ways."""

    def __init__(self, plane, way):
        self.plane = plane
        self.way = way
        self._sent = set()

    def attempt(self, manifest, *flags):
        key = (manifest["kind"], *map(manifest["metadata"].get, ("namespace", "name")))
        verb = {
            "client-side": ["apply"],
            "server-side": ["apply", "--server-side"],
            "replace": ["replace" if key in self._sent else "create"],
        }[self.way]
        self._sent.add(key)
        command = [*verb, "-f", "-", "-o", "json", *flags]
        return self.plane.kubectl(*command, stdin=manifest, check=False)

    def send(self, manifest, *flags):
        done = self.attempt(manifest, *flags)
        assert done.returncode == 0, done.stderr
        return Stored(json.loads(done.stdout), done.stderr)

    def run(self, *args):
        done = self.plane.kubectl(*args, "-o", "json")
        return Stored(json.loads(done.stdout), done.stderr)


def new_pod(plane, stored):
    """The Pod that the workload's controller would get now, by a dry run."""
    path = f"/api/v1/namespaces/{stored['metadata']['namespace']}/pods?dryRun=All"
    status, answer = plane.request("POST", path, pod_from(stored))
    assert status == 201, answer
    return Stored(answer, "")


def wait_cached(server, plane, resource, kind):
    """Until the server holds as many objects of the kind as the cluster has."""
    line = f'trimtab_cache_objects{{kind="{kind}"}} {len(plane.get(resource, "-A")["items"])}.0'
    wait_for(lambda: line in server.request("/metrics")[1], line)


def set_mode(plane, namespace, mode):
    """Returns once the webhook has seen the namespace's label."""
    plane.kubectl("label", "namespace", namespace, f"trimtab.dev/mode={mode}", "--overwrite")
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments?dryRun=All"

    def seen():
        stored = plane.request("POST", path, deployment(namespace, "probe"))[1]
        return ("annotations" in stored["metadata"]) == (mode == "enforce")

    wait_for(seen, f"mode {mode}")
