"""Real OpenTofu and its Kubernetes provider must find stored exactly what they wrote."""

import json
import shutil
from pathlib import Path

import pytest

from dev.binaries import binary
from tests.doctor.states import placed
from tests.install.harness import run, trimtab
from tests.objects import OLD_ZONE, ZONE, make

pytestmark = pytest.mark.timeout(480)

NAMESPACE = "infrastructure"
KINDS = "deployments,statefulsets,daemonsets,jobs,cronjobs,services"


@pytest.fixture(scope="module")
def tofu(plane, server):
    folder = plane.folder / "tofu"
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("resources.tf"), folder)
    env = {"KUBE_CONFIG_PATH": str(plane.kubeconfig), "HOME": str(folder)}
    (folder / "cli.tfrc").touch()
    env["TF_CLI_CONFIG_FILE"] = str(folder / "cli.tfrc")
    env |= {"TF_VAR_namespace": NAMESPACE, "TF_INPUT": "0", "TF_CLI_ARGS": "-no-color"}

    def tofu(*args):
        return run(binary("tofu"), *args, cwd=folder, env=env)

    plane.apply(make("v1", "Namespace", NAMESPACE))
    tofu("init", f"-plugin-dir={Path(binary('tofu')).parents[1] / 'plugins'}")
    tofu("apply", "-auto-approve")
    return tofu


def stored(plane):
    return plane.get(KINDS, "-n", NAMESPACE)["items"]


def test_the_plan_after_one_apply_is_empty(plane, tofu):
    assert "No changes" in tofu("plan", "-detailed-exitcode").stdout
    text = json.dumps([*stored(plane), plane.get("pod", "bare", "-n", NAMESPACE)])
    assert [each for each in ("trimtab.dev", "100m", ZONE, "example.com/lb") if each in text] == []


def test_the_pods_get_the_new_key_and_are_scheduled(plane, tofu):
    plane.kubectl("create", "job", "now", "--from=cronjob/typed-cronjob", "-n", NAMESPACE)
    typed = [f"typed-{kind}" for kind in ("deployment", "statefulset", "job", "cronjob")]
    for app in (*typed, "manifest-deployment", "manifest-statefulset", "manifest-daemonset"):
        spec = json.dumps(placed(plane, NAMESPACE, app)[0]["spec"])
        assert (ZONE in spec, OLD_ZONE in spec) == (True, False), app


def test_an_audit_says_what_to_write_and_what_the_pods_get(plane, tofu):
    report = json.loads(trimtab(plane, "audit", "-n", NAMESPACE, "-o", "json").stdout)
    found = {(each["name"], each["rule"]): each for each in report["findings"]}
    for name, rule, edit in [
        ("typed-deployment", "cpu", 'resources.requests.cpu to "100m"'),
        ("typed", "add-class", 'set spec.loadBalancerClass to "example.com/lb"'),
        ("bare", "rewrite-spread", f'topologyKey to "{ZONE}"'),
    ]:
        finding = found[name, rule]
        assert (finding["action"], finding["onPods"]) == ("warn", False)
        assert "In Terraform, set" in finding["message"] and edit in finding["message"]
    job = found["typed-job", "rewrite-spread"]
    assert (job["action"], job["onPods"], job["recreate"]) == ("mutate", True, False)
    assert [name for name, rule in found if rule == "spread-on-no-node"] == ["bare"]


def test_nor_is_there_drift_after_an_edit_by_hand_and_an_update(plane, tofu):
    uids = {each["metadata"]["uid"] for each in stored(plane)}
    edit = ("set", "image", "deployment/typed-deployment", "app=example/app:2", "-n", NAMESPACE)
    assert "not patched, as Terraform manages this Deployment" in plane.kubectl(*edit).stderr
    tofu("apply", "-auto-approve", "-var=image=example/app:2")
    assert "No changes" in tofu("plan", "-detailed-exitcode", "-var=image=example/app:2").stdout
    assert {each["metadata"]["uid"] for each in stored(plane)} == uids
