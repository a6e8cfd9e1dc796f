"""Git's history decides whether a folder that the checkout lacks is missing from a revision."""

import os
import shlex

import pytest

from dev.processes import output_of
from tests.rendering.gitops.test_gitops import argo, flux
from tests.rendering.gitops.test_missing_folders import (
    DENIED,
    PASSED,
    REMOTE,
    WARNED,
    outcome,
    own_source,
)

DELETE = "rm -r apps/web; commit -m delete"
# This adds a commit to main, and returns to the branch that was checked out.
ADVANCE = "checkout main; commit --allow-empty -m later; checkout -"


def git(commands):
    for command in commands.split(";"):
        output_of("git", "-c", "user.name=a", "-c", "user.email=a", *shlex.split(command))


def app(revision, path="apps/web"):
    return argo(path.replace("/", "-"), repoURL=REMOTE, path=path, targetRevision=revision)


@pytest.fixture(autouse=True)
def history(repo, monkeypatch):
    """The branch main has one commit with apps/web, after one without it."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        monkeypatch.delenv(name, raising=False)
    repo.write("apps/other/README.md", "Other")
    git(f"init -b main; remote add origin {REMOTE}; add -A; commit -m first")
    repo.write("apps/web/README.md", "Web")
    git("add -A; commit -m web")


@pytest.fixture
def clone(repo, monkeypatch, tmp_path_factory):
    """Clone the repository with the given flags, and check an Application there."""

    def check(flags, revision, then="status"):
        folder = tmp_path_factory.mktemp("clone")
        git(f"clone {flags} file://{repo.root} {folder}")
        monkeypatch.chdir(folder)
        git(f"remote set-url origin {REMOTE}; {then}")
        repo.write(folder / "all.yaml", app(revision))
        return outcome(repo)

    return check


@pytest.mark.parametrize(
    ("commands", "revision", "expected"),
    [
        (DELETE, "main", DENIED),
        (f"checkout -b prod; {DELETE}", "prod", DENIED),
        # The checkout is a change that deletes the folder.
        (f"checkout -b change; {DELETE}", "main", DENIED),
        (f"checkout -b change; {DELETE}", "HEAD", DENIED),
        (f"branch -m master; checkout -b change; {DELETE}", "", DENIED),
        ("checkout -b change; rm -r apps/web", "refs/heads/main", DENIED),
        (f"checkout --detach; {DELETE}", "main", DENIED),
        (f"checkout -b eu; commit --allow-empty -m eu; checkout -b change; {DELETE}", "eu", DENIED),
        (f"checkout -b change; {DELETE}; {ADVANCE}", "main", WARNED),
        # The revision keeps the folder.
        ("checkout -b eu HEAD~", "main", PASSED),
        ("checkout --detach HEAD~", "main", PASSED),
        ("checkout --orphan eu; reset; clean -fd apps/web; add -A; commit -m eu", "main", PASSED),
        (f"checkout -b staging; {DELETE}", "main", PASSED),
        (f"checkout -b staging; {DELETE}; checkout --detach", "main", PASSED),
        (f"checkout -b staging; {DELETE}; checkout -b change", "HEAD", PASSED),
        (f"branch prod; {DELETE}", "prod", PASSED),
        (f"branch prod; checkout -b change; {DELETE}", "prod", PASSED),
        (f"tag v1; checkout -b change; {DELETE}", "v1", PASSED),
        # The revision lacks the folder too, or is not known.
        (f"{DELETE}; checkout -b staging", "main", DENIED),
        (f"{DELETE}; tag v1", "v1", DENIED),
        (DELETE, "prod", WARNED),
        (DELETE, "--help", WARNED),
        (DELETE, "a\0b", WARNED),
    ],
)
def test_the_history_decides(repo, commands, revision, expected):
    git(commands)
    repo.write("all.yaml", app(revision))
    assert outcome(repo) == expected


def test_a_branch_that_a_source_names_is_no_change_to_main(repo):
    git(f"checkout -b eu; {DELETE}")
    objects = [flux("web", "./apps/web"), own_source(REMOTE)]
    repo.write("all.yaml", *objects)
    assert outcome(repo) == DENIED
    repo.write("all.yaml", *objects, app("eu", "apps/other"))
    assert outcome(repo) == PASSED
    [gap] = repo.check()["passedOver"]
    assert 'this checkout has no folder "./apps/web"' in gap["reason"]


def test_a_link_in_the_revision_may_lead_to_the_folder(repo):
    git("checkout -b prod")
    (repo.root / "linked").symlink_to("apps")
    git("add -A; commit -m link; checkout main")
    repo.write("all.yaml", app("prod", "linked/web"))
    assert outcome(repo) == PASSED


def test_head_is_the_remotes_default_branch(clone):
    git(f"branch trunk; {DELETE}; checkout trunk")
    assert clone("--branch main", "HEAD") == PASSED


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("", DENIED), ("--depth 1", WARNED), ("--depth 1 --no-single-branch", WARNED)],
)
def test_a_clone_shows_only_what_it_has(clone, flags, expected):
    git(f"checkout -b change; {DELETE}; checkout main")
    assert clone(f"--branch change {flags}", "main", "checkout --detach") == expected


@pytest.mark.parametrize("variable", ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"])
@pytest.mark.parametrize(("target", "expected"), [("main", DENIED), ("staging", WARNED)])
def test_ci_names_the_target_of_a_shallow_clone(clone, monkeypatch, variable, target, expected):
    git(f"checkout -b change; {DELETE}; checkout main")
    monkeypatch.setenv(variable, target)
    assert clone("--branch change --depth 1", "main", "checkout --detach") == expected


def test_a_partial_clone_downloads_nothing(repo, monkeypatch, tmp_path_factory):
    git(f"config uploadpack.allowFilter true; checkout -b change; {DELETE}")
    folder = tmp_path_factory.mktemp("clone")
    git(f"clone --filter=tree:0 file://{repo.root} {folder}")
    monkeypatch.chdir(folder)
    repo.write(
        folder / "all.yaml",
        argo("a", repoURL=str(repo.root), path="apps/web", targetRevision="main"),
    )
    [finding] = repo.check()["findings"]
    assert "a revision that Git cannot show here" in finding["message"]


def test_without_git_only_the_branch_that_is_checked_out_is_certain(repo, monkeypatch):
    git(f"{DELETE}; branch prod")
    monkeypatch.setenv("PATH", "")
    for revision, expected in (("HEAD", DENIED), ("prod", WARNED)):
        repo.write("all.yaml", app(revision))
        assert outcome(repo) == expected
