"""A mistake that lets a policy load and never work is reported as a flaw, and nothing else is."""

from pathlib import Path

import pytest

from dev import fields
from tests.objects import policy
from webhook.engine.policy.flaws import flaws
from webhook.engine.policy.policy import Policy
from webhook.manifests.policy_files import built_in_policies, load_policies

CONTAINERS = "podSpec.containers[*]"


def flaws_of(kinds, rule, **spec):
    action = {} if {"set", "remove", "warn"} & set(rule) else {"deny": "no"}
    return flaws(Policy(policy("p", kinds.split(), rule | action, **spec)))


@pytest.mark.parametrize(
    ("kinds", "rule", "cause"),
    [
        ("Deploymnet", {}, "no kind 'Deploymnet'; did you mean 'Deployment'?"),
        ("Pod Deploymnet", {"each": CONTAINERS}, "did you mean 'Deployment'?"),
        ("Pods", {}, "did you mean 'Pod'?"),
        ("Rolout", {}, "did you mean 'Rollout'?"),
        ("Deployment", {"match": {"apiGroups": [""]}}, 'in the API group "apps"'),
        ("Job Rollout", {"match": {"apiGroups": ["batch"]}}, 'in the API group "argoproj.io"'),
        ("Pod", {"each": "podSpec.contianers[*]"}, "did you mean 'containers'?"),
        ("Pod", {"each": "podSpec.contianers[*]", "when": "item.tty"}, "'containers'?"),
        ("Pod", {"each": "podSpec.contianers[*]", "set": {"tty": True}}, "'containers'?"),
        ("Pod", {"each": [CONTAINERS, "podSpec.initcontainers[*]"]}, "'initContainers'?"),
        ("Pod", {"each": "podspec.containers[*]"}, "did you mean 'podSpec'?"),
        ("Pod", {"each": "podSpec.containers.image"}, "it is a list; did you mean [*].image?"),
        ("Deployment", {"each": "spec.containers[*]"}, "did you mean 'podSpec.containers'?"),
        ("Rollout", {"each": "spec.template.spec.volums[*]"}, "did you mean 'volumes'?"),
        ("Widget", {"set": {"metadata.lables.a": "'b'"}}, "did you mean 'labels'?"),
        ("Job", {"set": {"podSpec.priorityClasName": "'a'"}}, "'priorityClassName'?"),
        ("Job", {"each": CONTAINERS, "remove": "podSpec.afinity.nodeAffinity.a"}, "'affinity'?"),
        ("Job", {"each": "podSpec.volums[*]", "remove": "."}, "did you mean 'volumes'?"),
        ("Job", {"each": CONTAINERS, "set": {"metadata.name": "'a'"}}, "has no metadata"),
        ("Job", {"each": CONTAINERS, "remove": "securityContext.priviliged"}, "'privileged'?"),
        ("Pod", {"each": CONTAINERS, "when": "has(item.imgae)"}, "did you mean 'image'?"),
        ("Pod", {"each": CONTAINERS, "warn": "${item.nmae}"}, "did you mean 'name'?"),
        ("Pod", {"when": "podSpec.containers.exists(c, c.?tyy.hasValue())"}, "'tty'?"),
        ("Pod", {"set": {"object.metadata.labels.a": "'b'"}}, "only an expression starts"),
        ("Pod", {"each": CONTAINERS, "set": {"item.tty": True}}, "only an expression starts"),
        ("Pod", {"each": "object.spec.containers[*]"}, "only an expression starts"),
        ("Job", {"when": "object.podSpec.hostPID"}, "nothing comes before podSpec"),
        ("Service", {"when": "oldObject.spec.type.name == ''"}, "as it is one value"),
        ("Pod Service", {"each": CONTAINERS}, "Service has no podSpec"),
        ("Pod Service", {"set": {"podSpec.hostname": "'a'"}}, "Service has no podSpec"),
        ("Pod Widget", {"when": "podSpec.hostNetwork"}, "under `podTemplates`"),
        ("Service", {"match": {"images": ["*"]}}, "Service has no podSpec"),
        ("Pod", {"when": "request.operation == 'DELETE'"}, "is never 'DELETE'"),
        (
            "Pod",
            {"when": "request.?name == optional.of('a') && request.operation == 'DELETE'"},
            "never",
        ),
        ("Pod", {"when": "'create' == request.operation"}, "did you mean 'CREATE'?"),
    ],
)
def test_a_mistake_is_named_once(kinds, rule, cause):
    (flaw,) = flaws_of(kinds, rule)
    assert cause in flaw.text
    assert flaw.is_certain


