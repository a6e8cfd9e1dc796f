"""This module expands the calls that only one policy knows: of the functions that it defines, and
of the methods that its relations give. The CEL runtime can call neither."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from webhook.engine.cel.names import FOLLOW, HANDLE
from webhook.engine.cel.rewriting import PARAMETER_PREFIX, tokens
from webhook.engine.cel.runtime import CelError

_SIGNATURE = re.compile(r"([A-Za-z]\w*)\(\s*((?:[A-Za-z]\w*\s*,\s*)*[A-Za-z]\w*)\s*\)", re.ASCII)
# The text that Trimtab generates around an expression relies on CEL's own functions.
_CEL_FUNCTIONS = {"size", "dyn", "type", "has", "int", "uint", "double", "string", "bool", "bytes"}
# This matches a macro's call up to the first or second variable that the macro declares.
_BEFORE_LOOP_VARIABLE = (
    r"\.\s*(all|exists|map|filter|transform|sortBy|opt|bind)\w*\s*\(\s*(\w+\s*,\s*)?"
)
# Functions that call each other grow exponentially when they are written out.
_MAX_EXPANDED_CHARACTERS = 100_000


class OwnFunction(NamedTuple):
    parameters: list[str]
    body: str


def read_signature(text: str) -> tuple[str, list[str]]:
    """Return the name and the parameters in a text such as `offers(workload, port)`."""
    match = _SIGNATURE.fullmatch(text)
    parameters = re.findall(r"\w+", match[2]) if match else []
    if not match or len(set(parameters)) < len(parameters):
        raise ValueError("write a name with one or more parameters, such as offers(pods, port)")
    if match[1] in _CEL_FUNCTIONS:
        raise ValueError(f"CEL has a function {match[1]}(); choose another name")
    return match[1], parameters


class Macros:
    def __init__(self, functions: Mapping[str, OwnFunction], methods: Collection[str]) -> None:
        self.functions = functions
        self._methods = methods

    def expand(self, source: str, callers: tuple[str, ...] = ()) -> str:
        """Return the source as plain CEL. `callers` are the functions whose bodies led here."""
        if not (self.functions or self._methods):
            return source
        try:
            text, _ = self._expand_until(tokens(source), callers, ())
        except RecursionError:
            raise CelError("its functions are nested too deeply") from None
        if len(text) > _MAX_EXPANDED_CHARACTERS:
            raise CelError("it is too long once its functions are written out")
        return text

    def body_of(self, name: str, callers: tuple[str, ...] = ()) -> str:
        """Return a function's body as plain CEL. Its parameters get names that no caller can use,
        so that one parameter cannot hide a variable from the next argument."""
        if name in callers:
            raise CelError(f"function {name} calls itself")
        parameters, body = self.functions[name]
        renamed = (_own_name(name, each) if each in parameters else each for each in tokens(body))
        return self.expand("".join(renamed), (*callers, name))

    def called_in(self, source: str) -> set[str]:
        return self.functions.keys() & tokens(source)

    def _expand_until(
        self, pieces: Iterator[str], callers: tuple[str, ...], ends: tuple[str, ...]
    ) -> tuple[str, str]:
        """Expand pieces up to one of `ends`, and return the text and the piece that ended it."""
        written: list[str] = []
        depth = 0
        for piece in pieces:
            if depth == 0 and piece in ends:
                return "".join(written), piece
            method = piece.strip(".( \n") if piece[0] == "." and piece[-1] == "(" else None
            # White space stays with the piece before it, which may be a function's name.
            if piece.isspace() and written:
                written[-1] += piece
            elif piece == "(" and written and written[-1].rstrip() in self.functions:
                written[-1] = self._expand_call(written[-1].rstrip(), pieces, callers)
            elif method in self._methods:
                arguments, end = self._expand_until(pieces, callers, (")",))
                # A method with arguments is another one, such as `known.workloads(...)`.
                call = f".{HANDLE}.{FOLLOW}('{method}'" if not arguments.strip() else piece
                written.append(call + arguments + end)
            else:
                depth += (piece in ("(", "[", "{") or method is not None) - (piece in ")]}")
                written.append(piece)
        return "".join(written), ""

    def _expand_call(self, name: str, pieces: Iterator[str], callers: tuple[str, ...]) -> str:
        arguments, end = [], ","
        while end == ",":
            argument, end = self._expand_until(pieces, callers, (",", ")"))
            arguments.append(argument)
        parameters = self.functions[name].parameters
        if not end or len(arguments) != len(parameters) or not all(map(str.strip, arguments)):
            raise CelError(f"call it as {name}({', '.join(parameters)})")
        text = f"(\n{self.body_of(name, callers)}\n)"
        for parameter, argument in reversed([*zip(parameters, arguments, strict=True)]):
            text = _with_argument(text, _own_name(name, parameter), argument.strip())
        return text


def _with_argument(body: str, parameter: str, argument: str) -> str:
    """Give a parameter its value. A binding takes one of CEL's few levels of nesting, so a plain
    name is written in the parameter's place, unless a loop in the body might hide either name."""
    pieces = list(tokens(body))
    is_plain = argument.isidentifier() and argument not in (*pieces, "null", "true", "false")
    if is_plain and not re.search(rf"{_BEFORE_LOOP_VARIABLE}{parameter}\s*,", body):
        return "".join(f"dyn({argument})" if each == parameter else each for each in pieces)
    return f"cel.bind({parameter},dyn({argument}\n),{body})"


def _own_name(function: str, parameter: str) -> str:
    return f"{PARAMETER_PREFIX}{function}__{parameter}"
