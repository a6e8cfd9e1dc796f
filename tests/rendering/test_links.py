"""Nothing is read or written through a link that leads out of the repository."""

import json
import os
import shutil
import sys

import pytest

from tests.manifests.samples import REQUEST, WEB, chart, kustomization, seen
from tests.rendering.gitops.test_gitops import argo, flux, release
from tests.repository import Repository

CANARY = WEB.replace("name: web ", "name: hunter2 ")
READS_FILE = WEB.replace("name: web ", 'name: a{{ .Files.Get "data/name" }} ')

# Each outside folder that a test watches, with the files that Trimtab's process opened in it.
_OPENED = {}


def _record_open(event, arguments):
    if _OPENED and event == "open" and not isinstance(arguments[0], int):
        real = os.path.realpath(os.fsdecode(arguments[0]))
        for folder, files in _OPENED.items():
            files += [real] if real.startswith(folder) else []


sys.addaudithook(_record_open)


@pytest.fixture
def outside(tmp_path_factory):
    """A folder beside the repository. The test fails if Trimtab opens a file in it."""
    other = Repository(tmp_path_factory.mktemp("outside"))
    for folder in ("plain", "base"):
        other.write(f"{folder}/web.yaml", CANARY)
    kustomization(other, "base", "web.yaml")
    chart(other, "chart", CANARY, name="inner")
    other.write("data/name", "hunter2")
    other.write("values.yaml", "name: hunter2")
    opened = _OPENED[f"{other.root}{os.sep}"] = []
    yield other.root
    _OPENED.clear()
    assert opened == []
    assert (other.root / "plain/web.yaml").read_text() == CANARY


def link(repo, name, target):
    (repo.root / name).parent.mkdir(parents=True, exist_ok=True)
    (repo.root / name).symlink_to(target)


def with_chart(template="", **fields):
    return lambda repo: chart(repo, "app", template, **fields)


def with_kustomization(*resources, **fields):
    return lambda repo: kustomization(repo, "app", *resources, **fields)


def with_pointer(pointer):
    """What it applies is in a hidden folder, which only the pointer leads to."""

    def write(repo):
        chart(repo, ".chart", WEB.replace("name: web ", "name: a{{ .Values.name }} "))
        repo.write("app/pointer.yaml", pointer)

    return write


FLUX_VALUES = release("a", ".chart")
FLUX_VALUES["spec"]["chart"]["spec"]["valuesFiles"] = [".link"]
LOCAL = [{"name": "inner", "version": "1.0.0", "repository": "file://../.link"}]
# Each case has the link, its target outside, and what the repository holds besides.
CASES = {
    "file": ("app/web.yaml", "plain/web.yaml", lambda repo: None),
    "folder": ("app/more", "plain", lambda repo: None),
    "kustomization": ("app/kustomization.yaml", "base/kustomization.yaml", lambda repo: None),
    "resource": ("app/.link", "plain/web.yaml", with_kustomization(".link")),
    "base": (".link", "base", with_kustomization("../.link")),
    "base's kustomization": (
        ".b/kustomization.yaml",
        "base/kustomization.yaml",
        with_kustomization("../.b"),
    ),
    "patch": ("app/.link", "plain/web.yaml", with_kustomization(patches=[{"path": ".link"}])),
    "plugin": ("app/.link", "plain/web.yaml", with_kustomization(transformers=[".link"])),
    "generator": (
        "app/.link",
        "data/name",
        with_kustomization(configMapGenerator=[{"name": "a", "files": ["a=.link"]}]),
    ),
    "chart's file": ("app/data/name", "data/name", with_chart(READS_FILE)),
    "chart's folder": ("app/data", "data", with_chart(READS_FILE)),
    "chart's values": ("app/values.yaml", "values.yaml", with_chart()),
    "chart's requirements": ("app/requirements.yaml", "values.yaml", with_chart()),
    "template": ("app/templates/more.yaml", "plain/web.yaml", with_chart()),
    "subchart": ("app/charts/inner", "chart", with_chart()),
    "dependency": (".link", "chart", with_chart(dependencies=LOCAL)),
    "Flux path": (".link", "base", with_pointer(flux("a", ".link"))),
    "Flux file": (".all/web.yaml", "plain/web.yaml", with_pointer(flux("a", ".all"))),
    "Flux folder": (".all/more", "base", with_pointer(flux("a", ".all"))),
    "Flux values": (".link", "values.yaml", with_pointer(FLUX_VALUES)),
    "Flux chart": (".c/Chart.yaml", "chart/Chart.yaml", with_pointer(release("a", ".c"))),
    "Argo CD path": (".link", "plain", with_pointer(argo("a", path=".link"))),
    "Argo CD file": (".all/web.yaml", "plain/web.yaml", with_pointer(argo("a", path=".all"))),
    "Argo CD values": (
        ".chart/v.yaml",
        "values.yaml",
        with_pointer(argo("a", path=".chart", helm={"valueFiles": ["v.yaml"]})),
    ),
}


