"""`check --fetch` downloads charts and bases, here from servers on loopback."""

import io
import os
import signal
import socket
import sys
import tarfile
import threading

import pytest

from dev.binaries import binary
from dev.processes import Process, free_port, output_of
from tests.manifests.samples import REQUEST, WEB, as_yaml, chart, kustomization, seen
from tests.objects import OLD_ZONE, make
from tests.rendering.fetch.servers import Upstream
from tests.rendering.gitops.test_gitops import NAMED, argo, flux, gaps, release
from tests.repository import Repository
from webhook.rendering.fetch import process

SOURCES = "source.toolkit.fluxcd.io/v1"
VERSIONED = WEB.replace("name: web ", 'name: v{{ .Chart.Version | replace "." "" }} ')
SPREAD = """\
      {{- with .Values.key }}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: {{ . }}, whenUnsatisfiable: DoNotSchedule,
           labelSelector: {matchLabels: {app: web}}}
      {{- end }}
"""


@pytest.fixture
def upstream(repo, tmp_path_factory, monkeypatch):
    for program in ("helm", "helm3/helm", "crane"):
        binary(program)
    repo.write(".git/config", '[remote "origin"]\n\turl = git@mirror.example:me/fleet\n')
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    with Upstream(tmp_path_factory.mktemp("upstream")) as server:
        yield server


@pytest.fixture(params=["helm", "helm3/helm"])
def each_helm(request, repo, monkeypatch):
    folder = os.path.dirname(binary(request.param))
    monkeypatch.setenv("PATH", os.pathsep.join([folder, os.environ["PATH"]]))


def from_repository(url, name="web", version="1.0.0", chart="web", **spec):
    """A HelmRelease and its HelmRepository."""
    own = release(name, chart, {"kind": "HelmRepository", "name": name}, **spec)
    own["spec"]["chart"]["spec"]["version"] = version
    return own, make(SOURCES, "HelmRepository", name, "apps", spec={"url": url})


def fetched(repo):
    return repo.check(".", "--fetch")


def names(report):
    return sorted(each["name"] for each in report["findings"])


def test_a_release_is_judged_only_with_the_flag_and_then_from_the_cache(repo, upstream, each_helm):
    upstream.publish("web", NAMED)
    repo.write("all.yaml", *from_repository(f"{upstream.url}/charts", values={"a": 1, "b": 2}))
    report = repo.check()
    assert "--fetch" in gaps(report)[0]
    assert (report["findings"], upstream.requests) == ([], [])
    report = fetched(repo)
    [finding] = report["findings"]
    assert (finding["name"], finding["file"], finding["line"]) == ("web-1-2", "all.yaml", 1)
    assert "web/templates/all.yaml" in finding["message"]
    assert report["passedOver"] == []
    upstream.requests.clear()
    assert (fetched(repo), upstream.requests) == (report, [])
    assert repo.check()["findings"] == []


def test_post_renderers_patch_a_download_but_not_its_crds_folder(repo, upstream, each_helm):
    in_crds = {"crds/all": WEB.replace("name: web ", "name: crd ")}
    upstream.publish("web", WEB, **in_crds)
    patches = [{"patch": WEB + REQUEST, "target": {"kind": "Deployment"}}]
    renderers = [{"kustomize": {"patches": patches}}]
    repo.write("all.yaml", *from_repository(f"{upstream.url}/charts", postRenderers=renderers))
    report = fetched(repo)
    assert (names(report), gaps(report)) == (["crd"], [])


def test_a_range_is_resolved_again_in_each_run(repo, upstream):
    repo.write("all.yaml", *from_repository(f"{upstream.url}/charts", version="1.x"))
    for version in ("1.0.0", "1.1.0"):
        upstream.publish("web", VERSIONED, version)
        assert names(fetched(repo)) == ["v" + version.replace(".", "")]


def test_one_name_and_version_in_two_repositories_are_two_charts(repo, upstream):
    for name in ("one", "two"):
        upstream.publish("web", WEB.replace("name: web ", f"name: {name} "), under=name)
        repo.write("all.yaml", *from_repository(f"{upstream.url}/{name}"))
        assert names(fetched(repo)) == [name]


def test_what_the_teams_values_bring_about_comes_first(repo, upstream):
    upstream.publish("web", WEB + SPREAD, values={"key": OLD_ZONE})
    upstream.publish("own", WEB.replace("web", "own") + REQUEST + SPREAD.replace("web", "own"))
    url = f"{upstream.url}/charts"
    own = from_repository(url, "own", chart="own", values={"key": OLD_ZONE})
    repo.write("all.yaml", *from_repository(url), *own)
    text = repo.run("check", ".", "--fetch").output
    assert text.index("Deployment apps/own") < text.index("Deployment apps/web")
    by_default = {(f["name"], "default values" in f["message"]) for f in fetched(repo)["findings"]}
    assert by_default == {("own", False), ("web", True)}


