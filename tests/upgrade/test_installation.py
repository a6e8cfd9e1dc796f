"""An installation by release 0.1.0, upgraded by today's installer."""

import json

import pytest

from tests.install.harness import trimtab
from tests.upgrade.released import FOLDER
from webhook.manifests.policy_files import built_in_policies

CPU = "default-cpu-requests"


def specs(plane):
    return {each["metadata"]["name"]: each["spec"] for each in plane.get("ttp")["items"]}


def modes(plane):
    """Of the policies that are not in `warn`."""
    return {name: spec["mode"] for name, spec in specs(plane).items() if spec["mode"] != "warn"}


def edit(plane, name, **spec):
    plane.kubectl("patch", "ttp", name, "--type=merge", "-p", json.dumps({"spec": spec}))


@pytest.fixture(scope="module", autouse=True)
def released(plane):
    apply = ("apply", "--server-side", "--field-manager=trimtab-install", "-f")
    # The Policy objects fail until their kind is known.
    plane.kubectl(*apply, str(FOLDER / "0.1.0/install.yaml"), check=False)
    plane.kubectl("wait", "--for=condition=Established", "crd/policies.trimtab.dev")
    plane.kubectl(*apply, str(FOLDER / "0.1.0/install.yaml"))


def test_the_old_policies_stay_until_the_new_pods_have_taken_over(plane):
    before = specs(plane)
    done = trimtab(plane, "install", "--image=missing", "--timeout=0", status=2)
    assert "The policies are as they were" in done.stderr
    assert specs(plane) == before


def test_new_built_ins_take_the_installations_mode(plane):
    edit(plane, "topology-key", mode="enforce")
    assert len(specs(plane)) == 7
    done = trimtab(plane, "install", "--no-wait")
    assert specs(plane).keys() == built_in_policies().keys()
    assert modes(plane) == {"topology-key": "enforce"}
    assert "service-endpoints, in mode warn" in done.stdout
    assert "saved" not in done.stdout.lower()


def test_a_mode_given_for_all_holds_for_later_ones_however_many_have_moved_on(plane):
    trimtab(plane, "install", "--mode=audit", "--no-wait")
    others = [f"--mode={name}=warn" for name in specs(plane)]
    trimtab(plane, "install", *others, "--no-wait")
    plane.kubectl("delete", "ttp", "service-endpoints")
    trimtab(plane, "install", "--no-wait")
    assert modes(plane) == {"service-endpoints": "audit"}


def test_settings_outlast_an_upgrade_until_the_config_file_names_them_again(plane):
    exceptions = [{"match": {"namespaces": ["billing"]}, "reason": "By hand."}]
    config = plane.folder / "trimtab.json"
    config.write_text(json.dumps({"exceptions": {CPU: exceptions}, "allowSkip": {CPU: False}}))
    trimtab(plane, "install", f"--config={config}", "--no-wait")
    edit(plane, "topology-key", exceptions=exceptions, lockMode=True)
    before = specs(plane)
    assert before[CPU]["exceptions"] == exceptions
    assert "saved" not in trimtab(plane, "install", "--no-wait").stdout.lower()
    assert specs(plane) == before

    config.write_text(json.dumps({"exceptions": {CPU: [], "topology-key": []}}))
    trimtab(plane, "install", f"--config={config}", "--no-wait")
    assert not any(spec.get("exceptions") for spec in specs(plane).values())
    assert specs(plane)[CPU]["allowSkip"] is False
