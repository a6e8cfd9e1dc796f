"""Each field of a Flux or Argo CD object is followed, or is reported as left out."""

import hashlib

import pytest

from tests.manifests.samples import REQUEST, WEB, as_yaml, chart, kustomization, seen
from tests.objects import hpa, make, service
from tests.rendering.gitops.test_gitops import HERE, NAMED, argo, flux, gaps, release, remote  # noqa: F401
from webhook.manifests.boundary import Boundary
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.kustomization import Kustomization
from webhook.rendering.references import ReferenceScanner

SECRET, SETTINGS = {"kind": "Secret", "name": "s"}, {"kind": "ConfigMap", "name": "m"}


def names(report):
    return sorted(each["name"] for each in report["findings"] if each["rule"] == "cpu")


def with_spec(obj, **spec):
    return obj | {"spec": obj["spec"] | spec}


def application_set(generator, name, path, **spec):
    template = argo(name, path=path)
    spec = {"generators": [generator], "template": template, **spec}
    return make("argoproj.io/v1alpha1", "ApplicationSet", "all", "argocd", spec=spec)


def test_a_long_release_name_ends_with_its_hash(repo):
    chart(repo, "web", WEB.replace("name: web ", "name: {{ .Release.Name }} "))
    repo.write("all.yaml", release("b" * 30, "web", targetNamespace="a" * 30))
    full = f"{'a' * 30}-{'b' * 30}"
    assert names(repo.check()) == [f"{full[:40]}-{hashlib.sha256(full.encode()).hexdigest()[:12]}"]


def test_values_files_replace_the_charts_own(repo):
    chart(repo, "web", NAMED.replace(".Values.b", '.Values.b | default "none"'))
    repo.write("web/values.yaml", "a: own\nb: own")
    repo.write("web/prod.yaml", "a: prod")
    own = release("web", "web")
    own["spec"]["chart"]["spec"]["valuesFiles"] = ["web/prod.yaml"]
    repo.write("all.yaml", own)
    assert names(repo.check()) == ["web-prod-none"]


def test_helms_tests_count_only_where_they_are_run(repo):
    chart(
        repo, "web", WEB.replace("  name: web ", "  annotations: {helm.sh/hook: test}\n  name: a ")
    )
    repo.write("all.yaml", release("web", "web"), argo("web", path="web"))
    assert names(repo.check()) == []
    repo.write("all.yaml", release("web", "web", test={"enable": True}))
    assert names(repo.check()) == ["a"]


def test_a_root_may_read_a_file_elsewhere_in_the_repository(repo):
    repo.write("shared/web.yaml", WEB)
    kustomization(repo, "prod", "../shared/web.yaml")
    report = repo.check("prod")
    assert (names(report), report["passedOver"]) == (["web"], [])
    assert "LoadRestrictionsNone" in report["notes"][0]


def test_a_root_that_holds_the_object_that_applies_it_is_built_once(repo):
    repo.write("web/web.yaml", WEB)
    repo.write("prod/all.yaml", flux("sync", "prod"), flux("web", "web"))
    kustomization(repo, "prod", "all.yaml")
    report = repo.check("prod")
    assert (names(report), report["summary"]["objects"]) == (["web"], 3)


