"""This module defines the Policy document, as users write it in a file or a cluster."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
from msgspec import Meta

from webhook.engine.cel.runtime import CelError
from webhook.engine.findings import Mode, Severity
from webhook.objects.paths import Path, get, parse, walk

Operation: TypeAlias = Literal["CREATE", "UPDATE"]
# A rule runs in the webhook (apply), on files (check), or on stored objects (audit, and doctor).
Occasion: TypeAlias = Literal["apply", "check", "audit"]
Evidence: TypeAlias = Literal["seen", "source", "docs", "reports"]
ParamType: TypeAlias = Literal["string", "quantity", "boolean", "integer", "number", "list", "map"]
# A name fits in an audit annotation's key, and has no dots, so that POLICY.PARAM is unambiguous.
Name: TypeAlias = Annotated[str, Meta(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\Z")]
NameOrEmpty: TypeAlias = Annotated[str, Meta(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\Z|^\Z")]
KindName: TypeAlias = Annotated[str, Meta(pattern=r"^[A-Z][A-Za-z0-9]*\Z")]
Group: TypeAlias = Annotated[str, Meta(pattern=r"^[a-z0-9.-]*\Z")]
Identifier: TypeAlias = Annotated[str, Meta(pattern=r"^[a-z][A-Za-z0-9]*\Z")]
# YAML reads `true` and `3` as a boolean and a number, and they are CEL too.
Expression: TypeAlias = str | bool | int | float

# An administrator may override these keys of any policy's spec, beside its mode and parameters.
SETTINGS = ("lockMode", "allowSkip", "exceptions")

# msgspec's error for a wrong value of these keys does not list the right ones.
_CHOICES: dict[object, Any] = {
    "during": Occasion,
    "evidence": Evidence,
    "mode": Mode,
    "operations": Operation,
    "severity": Severity,
}
# This maps the start of each pattern above to the error for a value that does not match it.
_PATTERN_ERRORS = {
    "[a-z0-9]([a-z0-9-]": "expected a name of at most 63 lower-case letters, digits and dashes",
    "[a-z][A-Z": "expected a name of letters and digits, such as targetPods",
    "[A-Z]": "expected a kind such as Deployment; its group goes in apiGroups",
    "[a-z0-9.-]": 'expected an API group such as apps, or "" for the core group',
}


class PolicyError(Exception):
    """A policy document has an error. `path` is the place, which a caller can turn into a line."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(cause)
        self.path = path


@contextmanager
def errors_at(*path: str | int) -> Iterator[None]:
    """Turn an error in the block into a PolicyError at the given place in the document."""
    try:
        yield
    except (CelError, ValueError) as error:
        raise PolicyError(path, str(error)) from None


def as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


class _PolicyPart(msgspec.Struct, forbid_unknown_fields=True, rename="camel", frozen=True):
    pass


