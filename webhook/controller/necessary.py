"""From a rule, CEL for the API server that holds for every object on which the rule can fire.

It understands little, and takes the rest to hold. A match condition that fails counts as a failure
of the webhook, so it reads only fields that the kind has, and none in a way that can fail.
"""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from webhook.engine.cel.syntax import SyntaxNode
from webhook.engine.plans import PodTarget, Stage
from webhook.engine.policy.rules import POD_SPEC, Rule
from webhook.objects.fields import ANYTHING, Fields
from webhook.objects.paths import Pattern
from webhook.objects.quantity import parse_quantity

ALWAYS, NEVER = "true", "false"
# The API server's time to compile a condition grows faster than its length: 36,000 characters
# take it seconds. The requests whose tests do not fit in this are always sent.
MAX_LENGTH = 6000
# A longer list is not searched, as the API server limits a condition's cost.
_MAX_ITEMS = 50
# Not one of CEL's reserved words, which are all in lower case.
_PLAIN = re.compile(r"[a-z]+[A-Z][A-Za-z]*|spec|template|metadata|labels|annotations|containers")

table = cache(Fields.load)


def any_of(conditions: Iterable[str]) -> str:
    return _joined(conditions, " || ", ALWAYS, NEVER)


def all_of(conditions: Iterable[str]) -> str:
    return _joined(conditions, " && ", NEVER, ALWAYS)


def _joined(conditions: Iterable[str], operator: str, decides: str, neutral: str) -> str:
    left = [each for each in dict.fromkeys(conditions) if each != neutral]
    if decides in left:
        return decides
    return f"({operator.join(left)})" if left[1:] else left[0] if left else neutral


def optional(root: str, path: Iterable[Any]) -> str:
    return root + "".join(f".?{s}" if _PLAIN.fullmatch(s) else f"[?{_literal(s)}]" for s in path)


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class _Field(NamedTuple):
    root: str
    path: tuple[str, ...]
    # Its type, as `Fields` writes one.
    holder: str
    default: Any = None

    @property
    def text(self) -> str:
        if not self.path:
            return self.root
        return f"dyn({optional(self.root, self.path)}.orValue({_literal(self.default)}))"


class _Constant(NamedTuple):
    value: Any


class _Bound(NamedTuple):
    """A variable's expression, and the names that it sees."""

    node: SyntaxNode
    names: "_Names"


_Names: TypeAlias = dict[str, _Field | _Constant | _Bound | None]


