"""This module gives a policy the definitions of the libraries that it names under `imports`."""

import re
from functools import cache

import msgspec
from msgspec.structs import replace

from webhook.documents import yaml_values
from webhook.engine.cel.rewriting import tokens
from webhook.engine.policy.rules import cel_source
from webhook.engine.policy.schema import (
    Expression,
    FieldSpec,
    Library,
    PolicyError,
    PolicySpec,
    ViewSpec,
    did_you_mean,
)
from webhook.engine.views.definitions import built_in_specs
from webhook.shipped import shipped_folder

# The words are read from the repr of a policy's parts, in which a line break is written as \n.
_WORD = re.compile(r"(?:\\[nrt])*(\w+)")


@cache
def library_sources() -> dict[str, str]:
    files = sorted((shipped_folder("policies") / "libraries").glob("*.yaml"))
    return {file.stem: file.read_text("utf-8") for file in files}


@cache
def _library(name: str) -> Library:
    return msgspec.convert(yaml_values.load(library_sources()[name]).value, Library)


def with_imports(spec: PolicySpec) -> PolicySpec:
    """Return the spec with what it imports. Its own definitions win, and keep their positions."""
    for name in dict.fromkeys(spec.imports):
        if name not in (names := library_sources()):
            hint = did_you_mean(name, set(names)) or f"; there are {', '.join(names)}"
            at = "spec", "imports", spec.imports.index(name)
            raise PolicyError(at, f"there is no library {name!r}{hint}")
        library = _used_part(name, spec)
        _check_views(name, library, spec)
        views = {
            key: _extended(view, spec.views.get(key, ViewSpec()))
            for key, view in library.views.items()
        }
        spec = replace(
            spec,
            views=spec.views | views,
            relations=spec.relations + [r for r in library.relations if r not in spec.relations],
            functions=library.functions | spec.functions,
            variables=library.variables | spec.variables,
        )
    return spec


def _extended(imported: ViewSpec, own: ViewSpec) -> ViewSpec:
    return replace(own if own.kinds else imported, fields=imported.fields | own.fields)


def _used_part(name: str, spec: PolicySpec) -> Library:
    """Return a library with only the functions and variables that a policy uses, so that the server
    watches no kind for the others. Those whose names the policy has too are renamed, so that
    neither changes the other's meaning, whatever a later release adds to the library."""
    library = _library(name)
    sources = {_name(key): str(v) for key, v in (library.functions | library.variables).items()}
    own_names = {*map(_name, spec.functions), *spec.variables}
    own_names.update(each for rule in spec.rules for each in rule.bound_names)
    new_names = {each: f"{name}_{each}" for each in own_names & sources.keys()}
    used: set[str] = set()
    words = set(_WORD.findall(str([spec.rules, spec.functions, spec.variables]))) - own_names
    while found := words & sources.keys() - used:
        used |= found
        words = {piece for each in found for piece in tokens(sources[each])}

    def renamed(text: Expression) -> str:
        return "".join(new_names.get(piece, piece) for piece in tokens(cel_source(text)))

    functions, variables = (
        {renamed(key): renamed(value) for key, value in each.items() if _name(key) in used}
        for each in (library.functions, library.variables)
    )
    return replace(library, functions=functions, variables=variables)


def _check_views(name: str, library: Library, spec: PolicySpec) -> None:
    """Refuse views with which the library cannot work, at a place in the policy's own text."""
    expressions = str([library.functions, library.variables])
    words = set(_WORD.findall(expressions + str(library.relations)))
    built_in, empty = built_in_specs(), ViewSpec()
    for key in library.views | spec.views:
        own, imported, base = (v.get(key, empty) for v in (spec.views, library.views, built_in))
        is_read = key in library.views and f"{key}." in expressions
        if is_read and not (own.kinds or imported.kinds or base.kinds):
            at = "spec", "imports", spec.imports.index(name)
            raise PolicyError(at, f"the library {name} needs `kinds` under views.{key}")
        fields = built_in["object"].fields | base.fields | imported.fields
        for field, written in own.fields.items():
            if field in words and _type(written) != (needed := _type(fields.get(field, written))):
                cause = f"the library {name} needs `{needed}` here; give your field another name"
                raise PolicyError(("spec", "views", key, "fields", field), cause)


def _type(field: FieldSpec) -> str:
    return f"listOf: {field.list_of}" if field.list_of else f"type: {field.type or 'text'}"


def _name(signature: str) -> str:
    return signature.partition("(")[0]
