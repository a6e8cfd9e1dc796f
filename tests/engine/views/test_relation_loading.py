"""A malformed relation does not load, and the error says where it is."""

import pytest

from tests.engine.views.helpers import (
    COVERS,
    MOUNTS,
    SELECTS,
    load_error,
)


@pytest.mark.parametrize(
    ("relation", "error"),
    [
        ({"from": "service.selector"}, "needs one of names, selects or covers"),
        (SELECTS | {"names": "claim"}, "needs one of names, selects or covers"),
        ({"names": "claim"}, "missing key `from`"),
        (SELECTS | {"from": "service"}, "`from` is a view and one of its fields"),
        (SELECTS | {"from": "servce.selector"}, "did you mean 'service'?"),
        (SELECTS | {"from": "service.selecter"}, "did you mean 'selector'?"),
        (SELECTS | {"from": "service.type"}, "must have the type selector or labels"),
        (SELECTS | {"selects": "workload.replicas"}, "must have the type labels"),
        (SELECTS | {"ignoring": "keys"}, "must name a parameter"),
        (MOUNTS | {"ignoring": "keys"}, "`ignoring` goes with selects"),
        (MOUNTS | {"from": "workload.replicas"}, "must have the type name or text"),
        (MOUNTS | {"from": "workload.replicas.x"}, "is a plain value"),
        (MOUNTS | {"names": "volume"}, "no view of an object called 'volume'"),
        (MOUNTS | {"forward": "a b"}, "expected a name of letters and digits"),
        (MOUNTS | {"kind": "kidn"}, "has no field 'kidn'"),
        (SELECTS | {"from": "workload.selector"}, "needs `forward` and `reverse` to differ"),
        (SELECTS | {"namespace": "ports"}, "must have the type"),
        (SELECTS | {"anyNamespace": "type"}, "must have the type"),
    ],
)
def test_a_malformed_relation_does_not_load_and_the_error_has_its_place(relation, error):
    text = load_error(relations=[COVERS, relation])
    assert text.startswith("spec.relations[1]")
    assert error in text


def test_a_method_that_no_relation_gives_does_not_load():
    rule = {"when": "size(service.wrkloads()) > 0", "warn": "-"}
    assert load_error(rule, relations=[SELECTS]).startswith("spec.rules[0].when: ")


def test_a_method_cannot_be_named_like_one_of_cels():
    assert load_error(relations=[SELECTS | {"forward": "size"}]).startswith("spec.relations[0]")