class Necessary:
    """For objects whose type in the table is `holder`. A webhook that always `fails_open` takes
    shorter conditions, which may fail on an object that is malformed or huge."""

    def __init__(self, table: Fields, holder: str, fails_open: bool = False) -> None:
        self._table, self._fails_open = table, fails_open
        self._object = _Field("object", (), holder)

    def of(self, stage: Stage, rule: Rule) -> str:
        pod_spec = self._below(self._object, stage.workload.pod_spec) if stage.workload else None
        names: _Names = {"object": self._object, POD_SPEC: pod_spec}
        names["params"] = _Constant(stage.policy.params)

        def fires(item: _Field) -> str:
            return self._holds(rule.when_tree, names | {"item": item}, True)

        def on_items(each: Pattern) -> str:
            start, each = (pod_spec, each[1:]) if each[:1] == (POD_SPEC,) else (self._object, each)
            # Conditions must be short, so of a deep list it is enough that its top field is there.
            depth = each.index(...) if ... in each else len(each)
            if depth > 2 and (top := self._below(start, each[:1])):
                return f"{top.text} != null"
            return self._on_items(start, each, fires)

        has_image = self._has_image(pod_spec, stage.matcher.match.images)
        return all_of([has_image, any_of(map(on_items, rule.each))])

    def on_pod(self, target: PodTarget, values: list[str] | None) -> str:
        """For a Pod, on which a rule for its workload can change the target's field. With
        `values`, only if that field has one of them."""
        pod_spec, each = self._below(self._object, ("spec",)), target.each
        names: _Names = {POD_SPEC: pod_spec, "params": _Constant(target.stage.policy.params)}

        def has_value(field: _Field) -> str:
            return ALWAYS if values is None else _is_among(field, values)

        def fires(item: _Field | None) -> str:
            return self._holds(target.rule.when_tree, names | {"item": item}, True)

        if each is not None and target.field[: len(each)] == each:
            rest = target.replaced[len(each) :]
            test = self._on_items(
                pod_spec, each, lambda e: all_of([fires(e), self._on_items(e, rest, has_value)])
            )
        else:
            test = all_of([fires(None), self._on_items(pod_spec, target.replaced, has_value)])
        return all_of([self._has_image(pod_spec, target.stage.matcher.match.images), test])

    def _has_image(self, pod_spec: _Field | None, patterns: list[str] | None) -> str:
        containers = self._below(pod_spec, ("containers",))
        if containers is None or patterns is None or "[" in "".join(patterns):
            return ALWAYS
        wild = {"*": ".*", "?": "."}
        choices = ("".join(wild.get(c) or re.escape(c) for c in each) for each in patterns)
        pattern = _literal(f"(?s)^({'|'.join(choices)})$")
        return self._exists(containers, "c", f"c.?image.orValue('').matches({pattern})")

    def _on_items(self, start: _Field | None, each: Pattern, test: Callable[[_Field], str]) -> str:
        """What must hold for the pattern to reach a value that passes the test."""
        depth = each.index(...) if ... in each else len(each)
        found = self._below(start, each[:depth])
        if found is None or (each[depth:] and found.holder[:1] != "["):
            return ALWAYS
        if each[depth:]:
            element = _Field(f"e{len(each) - depth}", (), found.holder[1:])
            inner = self._on_items(element, each[depth + 1 :], test)
            return self._exists(found, element.root, inner)
        return all_of([f"{found.text} != null" if found.path else ALWAYS, test(found)])

    def _exists(self, items: _Field, name: str, condition: str) -> str:
        if condition == NEVER:
            return NEVER
        if self._fails_open:
            return f"{items._replace(default=[]).text}.exists({name}, {condition})"
        listed = items.text
        found = f"size({listed}) > {_MAX_ITEMS} || {listed}.exists({name}, {condition})"
        return f"({listed} != null && ({found}))"

    def _below(self, field: _Field | None, path: Pattern) -> _Field | None:
        for step in path:
            if field is None or field.default is not None or type(step) is not str:
                return None
            holder = self._table.below(field.holder, step)
            if holder is None or holder == ANYTHING:
                return None
            field = _Field(field.root, (*field.path, step), holder)
        return field

    def _holds(self, node: SyntaxNode, names: _Names, wanted: bool) -> str:
        """What must hold for the expression to give `wanted`."""
        (kind, name, children), names = _opened(node, names)
        if kind == "call" and name == "!_":
            return self._holds(children[0], names, not wanted)
        if kind == "call" and name in ("_&&_", "_||_"):
            join = all_of if (name == "_&&_") == wanted else any_of
            return join(self._holds(child, names, wanted) for child in children)
        if kind == "has":
            children = [SyntaxNode("select", name, children)]
        elif kind != "call" or name not in ("hasValue", "_==_", "_!=_", "@in"):
            return ALWAYS
        field, *others = (self._value(child, names) for child in children)
        if not isinstance(field, _Field):
            return ALWAYS
        if not others:
            return (
                f"{field.text} {'!=' if wanted else '=='} null" if field.default is None else ALWAYS
            )
        value = others[0].value if isinstance(others[0], _Constant) else None
        texts = list(value) if name == "@in" and isinstance(value, list | dict) else [value]
        if field.holder or any(type(each) is not str for each in texts):
            return ALWAYS
        return f"{'!' * (wanted == (name == '_!=_'))}({field.text} in {_literal(texts)})"

    def _value(self, node: SyntaxNode, names: _Names) -> _Field | _Constant | None:
        (kind, name, children), names = _opened(node, names)
        if kind == "const":
            return None if name is None else _Constant(name)
        if kind == "ident":
            found = names.get(name)
            return None if isinstance(found, _Bound) else found
        if kind == "list":
            texts = [each.name if each.kind == "const" else None for each in children]
            return _Constant(texts)
        if kind == "select":
            step = name
        elif kind == "call" and name in ("_?._", "_[_]", "_[?_]", "orValue"):
            step = children[1].name if children[1].kind == "const" else None
        else:
            return None
        of = self._value(children[0], names)
        if of is None or step is None:
            return None
        if kind == "call" and name == "orValue":
            if isinstance(of, _Field) and of.default is None and of.path:
                return of._replace(default=step)
            return None
        if isinstance(of, _Constant):
            is_known = type(of.value) is dict and step in of.value and kind == "select"
            return _Constant(of.value[step]) if is_known else None
        return self._below(of, (step,))


def _opened(node: SyntaxNode, names: _Names) -> tuple[SyntaxNode, _Names]:
    """Through `dyn`, `cel.bind` and the names that it binds."""
    while True:
        kind, name, children = node
        if kind == "call" and name == "dyn":
            node = children[0]
        elif kind == "loop" and children[0].kind == "list" and not children[0].children:
            node, names = children[4], names | {name[1]: _Bound(children[1], names)}
        elif kind == "ident" and isinstance(bound := names.get(name), _Bound):
            node, names = bound
        else:
            return node, names


def _is_among(field: _Field, values: list[str]) -> str:
    """The API server respells a quantity, such as 0.5 as 500m, so those are compared as amounts."""
    if field.holder or not values:
        return NEVER
    if field.path[:1] != ("resources",):
        return f"{field.text} in {_literal(values)}"
    amounts = (each for each in values if parse_quantity(each) is not None)
    return any_of(f"quantity({field.text}) == quantity({_literal(each)})" for each in amounts)