@pytest.mark.parametrize(
    ("sources", "secret_keys", "name", "undefined", "gap"),
    [
        ([SETTINGS], None, "shop-small", ["${zone}"], None),
        ([SETTINGS, SECRET], None, "shop-${size}", [], "${size}, ${zone}"),
        ([SETTINGS, SECRET], ["zone"], "shop-small", [], "${zone}"),
        ([SETTINGS, SECRET], ["app"], "${app}-small", ["${zone}"], "${app}"),
        ([SECRET, SETTINGS], ["app", "zone"], "shop-small", [], "${zone}"),
        ([], None, "${app}-${size:=small}", [], None),
    ],
)
def test_a_variable_is_known_unknown_or_undefined(repo, sources, secret_keys, name, undefined, gap):
    web = WEB.replace("name: web ", "name: ${app}-${size:=small} ")
    repo.write("app/web.yaml", web.replace("app:1", "app:${zone}-$${kept}"))
    repo.write("app/secret.yaml", make("v1", "Secret", "a", stringData={"a": "${hunter2}"}))
    objects = [make("v1", "ConfigMap", "m", "flux-system", data={"app": "shop"})]
    if secret_keys:
        data = dict.fromkeys(secret_keys, "hunter2")
        objects.append(make("v1", "Secret", "s", "flux-system", stringData=data))
    repo.write(
        "cluster/all.yaml", flux("app", "app", postBuild={"substituteFrom": sources}), *objects
    )
    report = repo.check()
    assert names(report) == [name]
    messages = [f["message"] for f in report["findings"] if f["rule"] == "undefined-variable"]
    assert [message.split()[2].rstrip(",") for message in messages] == undefined
    assert gaps(report) == ([f"it was rendered without the value of {gap}"] if gap else [])
    assert "hunter2" not in str(report)


def test_a_variable_that_a_parent_adds_is_not_undefined(repo):
    repo.write("web/web.yaml", WEB.replace("name: web ", "name: ${a}-${b} "))
    repo.write("apps/web.yaml", flux("web", "web", postBuild={"substitute": {"a": "own"}}))
    kustomization(repo, "apps", "web.yaml")
    patch = "- {op: add, path: /spec/postBuild/substitute/b, value: added}"
    patches = [{"patch": patch, "target": {"kind": "Kustomization"}}]
    repo.write("cluster/apps.yaml", flux("apps", "apps", patches=patches))
    assert [each["name"] for each in repo.check()["findings"]] == ["own-added"]
    assert repo.found("apps") == [("mutate", "cpu")]


def test_a_null_in_the_values_removes_a_default(repo):
    chart(repo, "web", NAMED.replace(".Values.b", '.Values.b | default "none"'))
    repo.write("web/values.yaml", "a: own\nb: own")
    helm = {"valuesObject": {"b": None}}
    generated = application_set({"list": {"elements": [{"a": "b"}]}}, "set", "web")
    generated["spec"]["template"]["spec"]["source"]["helm"] = helm
    own = release("flux", "web", values={"b": None})
    repo.write("all.yaml", own, argo("argo", path="web", helm=helm, plugin=None), generated)
    assert names(repo.check()) == ["argo-own-none", "flux-own-none", "set-own-none"]


@pytest.mark.parametrize(("text", "name"), [("12", "int64-12"), ("'12'", "string-12")])
def test_a_quoted_value_for_a_target_path_is_a_string(repo, text, name):
    chart(repo, "web", WEB.replace("name: web ", "name: {{ kindOf .Values.a }}-{{ .Values.a }} "))
    own = release("web", "web", valuesFrom=[SETTINGS | {"valuesKey": "a", "targetPath": "a"}])
    repo.write("all.yaml", own, make("v1", "ConfigMap", "m", "apps", data={"a": text}))
    assert names(repo.check()) == [name]


def test_values_do_not_come_from_a_namesake_in_another_namespace(repo):
    chart(repo, "web", NAMED)
    other = make("v1", "ConfigMap", "m", "other", data={"values.yaml": "b: wrong"})
    repo.write("all.yaml", release("web", "web", valuesFrom=[SETTINGS], values={"a": 1}), other)
    report = repo.check()
    assert names(report) == ["web-1-"]
    assert gaps(report) == ['it was rendered without the values in ConfigMap "m"']


def test_an_image_override_replaces_the_kustomizations_own(repo):
    repo.write("web/web.yaml", WEB)
    kustomization(repo, "web", "web.yaml", images=[{"name": "example/app", "newName": "own"}])
    overrides = {"images": [{"name": "example/app", "newName": "other"}]}
    scanner = ReferenceScanner(Boundary(["."]))
    builder = Kustomization(str(repo.root / "web"), scanner, Downloads(False), None, overrides)
    [web] = builder.run({}).manifests
    assert web.object["spec"]["template"]["spec"]["containers"][0]["image"] == "other:1"


