"""A Flux or Argo CD object that points to no folder fails the run, where that is certain."""

import shutil

import pytest

from dev.processes import output_of
from tests.manifests.samples import as_yaml, chart
from tests.objects import make
from tests.rendering.gitops.test_gitops import argo, flux, release, remote  # noqa: F401

REMOTE = "https://git.example/me/fleet.git"
TYPO = argo("web", repoURL=REMOTE, path="apps/typo")
DENIED, WARNED, PASSED = (["deny"], 1), (["warn"], 0), ([], 0)


@pytest.fixture(autouse=True)
def apps(repo):
    repo.write("apps/README.md", "Apps")
    repo.write("all.yaml", TYPO)
    repo.write(".git/HEAD", "ref: refs/heads/main\n")


def outcome(repo, *flags):
    report = repo.check(".", *flags)
    assert {each["rule"] for each in report["findings"]} <= {"missing-folder"}
    return [each["action"] for each in report["findings"]], report["status"]


def own_source(url):
    spec = {"url": url, "ref": {"branch": "main"}}
    return make("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", spec=spec)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([TYPO], DENIED),
        ([argo("web", repoURL=REMOTE, path="apps/README.md")], DENIED),
        ([argo("web", repoURL=REMOTE, path="typo", targetRevision="refs/heads/main")], DENIED),
        ([flux("web", "./typo"), own_source(REMOTE)], DENIED),
        ([flux("web", "./apps/typo")], DENIED),
        ([release("web", "./apps/typo")], DENIED),
        ([argo("web", repoURL=REMOTE, path="typo", targetRevision="v1")], WARNED),
        ([argo("of-a-fork", path="apps/typo")], WARNED),
        ([flux("web", "./typo")], WARNED),
        ([flux("web", "./apps/typo"), own_source("https://git.example/other/other")], WARNED),
        ([flux("web", "./apps/typo", suspend=True)], WARNED),
        ([argo("of-a-stranger", path="typo")], PASSED),
        ([flux("web", "./apps/${cluster}")], PASSED),
        ([flux("web", "./typo", {"kind": "GitRepository", "name": "unknown"})], PASSED),
    ],
)
def test_the_source_decides_how_certain_it_is(repo, objects, expected):
    repo.write("all.yaml", *objects)
    assert outcome(repo) == expected


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        (".gitmodules", '[submodule "a"]\n\tpath = apps\n', WARNED),
        (".gitmodules", '[submodule "a"]\n\tpath = app\n', DENIED),
        (".gitignore", "/apps/typo/\n", WARNED),
        ("apps/.gitignore", "ty*/**\n", WARNED),
        (".git/info/exclude", "apps/*\n", WARNED),
        (".gitignore", "# typo\n\n*.log\nbuild/*\n!typo\n", DENIED),
    ],
)
def test_a_submodule_or_an_ignored_folder_only_warns(repo, file, text, expected):
    repo.write(file, text)
    assert outcome(repo) == expected


def test_a_sparse_worktree_only_warns(repo, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a"]
    worktree = tmp_path_factory.mktemp("worktree")
    for command in ("init", "add -A", "commit -m all", f"worktree add {worktree}"):
        output_of(*git, *command.split())
    monkeypatch.chdir(worktree)
    assert outcome(repo) == DENIED
    output_of(*git, "sparse-checkout", "set", "other")
    assert outcome(repo) == WARNED
    output_of(*git, "sparse-checkout", "disable")
    assert outcome(repo) == DENIED


def test_a_submodules_url_is_not_this_repositorys(repo):
    repo.write(".git/config", f'[remote "o"]\n\turl = a:b/c\n[submodule "s"]\n\turl = {REMOTE}\n')
    assert outcome(repo) == PASSED


def test_a_copy_without_git_only_warns(repo):
    shutil.rmtree(repo.root / ".git")
    repo.write("all.yaml", flux("a", "apps/typo"), flux("b", "above/this/folder"))
    assert outcome(repo) == WARNED


def test_a_chart_whose_values_are_not_known_only_warns(repo):
    (repo.root / "all.yaml").unlink()
    chart(repo, "top", as_yaml(TYPO))
    assert outcome(repo) == WARNED
    repo.write("all.yaml", argo("top", path="top"))
    assert outcome(repo) == DENIED


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--mode audit", WARNED),
        ("--mode deny", DENIED),
        ("--mode gitops=warn", WARNED),
        ("--mode gitops=enforce --mode warn", DENIED),
        ("--config .config.yaml --mode warn", PASSED),
    ],
)
def test_the_rules_take_a_mode(repo, flags, expected):
    repo.write(".config.yaml", {"mode": {"gitops": "disabled"}})
    assert outcome(repo, *flags.split()) == expected


def test_the_rules_take_no_other_setting(repo):
    repo.write(".config.yaml", {"exceptions": {"gitops": []}})
    for flags in (["--mode", "gitops=off"], ["--config", ".config.yaml"]):
        done = repo.run("check", ".", *flags)
        assert done.exit_code == 2 and "gitops takes only a mode" in done.output


def test_a_baseline_or_an_annotation_lets_one_object_pass(repo):
    repo.run("check", ".", "--write-baseline", ".baseline.yaml")
    assert outcome(repo, "--baseline", ".baseline.yaml") == PASSED
    metadata = TYPO["metadata"] | {"annotations": {"trimtab.dev/skip": "other, gitops"}}
    repo.write("all.yaml", TYPO | {"metadata": metadata})
    assert outcome(repo) == PASSED
