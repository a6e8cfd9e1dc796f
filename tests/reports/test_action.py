"""The GitHub Action, and the workflow that docs/how-to/check-files.md gives for it."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from dev.binaries import binary
from dev.trimtab import TRIMTAB, isolated_environment
from tests.manifests.samples import WEB
from tests.objects import hpa, object_metric, service
from tests.rendering.fetch.servers import Upstream
from tests.rendering.fetch.test_fetch import from_repository

ROOT = Path(__file__).parents[2]
ACTION = (ROOT / "action.yml").read_text()
STEPS = yaml.safe_load(ACTION)["runs"]["steps"]
(RECIPE,) = re.findall(
    r"```yaml\n(name: .*?)```", (ROOT / "docs/how-to/check-files.md").read_text(), re.DOTALL
)
DENIED = [service("queue", "broker"), hpa("shop", object_metric("broker"))]


def lint(repo, workflow):
    repo.write(".github/actions/trimtab/action.yml", ACTION.encode())
    file = repo.write(".github/workflows/trimtab.yaml", workflow.encode())
    command = [binary("actionlint"), f"-shellcheck={binary('shellcheck')}", file]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert bool(done.returncode) == bool(done.stdout), done.stderr
    return done.stdout


def test_the_recipe_passes_actionlint_which_knows_the_actions_inputs(repo):
    assert lint(repo, RECIPE) == ""
    assert '"sarif" is not defined' in lint(repo, RECIPE.replace("sarif-file:", "sarif:"))


def test_the_actions_steps_pass_actionlint(repo):
    """It does not look into a composite action, so the steps are made a workflow's."""
    inputs = {name: {"type": "string"} for name in yaml.safe_load(ACTION)["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": STEPS}
    workflow = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"check": job}})
    assert lint(repo, workflow) == ""
    assert "SC2086" in lint(repo, workflow.replace('\\"$SARIF_FILE\\"', "$SARIF_FILE"))


@pytest.fixture
def check_step(repo):
    """Runs the last step as a runner does, with this Trimtab where the one before installs it."""
    program = f'#!/bin/sh\nexec {shlex.join(map(str, TRIMTAB))} "$@"\n'
    repo.write(".temp/trimtab/bin/trimtab", program).chmod(0o755)

    def run(args, sarif_file="", fetch="false"):
        env = {"ARGS": args, "SARIF_FILE": sarif_file, "RUNNER_TEMP": str(repo.root / ".temp")}
        env |= {"FETCH": fetch, "no_proxy": "127.0.0.1"}
        return subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[-1]["run"]],
            env=isolated_environment() | env | {"PATH": os.environ["PATH"]},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


def test_the_recipes_inputs_pass_known_findings_and_fail_on_new_ones(repo, check_step):
    given = yaml.safe_load(RECIPE)["jobs"]["check"]["steps"][1]["with"]
    repo.write("old.yaml", *DENIED)
    repo.run("check", ".", "--write-baseline", ".trimtab-baseline.yaml")
    assert check_step(given["args"]).returncode == 0
    repo.write("new.yaml", hpa("blog", object_metric("broker")))
    done = check_step(given["args"], given["sarif-file"])
    assert (done.returncode, "HorizontalPodAutoscaler blog/web" in done.stdout) == (1, True)
    results = json.loads((repo.root / given["sarif-file"]).read_text())["runs"][0]["results"]
    assert {
        each["locations"][0]["logicalLocations"][0]["fullyQualifiedName"] for each in results
    } == {"blog/HorizontalPodAutoscaler/web"}


def test_fetch_fills_the_folder_that_the_action_caches(repo, check_step, tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("upstream")) as upstream:
        upstream.publish("web", WEB)
        repo.write("all.yaml", *from_repository(f"{upstream.url}/charts"))
        assert "Deployment apps/web" not in check_step(".").stdout
        assert "Deployment apps/web" in check_step(".", fetch="true").stdout
    [cached] = [step["with"]["path"] for step in STEPS if "actions/cache" in step.get("uses", "")]
    assert list(Path(cached.replace("${{ runner.temp }}", ".temp")).rglob("Chart.yaml"))


def test_arguments_stay_text(repo, check_step):
    repo.write("my $(apps)/*.yaml", *DENIED)
    done = check_step("'my $(apps)/*.yaml'\n--fail-on never\n")
    first, *report, last = done.stdout.splitlines()
    assert (done.returncode, "1 denial" in report[-1]) == (0, True)
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    assert check_step("'unclosed").returncode


@pytest.mark.parametrize("start", ["", "{root}/"])
def test_sarif_is_not_written_through_a_link_that_leads_out(
    repo, check_step, tmp_path_factory, start
):
    repo.write("a.yaml", *DENIED)
    outside = tmp_path_factory.mktemp("outside")
    (outside / "report").write_text("precious")
    (repo.root / "out").symlink_to(outside)
    (repo.root / "here").symlink_to(".")
    start = start.format(root=repo.root)
    done = check_step("a.yaml", f"{start}out/report")
    assert (done.returncode, (outside / "report").read_text()) == (2, "precious")
    assert "a link leads out" in done.stderr
    for allowed in (f"{start}here/report", str(outside / "named")):
        assert check_step("a.yaml", allowed).returncode == 1
        assert json.loads(Path(allowed).read_text())["runs"]


def test_an_incomplete_run_leaves_no_sarif_to_upload(repo, check_step):
    repo.write("a.yaml", *DENIED)
    stale = repo.write("out/trimtab.sarif", "{}")
    assert check_step("a.yaml missing.yaml", "out/trimtab.sarif").returncode == 2
    assert not stale.exists()