@pytest.mark.parametrize(
    "when",
    [
        "request.operation in ['UPDATE', 'DELETE']",
        "request.operation == 'DELETE' || request.?name.hasValue()",
        "(request.operation == 'DELETE' ? oldObject : object).spec.hostPID",
        "request.operation == 'update' ? false : podSpec.hostPID",
    ],
)
def test_an_operation_that_never_arrives_is_only_a_warning_if_the_rule_can_fire(when):
    (flaw,) = flaws_of("Pod", {"when": when})
    assert "request.operation is never" in flaw.text
    assert not flaw.is_certain


def test_a_mistake_in_a_variable_is_found():
    variables = {"gone": "request.operation == 'DELETE'", "labels": "object.metadata.lables"}
    assert len(flaws_of("Pod", {"when": "gone && size(labels) > 0"}, variables=variables)) == 2


@pytest.mark.parametrize(
    ("kinds", "rule", "cause"),
    [
        ("Pod", {"when": "has(podSpec.teleport)"}, "If it is newer than Kubernetes 1."),
        ("Pod", {"when": "has(podSpec.restartPolicyLimits)"}, "did you mean 'restartPolicy'?"),
        ("Pod", {"each": CONTAINERS, "when": "item.privileged"}, "'securityContext.privileged'?"),
        ("Rule", {}, "If it is a custom kind"),
    ],
)
def test_what_may_be_new_or_custom_is_an_uncertain_flaw(kinds, rule, cause):
    (flaw,) = flaws_of(kinds, rule)
    assert cause in flaw.text
    assert not flaw.is_certain


@pytest.mark.parametrize(
    ("kinds", "rule"),
    [
        ("Certificate ServiceMonitor Event", {"each": "spec.anything[*].at.all"}),
        ("Service", {"match": {"apiGroups": ["serving.knative.dev"]}, "each": "spec.template"}),
        ("Deployments", {"match": {"apiGroups": ["example.com"]}}),
        ("Statefulset", {"each": "spec.volumeClaimTemplates[0]"}),
        ("Pod Job", {"match": {"apiGroups": ["", "batch"]}, "each": CONTAINERS}),
        ("Pod Job", {"each": ["spec.containers[*]", "spec.template.spec.containers[*]"]}),
        ("Pod Service", {"each": [f"{CONTAINERS}.ports[*]", "spec.ports[*]"]}),
        ("Pod Service", {"when": "podSpec != null && podSpec.hostNetwork"}),
        ("Pod Service", {"when": "object.kind == 'Pod' && podSpec.hostNetwork"}),
        ("Rollout", {"when": "has(object.spec.strategy.canary) && podSpec.hostNetwork"}),
        ("Pod", {"each": CONTAINERS, "when": "item.resources.limits.gpu == item.args[0]"}),
        ("Pod", {"each": "podSpec.volumes[*]", "when": "item.exists(key, item[key].path == '')"}),
        ("Pod", {"when": "(true ? podSpec : podSpec.containers[0]).image == 'DELETE'"}),
        ("Pod", {"when": "request.operation != 'DELETE'"}),
        ("Pod", {"when": "request.operation == 'DELETE' ? false : podSpec.hostPID"}),
        ("Pod", {"when": "!(request.operation == 'DELETE' || request.name == 'a')"}),
    ],
)
def test_what_works_has_no_flaw(kinds, rule):
    assert flaws_of(kinds, rule) == []


