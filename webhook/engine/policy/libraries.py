"""This module gives a policy the definitions of the libraries that it names under `imports`."""

import re
from functools import cache

import msgspec
from msgspec.structs import replace

from webhook.documents import yaml_values
from webhook.engine.policy.schema import Library, PolicyError, PolicySpec, ViewSpec, did_you_mean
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
    for index, name in enumerate(spec.imports):
        if name not in (names := library_sources()):
            hint = did_you_mean(name, set(names)) or f"; there are {', '.join(names)}"
            raise PolicyError(("spec", "imports", index), f"there is no library {name!r}{hint}")
        library = _library(name)
        views = {
            key: _extended(view, spec.views.get(key, ViewSpec()))
            for key, view in library.views.items()
        }
        used = _names_used(spec, library)
        spec = replace(
            spec,
            views=spec.views | views,
            relations=spec.relations + [r for r in library.relations if r not in spec.relations],
            functions={k: v for k, v in library.functions.items() if _name(k) in used}
            | spec.functions,
            variables={k: v for k, v in library.variables.items() if k in used} | spec.variables,
        )
    return spec


def _extended(imported: ViewSpec, own: ViewSpec) -> ViewSpec:
    return replace(own if own.kinds else imported, fields=imported.fields | own.fields)


def _names_used(spec: PolicySpec, library: Library) -> set[str]:
    """Return the library's functions and variables that a policy uses. The others are left out, so
    that the server watches no kind for them, and a later release can add some without a clash."""
    sources = {_name(key): str(v) for key, v in (library.functions | library.variables).items()}
    own_names = {*map(_name, spec.functions), *spec.variables}
    own_names.update(name for rule in spec.rules for name in rule.bound_names)
    used: set[str] = set()
    texts = [str([spec.rules, spec.functions, spec.variables])]
    while texts:
        found = (sources.keys() - own_names - used).intersection(_WORD.findall(texts.pop()))
        used |= found
        texts += map(sources.__getitem__, found)
    return used


def _name(signature: str) -> str:
    return signature.partition("(")[0]