def test_a_variable_loses_its_line_breaks(repo):
    repo.write("web/web.yaml", WEB.replace("name: web ", "name: ${a}-web "))
    repo.write("all.yaml", flux("web", "web", postBuild={"substitute": {"a": "shop\n"}}))
    assert names(repo.check()) == ["shop-web"]


def test_a_login_in_the_clusters_address_is_not_shown(repo):
    repo.write("web/web.yaml", WEB)
    destination = {"server": "https://me:hunter2@prod.example"}
    repo.write("all.yaml", with_spec(argo("web", path="web"), destination=destination))
    assert seen(repo.check())[0][3] == ". for https://prod.example: web"


def test_a_chart_for_another_version_of_kubernetes_is_named_as_the_cause(repo):
    chart(repo, "web", WEB, kubeVersion=">=1.99.0")
    assert "--kubernetes-version" in gaps(repo.check())[0]


def test_a_submodule_that_is_not_checked_out_is_named(repo):
    repo.write(".gitmodules", "path = apps/web")
    (repo.root / "apps/web").mkdir(parents=True)
    repo.write("all.yaml", argo("web", path="apps", directory={"recurse": True}))
    assert gaps(repo.check()) == ["it was rendered without the submodule apps/web"]


@pytest.mark.parametrize(("folders", "count"), [(["apps"], 0), (["apps/other"], 1)])
def test_a_folder_outside_a_sources_sparse_checkout_is_named(repo, folders, count):
    repo.write("apps/web/web.yaml", WEB)
    spec = {"url": HERE, "sparseCheckout": folders}
    source = make("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", spec=spec)
    repo.write("all.yaml", flux("web", "./apps/web"), source)
    assert ["sparseCheckout" in gap for gap in gaps(repo.check())] == [True] * count


@pytest.mark.parametrize("is_ignored", [True, False])
def test_a_missing_component_fails_the_build_unless_it_is_ignored(repo, is_ignored):
    repo.write("web/web.yaml", WEB)
    kustomization(repo, "web", "web.yaml")
    kustomization(repo, "part", kind="Component", nameSuffix="-part")
    settings = {"components": ["../part", "../gone"], "ignoreMissingComponents": is_ignored}
    repo.write("all.yaml", flux("a", "web", **settings), argo("b", path="web", kustomize=settings))
    report = repo.check("all.yaml")
    assert len(gaps(report)) == (0 if is_ignored else 2)
    assert set(names(report)) == ({"web-part"} if is_ignored else set())


@pytest.mark.parametrize(
    ("options", "rule", "is_quiet"),
    [
        (["RespectIgnoreDifferences=true"], {"jsonPointers": ["/spec/replicas"]}, True),
        (["RespectIgnoreDifferences=true"], {"jqPathExpressions": [".spec.replicas"]}, True),
        (
            ["RespectIgnoreDifferences=true"],
            {"jsonPointers": ["/spec/replicas"], "name": "x"},
            False,
        ),
        ([], {"jsonPointers": ["/spec/replicas"]}, False),
    ],
)
def test_replicas_that_a_sync_keeps_do_not_fight_an_hpa(repo, options, rule, is_quiet):
    web = WEB.replace("  selector:", "  replicas: 2\n  selector:") + REQUEST
    repo.write("web/all.yaml", f"{as_yaml(hpa(None))}---\n{web}")
    ignored = [{"group": "apps", "kind": "Deployment", **rule}]
    app = argo("shop", path="web")
    repo.write(
        "a.yaml", with_spec(app, ignoreDifferences=ignored, syncPolicy={"syncOptions": options})
    )
    assert repo.found() == ([] if is_quiet else [("warn", "in-manifest")])


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (["env/*.yaml"], "shop-2-1"),
        (["env/**/*.yaml"], "shop-2-deep"),
        (["env/1.yaml", "env/*.yaml", "/web/env/2.yaml"], "shop-2-1"),
        (["env/2.yaml", "env/*.yaml"], "shop-1-1"),
        (["env/1.yaml", "$ARGOCD_APP_NAME.yaml"], "shop-app-1"),
    ],
)
def test_value_files_take_globs_and_build_variables(repo, files, name):
    chart(repo, "web", NAMED)
    contents = {"env/1": "a: 1\nb: 1", "env/2": "a: 2", "env/0/x": "b: deep", "shop": "a: app"}
    for file, content in contents.items():
        repo.write(f"web/{file}.yaml", content)
    repo.write("app.yaml", argo("shop", path="web", helm={"valueFiles": files}))
    assert names(repo.check()) == [name]


