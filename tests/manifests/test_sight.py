"""Which inputs are facts for which others."""

import pytest

from tests.manifests.samples import as_yaml, chart, kustomization
from tests.objects import (
    container,
    cpu_metric,
    deployment,
    hpa,
    make,
    object_metric,
    policy,
    service,
)
from webhook.manifests.places import InputPool

SIZED = [container(requests={"cpu": "1"})]
CPU = ("mutate", "cpu")
FIXED = ("warn", "in-manifest")
ELSEWHERE = ("deny", "object-in-other-namespace")
LIMITS = {"limits": [{"type": "Container", "default": {"cpu": "50m"}}]}


def app(name="web", namespace="shop", **spec):
    made = deployment(namespace, containers=SIZED)
    made["metadata"]["name"] = name
    made["spec"] |= spec
    return made


def reasons(report):
    return " ".join(each["reason"] for each in report["notChecked"])


@pytest.fixture
def probe(repo):
    """Return a function that gives what a lookup finds for each Probe object."""

    def run(lookup, *args, when="true"):
        rule = {"when": when, "warn": f"${{{lookup}}}"}
        document = policy("probe", ["Probe"], rule)
        document["spec"]["lookups"] = [{"kind": each} for each in ("ConfigMap", "StorageClass")]
        repo.write(".policy.yaml", document)
        report = repo.check(*(args or ["."]), "--policies", ".policy.yaml")
        assert "error" not in [each["cause"] for each in report["notChecked"]], report
        return [each["message"] for each in report["findings"] if each["policy"] == "probe"]

    return run


PROBE = make("example.com/v1", "Probe", "probe", "shop")
NAMES = "known.names('ConfigMap', 'shop').join(' ') + '.'"


def config(name, namespace="shop"):
    return make("v1", "ConfigMap", name, namespace)


def test_an_object_sees_its_folder_and_those_next_to_it(repo, probe):
    folders = {"own": "a/b/c", "above": "a/b", "beside": "a/b/d", "below": "a/b/c/e"}
    folders |= {"cousin": "a/x/y", "top": "a", "deep": "a/b/c/e/f", "nephew": "a/b/d/g"}
    for name, folder in folders.items():
        repo.write(f"{folder}/config.yaml", config(name))
    repo.write("a/b/c/probe.yaml", PROBE)
    assert probe(NAMES) == ["above below beside own."]
    assert probe(NAMES, "a/b", "a/x") == ["above below beside cousin own."]
    assert probe(NAMES, ".", "a/config.yaml") == ["above below beside own top."]


def test_an_app_that_is_split_by_kind_is_judged_as_one(repo):
    front = service("shop", "front", selector={"app": "web"})
    front["spec"]["ports"] = [{"port": 80, "targetPort": "htp"}]
    for name in ("dev", "prod"):
        repo.write(f"{name}/deployments/web.yaml", app())
        repo.write(f"{name}/scaling/web.yaml", hpa("shop", cpu_metric(), name=f"web-{name}"))
    assert repo.found() == []
    repo.write("prod/services/front.yaml", front)
    repo.write("dev/deployments/web.yaml", app(replicas=3))
    assert sorted(repo.found()) == [FIXED, ("warn", "unknown-name")]


@pytest.mark.parametrize("other", ["b", "b/state"])
def test_a_selector_finds_nothing_in_another_app(repo, other):
    repo.write("a/all.yaml", app(), hpa("shop", cpu_metric()))
    repo.write(f"{other}/agent.yaml", app("agent") | {"kind": "DaemonSet"})
    assert repo.found() == []
    assert repo.found("a", other) == [("warn", "measures-other-pods")]


def test_apps_side_by_side_meet_only_by_an_exact_name(repo, probe):
    repo.write("a/all.yaml", deployment("other", containers=SIZED), PROBE)
    repo.write("b/all.yaml", app(replicas=3), config("settings"), config("flags", "other"))
    assert probe("string(known.has('ConfigMap', 'shop', 'settings'))") == ["true"]
    for lookup in ("nearNames('ConfigMap', 'shop', 'setings')", "named('ConfigMap', 'flags')"):
        assert probe(f"string(size(known.{lookup}))") == ["0"]
        assert probe(f"string(size(known.{lookup}))", "a", "b") == ["1"]
    repo.write("a/hpa.yaml", hpa("shop", cpu_metric()))
    assert repo.found() == [FIXED]


@pytest.mark.parametrize("paths", [["."], ["dev", "prod"]])
def test_variants_never_meet_and_each_meets_what_they_share(repo, paths):
    for name in ("dev", "prod"):
        repo.write(f"{name}/web.yaml", app(replicas=3))
    repo.write("prod/hpa.yaml", hpa("shop", cpu_metric()))
    assert [each["file"] for each in repo.check(*paths)["findings"]] == ["prod/web.yaml"]
    (repo.root / "prod/hpa.yaml").unlink()
    repo.write("shared/hpa.yaml", hpa("shop", cpu_metric()))
    assert repo.found(*paths, "shared") == [FIXED] * 2


