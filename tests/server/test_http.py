"""The server over TLS, with no cluster, on good and bad requests."""

import base64
import json

import pytest

from dev.processes import wait_for
from dev.trimtab import Server
from tests.objects import container, deployment, hpa, make, object_metric, policy, service, workload
from tests.reviews import ask, review

MIB = 1024 * 1024
POLICIES = [
    policy("echo", ["ConfigMap", "Secret"], {"each": "data[*]", "warn": "saw ${item}"}),
    policy("throws", ["Service"], {"when": "object.spec.missing == 1", "deny": "never"}),
    policy("counts", ["Service"], {"when": "lists.range(20000).all(n, n >= 0)", "deny": "never"}),
    policy("absent", ["Pod"], {"when": "!known.has('Service', 'a', 'b')", "deny": "no Service"}),
    policy("works", ["Service"], {"deny": "still applies"}),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "policies.yaml").write_text("\n---\n".join(map(json.dumps, POLICIES)))
    with Server(folder, "--no-cluster", f"--policies={folder / 'policies.yaml'}") as started:
        yield started


def encoded(obj, **request):
    return json.dumps(review(obj, **request)).encode()


def nested(levels):
    """A review whose object is `levels` deep."""
    inner = b"[" * (levels - 1) + b"]" * (levels - 1)
    return encoded(deployment() | {"deep": "HERE"}).replace(b'"HERE"', inner)


def test_mutate_patches_and_validate_never_does(server):
    answer = ask(server, "mutate", deployment())
    assert (answer["uid"], answer["allowed"], answer["patchType"]) == (
        "7d1b5a0e",
        True,
        "JSONPatch",
    )
    assert json.loads(base64.b64decode(answer["patch"]))[0]["value"] == {
        "requests": {"cpu": "100m"}
    }
    assert not {"patch", "patchType"} & ask(server, "validate", deployment()).keys()


def test_without_a_cluster_lookups_are_unknown_and_the_rest_is_enforced(server):
    answer = ask(server, "validate", hpa("default", object_metric("rabbitmq")))
    assert answer["allowed"]
    assert "no cluster" in answer["auditAnnotations"]["not_checked"]
    assert ask(server, "validate", workload("Pod"))["allowed"]
    assert not ask(server, "validate", hpa("default", object_metric("queue/rabbitmq")))["allowed"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b'{"a": "\xff', 400, "not JSON"),
        (b"[]", 400, "Expected `object`"),
        (b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}', 400, "`request`"),
        (encoded(deployment()).replace(b"k8s.io/v1", b"k8s.io/v1beta1"), 400, "v1beta1"),
        (encoded(deployment(), uid=None), 400, "uid"),
        (encoded(deployment(), operation="PAINT"), 400, "PAINT"),
        (encoded(deployment(name="\ud800")), 400, "not JSON"),
        (nested(201), 400, "deeper than 200"),
        (nested(1_000_000), 400, "deeper than 200"),
        (b"[" + b"[]," * 3_000_000 + b"1]", 413, "2,000,000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_review_gets_a_4xx_with_its_cause(server, body, status, cause):
    for route in ("/mutate", "/validate"):
        answer = server.request(route, body)
        assert answer[0] == status
        assert cause in answer[1]


def test_the_largest_and_deepest_reviews_are_served(server):
    padded = encoded(deployment() | {"padding": "HERE"})
    padded = padded.replace(b"HERE", b"x" * (32 * MIB - len(padded) + 4))
    for body in (padded, nested(200)):
        status, text = server.request("/mutate", body)
        assert (status, "patchType" in text) == (200, True)


def test_a_larger_body_is_refused_before_it_is_sent(server):
    connection = server.connect()
    connection.request("POST", "/mutate", headers={"Content-Length": str(32 * MIB + 1)})
    response = connection.getresponse()
    assert (response.status, b"32 MiB" in response.read()) == (413, True)
    connection.close()


@pytest.mark.parametrize(
    "obj",
    [
        None,
        "text",
        {},
        deployment() | {"spec": []},
        deployment() | {"metadata": 3},
        deployment(containers="app"),
        deployment(containers=[container(), 7]),
        deployment(containers=[container() | {"resources": "lots"}]),
    ],
)
def test_an_object_of_the_wrong_shape_is_allowed_unpatched(server, obj):
    answer = ask(server, "mutate", deployment(), object=obj)
    assert (answer["allowed"], "patch" in answer) == (True, False)


@pytest.mark.parametrize("request_fields", [{"operation": "DELETE"}, {"subResource": "status"}])
def test_deletes_and_subresources_are_let_through(server, request_fields):
    assert ask(server, "validate", service(), **request_fields)["allowed"]


def test_wrong_routes_and_methods(server):
    assert [server.request(path)[0] for path in ("/healthz", "/mutate", "/")] == [200, 405, 404]


def test_warnings_fit_the_api_servers_rules_whatever_the_user_wrote(server):
    data = {"first": "a\nb\x1b[31m"} | {f"k{n}": f"{n}" * 100 for n in range(100)}
    warnings = ask(server, "validate", make("v1", "ConfigMap", "c", "default", data=data))[
        "warnings"
    ]
    assert warnings[0] == "echo: saw a\\nb\\x1b[31m"
    assert sum(map(len, warnings)) <= 2048
    assert " more; " in warnings[-1]


def test_secret_data_reaches_neither_log(server):
    secret = make("v1", "Secret", "login", "default", data={"password": "aHVudGVyMg"})
    assert "aHVudGVyMg" not in str(ask(server, "validate", secret)["auditAnnotations"])
    wait_for(lambda: any(event.get("kind") == "Secret" for event in server.events()), "the line")
    assert "aHVudGVyMg" not in server.log.read_text()


def test_failing_policies_show_in_metrics_and_the_log_while_the_others_apply(server):
    answer = ask(server, "validate", service())
    assert answer["status"]["message"] == "works: still applies"
    metrics = server.request("/metrics")[1]
    for name in ("throws", "counts"):
        assert f'trimtab_rule_errors_total{{policy="{name}",rule="rule-0"}} 1' in metrics
    assert 'trimtab_findings_total{action="deny",mode="enforce",policy="works"} 1' in metrics

    def errors():
        return {event.get("policy") for event in server.events() if event["level"] == "error"}

    wait_for(lambda: errors() >= {"throws", "counts"}, "both errors in the log")
