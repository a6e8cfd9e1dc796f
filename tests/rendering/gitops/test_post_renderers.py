"""A HelmRelease is checked as its `postRenderers` leave it."""

import pytest

from tests.manifests.samples import REQUEST, WEB, as_yaml, chart
from tests.rendering.gitops.test_gitops import gaps, release
from tests.rendering.gitops.test_gitops_fields import names, with_one_field_replaced

TEMPLATE = "web/templates/all.yaml"
RESOURCES = "/spec/template/spec/containers/0/resources"
BOTH = f"{WEB}---\n{WEB.replace('name: web ', 'name: api ')}"


def operation(op, path, value=None, name="web"):
    patch = as_yaml([{"op": op, "path": path, "value": value}])
    return {"patches": [{"patch": patch, "target": {"kind": "Deployment", "name": name}}]}


def check(repo, template, *renderers, **spec):
    chart(repo, "web", template)
    renderers = [{"kustomize": each} for each in renderers]
    repo.write("all.yaml", release("shop", "web", postRenderers=renderers, **spec))
    return repo.check()


def test_a_patch_removes_a_finding_and_other_objects_keep_their_line(repo):
    report = check(repo, BOTH, {"patches": [{"patch": WEB + REQUEST}]})
    [finding] = report["findings"]
    assert (finding["name"], finding["file"], gaps(report)) == ("api", TEMPLATE, [])
    assert finding in check(repo, BOTH)["findings"]


def test_a_finding_that_a_patch_causes_points_to_the_release(repo):
    [finding] = check(repo, WEB + REQUEST, operation("remove", RESOURCES))["findings"]
    assert (finding["rule"], finding["file"]) == ("cpu", "all.yaml")
    assert finding["message"].endswith(f'(From "{TEMPLATE}".)')


def test_they_run_in_order_and_may_rename_or_delete(repo):
    delete = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, $patch: delete}"
    first = operation("replace", "/metadata/name", "a")
    second = operation("replace", "/metadata/name", "b", name="a")
    assert names(check(repo, BOTH, first, second, {"patches": [{"patch": delete}]})) == ["b"]


@pytest.mark.parametrize(("tag", "failures"), [("2", 0), ("3", 1)])
def test_images_are_replaced(repo, tag, failures):
    images = {"images": [{"name": "example/app", "newName": "own", "newTag": tag}]}
    test = operation("test", "/spec/template/spec/containers/0/image", "own:2")
    report = check(repo, WEB, images, test)
    assert gaps(report) == ["it was not rendered: kustomize failed on its postRenderers"] * failures


@pytest.mark.parametrize(("strategy", "expected"), [(None, []), ("nohooks", ["web"])])
def test_the_strategy_decides_whether_hooks_are_patched(repo, strategy, expected):
    hook = WEB.replace("  name: web ", "  annotations: {helm.sh/hook: pre-install}\n  name: web ")
    patch = operation("add", RESOURCES, {"requests": {"cpu": "1"}})
    report = check(repo, hook, patch, postRenderStrategy=strategy)
    assert (names(report), gaps(report)) == (expected, [])


def test_a_patch_cannot_name_a_file(repo):
    file = repo.write(".patch.yaml", WEB + REQUEST)
    report = check(repo, WEB, {"patches": [{"path": "../" * 9 + str(file)}]})
    assert gaps(report) == ["it was not rendered: kustomize failed on its postRenderers"]


@pytest.mark.parametrize("wrong", [7, [["a"]]])
def test_no_field_of_the_wrong_type_ends_the_run(repo, wrong):
    chart(repo, "web", WEB)
    settings = operation("remove", "/spec/selector") | {"images": [{"name": "a"}]}
    variants = with_one_field_replaced([{"kustomize": settings}], wrong)
    repo.write("all.yaml", *(release("a", "web", postRenderers=each) for each in variants))
    assert repo.check()["passedOver"]
