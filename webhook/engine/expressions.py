"""Turns a policy's CEL, with its named variables, into programs that bind only what they read."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from webhook.engine.cel import CelError, Compiled, Runtime
from webhook.engine.functions import FUNCTIONS
from webhook.engine.lookups import LOOKUPS
from webhook.engine.paths import project
from webhook.engine.reads import Reads
from webhook.engine.syntax import syntax_tree

INPUTS = ("item", "object", "oldObject", "podSpec", "params", "request", "lastApplied", "patched")

_PLACEHOLDER_PART = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[{}]""")


@cache
def _runtime() -> Runtime:
    return Runtime(INPUTS, [*FUNCTIONS, *LOOKUPS])


def _reads(compiled: Compiled) -> Reads:
    return Reads(syntax_tree(compiled.serialized()))


class Program:
    def __init__(self, compiled: Compiled, params: Mapping[str, Any]) -> None:
        self.compiled = compiled
        reads = _reads(compiled)
        trees = {name: reads.tree(name) for name in INPUTS if name in reads.variables}
        self._fixed = {"params": project(params, trees.pop("params"))} if "params" in trees else {}
        self._trees = tuple(trees.items())

    def reads(self) -> Reads:
        return _reads(self.compiled)

    def run(self, inputs: Mapping[str, Any]) -> Any:
        bound = self._fixed.copy()
        for name, tree in self._trees:
            bound[name] = project(inputs[name], tree)
        return self.compiled.run(bound)

    def is_false_given(self, inputs: Mapping[str, Any]) -> bool:
        """Whether these inputs alone make it false. An unbound input is an error in CEL, which
        only `false && ...` and `true || ...` absorb, so no other input can change that."""
        try:
            return self.compiled.run({**self._fixed, **inputs}) is False
        except CelError:
            return False


class Scope:
    """A policy's parameters and named variables."""

    def __init__(self, params: Mapping[str, Any], variables: Mapping[str, str]) -> None:
        self._params = dict(params)
        self._variables = variables
        self._uses: dict[str, list[str]] = {}

    def program(self, source: str) -> Program:
        """Variables become `cel.bind`, which evaluates one at most once, and only if it is used."""
        # Line ends keep a comment in the source from swallowing what follows it.
        text = f"\n{source}\n"
        for name in reversed(self._needed(source, [], [])):
            text = f"cel.bind({name},dyn(\n{self._variables[name]}\n),{text})"
        return Program(_runtime().compile(text), self._params)

    def _needed(self, source: str, ordered: list[str], open_names: list[str]) -> list[str]:
        """The variables that the source uses, each after those that it uses in turn."""
        if source not in self._uses:
            names = _reads(_runtime().compile(source, check=False)).variables
            self._uses[source] = [name for name in self._variables if name in names]
        for name in self._uses[source]:
            if name in open_names:
                raise CelError(f"variable {name} depends on itself")
            if name not in ordered:
                self._needed(self._variables[name], ordered, [*open_names, name])
                ordered.append(name)
        return ordered


def split_message(template: str) -> tuple[list[str], list[str]]:
    """A message's plain texts, and the CEL of each `${...}` between them."""
    texts, sources = [], []
    while (start := template.find("${")) >= 0:
        depth = 0
        for part in _PLACEHOLDER_PART.finditer(template, start):
            depth += {"{": 1, "}": -1}.get(part[0], 0)
            if depth == 0:
                break
        else:
            raise CelError("a ${ has no closing }")
        texts.append(template[:start])
        sources.append(template[start + 2 : part.start()])
        template = template[part.end() :]
    return [*texts, template], sources