def test_only_the_version_that_an_overlay_chooses_is_downloaded(repo, upstream):
    upstream.publish("web", VERSIONED, "1.0.0")
    upstream.publish("web", VERSIONED, "2.0.0")
    own, source = from_repository(f"{upstream.url}/charts")
    repo.write("base/web.yaml", own)
    repo.write("sources/web.yaml", source)
    patch = "- {op: add, path: /spec/chart/spec/version, value: 2.0.0}"
    patches = [{"patch": patch, "target": {"kind": "HelmRelease"}}]
    repo.write("cluster/all.yaml", flux("web", "base", patches=patches), flux("all", "sources"))
    report = fetched(repo)
    assert seen(report) == [("cpu", "base/web.yaml", "apps", "cluster: web")]
    assert upstream.requests == ["/charts/index.yaml", "/charts/web-2.0.0.tgz"]


def test_charts_come_from_a_registry_by_tag_range_or_digest(repo, upstream, each_helm, tmp_path):
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = [binary("crane"), "registry", "serve", f"--address={address}"]
    registry = Process(command, tmp_path / "registry.log")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    template = WEB.replace("name: web ", "name: {{ .Release.Name }}-{{ .Chart.Version }} ")
    try:
        registry.wait_until(listens)
        for version in ("1.0.0", "1.1.0"):
            archive = str(upstream.publish("web", template, version))
            output_of(binary("helm"), "push", "--plain-http", archive, f"oci://{address}/team")
        digest = output_of(binary("crane"), "digest", f"{address}/team/web:1.0.0")
        for key, value in {"tag": "1.0.0", "semver": "1.x", "digest": digest}.items():
            spec = {"url": f"oci://{address}/team/web", "insecure": True, "ref": {key: value}}
            own = release(key, "")
            own["spec"] = {"chartRef": {"kind": "OCIRepository", "name": key}}
            repo.write(f"{key}.yaml", own, make(SOURCES, "OCIRepository", key, "apps", spec=spec))
        own, source = from_repository(f"oci://{address}/team")
        source["spec"] |= {"type": "oci", "insecure": True}
        repo.write("web.yaml", own, source)
        assert names(fetched(repo)) == ["digest-1.0.0", "semver-1.1.0", "tag-1.0.0", "web-1.0.0"]
        own["spec"]["chart"]["spec"]["version"] = "latest"
        repo.write(".latest.yaml", own, source)
        assert "only a version or a range" in gaps(repo.check(".latest.yaml", "--fetch"))[0]
    finally:
        registry.stop()
    report = fetched(repo)
    assert names(report) == ["digest-1.0.0", "tag-1.0.0", "web-1.0.0"]
    assert gaps(report) == [
        f'chart "web" 1.x from {address} could not be downloaded: the server cannot be reached'
    ]


def test_values_files_come_from_the_chart_this_repository_or_a_url(repo, upstream):
    upstream.publish("web", NAMED, values={"a": "default", "b": "default"}, prod={"a": "prod"})
    upstream.files.write("more.yaml", "b: url")
    url = f"{upstream.url}/charts"
    own, source = from_repository(url)
    own["spec"]["chart"]["spec"]["valuesFiles"] = ["prod.yaml"]
    own["spec"]["values"] = {"b": "inline"}
    repo.write("flux.yaml", own, source)
    repo.write("values/one.yaml", "b: here")
    for name, file in {"one": "$own/values/one.yaml", "two": f"{upstream.url}/more.yaml"}.items():
        helm = {"valueFiles": ["prod.yaml", file]}
        app = argo(name, repoURL=url, chart="web", targetRevision="1.0.0", helm=helm)
        ref = {"repoURL": f"{upstream.url}/fleet.git", "ref": "own"}
        app["spec"]["sources"] = [app["spec"].pop("source"), ref]
        repo.write(f"{name}.yaml", app)
    assert names(fetched(repo)) == ["one-prod-here", "two-prod-url", "web-prod-inline"]


