"""What users stored with release 0.2.0 means the same today."""

import json

import yaml
from click.testing import CliRunner

from tests.upgrade.released import FOLDER
from webhook.cli import trimtab

RELEASE = FOLDER / "0.2.0"


def test_its_policies_pass_its_cases(tmp_path):
    documents = yaml.load_all((RELEASE / "install.yaml").read_text(), yaml.CSafeLoader)
    policies = [each for each in documents if each["kind"] == "Policy"]
    assert len(policies) == 44
    for each in policies:
        # The cases are for the mode that the release shipped, and the installation has `warn`.
        del each["spec"]["mode"]
        (tmp_path / f"{each['metadata']['name']}.json").write_text(json.dumps(each))
    done = CliRunner().invoke(trimtab, ["test", str(RELEASE / "cases"), f"--policies={tmp_path}"])
    assert (done.exit_code, " 0 failed" in done.output) == (0, True), done.output


def test_its_baseline_still_knows_its_findings():
    flags = [f"--baseline={RELEASE / 'baseline.yaml'}", "--fail-on=mutate", "--output=json"]
    done = CliRunner().invoke(trimtab, ["check", str(RELEASE / "checked"), *flags])
    baseline = json.loads(done.stdout)["baseline"]
    assert (done.exit_code, baseline["known"], baseline["gone"]) == (0, 3, [])