class MatchExpression(_PolicyPart, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = []


class Selector(_PolicyPart, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: list[MatchExpression] = []


class Match(_PolicyPart, frozen=True):
    """A match selects objects. A field that is None restricts nothing in a policy's match, and in
    a rule's match it takes the policy's value."""

    kinds: list[KindName] | None = None
    api_groups: list[Group] | None = None
    operations: list[Operation] | None = None
    during: Annotated[list[Occasion], Meta(min_length=1)] | None = None
    namespaces: list[str] | None = None
    exclude_namespaces: list[str] | None = None
    names: list[str] | None = None
    images: list[str] | None = None
    object_selector: Selector | None = None
    namespace_selector: Selector | None = None
    skip_generated: bool | None = None
    ephemeral_containers: bool | None = None
    patch_kube_system: bool | None = None


class ParamInfo(_PolicyPart, frozen=True):
    description: str = ""
    type: ParamType | None = None
    check: str | None = None


class Lookup(_PolicyPart, frozen=True):
    kind: str
    fields: list[str] = []
    optional: bool = False


class FieldSpec(_PolicyPart, frozen=True):
    at: str | list[str] | None = None
    type: str | None = None
    list_of: str | None = None
    find: str | None = None
    # Null must mean no default, because applying a Policy to a cluster drops its nulls.
    default: Any = None
    description: str = ""


class ViewSpec(_PolicyPart, frozen=True):
    description: str = ""
    kinds: list[str] = []
    optional: list[str] = []
    fields: dict[str, FieldSpec] = {}


class RelationSpec(_PolicyPart, frozen=True):
    source: str = msgspec.field(name="from")
    names: str | None = None
    selects: str | None = None
    covers: str | None = None
    kind: str | None = None
    namespace: str | None = None
    any_namespace: str | None = None
    ignoring: str | None = None
    forward: Identifier | None = None
    reverse: Identifier | None = None
    with_pod_patches: bool = False


class ReferenceSpec(_PolicyPart, frozen=True):
    to: dict[str, str]
    effect: str
    required: str | bool = True
    candidate: str | bool = True
    # These are the names of the further rules. An empty name leaves its rule out.
    namesake: NameOrEmpty = "other-namespace"
    unused: NameOrEmpty = "stale-name"
    absent: NameOrEmpty = "not-found"


class RuleSpec(_PolicyPart, frozen=True):
    name: Name
    description: str = ""
    evidence: Evidence | None = None
    severity: Severity | None = None
    match: Match | None = None
    each: str | list[str] | dict[str, str] | None = None
    any: dict[str, str] = {}
    when: str | bool = True
    set: dict[str, Expression] | None = None
    append: dict[str, Expression] | None = None
    remove: str | list[str] | None = None
    deny: str | None = None
    warn: str | None = None
    reference: ReferenceSpec | None = None
    message: str | None = None
    upkeep: bool = False

    @property
    def bound_names(self) -> list[str]:
        return [*(self.each if isinstance(self.each, dict) else ()), *self.any]


class RuleDefaults(_PolicyPart, frozen=True):
    """A rule that leaves out one of these keys takes it from here."""

    evidence: Evidence | None = None
    severity: Severity | None = None
    each: str | list[str] | dict[str, str] | None = None


class ExceptionSpec(_PolicyPart, frozen=True):
    match: Match
    reason: str
    rules: Annotated[list[str], Meta(min_length=1)] | None = None
    expires: str | None = None


class _Definitions(_PolicyPart, frozen=True, kw_only=True):
    description: str = ""
    views: dict[str, ViewSpec] = {}
    relations: list[RelationSpec] = []
    functions: dict[str, Expression] = {}
    variables: dict[str, Expression] = {}


class Library(_Definitions, frozen=True):
    kind: Literal["Library"]


class PolicySpec(_Definitions, frozen=True):
    rules: Annotated[list[RuleSpec], Meta(min_length=1)]
    rule_defaults: RuleDefaults = RuleDefaults()
    imports: list[str] = []
    match: Match = Match()
    mode: Mode = "enforce"
    lock_mode: bool = False
    allow_skip: bool = True
    exceptions: list[ExceptionSpec] = []
    params: dict[str, Any] = {}
    param_info: dict[str, ParamInfo] = {}
    pod_templates: dict[str, str] = {}
    lookups: list[Lookup] = []


class Metadata(msgspec.Struct, frozen=True):
    name: Name


class PolicyDocument(_PolicyPart, frozen=True):
    api_version: Literal["trimtab.dev/v1alpha1"]
    kind: Literal["Policy"]
    metadata: Metadata
    spec: PolicySpec
    status: Any = None


def read_document(document: Any) -> PolicyDocument:
    try:
        return msgspec.convert(document, PolicyDocument)
    except msgspec.ValidationError as error:
        raise to_policy_error(error, document) from None


def written_path(path: Path, document: Any) -> Path:
    """Return where the value at a path is written, which for a rule's key may be `ruleDefaults`."""
    if path[:2] != ("spec", "rules") or not path[3:] or get(document, path[:4]) is not None:
        return path
    default = ("spec", "ruleDefaults", *path[3:])
    return default if get(document, default[:3]) else path


def to_policy_error(error: msgspec.ValidationError, document: Any = None) -> PolicyError:
    """Turn msgspec's error into one in a user's words, with its place as a path."""
    cause, _, place = str(error).partition(" - at `")
    # msgspec writes a place like `$.spec.rules[0]`, with `[...]` for a map key that it omits.
    place = place.rpartition("$")[2].rstrip("`").replace("[...]", "[*]").lstrip(".")
    pattern = parse(place) if place else ()
    path: Any = pattern[: pattern.index(...)] if ... in pattern else pattern
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        structs: list[type[_PolicyPart]] = [*_PolicyPart.__subclasses__(), PolicySpec]
        keys = {key for struct in structs for key in struct.__struct_encode_fields__}
        hint = did_you_mean(unknown[1], keys - {unknown[1]})
        found = walk(document, (*pattern, unknown[1]), lenient=True)
        return PolicyError(
            found[0][0] if found else (*path, unknown[1]), f"unknown key {unknown[1]!r}{hint}"
        )
    for start, meaning in _PATTERN_ERRORS.items():
        if f"regex '^{start}" in cause:
            return PolicyError(path, meaning)
    if cause.startswith("Invalid enum value"):
        key = next((step for step in reversed(pattern) if type(step) is str), "")
        cause += f"; use {' or '.join(get_args(_CHOICES[key]))}" if key in _CHOICES else ""
    cause = cause.replace("Object missing required field", "missing key").replace("enum ", "")
    return PolicyError(path, cause[:1].lower() + cause[1:])


def did_you_mean(word: str, choices: set[str]) -> str:
    """Return a hint to append to an error, or "" if no choice is close to the word."""
    close = difflib.get_close_matches(word, sorted(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