def test_a_dependency_is_downloaded_at_its_locked_version(repo, upstream, each_helm):
    upstream.publish("web", VERSIONED, "1.0.0")
    upstream.publish("web", VERSIONED, "1.1.0")
    dependency = {"name": "web", "version": "1.x", "repository": f"{upstream.url}/charts"}
    chart(repo, "apps/web", "", name="web", dependencies=[dependency | {"alias": "shop"}])
    repo.write("apps/web/Chart.lock", {"dependencies": [dependency | {"version": "1.0.0"}]})
    assert "--fetch" in gaps(repo.check())[0]
    [finding] = fetched(repo)["findings"]
    assert (finding["name"], finding["file"]) == ("v100", "apps/web/Chart.yaml")
    assert "web/charts/shop/templates/all.yaml" in finding["message"]
    assert not (repo.root / "apps/web/charts").exists()


@pytest.mark.parametrize(
    ("wanted", "is_here"),
    [("1.2.3", True), ("1.2.*", True), ("^1.1.0", True), ("~1.1.0", False), ("1.2.4", False)],
)
def test_a_dependency_in_this_repository_needs_no_download(repo, upstream, wanted, is_here):
    chart(repo, "charts/web", WEB, name="web", version="1.2.3")
    dependency = {"name": "web", "version": wanted, "repository": upstream.url}
    chart(repo, "charts/all", "", dependencies=[dependency])
    report = repo.check("charts/all")
    assert (names(report), report["status"]) == ((["web"], 0) if is_here else ([], 2))


def test_remote_bases_files_and_charts_of_a_kustomization_are_built(repo, upstream):
    upstream.files.write("plain.yaml", WEB.replace("web", "plain"))
    upstream.files.write("org/app.git/deploy/web.yaml", WEB)
    kustomization(upstream.files, "org/app.git/deploy", "web.yaml", f"{upstream.url}/plain.yaml")
    url = upstream.commit("org/app.git", "v1.0.0")
    upstream.publish("web", NAMED)
    entry = {"name": "web", "repo": f"{upstream.url}/charts", "version": "1.0.0"}
    entry |= {"releaseName": "r", "valuesFile": "values.yaml", "valuesInline": {"b": "inline"}}
    repo.write("base/values.yaml", "a: file\nb: file")
    kustomization(repo, "base", f"{url}//deploy?ref=v1.0.0", helmCharts=[entry])
    kustomization(repo, "prod", "../base", namePrefix="p-")
    assert "--fetch" in gaps(repo.check())[0] and upstream.requests == []
    report = fetched(repo)
    assert names(report) == ["p-plain", "p-r-file-inline", "p-web"]
    assert {each["file"] for each in report["findings"]} == {"prod/kustomization.yaml"}
    assert any('From "app/deploy/web.yaml"' in each["message"] for each in report["findings"])


def test_flux_and_argo_cd_apply_folders_of_another_git_repository(repo, upstream):
    upstream.files.write("app.git/deploy/web.yaml", WEB)
    chart(upstream.files, "app.git/chart", WEB)
    url = upstream.commit("app.git", "v1.0.0")
    source = make(SOURCES, "GitRepository", "app", spec={"url": url, "ref": {"branch": "main"}})
    ref = {"kind": "GitRepository", "name": "app"}
    repo.write("a.yaml", flux("a", "deploy", ref, targetNamespace="a"), source)
    repo.write("b.yaml", release("b", "chart", ref))
    repo.write("c.yaml", argo("c", repoURL=url, path="deploy", targetRevision="v1.0.0"))
    repo.write("d.yaml", argo("d", repoURL=url, path="typo"))
    report = fetched(repo)
    assert sorted(each[1:3] for each in seen(report)) == [
        ("a.yaml", "a"),
        ("b.yaml", "apps"),
        ("c.yaml", "c"),
    ]
    assert gaps(report) == ['no folder "typo" was found in its source']


def test_a_failed_download_is_named_without_its_login_and_the_rest_goes_on(repo, upstream):
    upstream.publish("web", WEB)
    upstream.publish("bad", "{{ fail .Values.a }}", "1.0.0")
    url = f"{upstream.url}/charts".replace("//", "//me:hunter2@")
    repo.write("a.yaml", *from_repository(url, "a", "9.0.0"))
    repo.write("b.yaml", *from_repository(url, "b"))
    repo.write("c.yaml", *from_repository(url, "c", chart="bad", values={"a": "hunter2"}))
    report = fetched(repo)
    assert (names(report), report["status"]) == (["web"], 0)
    failed, missing = sorted(gaps(report), reverse=True)
    assert missing.endswith(
        f"9.0.0 from {upstream.url[7:]} could not be downloaded: it was not found"
    )
    assert "helm failed in bad/templates/all.yaml:1" in failed
    assert "hunter2" not in str(report)


