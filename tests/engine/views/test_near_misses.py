"""A reference that finds nothing may have a near miss, such as a misspelt name."""

import pytest

from tests.engine.views.helpers import (
    BACKUPS,
    WEB,
    assert_gives,
    backup,
    claim,
    found,
    listening,
    volumes,
)
from tests.objects import deployment, service
from webhook.engine.facts.static import StaticFacts


@pytest.mark.parametrize(
    ("name", "labels", "is_near"),
    [
        ("x", {"app": "fronted"}, True),
        ("x", {"name": "frontend"}, True),
        ("shop-deployment", {"a": "b"}, True),
        ("shop", {}, False),
        ("x", {"app": "backend"}, False),
        ("shop", {"app": "${APP}"}, False),
    ],
)
def test_a_near_miss_of_a_selector_is_a_typo_another_key_or_a_namesake(name, labels, is_near):
    source, target = service(name="shop", selector={"app": "frontend"}), deployment(name=name)
    target["spec"]["template"]["metadata"]["labels"] = labels
    assert bool(found("service.nearWorkloads()", source, [target])) == is_near
    assert bool(found("workload.nearServices()", target, [source])) == is_near


def test_a_reference_that_is_a_placeholder_finds_nothing_and_has_no_near_miss():
    source, user = service(selector={"app": "${APP}"}), deployment(volumes=volumes("${DATA}"))
    facts = [listening(app="${APP}"), deployment(name="web-deploy"), claim(), claim("${DATA}")]
    assert found("(service.workloads() + service.nearWorkloads())", source, facts) == []
    assert found("workload.volumes[0].claims()", user, facts) == []
    assert found("workload.volumes[0].nearClaims()", user, facts) == []


def test_a_text_reference_that_is_a_placeholder_has_no_near_miss():
    spec = BACKUPS | {"relations": [{"from": "backup.note", "names": "claim"}]}
    assert found("backup.nearClaims()", backup(note="${DATA}"), [claim()], **spec) == []


def test_near_names_are_the_misspellings_and_namesakes_in_a_namespace():
    names = ["broker", "brokre", "broker-svc", "broker2", "queue"]
    facts = [*(service(name=name) for name in names), service("other", "borker")]
    call = "known.nearNames('Service', 'default', 'broker').sort()"
    assert_gives(call, ["broker-svc", "brokre"], WEB, facts=facts)
    assert_gives(call, [], WEB, facts=StaticFacts())
