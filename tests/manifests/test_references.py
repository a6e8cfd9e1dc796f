"""What `check` makes of a reference to nothing, given what the files say of namespaces."""

import json

import pytest

from tests.manifests.samples import chart
from tests.objects import container, deployment, make


def reader(namespace):
    app = container(requests={"cpu": "1"}) | {"envFrom": [{"secretRef": {"name": "login"}}]}
    made = deployment("shop", containers=[app])
    made["metadata"] = {"name": "web"} | ({"namespace": namespace} if namespace else {})
    return made


def login(namespace, name="login"):
    made = make("v1", "Secret", name, stringData={"password": "hunter2"})
    made["metadata"] |= {"namespace": namespace} if namespace else {}
    return made


def rules(report):
    return [each["rule"] for each in report["findings"]]


@pytest.mark.parametrize(("own", "other"), [("shop", "lab"), ("shop", "default"), ("default", "a")])
def test_a_namesake_in_another_written_namespace_is_a_finding(repo, own, other):
    repo.write("app.yaml", reader(own), login(other))
    assert rules(repo.check(".")) == ["other-namespace"]


@pytest.mark.parametrize(("own", "other"), [("shop", None), (None, "shop")])
def test_files_that_name_no_namespace_may_be_applied_to_the_other(repo, own, other):
    repo.write("app.yaml", reader(own), login(other))
    assert rules(repo.check(".")) == []
    assert rules(repo.check(".", "--complete")) == ["other-namespace"]
    assert rules(repo.check(".", "--complete", "-n", "shop")) == []
    assert rules(repo.check(".", "-n", "other")) == ["other-namespace"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("Secret", "login", []),
        ("Secret", '"login"', []),
        ("Secret", "login-{{ .Values.suffix }}", ["stale-name"]),
        ("ConfigMap", "login", ["stale-name"]),
    ],
)
def test_a_chart_that_was_not_rendered_may_make_what_it_names(repo, kind, name, expected, newline):
    repo.write("web/app.yaml", reader("shop"), login("shop", "old-login"))
    lines = ["apiVersion: v1", f"kind: {kind}", "metadata:", "  labels: {{ .Values.labels }}"]
    template = newline.join([*lines, f"  name: {name}", ""]).encode()
    needs = [{"name": "db", "version": "1.0.0", "repository": "https://charts.invalid"}]
    chart(repo, "keys", template, dependencies=needs)
    report = repo.check(".")
    assert [each["file"] for each in report["passedOver"]] == ["keys/Chart.yaml"]
    assert rules(report) == expected


def test_each_use_of_a_wrong_name_on_one_line_is_shown_with_its_own_place(repo):
    web = reader("shop")
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] *= 3
    repo.write("web.json", json.dumps(web).encode())
    repo.write("login.yaml", login("shop", "logn"))
    text = repo.run("check", ".").stdout
    assert text.count("there is no Secret") == 1
    assert [text.count(f"envFrom[{index}]") for index in range(3)] == [1, 1, 1]


def test_no_policy_can_read_a_secret_through_its_view(repo):
    secret = login("shop", "logn")
    secret["metadata"]["annotations"] = {"copy": "hunter2"}
    repo.write("app.yaml", reader("shop"), secret)
    repo.write(
        ".mine.yaml",
        """
        apiVersion: trimtab.dev/v1alpha1
        kind: Policy
        metadata: {name: peek}
        spec:
          views:
            secret: {kinds: [Secret]}
            workload: {fields: {login: {at: "podSpec.containers[*].envFrom[*].secretRef.name"}}}
          relations: [{from: workload.login, names: secret}]
          rules: [{name: show, any: {found: workload.nearSecrets()}, warn: "${found}"}]
        """,
    )
    report = repo.check("app.yaml", "--policies", ".mine.yaml")
    (shown,) = [each["message"] for each in report["findings"] if each["rule"] == "show"]
    assert "logn" in shown and "hunter2" not in str(report)