def test_downloads_run_side_by_side(repo, upstream):
    both = threading.Barrier(2)
    upstream.before_answer = lambda handler: both.wait(60) is None
    for name in ("one", "two"):
        upstream.publish("web", WEB.replace("web", name), under=name)
        repo.write(f"{name}.yaml", *from_repository(f"{upstream.url}/{name}", name))
    assert names(fetched(repo)) == ["one", "two"]


def test_a_download_has_a_time_limit(repo, upstream, monkeypatch):
    monkeypatch.setattr(process, "TIMEOUT_SECONDS", 1)
    upstream.before_answer = lambda handler: not handler.rfile.read(1)
    repo.write("all.yaml", *from_repository(upstream.url))
    assert gaps(fetched(repo))[0].endswith("it did not finish in 1 s")


def test_a_chart_that_unpacks_to_too_much_is_refused_and_not_cached(repo, upstream, monkeypatch):
    monkeypatch.setattr(process, "MAX_BYTES", 2**20)
    upstream.publish("web", WEB, big="#" * 2**21)
    repo.write("all.yaml", *from_repository(f"{upstream.url}/charts"))
    for _ in range(2):
        assert gaps(fetched(repo))[0].endswith("it is larger than 1 MiB")


def test_an_answer_without_end_does_not_fill_the_memory(repo, upstream, monkeypatch):
    monkeypatch.setattr(process, "MAX_MEMORY_BYTES", 300 * 2**20)
    monkeypatch.setenv("GOMAXPROCS", "1")  # Each thread's stack counts towards the limit.

    was_read = threading.Event()

    def flood(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(600):
            handler.wfile.write(b"#" * 2**20)
        was_read.set()
        return True

    upstream.before_answer = flood
    repo.write("all.yaml", *from_repository(upstream.url))
    # What Go prints without memory depends on which of its threads notices first.
    assert gaps(fetched(repo))[0].endswith(("it is too large", "helm failed"))
    assert upstream.requests and not was_read.is_set()


def test_no_address_or_name_leads_to_a_local_file_or_a_flag(repo, upstream):
    archive = upstream.publish("web", WEB)
    upstream.files.write("app.git/web.yaml", WEB)
    kustomization(upstream.files, "app.git", "web.yaml")
    upstream.commit("app.git", "v1.0.0")
    root, charts = upstream.files.root, f"{upstream.url}/charts"
    upstream.files.write(
        "evil/index.yaml",
        (root / "charts/index.yaml").read_text().replace("- web-1.0.0.tgz", f"- file://{archive}"),
    )
    objects = [
        argo("a", repoURL=f"file://{root}/charts", chart="web"),
        argo("b", repoURL=charts, chart=str(archive)),
        argo("c", repoURL=charts, chart="--help"),
        argo("d", repoURL=f"{upstream.url}/evil", chart="web"),
        argo("e", repoURL=f"file://{root}/app.git", path="."),
        argo("f", repoURL=f"{root}/app.git", path="."),
        argo("g", repoURL=f"{upstream.url}/app.git", path=".", targetRevision="--upload-pack=x"),
        argo("h", repoURL=charts, chart="web", helm={"valueFiles": [f"file://{archive}"]}),
        argo("i", repoURL=charts, chart="web", helm={"valueFiles": ["../values.yaml"]}),
    ]
    repo.write("all.yaml", *objects)
    kustomization(repo, "base", f"file://{root}/app.git")
    report = fetched(repo)
    assert (report["findings"], len(report["passedOver"])) == ([], len(objects) + 1)


def test_a_git_download_runs_none_of_its_files_and_reads_no_others(
    repo, upstream, monkeypatch, tmp_path_factory
):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "web.yaml").write_text(WEB)
    files = upstream.files
    files.write("app.git/hooks/post-checkout", f"#!/bin/sh\ntouch {outside}/ran\n").chmod(0o755)
    files.write("app.git/.gitattributes", "* filter=own\n")
    kustomization(files, "app.git/base", "web.yaml")
    (files.root / "app.git/base/web.yaml").symlink_to(outside / "web.yaml")
    kustomization(repo, "prod", upstream.commit("app.git", "v1.0.0") + "//base")
    settings = f'[core]\nhooksPath = hooks\n[filter "own"]\nsmudge = touch {outside}/ran\n'
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(files.write("settings", settings)))
    monkeypatch.setenv("GIT_INDEX_FILE", str(outside / "index"))
    report = fetched(repo)
    assert "app/base/web.yaml: a link leads out" in gaps(report)[0]
    assert (report["findings"], os.listdir(outside)) == ([], ["web.yaml"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_download_ends_with_the_run(repo, upstream, tmp_path_factory, number):
    hung_up = threading.Event()
    upstream.before_answer = lambda handler: handler.rfile.read(1) or hung_up.set() or True
    repo.write("all.yaml", *from_repository(upstream.url))
    scratch = tmp_path_factory.mktemp("scratch")
    # A shell makes a job in the background, such as this test run may be, ignore SIGINT.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    command = [sys.executable, "-c", f"{script}import webhook.__main__", "check", ".", "--fetch"]
    run = Process(command, scratch / "log", os.environ | {"TMPDIR": str(scratch)})
    try:
        run.wait_until(lambda: upstream.requests)
        run.popen.send_signal(number)
        assert hung_up.wait(60)
        assert run.popen.wait(60) == (130 if number == signal.SIGINT else -number)
    finally:
        run.stop()


@pytest.mark.parametrize("cache", [f"{os.devnull}/cache", "/" + "x" * 300], ids=["file", "long"])
def test_a_cache_that_cannot_be_read_or_written_is_not_needed(repo, upstream, monkeypatch, cache):
    upstream.publish("web", WEB)
    repo.write("all.yaml", *from_repository(f"{upstream.url}/charts"))
    monkeypatch.setenv("XDG_CACHE_HOME", cache)
    assert names(fetched(repo)) == ["web"]


def test_a_cache_below_the_working_directory_is_not_shown(repo, upstream, monkeypatch):
    upstream.publish("web", '{{ fail "no" }}')
    repo.write("all.yaml", *from_repository(f"{upstream.url}/charts"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(repo.root / ".cache"))
    [first], [second] = gaps(fetched(repo)), gaps(fetched(repo))
    assert "failed in web/templates/all.yaml" in first and "helm pull" in first
    assert second == first


def test_a_version_with_an_unknown_variable_is_named_as_the_cause(repo, upstream):
    repo.write("all.yaml", *from_repository(upstream.url, version="${version}"))
    assert "a variable that is not known" in gaps(fetched(repo))[0]


def test_the_login_in_a_files_url_goes_to_its_server_alone(repo, upstream):
    logins = []

    def redirect(handler):
        logins.append(handler.headers["Authorization"])
        if handler.path == "/moved.yaml":
            return handler.wfile.write(b"HTTP/1.0 302 Found\r\nLocation: /web.yaml\r\n\r\n")

    upstream.before_answer = redirect
    upstream.files.write("web.yaml", WEB)
    kustomization(repo, "prod", upstream.url.replace("//", "//me:hunter2@") + "/moved.yaml")
    report = fetched(repo)
    assert (names(report), logins) == (["web"], ["Basic bWU6aHVudGVyMg==", None])
    assert "hunter2" not in str(report)


def test_a_file_that_is_cut_off_is_not_used(repo, upstream):
    answer = f"HTTP/1.0 200 OK\r\nContent-Length: 9999\r\n\r\n{WEB}".encode()
    upstream.before_answer = lambda handler: handler.wfile.write(answer)
    kustomization(repo, "prod", f"{upstream.url}/web.yaml")
    assert "could not be downloaded" in gaps(fetched(repo))[0]


def test_a_chart_neither_writes_nor_reads_outside_its_download(repo, upstream, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    chart(Repository(outside), "private", WEB, name="private")
    up = "../" * 20 + str(outside)
    dependency = {"name": "private", "version": "1.0.0", "repository": f"file://{up}/private"}
    metadata = {"apiVersion": "v2", "name": "depends", "version": "1.0.0"}
    entries = {
        "writes": (f"{up}/written", "a", ""),
        "links": ("templates/web.yaml", "", f"{outside}/private/templates/all.yaml"),
        "depends": ("Chart.yaml", as_yaml(metadata | {"dependencies": [dependency]}), ""),
    }
    archives = {name: upstream.publish(name, "") for name in entries}
    for name, (path, text, link) in entries.items():
        with tarfile.open(archives[name], "w:gz") as archive:
            archive.add(upstream.files.root / f"source/charts/{name}-1.0.0", name)
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size, entry.linkname = len(text), link
            entry.type = tarfile.SYMTYPE if link else tarfile.REGTYPE
            archive.addfile(entry, io.BytesIO(text.encode()))
        repo.write(f"{name}.yaml", *from_repository(f"{upstream.url}/charts", name, chart=name))
    report = fetched(repo)
    assert {f"/charts/{each.name}" for each in archives.values()} < set(upstream.requests)
    assert (report["findings"], os.listdir(outside)) == ([], ["private"])
