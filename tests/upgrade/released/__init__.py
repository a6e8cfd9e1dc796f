"""What each release shipped and wrote. Users still have all of it stored, so never edit these.

| In each folder  |                                                                             |
| install.yaml    | What `install --url=https://127.0.0.1:1 --mode=warn` applied                |
| workloads.json  | `tests.revert.manifests.web` as the release patched it, by the tool it used |
| cases/          | The tests of built-in policies                                              |

| In 0.1.0/       |                                                                             |
| policies/       | Its built-in policies                                                       |
| withdrawn.json  | A StatefulSet from which it had withdrawn a request                         |
| secret.json     | A certificate Secret's data, with throwaway keys for trimtab.invalid        |

| In 0.2.0/       |                                                                             |
| baseline.yaml   | What `check --write-baseline` wrote for the manifests in checked/           |
"""

import json
from pathlib import Path

RELEASES = ("0.1.0", "0.2.0")
FOLDER = Path(__file__).parent


def written_by(release, name):
    return json.loads((FOLDER / release / f"{name}.json").read_text())


def restore(plane, namespace, stored):
    """Stores one of the workloads with its managedFields. No webhook may be watching.

    It replaces a Deployment that is there, so that Helm can first be given its release.
    """
    text, was_in = json.dumps(stored), stored["metadata"]["namespace"]
    for key in ('namespace": "', 'namespace\\":\\"'):
        text = text.replace(key + was_in, key + namespace)
    stored = json.loads(text)
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
    plane.request("DELETE", f"{path}/web")
    assert plane.request("POST", path, stored)[0] == 201
    managers = {"metadata": {"managedFields": stored["metadata"]["managedFields"]}}
    assert plane.request("PATCH", f"{path}/web", managers)[0] == 200
