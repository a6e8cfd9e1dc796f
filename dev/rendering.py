"""Usage: python -m dev.rendering [--most N] FOLDER...

Compares `trimtab check ROOT` with the real tool's output piped into `trimtab check -`, for the
kustomize roots and charts in each folder, or for N of each, evenly spread.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from click.testing import CliRunner

from dev.binaries import binary
from dev.trimtab import isolated_environment
from webhook.cli import trimtab
from webhook.cli.commands import check
from webhook.cli.settings import Settings
from webhook.manifests.inputs import read_inputs
from webhook.rendering.chart import Chart
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.options import RenderOptions
from webhook.rendering.references import ReferenceScanner
from webhook.rendering.roots import RenderJob, jobs_for_inputs, root_jobs
from webhook.rendering.sandbox import run_confined

_SAID = ("kind", "namespace", "name", "policy", "rule", "action", "path", "message", "changes")
# So that nearly every workload and LoadBalancer has a finding to compare.
_FLAGS = (
    *("--set", "default-cpu-requests.memory=64Mi"),
    *("--set", "default-load-balancer-class.class=example.com/lb"),
)


def _check(path: str, stdin: bytes | None = None) -> Any:
    done = CliRunner().invoke(trimtab, ["check", path, "-ojson", *_FLAGS], stdin, None, False)
    return json.loads(done.stdout)


def _said(findings: list[Any]) -> set[str]:
    return {json.dumps([each.get(key) for key in _SAID]) for each in findings}


def _roots(folder: str, most: int | None) -> Iterator[RenderJob]:
    inputs = read_inputs([folder])
    scanner = ReferenceScanner(inputs.boundary)
    jobs = root_jobs(list(jobs_for_inputs(inputs, RenderOptions(), scanner, Downloads(False))))
    for is_chart in (False, True):
        some = [each for each in jobs if isinstance(each.builder, Chart) == is_chart]
        some = [each for each in some if not getattr(each.builder, "is_component", False)]
        yield from some[:: -(-len(some) // most) if most and some else 1]


def _compare(job: RenderJob, counts: Counter[str]) -> str:
    root = job.build.name
    ours = _check(root)
    failure = next((e["reason"] for e in ours["unreadable"] if job.file.endswith(e["source"])), "")
    # The tool itself would go on to download, or to run another.
    if any(words in failure for words in ("download", "--enable-helm", "dependency build")):
        return "needs a download"
    command = [binary("helm"), "template"] if job.is_chart else [binary("kubectl"), "kustomize"]
    if any("were not validated" in note for note in ours["notes"]):
        command.append("--skip-schema-validation")
    # The tool gets the repository's own files, and no network.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        streams = {"stdout": output, "stderr": errors}
        if run_confined([*command, root], os.sep, env=isolated_environment(), **streams):
            return "the tool fails too" if failure else "only the tool fails"
        output.seek(0)
        printed = output.read()
    piped = _check("-", printed) if printed.strip() else {"findings": [], "unreadable": []}
    if failure:
        return "unreadable both ways" if piped["unreadable"] else f"DIFFERENT: {failure}"
    # A root's folder may also hold other roots, pointers to them, and files that it does not list.
    own = [each for each in ours["findings"] if root in each.get("builds", ())]
    if differing := _said(own) ^ _said(piped["findings"]):
        return f"DIFFERENT: {min(differing)}"
    counts["findings"] += len(own)
    counts["findings with a line"] += sum(bool(each.get("line")) for each in own)
    counts["same, with further findings outside the build"] += len(own) < len(ours["findings"])
    return "same"


def _keep_first_answer(owner: object, name: str) -> None:
    make = getattr(owner, name)
    made: list[Any] = []

    def once(*args: Any) -> Any:
        if not made:
            made.append(make(*args))
        return made[0]

    setattr(owner, name, once)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--most", type=int)
    parser.add_argument("folders", nargs="+")
    given = parser.parse_args()
    programs = [str(Path(binary(name)).parent) for name in ("kubectl", "helm")]
    os.environ["PATH"] = os.pathsep.join(programs)
    # Compiling the policies takes longer than most checks, and all have the same flags.
    _keep_first_answer(Settings, "policies")
    _keep_first_answer(check, "Engine")
    totals: dict[str, Counter[str]] = {"kustomize": Counter(), "helm": Counter()}
    for folder in [os.path.abspath(each) for each in given.folders]:
        os.chdir(folder)
        for job in _roots(".", given.most):
            counts = totals["helm" if job.is_chart else "kustomize"]
            outcome = _compare(job, counts)
            counts[outcome.partition(":")[0]] += 1
            print(f"{Path(folder).name}/{job.build.name}: {outcome}", flush=True)
    print(json.dumps(totals, indent=2, sort_keys=True))
    sys.exit(any(each["DIFFERENT"] for each in totals.values()))


if __name__ == "__main__":
    main()