def test_helm_gets_the_namespace_and_capabilities_of_the_application(repo):
    name = "{{ .Release.Namespace }}-{{ .Capabilities.KubeVersion.Minor }}-"
    name += '{{ .Capabilities.APIVersions.Has "example.com/v1" }}'
    chart(repo, "web", WEB.replace("name: web ", f"name: {name} "))
    helm = {"namespace": "other", "kubeVersion": "1.29.0", "apiVersions": ["example.com/v1"]}
    repo.write("app.yaml", argo("shop", path="web", helm=helm))
    [finding] = repo.check(".", "--kubernetes-version", "1.33")["findings"]
    assert (finding["namespace"], finding["name"]) == ("shop", "other-29-true")


@pytest.mark.parametrize("in_templates", [True, False])
def test_labels_reach_pod_templates_only_if_asked(repo, in_templates):
    front = service(None, "web")
    front["spec"] = {"selector": {"app": "web", "tier": "front"}, "ports": [{"port": 80}]}
    repo.write("web/all.yaml", f"{as_yaml(front)}---\n{WEB}{REQUEST}")
    kustomization(repo, "web", "all.yaml")
    settings = {"commonLabels": {"tier": "front"}, "labelWithoutSelector": True}
    settings["labelIncludeTemplates"] = in_templates
    repo.write(
        "app.yaml", argo("shop", path="web", kustomize=settings, directory={"recurse": False})
    )
    assert bool(repo.found(".", "--complete")) != in_templates


def test_the_last_source_wins(repo):
    repo.write("bare/web.yaml", WEB)
    repo.write("sized/web.yaml", WEB + REQUEST)
    for order, expected in ((("bare", "sized"), []), (("sized", "bare"), ["web"])):
        sources = [{"repoURL": HERE, "path": path} for path in order]
        repo.write("app.yaml", with_spec(argo("shop"), sources=sources))
        assert names(repo.check()) == expected


DIRECTORIES = [{"path": "apps/*"}, {"path": "apps/old", "exclude": True}]
GIT = {"git": {"repoURL": HERE, "revision": "HEAD", "directories": DIRECTORIES}}
LIST = {"list": {"elements": [{"app": {"name": "one"}}, {"app": {"name": "two"}}]}}