@pytest.mark.parametrize("has_git", [True, False], ids=["git", "no git"])
@pytest.mark.parametrize("case", CASES)
def test_a_link_that_leads_out_is_named_and_not_followed(repo, outside, case, has_git):
    name, target, write = CASES[case]
    if not has_git:
        shutil.rmtree(".git")
    write(repo)
    link(repo, name, outside / target)
    report = repo.check(".", "--strict")
    assert "hunter2" not in json.dumps(report)
    said = [f"{each['file']}: {each['reason']}" for each in report["passedOver"]]
    assert any(
        f"{os.path.basename(name)}{cause}" in each
        for cause in (": a link leads out", " is outside the repository")
        for each in said
    ), said
    assert report["status"] == 2
    assert "hunter2" not in repo.run("fix", ".").output


@pytest.mark.parametrize(
    "arguments",
    [
        "check link.yaml",
        "fix link.yaml",
        "fix folder",
        "fix folder/web.yaml",
        "check . --values link.yaml",
        "check . --config link.yaml",
        "fix . --config link.yaml",
        "check . --config config.yaml",
        "check . --policies folder",
        "fix . --policies policies",
        "check . --policies nested",
        "check . --baseline link.yaml",
        "check . --write-baseline dangling.yaml",
        "check . --write-baseline folder/new.yaml",
    ],
)
def test_a_link_in_the_place_of_a_named_file_is_an_error(repo, outside, arguments):
    link(repo, "link.yaml", outside / "plain/web.yaml")
    link(repo, "policies/own.yaml", outside / "plain/web.yaml")
    link(repo, "dangling.yaml", outside / "new.yaml")
    for name in ("folder", "nested/more"):
        link(repo, name, outside / "plain")
    repo.write("config.yaml", "policies: policies")
    done = repo.run(*arguments.split())
    assert (done.exit_code, "a link leads out of the repository" in done.output) == (2, True)


def test_a_linked_kustomization_above_the_given_file_is_named(repo, outside):
    link(repo, "kustomization.yaml", outside / "base/kustomization.yaml")
    repo.write("app/web.yaml", WEB)
    assert [each["file"] for each in repo.check("app")["passedOver"]] == ["kustomization.yaml"]


def test_gits_own_folder_counts_as_outside(repo):
    repo.write(".git/token", "hunter2")
    chart(repo, "app", READS_FILE)
    link(repo, "app/data/name", "../../.git/token")
    assert "app/data/name: a link leads out" in repo.check("app")["unreadable"][0]["reason"]
    chart(repo, ".", READS_FILE.replace("data/name", ".git/token"))
    shutil.rmtree("app")
    assert [each["name"] for each in repo.check(".")["findings"]] == ["a"]


def test_a_template_cannot_name_a_file_outside_as_its_source(repo, outside):
    source = os.path.relpath(outside / "plain/web.yaml", repo.root / "app")
    # After two separators in a row, Helm leaves a document without its own `# Source:` line.
    chart(repo, "app", f"{WEB.replace('web', 'first')}---\n---\n# Source: c/{source}\n{WEB}")
    files = [each["file"] for each in repo.check("app")["findings"]]
    assert [each.split("/")[0] for each in files] == ["app", "app"]


def test_a_link_that_helm_ignores_does_not_stop_the_chart(repo, outside):
    chart(repo, "app", WEB)
    link(repo, "app/.venv/bin/python", outside / "data/name")
    link(repo, "app/.result", outside / "data")
    repo.write("app/.helmignore", ".venv/\n.result/\n")
    report = repo.check("app", "--strict")
    assert (report["status"], len(report["findings"])) == (0, 1)


def test_links_within_the_repository_are_followed_beyond_the_given_paths(repo):
    repo.write("shared/data/name", "bc")
    chart(repo, "app", READS_FILE)
    link(repo, "app/data", "../shared/data")
    link(repo, "app/again", repo.root / "shared/data")
    file = repo.write("shared/web.yaml", WEB)
    link(repo, "plain/web.yaml", "../shared/web.yaml")
    report = repo.check("app", "plain")
    assert (report["status"], sorted(f["name"] for f in report["findings"])) == (0, ["abc", "web"])
    repo.run("fix", "plain")
    assert file.read_text() == WEB + REQUEST


def test_a_base_outside_the_repository_is_read_only_if_it_is_given_too(repo, tmp_path_factory):
    other = Repository(tmp_path_factory.mktemp("other"))
    other.write("web.yaml", WEB)
    kustomization(other, ".", "web.yaml")
    kustomization(repo, "app", os.path.relpath(other.root, "app"))
    assert "outside the repository" in repo.check("app")["unreadable"][0]["reason"]
    assert repo.check("app", other.root)["unreadable"] == []


def test_without_git_a_base_beside_the_overlay_is_read(repo, monkeypatch):
    shutil.rmtree(".git")
    repo.write("base/web.yaml", WEB)
    kustomization(repo, "base", "web.yaml")
    kustomization(repo, "prod", "../base")
    monkeypatch.chdir("prod")
    assert seen(repo.check()) == [("cpu", str(repo.root / "base/web.yaml"), "default", ".")]


def test_the_users_own_link_to_the_repository_is_followed(repo, tmp_path_factory):
    repo.write("web.yaml", WEB)
    own = tmp_path_factory.mktemp("home") / "project"
    own.symlink_to(repo.root)
    assert repo.found(own) == [("mutate", "cpu")]
