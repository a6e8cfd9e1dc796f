"""A policy's `imports` and `ruleDefaults`."""

import json

import pytest
import yaml
from click.testing import CliRunner

from tests.engine.views.helpers import assert_gives, document, load_error, messages
from tests.objects import deployment, make
from webhook.cli import trimtab
from webhook.documents import yaml_values
from webhook.engine.policy.libraries import library_sources
from webhook.engine.policy.placeholder import placeholder_policy
from webhook.engine.policy.policy import Policy
from webhook.errors import UserError
from webhook.manifests.policy_files import built_in_policies, load_policies

HPA = make(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    "auto",
    "default",
    spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 7},
)


def test_a_policy_can_call_an_imported_function():
    expression = "missesBySlip({'app': 'storefront'}, {'app': 'store-front'})"
    assert_gives(expression, True, deployment(), imports=["labels"])
    assert "missesBySlip" in load_error({"when": expression, "warn": "-"})


def test_a_policy_can_follow_an_imported_relation_to_an_imported_field():
    expression = "workload.scalers().map(each, each.maxReplicas)"
    assert_gives(expression, [7], deployment(name="web"), None, [HPA], imports=["autoscaling"])


def test_a_name_at_the_start_of_a_line_is_imported():
    assert_gives("false ||\nnamesAnApp('app')", True, deployment(), imports=["labels"])


def test_a_policy_adds_fields_to_an_imported_view():
    views = {"scaler": {"fields": {"floor": {"at": "spec.minReplicas", "type": "int"}}}}
    expression = "[scaler.floor, scaler.maxReplicas]"
    assert_gives(expression, [0, 7], HPA, imports=["autoscaling"], views=views)


def test_a_policys_own_names_win():
    own = {"functions": {"namesAnApp(text)": "text == 'mine'"}, "variables": {"isKeda": "3"}}
    imports = ["labels", "autoscaling"]
    assert_gives("[namesAnApp('mine'), isKeda]", [True, 3], deployment(), imports=imports, **own)
    rule = {"each": {"wanted": "workload.containers"}, "warn": "${wanted.name}"}
    written = document(rule, imports=["monitors"])
    assert messages(written, deployment()) == ["app"]


@pytest.mark.parametrize(
    "own",
    [
        {"functions": {"unmetKeys(a, b)": "[]"}},
        {"functions": {"namesAnApp(a, b)": "false"}},
        {"variables": {"keysMeantBy": "3"}},
    ],
)
def test_a_policys_own_names_do_not_change_what_a_library_means(own):
    expression = "missesBySlip({'name': 'shop'}, {'app': 'shop'})"
    assert_gives(expression, True, deployment(), imports=["labels"], **own)


@pytest.mark.parametrize(
    ("view", "field", "needed"),
    [
        ("scaler", "targetName", "type: text"),
        ("scaler", "ownerKinds", "listOf: text"),
        ("workload", "selector", "type: selector"),
    ],
)
def test_a_field_that_a_library_reads_keeps_its_type(view, field, needed):
    views = {view: {"fields": {field: {"type": "int"}}}}
    error = load_error({"warn": "${isMadeByKeda}"}, imports=["autoscaling"], views=views)
    place = f"spec.views.{view}.fields.{field}"
    assert error.startswith(f"{place}: the library autoscaling needs `{needed}` here")


def test_a_view_that_a_library_leaves_open_needs_its_kinds():
    assert load_error({"warn": "${wanted}"}, imports=["labels", "monitors"]) == (
        "spec.imports[1]: the library monitors needs `kinds` under views.monitor"
    )


def test_a_users_library_is_refused_and_a_copy_of_a_shipped_one_is_not(tmp_path):
    (tmp_path / "policy.yaml").write_text(json.dumps(document({"warn": "-"}, kinds=["Pod"])))
    (file := tmp_path / "labels.yaml").write_text(library_sources()["labels"])
    assert list(load_policies([tmp_path])) == ["p"]
    file.write_text(library_sources()["labels"] + "variables: {mine: '1'}\n")
    with pytest.raises(UserError, match=r"labels\.yaml:1: you cannot add or change a library"):
        load_policies([tmp_path])


def test_an_error_in_a_default_is_reported_where_it_is_written(tmp_path):
    defaults = {"each": {"one": "workload.contianers"}}
    text = yaml.safe_dump(document({"warn": "-"}, kinds=["Pod"], ruleDefaults=defaults))
    (file := tmp_path / "policy.yaml").write_text(text)
    line = text[: text.index("contianers")].count("\n") + 1
    with pytest.raises(UserError, match=rf":{line}: policy 'p', spec\.ruleDefaults\.each\.one: "):
        load_policies([file])


def test_the_server_watches_nothing_for_what_is_imported_and_not_used():
    rule = {"warn": "-"}
    plain, importing = (
        Policy(document(rule, kinds=["Deployment"], imports=imports))
        for imports in ([], list(library_sources()))
    )
    assert importing.needs.watched == plain.needs.watched


def test_an_unknown_library_is_refused():
    assert load_error(imports=["labels", "lables"]) == (
        "spec.imports[1]: there is no library 'lables'; did you mean 'labels'?"
    )


@pytest.mark.parametrize("name", library_sources())
def test_all_of_a_library_is_tested_through_some_built_in_policy(name):
    library = yaml_values.load(library_sources()[name]).value
    specs = [each.spec for each in built_in_policies().values() if name in each.spec.imports]
    used = {key for spec in specs for key in (*spec.functions, *spec.variables)}
    assert {*library.get("functions", ()), *library.get("variables", ())} <= used


def test_a_library_can_be_printed():
    done = CliRunner().invoke(trimtab, ["policies", "--library", "labels"])
    assert done.output == library_sources()["labels"]


def test_a_rule_takes_the_defaults_that_it_does_not_replace():
    defaults = {"evidence": "docs", "each": "metadata.name"}
    own = {"each": "kind", "evidence": "seen", "warn": "${item}"}
    written = document({"warn": "${item}"}, own, kinds=["Deployment"], ruleDefaults=defaults)
    assert messages(written, deployment("default", "web")) == ["web", "Deployment"]
    assert [rule.spec.evidence for rule in Policy(written).rules] == ["docs", "seen"]


def test_only_a_rule_that_warns_takes_the_default_severity():
    rules = {"warn": "-"}, {"warn": "-", "severity": "warning"}, {"set": {"spec.paused": "true"}}
    written = document(*rules, kinds=["Deployment"], ruleDefaults={"severity": "error"})
    assert [rule.spec.severity for rule in Policy(written).rules] == ["error", "warning", None]


def test_the_placeholder_of_a_policy_that_cannot_load_follows_its_defaults():
    defaults = {"severity": "error", "each": {"port": "service.ports"}}
    written = document({"warn": "-", "when": "("}, ruleDefaults=defaults)
    assert placeholder_policy(written, "bad CEL").kinds == ["Service"]
