"""This module finds the ConfigMaps, Secrets, sources and artifacts that Flux objects refer to."""

from collections.abc import Iterable
from typing import Any

from webhook.manifests.fields import list_at, map_at, text_at
from webhook.manifests.manifest import Manifest
from webhook.objects.kinds import CONFIG_MAP
from webhook.objects.paths import Json

HELM_RELEASE = "helmrelease.helm.toolkit.fluxcd.io"
_GENERATOR = "artifactgenerator.source.extensions.fluxcd.io"
SECRET = "secret."
_SOURCES = ".source.toolkit.fluxcd.io"
_OTHER_KINDS = {"ConfigMap": CONFIG_MAP, "Secret": SECRET, "ArtifactGenerator": _GENERATOR}


class FluxReferences:
    def __init__(self) -> None:
        # The keys are environment, kind and name. The files' own objects have the environment "".
        self._index: dict[tuple[str, str, str], list[Manifest]] = {}

    def add(self, manifests: Iterable[Manifest]) -> None:
        for manifest in manifests:
            for name in _names_of(manifest):
                key = (_environment(manifest), manifest.kind, name)
                self._index.setdefault(key, []).append(manifest)

    def find(self, referrer: Manifest, reference: object) -> Json:
        """Return the object that the referrer most likely means by a reference, or {}."""
        kind, name = kind_of(reference), text_at(reference, "name")
        namespace = text_at(reference, "namespace") or written_namespace(referrer)
        matches = self._index.get((_environment(referrer), kind, name), [])
        if kind in (CONFIG_MAP, SECRET):
            # A namesake in another namespace would give wrong values. So would a file of some
            # kustomization, which may be another environment's.
            matches = [
                match
                for match in matches
                if match.build or not match.builds
                if not namespace or written_namespace(match) in ("", namespace)
            ]
        elif not matches:
            matches = self._index.get(("", kind, name), [])

        def closeness(match: Manifest) -> tuple[bool, int]:
            return written_namespace(match) == namespace, referrer.shared_path_length(match)

        return max(matches, key=closeness).object if matches else {}

    def wait_rank(self, obj: Manifest) -> int:
        """Return 0 if a rendered object has all that it refers to. Objects with a higher number are
        followed later, since the builds of the others may yet render what they lack."""
        spec = obj.object.get("spec")
        references = [*list_at(spec, "valuesFrom"), *list_at(spec, "postBuild", "substituteFrom")]
        references += [map_at(spec, "chartRef"), map_at(spec, "chart", "spec", "sourceRef")]
        missing = {
            kind_of(each)
            for each in filter(None, references)
            if (_environment(obj), kind_of(each), text_at(each, "name")) not in self._index
        }
        # Many Secrets are in no file, and a release seldom renders what another object needs.
        if missing <= {SECRET}:
            return len(missing)
        return 3 if obj.kind == HELM_RELEASE else 2


def kind_of(reference: Any) -> str:
    kind = text_at(reference, "kind")
    return _OTHER_KINDS.get(kind, kind.lower() + _SOURCES)


def written_namespace(manifest: Manifest) -> str:
    default = manifest.build.namespace if manifest.build else None
    return text_at(manifest.object, "metadata", "namespace") or default or ""


def _environment(manifest: Manifest) -> str:
    return manifest.build.environment if manifest.build else ""


def _names_of(manifest: Manifest) -> list[str]:
    """Return the names by which a Flux object may refer to the manifest."""
    if manifest.kind == _GENERATOR:
        return [text_at(each, "name") for each in list_at(manifest.object, "spec", "artifacts")]
    is_known = manifest.kind in (CONFIG_MAP, SECRET) or manifest.kind.endswith(_SOURCES)
    return [manifest.name] if is_known else []