@pytest.mark.parametrize(
    "applications",
    [
        application_set(GIT, "{{path.basename}}", "{{ path }}"),
        application_set(GIT, "{{index .path.segments 1}}", "{{.path.path}}", goTemplate=True),
        application_set(LIST, "{{app.name}}", "apps/{{app.name}}"),
        application_set(LIST, "{{ .app.name }}", "apps/{{ .app.name }}", goTemplate=True),
    ],
)
def test_an_application_set_is_expanded(repo, applications):
    for name in ("one", "two", "old", ".hidden"):
        repo.write(f"apps/{name}/web.yaml", WEB)
    repo.write("sets/all.yaml", applications)
    report = repo.check("sets")
    assert seen(report) == [
        ("cpu", f"apps/{name}/web.yaml", name, f"sets: {name}") for name in ("one", "two")
    ]
    assert report["passedOver"] == []


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (flux("a", "web", patchesJson6902=[{}]), "its patchesJson6902"),
        (flux("a", "web", postBuild={"fieldOfTomorrow": 1}), "its postBuild.fieldOfTomorrow"),
        (
            release("a", "chart", postRenderers=[{"kustomize": {"patchesJson6902": [{}]}}]),
            "its kustomize.patchesJson6902",
        ),
        (release("a", "chart", valuesFrom=[SECRET | {"optional": True}]), 'Secret "s"'),
        (argo("a", path="chart", helm={"fileParameters": [{}]}), "its helm.fileParameters"),
        (argo("a", path="web", kustomize={"version": "v3"}), "its kustomize.version"),
        (argo("own", path="web"), ".argocd-source-own.yaml"),
        (argo("a", path="web", helm={"releaseName": "a"}), "settings for helm"),
        (application_set({"clusters": {}}, "a", "web"), "clusters in its generators"),
        (application_set(LIST | {"selector": {}}, "a", "web"), "selector in its generators"),
        (application_set(LIST, "a", "web", templatePatch="a: b"), "its templatePatch"),
        (application_set(LIST, "{{ upper .a }}", "web", goTemplate=True), "its Go template"),
    ],
)
def test_a_field_that_is_not_followed_is_named(repo, obj, words):
    chart(repo, "chart", WEB)
    repo.write("web/web.yaml", WEB)
    repo.write("web/.argocd-source-own.yaml", "{}")
    kustomization(repo, "web", "web.yaml")
    repo.write("all.yaml", obj)
    [gap] = gaps(repo.check("all.yaml"))
    assert words in gap


def test_a_chart_that_another_charts_application_applies_is_reported_once(repo):
    chart(repo, "top", as_yaml(argo("middle", path="middle")))
    chart(repo, "middle", as_yaml(argo("last", chart="redis")))
    [gap] = gaps(repo.check())
    assert "--fetch" in gap


def test_a_release_name_that_helm_refuses_is_named_as_the_cause(repo):
    chart(repo, "web", WEB)
    repo.write("all.yaml", release("web", "web", releaseName="My Shop"))
    assert "the release's name is not valid" in gaps(repo.check())[0]


def with_one_field_replaced(value, wrong):
    yield wrong
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for replaced in with_one_field_replaced(value[key], wrong):
                copy = value.copy()
                copy[key] = replaced
                yield copy


@pytest.mark.parametrize("wrong", [None, 7, "a\0/[", "x" * 300, [["a"]], {"a": {"b": 1}}])
def test_no_field_of_the_wrong_type_ends_the_run(repo, monkeypatch, wrong):
    monkeypatch.setenv("PATH", "")  # The fields are read before any program is run.
    chart(repo, "chart", WEB)
    kustomization(repo, "web")
    helm = {"valueFiles": ["*.yaml", "$a/b"], "parameters": [{"name": "a", "value": "$b"}]}
    parts = {"components": ["a"], "ignoreMissingComponents": True}
    variables = {"substitute": {"a": "b"}, "substituteFrom": [SECRET]}
    objects = [
        flux("a", "web", postBuild=variables, commonMetadata={"labels": {"a": "b"}}, **parts),
        release("a", "chart", valuesFrom=[SETTINGS], install={"crds": "Skip"}),
        release("a", "", chartRef={"kind": "OCIRepository", "name": "a"}),
        argo("a", path="chart", helm=helm),
        argo("a", path="web", kustomize=parts | {"images": ["a"], "commonLabels": {"a": "b"}}),
        application_set(GIT, "{{path.basename}}", "{{path}}"),
        application_set(LIST, "{{.app.name}}", "web", goTemplate=True),
    ]
    specs = ((obj, spec) for obj in objects for spec in with_one_field_replaced(obj["spec"], wrong))
    repo.write("all.yaml", *(obj | {"spec": spec} for obj, spec in specs))
    assert repo.check("all.yaml")["passedOver"]
