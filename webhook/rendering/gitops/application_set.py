"""This module generates the Applications of an Argo CD ApplicationSet."""

import os
import re
from collections.abc import Iterator
from typing import Any

from webhook.manifests.fields import list_at, map_at, text_at
from webhook.manifests.manifest import Manifest
from webhook.objects.paths import Json
from webhook.rendering.gitops.argo import builds_of
from webhook.rendering.gitops.context import GitOpsBuild, GitOpsContext
from webhook.rendering.programs import NotRendered

_FIELDS = {
    "": "generators template goTemplate goTemplateOptions syncPolicy strategy preservedFields "
    "applyNestedSelectors ignoreApplicationDifferences",
}
_GENERATOR_FIELDS = {
    "list": "elements",
    "git": "repoURL revision directories values pathParamPrefix requeueAfterSeconds",
}
_EXPRESSION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_GO_LOOKUP = re.compile(r'\.([\w.]+)|index \.([\w.]+) "?([\w.-]+)"?')


def builds_of_set(application_set: Manifest, context: GitOpsContext) -> Iterator[GitOpsBuild]:
    spec = map_at(application_set.object, "spec")
    context.note_other_fields(spec, _FIELDS)
    if not list_at(spec, "generators"):
        raise NotRendered("it has no generators")
    template = map_at(application_set.written_object, "spec", "template")
    is_go = bool(spec.get("goTemplate"))
    for generator in map(map_at, list_at(spec, "generators")):
        try:
            for parameters in _parameters(generator, is_go, context):
                yield from builds_of(_filled(template, parameters, is_go), context)
        except NotRendered as error:
            context.omissions.append(error)


def _parameters(generator: Json, is_go: bool, context: GitOpsContext) -> Iterator[dict[str, str]]:
    """Yield the parameters of each Application, by names such as `path.basename`."""
    for kind in generator:
        if kind not in _GENERATOR_FIELDS:
            raise NotRendered(f"Trimtab does not follow {kind} in its generators")
        given = {key for key, value in map_at(generator, kind).items() if value}
        if others := given.difference(_GENERATOR_FIELDS[kind].split()):
            raise NotRendered(f"Trimtab does not follow {kind}.{min(others)} in its generators")
    for element in list_at(generator, "list", "elements"):
        yield dict(_flattened(map_at(element)))
    if not (git := map_at(generator, "git")):
        return
    first = next((text_at(entry, "path") for entry in list_at(git, "directories")), "")
    source = context.git_source(text_at(git, "repoURL"), text_at(git, "revision"), first)
    included: set[str] = set()
    excluded: set[str] = set()
    for entry in map(map_at, list_at(git, "directories")):
        folders = filter(os.path.isdir, source.glob(text_at(entry, "path").replace("**", "*")))
        (excluded if entry.get("exclude") else included).update(folders)
    paths = (os.path.relpath(folder, source.repository) for folder in included - excluded)
    visible = sorted(path for path in paths if "/." not in f"/{path}")
    if not visible:
        raise NotRendered("the directories of its Git generator match no folder")
    prefix = ".".join(filter(None, [text_at(git, "pathParamPrefix"), "path"]))
    for path in visible:
        name = os.path.basename(path)
        normalized = re.sub(r"[^-a-z0-9.]", "-", name.lower()).strip("-.")
        found = {".basename": name, ".basenameNormalized": normalized}
        found[".path" if is_go else ""] = path
        for index, segment in enumerate(path.split("/")):
            found[f".segments.{index}" if is_go else f"[{index}]"] = segment
        parameters = {prefix + key: value for key, value in found.items()}
        values = _filled(map_at(git, "values"), parameters, is_go)
        yield parameters | dict(_flattened({"values": values}))


def _flattened(value: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, entry in value.items():
        if type(entry) is dict:
            yield from _flattened(entry, f"{prefix}{key}.")
        elif type(entry) is not list:
            yield f"{prefix}{key}", str(entry).lower() if type(entry) is bool else str(entry)


def _filled(template: Any, parameters: dict[str, str], is_go: bool) -> Any:
    """Return the template with the parameters in its keys and strings."""

    def replacement(match: re.Match[str]) -> str:
        expression = match[1].strip()
        if not is_go:
            return parameters.get(expression, match[0])
        lookup = _GO_LOOKUP.fullmatch(expression)
        name = ".".join(filter(None, lookup.groups())) if lookup else None
        if name not in parameters:
            raise NotRendered("its Go template does more than insert its generator's parameters")
        return parameters[name]

    if type(template) is dict:
        return dict(_filled([list(pair) for pair in template.items()], parameters, is_go))
    if type(template) is list:
        return [_filled(entry, parameters, is_go) for entry in template]
    return _EXPRESSION.sub(replacement, template) if type(template) is str else template
