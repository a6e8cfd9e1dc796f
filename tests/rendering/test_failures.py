"""A failed build is reported with its place and its command, and with nothing of its inputs."""

import subprocess

import pytest

from dev.binaries import binary
from dev.trimtab import isolated_environment
from tests.manifests.samples import WEB, as_yaml, chart, kustomization
from tests.objects import OLD_ZONE, deployment, make, spread
from tests.rendering.gitops.test_gitops import argo, release

HELM, KUSTOMIZE = "helm template app", "kubectl kustomize app"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: {{ .Values.a }}\n"
ENVS = {"secretGenerator": [{"name": "a", "envs": ["secret.env"]}]}
# Each case has the command, the files in `app`, and how the tool's own message spells the secret.
CASES = {
    "byte that is not UTF-8": (
        KUSTOMIZE,
        {"kustomization.yaml": ENVS, "secret.env": b"A=hunter2\xff\n"},
        "104 117 110 116",
    ),
    "literal": (
        KUSTOMIZE,
        {"kustomization.yaml": {"secretGenerator": [{"name": "a", "literals": ["hunter2"]}]}},
        "hunter2",
    ),
    "literal under files": (
        KUSTOMIZE,
        {"kustomization.yaml": {"secretGenerator": [{"name": "a", "files": ["a=hunter2"]}]}},
        "hunter2",
    ),
    "patch": (
        KUSTOMIZE,
        {"kustomization.yaml": {"patches": [{"patch": "stringData: {a: hunter2}"}]}},
        "hunter2",
    ),
    "alias in the output": (
        HELM,
        {"templates/all.yaml": SECRET, "values.yaml": "a: '*hunter2'"},
        "hunter2",
    ),
    "alias in the values": (HELM, {"values.yaml": "a: *hunter2"}, "hunter2"),
    "fail": (
        HELM,
        {"templates/all.yaml": "{{ fail .Values.a }}", "values.yaml": "a: hunter2"},
        "hunter2",
    ),
    "schema": (
        HELM,
        {
            "values.schema.json": '{"properties": {"a": {"pattern": "^x"}}}',
            "values.yaml": "a: hunter2",
        },
        "hunter2",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_no_output_quotes_what_the_tool_quotes(repo, case):
    command, files, secret = CASES[case]
    if command == HELM:
        chart(repo, "app", "")
    for name, content in files.items():
        repo.write(f"app/{name}", content)
    tool, *arguments = command.split()
    own = subprocess.run(
        [binary(tool), *arguments], capture_output=True, env=isolated_environment(), timeout=60
    )
    assert secret.encode() in own.stderr
    for output in ("text", "json", "sarif", "html"):
        said = repo.run("check", "app", "-o", output).output
        assert command in said
        assert secret not in said and "hunter2" not in said
    assert secret not in repo.run("fix", "app").output


def test_the_report_names_the_template_and_its_line(repo):
    chart(repo, "app", WEB + '{{ required "give a" .Values.a }}')
    repo.write("my values.yaml", "b: 1")
    [error] = repo.check("app", "--values", "my values.yaml", "-n", "shop")["unreadable"]
    assert error["reason"] == (
        "it was not rendered: helm failed in app/templates/all.yaml:16: a template refuses the "
        "values, with `required` or `fail`. To see its message, run "
        "`helm template app --namespace=shop '--values=my values.yaml'`"
    )


def test_the_command_leaves_out_an_applications_parameters(repo):
    chart(repo, ".chart", "{{ fail .Values.a }}")
    helm = {"parameters": [{"name": "a", "value": "hunter2"}], "values": "b: hunter2"}
    repo.write("app.yaml", argo("shop", path=".chart", helm=helm))
    said = repo.run("check", ".").output
    assert "`helm template .chart --namespace=shop` with the settings that Flux or Argo CD" in said
    assert "hunter2" not in said


@pytest.mark.parametrize("obj", [release("shop", "app"), argo("shop", path="app")])
def test_a_failing_chart_that_an_object_applies_is_one_entry(repo, obj):
    chart(repo, "app", '{{ required "give a" .Values.a }}')
    chart(repo, "app/charts/part", "{{ .Values.b }}", name="part")
    repo.write("app.yaml", obj)
    [entry] = repo.check()["passedOver"]
    assert entry["file"] == "app.yaml"
    assert "helm failed in app/templates/all.yaml:1: a template refuses" in entry["reason"]


def test_fix_does_not_quote_why_an_edit_would_break_a_build(repo):
    pod_spec = {"topologySpreadConstraints": [spread(OLD_ZONE)]}
    repo.write("base/web.yaml", deployment(None, **pod_spec))
    kustomization(repo, "base", "web.yaml")
    path = "/spec/template/spec/topologySpreadConstraints/0/topologyKey"
    patch = as_yaml([{"op": "test", "path": path, "value": OLD_ZONE}])
    repo.write("prod/p.yaml", make("builtin", "PatchTransformer", "p", patch=patch, target={}))
    kustomization(repo, "prod", "../base", transformers=["p.yaml"])
    said = repo.run("fix", ".").output
    assert "no longer build: kubectl failed. To see its message, run" in said
    assert path not in said
