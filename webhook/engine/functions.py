"""The general functions that policies have beyond standard CEL."""

import re
from typing import Any

import msgspec

from webhook.engine.cel import Function
from webhook.engine.kinds import group_of
from webhook.engine.quantity import parse_quantity

_LABEL_NAME = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_DNS_NAME = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    if slash and not (len(prefix) <= 253 and _DNS_NAME.fullmatch(prefix)):
        return False
    return _LABEL_NAME.fullmatch(name) is not None


def _quantity(value: Any) -> float:
    parsed = parse_quantity(value)
    if parsed is None:
        raise ValueError("quantity() was given a value that is no quantity")
    return float(parsed)


def _is_quantity(value: Any) -> bool:
    return parse_quantity(value) is not None


def _group_kind(api_version: str, kind: str) -> str:
    return f"{kind}.{group_of(api_version)}"


def as_text(value: Any) -> str:
    """How a `${...}` shows in a message."""
    if type(value) is str:
        return value
    if type(value) is list:
        return ", ".join(map(as_text, value))
    return msgspec.json.encode(value, order="sorted", enc_hook=str).decode()


FUNCTIONS = [
    *(Function("quantity", [kind], "double", _quantity) for kind in ("string", "int", "double")),
    *(Function("isQuantity", [kind], "bool", _is_quantity) for kind in ("string", "int", "double")),
    Function("isLabelKey", ["string"], "bool", is_label_key),
    Function("groupKind", ["string", "string"], "string", _group_kind),
]
