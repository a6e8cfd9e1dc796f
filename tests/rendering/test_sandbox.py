"""The real kustomize and Helm connect to nothing, and read no file that they were not given."""

import errno
import json
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading

import pytest

from dev.binaries import binary
from dev.trimtab import isolated_environment
from tests.manifests.samples import WEB, as_yaml, chart, kubectl, kustomization, seen
from tests.objects import make
from tests.rendering.gitops.test_gitops import flux
from webhook.rendering import programs


class Listener(socketserver.TCPServer):
    """Counts connections, and closes each before it answers."""

    connections = 0

    def verify_request(self, request, client_address):
        self.connections += 1
        return False

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_address[1]}"


@pytest.fixture
def listener():
    with Listener(("127.0.0.1", 0), socketserver.BaseRequestHandler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def patched_plugin(repo, folder, plugin, field, value):
    """A plugin's configuration in which `field` has `value` only once kustomize has built it."""
    repo.write(f"{folder}/plugin.yaml", plugin)
    patch = as_yaml([{"op": "add", "path": f"/{field}", "value": value}])
    kustomization(repo, folder, "plugin.yaml", patches=[{"patch": patch, "target": {"name": "p"}}])


def use_wrapper_script(repo, monkeypatch):
    """Puts kubectl behind a script, as version managers do."""
    script = f'#!/bin/sh\nexec {binary("kubectl")} "$@"\n'
    repo.write(".bin/kubectl", script).chmod(0o755)
    monkeypatch.setenv("PATH", str(repo.root / ".bin"))


def remote_fields(url):
    plugin = make("builtin", "PatchTransformer", "p", path=f"{url}/p.yaml")
    return {
        "file": {"resources": [f"{url}/web.yaml?token=hunter2"]},
        "git": {"resources": [f"{url}/org/repo.git//base?ref=hunter2"]},
        "component": {"Components": [f"{url}/org/repo//part"]},
        "patch": {"patches": [{"path": f"{url}/p.yaml"}]},
        "data": {"secretGenerator": [{"name": "a", "files": [f"key={url}/f"]}]},
        "schema": {"openapi": {"path": f"{url}/s.json"}},
        "inline plugin": {"transformers": [as_yaml(plugin)]},
        "one-line plugin": {"transformers": [json.dumps(plugin)]},
        "patched plugin": {"transformers": ["../plugins"]},
    }


@pytest.mark.parametrize("case", remote_fields(""))
def test_kustomize_connects_to_nothing(repo, listener, case):
    plugin = make("builtin", "PatchTransformer", "p")
    patched_plugin(repo, "plugins", plugin, "path", f"{listener.url}/p.yaml")
    repo.write("app/kustomization.yaml", remote_fields(listener.url)[case])
    [error] = repo.check("app")["unreadable"]
    assert "download" in error["reason"]
    assert "hunter2" not in error["reason"]
    assert repo.run("fix", "app").exit_code == 0
    assert listener.connections == 0
    kubectl("kustomize", "app")
    assert listener.connections > 0


def test_a_wrapper_script_connects_to_nothing_either(repo, listener, monkeypatch):
    use_wrapper_script(repo, monkeypatch)
    kustomization(repo, "app", patches=[{"path": f"{listener.url}/p.yaml"}])
    assert "kubectl failed: it needs a remote file" in repo.check("app")["unreadable"][0]["reason"]
    assert listener.connections == 0


@pytest.mark.parametrize("has_wrapper", [False, True])
def test_a_git_repository_elsewhere_on_the_machine_is_not_cloned(
    repo, tmp_path_factory, monkeypatch, has_wrapper
):
    other = tmp_path_factory.mktemp("other")
    (other / "web.yaml").write_text(WEB)
    (other / "kustomization.yaml").write_text("resources: [web.yaml]")
    git = [shutil.which("git"), "-C", other, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Add web"]):
        subprocess.run([*git, *step], check=True, capture_output=True, timeout=60)
    kustomization(repo, "app", other.as_uri())
    assert b"name: web" in kubectl("kustomize", "app").stdout
    if has_wrapper:
        use_wrapper_script(repo, monkeypatch)
        (repo.root / ".bin/git").symlink_to(git[0])
    report = repo.check("app")
    assert (report["status"], report["findings"]) == (2, [])


@pytest.mark.parametrize("keyword", ["$ref", "$schema", "$id"])
@pytest.mark.parametrize("folder", ["shop", "shop/charts/inner"])
def test_a_charts_schema_downloads_nothing_and_the_chart_is_still_checked(
    repo, listener, keyword, folder
):
    chart(repo, "shop", WEB)
    chart(repo, "shop/charts/inner", "", name="inner")
    schema = {"$ref": "other.json"} if keyword == "$id" else {}
    repo.write(f"{folder}/values.schema.json", json.dumps(schema | {keyword: f"{listener.url}/s"}))
    report = repo.check("shop")
    assert seen(report) == [("cpu", "shop/templates/all.yaml", "default", "shop")]
    assert "The values of shop were not validated" in report["notes"][0]
    assert listener.connections == 0
    helm = [binary("helm"), "template", "shop"]
    subprocess.run(helm, capture_output=True, env=isolated_environment(), timeout=60)
    assert listener.connections > 0


def test_a_schema_is_enforced_unless_it_needs_a_file_outside(repo, tmp_path_factory):
    chart(repo, "shop", WEB)
    outside = tmp_path_factory.mktemp("outside") / "schema.json"
    outside.write_text('{"required": ["absent"]}')
    repo.write("shop/values.schema.json", outside.read_text())
    assert "do not fit the chart's schema" in repo.check("shop")["unreadable"][0]["reason"]
    repo.write("shop/values.schema.json", json.dumps({"$ref": outside.as_uri()}))
    report = repo.check("shop")
    assert (report["status"], "were not validated" in report["notes"][0]) == (0, True)


def test_no_cluster_and_no_chart_repository_is_asked(repo, listener, monkeypatch):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": listener.url}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    }
    monkeypatch.setenv("KUBECONFIG", str(repo.write(".kubeconfig", config)))
    chart(repo, "asks", WEB + '# {{ lookup "v1" "Namespace" "" "" }}')
    needed = {"name": "a", "version": "1", "repository": listener.url}
    chart(repo, "needs", WEB, dependencies=[needed])
    kustomization(repo, "inflates", helmCharts=[{"name": "a", "repo": listener.url}])
    report = repo.check()
    said = {each["file"]: each["reason"] for each in report["passedOver"]}
    assert "--fetch" in said["needs/Chart.yaml"]
    assert "--fetch" in said["inflates/kustomization.yaml"]
    assert ("cpu", "asks/templates/all.yaml", "default", "asks") in seen(report)
    assert listener.connections == 0


def test_trimtabs_own_process_keeps_the_network(repo, listener):
    """`check --cluster` asks for facts after it has rendered."""
    chart(repo, "shop", WEB)
    assert repo.found("shop") == [("mutate", "cpu")]
    with socket.create_connection(listener.server_address, timeout=10) as connection:
        assert connection.recv(1) == b""
    assert listener.connections == 1


@pytest.mark.parametrize("has_wrapper", [False, True])
def test_a_flux_build_cannot_be_patched_to_read_a_file_outside(
    repo, tmp_path_factory, monkeypatch, has_wrapper
):
    outside = tmp_path_factory.mktemp("outside") / "patch.yaml"
    outside.write_text(as_yaml([{"op": "add", "path": "/metadata/name", "value": "hunter2"}]))
    plugin = make("builtin", "PatchTransformer", "p", target={"name": "web"})
    patched_plugin(repo, ".plugins", plugin, "path", str(outside))
    repo.write("app/web.yaml", WEB)
    kustomization(repo, "app", "web.yaml", transformers=["../.plugins"])
    repo.write("cluster/app.yaml", flux("app", "app"))
    assert (
        b"hunter2" in kubectl("kustomize", "--load-restrictor=LoadRestrictionsNone", "app").stdout
    )
    if has_wrapper:
        use_wrapper_script(repo, monkeypatch)
    report = repo.check("cluster")
    assert "a file that it may not read" in report["passedOver"][0]["reason"]
    assert "hunter2" not in json.dumps(report)


@pytest.mark.parametrize("route", ["absolute", "above the root"])
def test_a_path_cannot_leave_the_copy_where_files_are_not_denied(
    repo, tmp_path_factory, monkeypatch, route
):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "below").mkdir()
    (outside / "web.yaml").write_text(WEB.replace("name: web ", "name: hunter2 "))
    (repo.root / ".link").symlink_to(outside / "below")
    # The copy is made in `outside`, one folder below the file.
    monkeypatch.setattr(tempfile, "tempdir", str(outside))
    way = f"{repo.root}/.link/../" if route == "absolute" else "../" * (len(repo.root.parts) + 1)
    kustomization(repo, "app", f"{way}web.yaml")
    repo.write("cluster/app.yaml", flux("app", "app"))
    use_wrapper_script(repo, monkeypatch)
    report = repo.check("cluster")
    assert "hunter2" not in json.dumps(report)
    assert "outside the repository" in report["passedOver"][0]["reason"]


def test_a_flux_build_with_a_plugin_may_read_any_file_of_the_repository(repo):
    repo.write("shared/web.yaml", WEB)
    repo.write("app/prefix.yaml", make("builtin", "AnnotationsTransformer", "p", annotations={}))
    kustomization(repo, "app", "../shared/web.yaml", transformers=["prefix.yaml"])
    repo.write("cluster/app.yaml", flux("app", "app"))
    assert seen(repo.check("cluster")) == [("cpu", "shared/web.yaml", "default", "cluster: app")]


def test_the_users_own_settings_do_not_stop_a_program_that_may_not_read_them(repo, monkeypatch):
    for file in (".docker/config.json", ".config/helm/registry/config.json", ".kube/kuberc"):
        repo.write(f".home/{file}", "{}")
    monkeypatch.setenv("HOME", str(repo.root / ".home"))
    chart(repo, "shop", WEB + '# {{ dateInZone "2006" now "Europe/Paris" }}')
    repo.write("app/web.yaml", WEB)
    kustomization(repo, "app", "web.yaml")
    report = repo.check("shop", "app")
    assert (report["status"], len(report["findings"])) == (0, 2)


def check_without(system_calls, error, path):
    """Runs `trimtab check` as on a kernel, or in a container, that refuses these calls."""
    program = (
        "import pyseccomp, webhook.cli\n"
        "rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)\n"
        f"for call in {system_calls!r}: rules.add_rule(pyseccomp.ERRNO({error}), call)\n"
        "rules.load()\n"
        "webhook.cli.main()"
    )
    command = [sys.executable, "-c", program, "check", "-ojson", path]
    done = subprocess.run(command, capture_output=True, env=isolated_environment(), timeout=120)
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"status": done.returncode}


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.EPERM])
def test_neither_landlock_nor_a_namespace_is_needed(repo, listener, error):
    chart(repo, "shop", WEB)
    repo.write("shop/values.schema.json", json.dumps({"$ref": f"{listener.url}/s"}))
    report = check_without(["landlock_create_ruleset", "unshare"], error, "shop")
    assert seen(report) == [("cpu", "shop/templates/all.yaml", "default", "shop")]
    assert listener.connections == 0


def test_nothing_is_run_where_the_network_cannot_be_taken_away(repo):
    chart(repo, "shop", WEB.replace("name: web ", "name: {{ .Release.Name }} "))
    report = check_without(["seccomp", "prctl"], errno.ENOSYS, "shop")
    assert (report["status"], report["findings"]) == (2, [])
    assert "helm is run only without the network" in report["unreadable"][0]["reason"]


def test_a_snaps_program_is_run_without_its_launcher(repo, monkeypatch):
    repo.write("snap/bin/helm", "#!/bin/sh\nexit 1\n").chmod(0o755)
    (repo.root / "snap/helm/current").mkdir(parents=True)
    (repo.root / "snap/helm/current/helm").symlink_to(programs.find("helm"))
    monkeypatch.setenv("PATH", str(repo.root / "snap/bin"))
    chart(repo, "shop", WEB)
    assert repo.found("shop") == [("mutate", "cpu")]