@pytest.mark.parametrize("are_variants", [False, True])
def test_a_folder_that_variants_share_does_not_set_one_against_the_other(repo, are_variants):
    def write(folder, name):
        web = app(name)
        web["spec"]["selector"] = {"matchLabels": {"app": "web"}}
        web["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}
        front = service("shop", "front" if are_variants else name)
        repo.write(f"{folder}/all.yaml", web, front)

    write("old", "web")
    write("new", "shop-web")
    repo.write("new/hpa.yaml", hpa("shop", cpu_metric(), name="shop-web", target="shop-web"))
    repo.write("scaling/hpa.yaml", hpa("shop", cpu_metric()))
    report = repo.check()
    found = [each["rule"] for each in report["findings"] if each["file"] == "scaling/hpa.yaml"]
    assert found == ([] if are_variants else ["ambiguous-selector"])
    assert ("two variants of one app" in reasons(report)) == are_variants


def test_of_several_copies_in_a_folder_a_file_means_its_own(repo):
    opted_out = deployment("shop", annotations={"trimtab.dev/skip": "default-cpu-requests"})
    repo.write("one.yaml", app(), hpa("shop", cpu_metric()))
    repo.write("two.yaml", opted_out, hpa("shop", cpu_metric()))
    assert [(f["file"], f["rule"]) for f in repo.check()["findings"]] == [
        ("two.yaml", "no-request")
    ]


@pytest.mark.parametrize("folder", ["apps/queue", "infrastructure/brokers/queue"])
def test_a_metrics_object_in_another_namespace_is_found_in_any_folder(repo, folder):
    repo.write("apps/web/all.yaml", app(), hpa("shop", object_metric("broker")))
    repo.write(f"{folder}/all.yaml", app("broker", "queue"), service("queue", "broker"))
    [finding] = repo.check()["findings"]
    assert (finding["action"], finding["rule"]) == ELSEWHERE
    repo.write("network/shop/broker.yaml", service("shop", "broker"))
    report = repo.check()
    assert report["findings"] == []
    assert "Service 'broker' in 'network/shop/broker.yaml' decides this" in reasons(report)


def test_a_namespace_sets_the_mode_from_any_folder(repo):
    repo.write("apps/web/all.yaml", deployment("shop"))
    labels = {"trimtab.dev/mode": "warn"}
    repo.write("cluster/namespaces/shop.yaml", make("v1", "Namespace", "shop", labels=labels))
    assert repo.found() == [("warn", "cpu")]


@pytest.mark.parametrize(
    ("missing", "found"),
    [
        ("!known.has('ConfigMap', 'shop', 'far')", config("far")),
        ("!('far' in known.names('ConfigMap', 'shop'))", config("far")),
        ("!known.has('StorageClass', '', 'far')", make("storage.k8s.io/v1", "StorageClass", "far")),
    ],
)
def test_with_complete_what_is_out_of_sight_is_not_said_to_be_missing(repo, probe, missing, found):
    def is_missing():
        when = f"known.isComplete('ConfigMap') && {missing}"
        return probe("'missing'", ".", "--complete", when=when) == ["missing"]

    repo.write("apps/web/all.yaml", app(), PROBE, config("near"))
    assert is_missing()
    repo.write("infrastructure/shared/all.yaml", found)
    assert not is_missing()


def test_with_complete_a_variants_object_does_not_stand_in(repo, probe):
    repo.write("dev/all.yaml", app(), PROBE, config("settings"))
    repo.write("prod/all.yaml", app(), PROBE)
    when = "known.isComplete('ConfigMap') && !known.has('ConfigMap', 'shop', 'settings')"
    assert probe("'missing'", ".", "--complete", when=when) == ["missing"]


@pytest.mark.parametrize("is_flux", [False, True])
def test_with_complete_a_reference_into_another_build_is_no_finding(repo, is_flux):
    reader = SIZED[0] | {"envFrom": [{"secretRef": {"name": "login"}}]}
    repo.write("envs/prod/web/all.yaml", deployment("shop", containers=[reader]))
    kustomization(repo, "envs/prod/web", "all.yaml")
    repo.write("envs/prod/keys/all.yaml", make("v1", "Secret", "other", "shop"))
    kustomization(repo, "envs/prod/keys", "all.yaml")
    for name in ("web", "keys") if is_flux else ():
        source = {"kind": "GitRepository", "name": "flux-system"}
        spec = {"path": f"envs/prod/{name}", "sourceRef": source}
        pointer = make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux", spec=spec)
        repo.write(f"sync/{name}/pointer.yaml", pointer)
    assert len(repo.found(".", "--complete")) == 1
    repo.write("envs/prod/keys/all.yaml", make("v1", "Secret", "login", "shop"))
    assert repo.found(".", "--complete") == []


def test_a_run_that_passed_something_over_is_not_complete(repo, probe):
    repo.write("probe.yaml", PROBE)
    chart(repo, "broken", "{{ fail }}")
    complete = "string(known.isComplete('ConfigMap'))"
    assert probe(complete, ".", "--complete") == ["false"]
    assert "--complete was not applied" in repo.check(".", "--complete")["notes"][0]
    assert probe(complete, ".", "--complete", "--exclude", "broken") == ["true"]


def test_a_build_does_not_see_a_file_that_its_kustomization_leaves_out(repo):
    repo.write("app/web.yaml", app(replicas=3))
    repo.write("app/hpa.yaml", hpa("shop", cpu_metric()))
    kustomization(repo, "app", "web.yaml")
    assert repo.found() == []


@pytest.mark.parametrize("file", ["nodes.yaml", "deploy/nodes.yaml", "docs/samples/nodes.yaml"])
def test_a_dump_counts_only_if_it_is_named(repo, file):
    web = deployment("shop", containers=SIZED, nodeSelector={"pool": "large"})
    limit = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    budget = make("policy/v1beta1", "PodDisruptionBudget", "web", "shop", spec=limit)
    repo.write("deploy/all.yaml", web, budget)
    without_dump = repo.check()["findings"]
    status = {"nodeInfo": {"kubeletVersion": "v1.20.4"}}
    repo.write(file, make("v1", "Node", "a", labels={"pool": "small"}, status=status))
    report = repo.check()
    assert report["findings"] == without_dump
    assert {each["kind"] for each in without_dump} == {"PodDisruptionBudget"}
    assert f"dumps of a cluster: {file}." in report["notes"][0]
    assert without_dump[0] not in repo.check(".", file)["findings"]


@pytest.mark.parametrize(
    ("own", "other", "folder", "is_changed"),
    [
        ("shop", "shop", "cluster/limits", False),
        ("shop", None, "apps/web", False),
        (None, "shop", "apps/web", False),
        (None, "shop", "namespace", False),
        (None, None, "namespace", False),
        ("shop", None, "namespace", False),
        (None, None, "samples/limits", True),
        ("shop", "other", "apps/web", True),
    ],
)
def test_check_and_fix_agree_where_a_limit_range_may_refuse_a_request(
    repo, own, other, folder, is_changed
):
    file = repo.write("apps/web/web.yaml", deployment(own))
    repo.write(f"{folder}/limits.yaml", make("v1", "LimitRange", "team", other, spec=LIMITS))
    report = repo.check()
    assert len(report["findings"]) == is_changed
    assert ("LimitRange 'team'" in reasons(report)) != is_changed
    assert "Left" not in repo.run("fix", ".").stdout
    assert (file.read_text() != as_yaml(deployment(own))) == is_changed


def test_another_namespaces_limit_range_does_not_hide_an_equal_one_in_default(repo):
    repo.write("apps/web/web.yaml", deployment("default"))
    ranges = [make("v1", "LimitRange", "team", each, spec=LIMITS) for each in ("shop", "default")]
    repo.write("namespaces/limits.yaml", *ranges)
    assert repo.found() == []


def test_a_limit_range_in_an_overlay_that_was_not_built_asks_for_no_more_paths(repo):
    repo.write("base/web.yaml", deployment("shop"))
    repo.write("prod/limits.yaml", make("v1", "LimitRange", "team", "shop", spec=LIMITS))
    kustomization(repo, "base", "web.yaml")
    kustomization(repo, "dev", "../base")
    kustomization(repo, "prod", "../base", "limits.yaml")
    assert reasons(repo.check(".", "--no-render")) == (
        "LimitRange 'team' in 'prod/limits.yaml' decides this in a kustomization that was not built"
    )


@pytest.mark.parametrize("are_variants", [True, False])
@pytest.mark.parametrize("are_named", [True, False])
def test_the_work_grows_with_the_folders_and_no_faster(repo, monkeypatch, are_variants, are_named):
    looked_at = []
    search = InputPool.search

    def counting_search(pool, query):
        copies = search(pool, query)
        looked_at.append(1 + sum(map(len, copies.values())))
        return copies

    def work(folders):
        for index in range(folders):
            name = "web" if are_variants else f"web-{index}"
            web = deployment("shop", name, containers=SIZED)
            web["spec"]["replicas"] = 3
            scaler = hpa("shop", cpu_metric(), name=name)
            scaler["spec"]["scaleTargetRef"]["name"] = name
            web["spec"]["selector"]["matchLabels"] = {"app": name}
            web["spec"]["template"]["metadata"]["labels"] = {"app": name}
            repo.write(f"{index}/all.yaml", web, scaler)
        looked_at.clear()
        assert repo.found(*(range(folders) if are_named else ["."])) == [FIXED] * folders
        return sum(looked_at)

    monkeypatch.setattr(InputPool, "search", counting_search)
    assert work(10) * 4.5 > work(40)
