"""A policy's own functions are written out in the place of each call."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.views.helpers import (
    SELECTS,
    assert_gives,
    document,
    listening,
    load_error,
    messages,
    trimmed,
)
from tests.objects import service
from webhook.engine.policy.policy import Policy
from webhook.engine.policy.schema import PolicyError

FUNCTIONS = {
    "minus(a, b)": "a - b",
    "swapped(a, b)": "minus(b, a)",
    "scaled(x)": "x * factor * variables.factor // A comment may end the body.",
    "field(name)": "{'name': name}.name + ' name'",
    "first(a, b)": "a",
    "added(list, n)": "list.map(each, each + n)",
    "label(x)": "x == 1 ? x : 'other'",
    "shadowed(x)": "[5].map(x, x + 1) + [x]",
}


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ("minus(5, 1 + 1) * 2", 6),
        ("minus(minus(9, 1), minus(3, 1))", 6),
        ("swapped(1, 5)", 4),
        ("[5].map(b, [1].map(a, minus(b, a)))", [[4]]),
        ("scaled(2)", 18),
        ("field('a, (b')", "a, (b name"),
        ("minus([1, 2].size(), {'a': 1, 'b': 2}.b)", 0),
        ("'minus(1)'", "minus(1)"),
        ("commented", 2),
        ("minus (3, 1)", 2),
        ("first(1, 1 / 0)", 1),
        ("viaVariable", 1),
        ("[1, 2].map(number, string(label(number)))", ["1", "other"]),
        ("[1].map(number, shadowed(number))", [[6, 1]]),
        ("[10].map(each, added([1], each))", [[11]]),
        ("[10].map(other, minus(other, other))", [0]),
    ],
)
def test_a_call_gives_what_the_body_gives_for_its_arguments(call, value):
    variables = {"factor": 3, "viaVariable": "minus(factor, 2)"}
    variables["commented"] = "minus(\n  3, // three, (or so\n  1\n)"
    assert_gives(call, value, service(), functions=FUNCTIONS, variables=variables)


def test_a_parameter_hides_a_view_or_a_variable_of_its_name():
    spec = {"functions": {"add(service, n)": "service + n"}, "variables": {"n": 100}}
    assert_gives("add(1, 2) + n", 103, service(), **spec)


def test_the_cache_keeps_what_a_function_reads_of_a_related_object():
    functions = {"offers(pods, number)": "pods.ports.exists(port, port.number == number)"}
    functions["served(s)"] = "s.workloads().filter(w, offers(w, 80)).map(w, w.name)"
    rule = {"warn": "${served(service)}"}
    compiled = Policy(document(rule, kinds=["Service"], relations=[SELECTS], functions=functions))
    facts = trimmed(compiled, [listening(80, name="a"), listening(81, name="b")])
    assert messages(compiled, service(selector={"app": "web"}), facts=facts) == ["a"]


@pytest.mark.parametrize(
    ("functions", "error"),
    [
        ({"f": "1"}, "write a name with one or more parameters"),
        ({"f()": "1"}, "write a name with one or more parameters"),
        ({"f(a, a)": "a"}, "write a name with one or more parameters"),
        ({"f(a)": "f(a)"}, "function f calls itself"),
        ({"f(a)": "g(a)", "g(a)": "f(a)"}, "calls itself"),
        ({"f(a)": "a +"}, "f(a)"),
        ({"f(a)": ""}, "f(a)"),
        ({"f(a)": "a) + (a"}, "f(a)"),
        ({"f(a)": "b"}, "'b'"),
        ({"f(a)": "params.missing"}, "there is no params.missing"),
        ({"f(a)": ["a"]}, "expected"),
        ({"f(a)": "1", "f(b)": "2"}, "another function has this name"),
        ({"f(a)": "1", "f(a, b)": "2"}, "another function has this name"),
        ({"dyn(a)": "1"}, "dyn(a)"),
        ({"size(a)": "1"}, "size(a)"),
    ],
)
def test_a_malformed_function_does_not_load_and_the_error_has_its_place(functions, error):
    text = load_error(functions=functions)
    assert text.startswith("spec.functions")
    assert error in text


def test_an_error_in_a_body_quotes_what_the_author_wrote():
    assert "_twice_x" not in load_error(functions={"twice(x)": "x + x + unknown"})


def test_an_error_in_a_body_is_reported_at_that_function_and_not_at_its_caller():
    assert "inner(x)" in load_error(functions={"outer(x)": "inner(x)", "inner(x)": "unknown"})


@pytest.mark.parametrize("call", ["minus(1)", "minus(1, 2, 3)", "minus(1, )", "minus(1, 2"])
def test_a_wrong_call_is_told_the_signature(call):
    text = load_error({"when": f"0 == {call}", "warn": "-"}, functions={"minus(a, b)": "a - b"})
    assert text == "spec.rules[0].when: call it as minus(a, b)"


def test_a_loop_may_not_hide_a_name_that_a_function_reads():
    spec = {"functions": {"over(x)": "x > limit"}, "variables": {"limit": 3}}
    text = load_error({"when": "[1].exists(limit, over(limit))", "warn": "-"}, **spec)
    assert "over() reads limit, so no loop here may use that name" in text


def test_functions_that_grow_too_long_do_not_load():
    functions = {f"f{n}(x)": f"f{n + 1}(x) + f{n + 1}(x)" for n in range(30)} | {"f30(x)": "x"}
    assert "too long once its functions are written out" in load_error(functions=functions)


def test_a_long_chain_of_functions_does_not_load():
    functions = {f"f{n}(x)": f"f{n + 1}(x)" for n in range(400)} | {"f400(x)": "x"}
    assert load_error(functions=functions).startswith("spec.functions")


def test_deeply_nested_calls_do_not_load():
    rule = {"when": "f(" * 600 + "true" + ")" * 600, "warn": "-"}
    assert load_error(rule, functions={"f(x)": "x"}).startswith("spec.rules[0].when")


PIECES = ["f(", "g(", "x", "1", ",", "(", ")", "[", "]", "'", "//", "\n", " ", ".workloads(", "."]
SOURCES = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=200)
@given(st.just("x") | SOURCES, SOURCES)
def test_any_text_in_a_body_or_a_call_loads_or_is_refused(body, when):
    spec = {"functions": {"f(x)": body, "g(x, y)": "f(y)"}, "relations": [SELECTS]}
    with suppress(PolicyError):
        Policy(document({"when": when, "warn": "-"}, kinds=["Service"], **spec))