SERVICE = "cluster.get('Service', 'a', 'b')"


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("cluster.selecting('Service', 'a', 'spec.selectr', {}) == []", "'selector'?"),
        ("known.where('Service', 'a', 'spec.tpye', 'b') == []", "Service.spec has no tpye"),
        ("known.values('Node', 'metadata.lables.a') == []", "'labels'?"),
        ("cluster.get('Deploymnet.apps', 'a', 'b').spec.paused", "did you mean 'Deployment'?"),
        ("cluster.has('Deployment.app', 'a', 'b')", '"apps", which the lookup leaves out'),
        (f"{SERVICE}.spec.prots[0].port == 1", "'ports'?"),
        ("known.list('Pod', 'a').filter(p, true).exists(p, has(p.status.phsae))", "'phase'?"),
        ("cluster.podSpec('Rollout.argoproj.io', 'a', 'b').hostPDI", "'hostPID'?"),
        ("cluster.podSpec('Service', 'a', 'b').hostPID", "Service has no podSpec"),
    ],
)
def test_a_mistake_in_a_lookup_is_named_once(when, cause):
    (flaw,) = flaws_of("Pod", {"when": when})
    assert cause in flaw.text
    assert flaw.is_certain


def test_a_mistake_in_a_declared_lookup_is_named():
    lookups = [{"kind": "Deploymnet.apps"}, {"kind": "Service", "fields": ["spec.ports[*].prot"]}]
    kind, field = flaws_of("Pod", {}, lookups=lookups)
    assert (kind.path, "'Deployment'?" in kind.text) == (("spec", "lookups", 0), True)
    assert (field.path, "'port'?" in field.text) == (("spec", "lookups", 1), True)


@pytest.mark.parametrize(
    "when",
    [
        f"size({SERVICE}.metadata.name) > 1",
        f"{{'name': {SERVICE}.metadata.name, 'pod': dyn(podSpec)}}.pod.hostPID",
        f"(true ? {SERVICE} : cluster.get(object.kind, 'a', 'b')).spec.hostPID",
        f"(true ? {SERVICE} : cluster.get('Pod', 'a', 'b')).spec.hostPID",
        "known.list('Service', 'a').sortBy(s, s.metadata.name)[0].spec.ports[0].port == 1",
        "known.list('Pod', 'a').map(p, p.spec.containers).flatten().exists(c, c.tty)",
        "known.where('Service.serving.knative.dev', '', 'spec.any', 'a')[0].spec.at.all",
        "cluster.get('deployment.apps', 'a', 'b').status.replicas == 0",
        "cluster.has('ControllerRevision.apps', 'a', 'b') || cluster.has('Event.', 'a', 'b')",
    ],
)
def test_a_lookup_that_works_has_no_flaw(when):
    assert flaws_of("Pod", {"when": when}) == []


def test_a_rule_too_deep_for_key_order_gets_a_warning():
    (flaw,) = flaws_of("ConfigMap", {"warn": "${object.data" + ".map(k, [k])[0]" * 11 + "}"})
    assert "key order" in flaw.text
    assert not flaw.is_certain


def test_a_rule_too_deep_for_transform_map_is_told_that_it_fails():
    deep = "object.data.transformMap(k, v, v)" + ".map(k, [k])[0]" * 11
    (flaw,) = flaws_of("ConfigMap", {"warn": "${" + deep + "}"})
    assert "so it fails" in flaw.text
    assert flaw.is_certain


def test_a_policy_can_declare_a_field_that_the_table_lacks():
    document = policy("p", ["Pod"], {"when": "has(podSpec.hostnames.first)", "deny": "no"})
    document["metadata"]["annotations"] = {"trimtab.dev/known-fields": "other, hostnames"}
    assert flaws(Policy(document)) == []


def test_the_built_in_and_example_policies_have_no_flaws():
    examples = load_policies([Path(__file__).parents[2] / "examples" / "policies"])
    policies = [*built_in_policies().values(), *examples.values()]
    assert [flaw.text for each in policies for flaw in flaws(each)] == []


def test_the_table_of_fields_is_up_to_date():
    assert fields.TABLE.read_text() == fields.table(), "run `make docs`"
