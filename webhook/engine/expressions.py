"""Turns a policy's CEL, with its named variables, into programs that bind only what they read."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from webhook.engine.cel import CelError, Compiled, Runtime
from webhook.engine.functions import FUNCTIONS
from webhook.engine.lookups import LOOKUPS
from webhook.engine.projection import Projection, project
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
    def __init__(self, compiled: Compiled) -> None:
        self.compiled = compiled
        reads = _reads(compiled)
        self._names = [name for name in INPUTS if name in reads.variables]
        self._projection = Projection({name: reads.tree(name) for name in self._names})

    def run(self, inputs: Mapping[str, Any]) -> Any:
        return self.compiled.run(self._projection.of({name: inputs[name] for name in self._names}))

    def is_false_given(self, inputs: Mapping[str, Any]) -> bool:
        """Whether these inputs alone make it false. An unbound input is an error in CEL, which
        only `false && ...` and `true || ...` absorb, so no other input can change that."""
        try:
            return self.compiled.run(inputs) is False
        except CelError:
            return False


class Checked(NamedTuple):
    """An expression that compiles, for the checks at load."""

    compiled: Compiled
    reads: Reads


class Scope:
    """A policy's parameters and named variables."""

    def __init__(self, params: Mapping[str, Any], variables: Mapping[str, str]) -> None:
        self._params = dict(params)
        self._variables = variables
        self._uses: dict[str, list[str]] = {}

    def check(self, source: str) -> Checked:
        compiled = _runtime().compile(self._with_variables(source))
        return Checked(compiled, _reads(compiled))

    def program(self, source: str) -> Program:
        """Parameters are written into it, so that a call has none to convert."""
        compiled, reads = self.check(source)
        if "params" in reads.variables:
            literal = _literal(project(self._params, reads.tree("params")))
            text = f"cel.bind(params,dyn({literal}),{self._with_variables(source)})"
            compiled = _runtime().compile(text)
        return Program(compiled)

    def _with_variables(self, source: str) -> str:
        """`cel.bind` evaluates a variable at most once, and only if it is used."""
        # Line ends keep a comment in the source from swallowing what follows it.
        text = f"\n{source}\n"
        for name in reversed(self._needed(source, [], [])):
            text = f"cel.bind({name},dyn(\n{self._variables[name]}\n),{text})"
        return text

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


def _literal(value: Any) -> str:
    """JSON is CEL, as long as nothing is written as a pair of surrogates."""
    return json.dumps(value, ensure_ascii=False)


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
