"""Flux's and Argo CD's objects lead to what each cluster gets."""

import pytest

from tests.manifests.samples import REQUEST, WEB, as_yaml, chart, kustomization, seen
from tests.objects import OLD_ZONE, hpa, make, object_metric, service, spread

HERE = "https://git.example/team/fleet.git"
OWN = {"kind": "GitRepository", "name": "flux-system"}
NAMED = WEB.replace("name: web ", "name: {{ .Release.Name }}-{{ .Values.a }}-{{ .Values.b }} ")


def flux(name, path, source=OWN, **spec):
    spec = {"path": path, "sourceRef": source, **spec}
    return make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", spec=spec)


def release(name, chart, source=OWN, **spec):
    spec = {"chart": {"spec": {"chart": chart, "sourceRef": source}}, **spec}
    return make("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "apps", spec=spec)


def argo(name, **source):
    spec = {"source": {"repoURL": HERE, **source}, "destination": {"namespace": name}}
    return make("argoproj.io/v1alpha1", "Application", name, "argocd", spec=spec)


def gaps(report):
    return [each["reason"].partition(": ")[2] for each in report["passedOver"]]


@pytest.fixture(autouse=True)
def remote(repo):
    repo.write(".git/config", '[remote "origin"]\n\turl = git@mirror.example:me/fleet\n')


def test_each_flux_cluster_is_an_environment(repo):
    repo.write("apps/web/all.yaml", f"{as_yaml(hpa(None, object_metric('broker')))}---\n{WEB}")
    kustomization(repo, "apps/web", "all.yaml")
    repo.write("queue/deep/service.yaml", service(None, "broker"))
    for name in ("prod", "test"):
        repo.write(f"clusters/{name}/flux-system/sync.yaml", flux("sync", f"./clusters/{name}"))
        kustomization(repo, f"clusters/{name}/flux-system", "sync.yaml")
        repo.write(f"clusters/{name}/web.yaml", flux("web", "./apps/web", targetNamespace="shop"))
    repo.write("clusters/prod/queue.yaml", flux("queue", "queue", targetNamespace="queue"))
    report = repo.check()
    assert seen(report) == [
        ("object-in-other-namespace", "apps/web/all.yaml", "shop", "clusters/prod: web"),
        ("cpu", "apps/web/all.yaml", "shop", "clusters/prod: web", "clusters/test: web"),
    ]
    assert report["passedOver"] == []
    assert seen(repo.check("clusters/test")) == [
        ("cpu", "apps/web/all.yaml", "shop", "clusters/test: web")
    ]


def test_flux_patches_and_variables_apply(repo):
    repo.write("app/web.yaml", WEB.replace("name: web ", "name: ${app}-${size:=small} ") + REQUEST)
    repo.write("app/hpa.yaml", hpa("shop", object_metric("${unknown}.queue.svc")))
    repo.write(
        "settings/map.yaml", make("v1", "ConfigMap", "vars", "flux-system", data={"app": "shop"})
    )
    path = "/spec/template/spec/topologySpreadConstraints"
    patch = as_yaml([{"op": "add", "path": path, "value": [spread("${key}")]}])
    variables = {
        "substitute": {"key": OLD_ZONE, "size": ""},
        "substituteFrom": [{"kind": "ConfigMap", "name": "vars"}, {"kind": "Secret", "name": "s"}],
    }
    patches = [{"patch": patch, "target": {"kind": "Deployment"}}]
    app = flux("app", "app", patches=patches, postBuild=variables)
    repo.write("cluster/all.yaml", app, flux("settings", "settings"))
    report = repo.check()
    assert [(f["rule"], f["name"]) for f in report["findings"]] == [
        ("rewrite-spread", "shop-small")
    ]
    assert any("${variable}" in each["reason"] for each in report["notChecked"])


def test_a_helm_release_gets_its_values_and_its_chart_is_no_root(repo):
    chart(repo, "charts/web", NAMED)
    sources = [{"kind": "ConfigMap", "name": "more"}, {"kind": "Secret", "name": "keys"}]
    values = make("v1", "ConfigMap", "more", data={"values.yaml": "a: x\nb: z"})
    mine = release("web", "./charts/web", values={"a": "own"}, valuesFrom=sources)
    repo.write("prod/all.yaml", mine, values)
    kustomization(repo, "prod", "all.yaml", namespace="shop")
    report = repo.check()
    assert seen(report) == [("cpu", "charts/web/templates/all.yaml", "shop", "prod: web")]
    assert report["findings"][0]["name"] == "web-own-z"
    assert gaps(report) == ['it was rendered without the values in Secret "keys"']


def test_a_chart_that_is_pointed_to_is_told_what_a_cluster_serves(repo):
    condition = '{{ if .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}'
    chart(repo, "web", f"{condition}\n{WEB}{{{{ end }}}}")
    assert repo.found() == []
    repo.write("release.yaml", release("web", "web"))
    assert repo.found() == [("mutate", "cpu")]


def test_an_artifact_that_is_copied_from_the_repository_is_followed(repo):
    repo.write("apps/prod/web.yaml", WEB)
    copy = [{"from": "@own/apps/**", "to": "@artifact/all/"}]
    spec = {"sources": [OWN | {"alias": "own"}], "artifacts": [{"name": "apps", "copy": copy}]}
    generator = make("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "g", spec=spec)
    source = {"kind": "ExternalArtifact", "name": "apps"}
    repo.write("cluster/all.yaml", generator, flux("apps", "./all/prod", source))
    assert seen(repo.check()) == [("cpu", "apps/prod/web.yaml", "default", "cluster: apps")]


def test_argo_applications_render_each_kind_of_source(repo):
    chart(repo, "chart", NAMED)
    repo.write("chart/prod.yaml", "a: file\nb: file")
    for folder in ("base", "plain", "plain/below"):
        repo.write(f"{folder}/web.yaml", WEB)
    kustomization(repo, "base", "web.yaml", namePrefix="old-")
    helm = {"valueFiles": ["prod.yaml"], "parameters": [{"name": "b", "value": "set"}]}
    repo.write(
        "apps/all.yaml",
        argo("root", path="apps"),
        argo("one", path="chart", helm=helm),
        argo("two", path="base", kustomize={"namePrefix": "new-", "images": ["example/app:2"]}),
        argo("three", path="plain", directory={"recurse": True, "exclude": "{below/*,x}"}),
    )
    report = repo.check("apps")
    assert [(f["namespace"], f["name"], f["file"]) for f in report["findings"]] == [
        ("one", "one-file-set", "chart/templates/all.yaml"),
        ("two", "new-web", "base/web.yaml"),
        ("three", "web", "plain/web.yaml"),
    ]
    assert report["passedOver"] == []


def test_an_application_that_a_chart_makes_is_followed(repo):
    repo.write("web/web.yaml", WEB)
    kustomization(repo, "web", "web.yaml")
    chart(repo, "apps", as_yaml(argo("shop", path="web")).replace("path: web", 'path: {{ "web" }}'))
    assert seen(repo.check()) == [("cpu", "web/web.yaml", "shop", "apps: shop")]


def test_what_cannot_be_followed_is_named(repo, tmp_path_factory):
    repo.write("deploy/web.yaml", WEB)
    other = {"kind": "GitRepository", "name": "other"}
    spec = {"url": "https://git.example/vendor/other"}
    outside = tmp_path_factory.mktemp("outside") / "a.yaml"
    outside.write_text(WEB)
    kustomization(repo, ".greedy", str(outside))
    objects = {
        "not among the inputs": [release("a", "deploy", {"kind": "HelmRepository", "name": "x"})],
        "--fetch downloads": [
            flux("b", "./deploy", other),
            argo("c", chart="redis"),
            argo("d", path="deploy", repoURL=spec["url"]),
        ],
        "outside the repository": [flux("e", "../.."), flux("f", ".greedy")],
        "has no folder": [flux("g", "./typo")],
        "plugin": [argo("h", path="deploy", plugin={})],
        "generators": [make("argoproj.io/v1alpha1", "ApplicationSet", "i")],
    }
    source = make("source.toolkit.fluxcd.io/v1", "GitRepository", "other", spec=spec)
    repo.write("cluster/all.yaml", source, *(each for some in objects.values() for each in some))
    report = repo.check()
    said = sorted(report["passedOver"], key=lambda each: each["line"])
    causes = [cause for cause, some in objects.items() for _ in some]
    assert all(cause in each["reason"] for cause, each in zip(causes, said, strict=True))
    assert (seen(report), report["status"]) == (
        [
            ("missing-folder", "cluster/all.yaml", "flux-system"),
            ("cpu", "deploy/web.yaml", "default"),
        ],
        0,
    )


def test_pointers_that_lead_to_each_other_end(repo):
    repo.write("a/all.yaml", f"{as_yaml(flux('b', 'b'))}---\n{WEB}")
    repo.write("b/all.yaml", flux("a", "a"))
    assert repo.found() == [("mutate", "cpu")]
