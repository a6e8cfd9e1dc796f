"""This module works out what a Flux Kustomization or HelmRelease applies."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from webhook.documents.source import Source
from webhook.manifests.fields import list_at, map_at, text_at
from webhook.manifests.file_paths import CHART_FILE, is_within, kustomization_files
from webhook.manifests.manifest import Manifest
from webhook.objects.paths import Json, get
from webhook.rendering.builders import holds_only_manifests
from webhook.rendering.gitops.context import GitOpsBuild, GitOpsContext
from webhook.rendering.gitops.flux_references import SECRET, kind_of
from webhook.rendering.gitops.post_renderers import PostRenderedChart
from webhook.rendering.kustomization import Kustomization
from webhook.rendering.programs import NotRendered
from webhook.rendering.variables import FluxVariables

# Flux shortens a release's name to the length that Helm accepts, and ends it with a hash.
_MAX_RELEASE_NAME = 53
_HASH_LENGTH = 12
# Flux takes a value for a `targetPath` as a string if it is between these.
_QUOTES = "\"'"
# `flux bootstrap` gives this name to the repository that it is run on.
_OWN_SOURCE = "flux-system"
# These fields of a Flux Kustomization have the same name and form in a kustomization file.
_KUSTOMIZE_FIELDS = ("namePrefix", "nameSuffix", "images", "patches")
# These fields are followed, or do not change what is applied. Any other is reported as left out.
_COMMON_FIELDS = (
    "interval timeout suspend dependsOn serviceAccountName kubeConfig targetNamespace "
    "commonMetadata healthCheckExprs"
)
_KUSTOMIZATION_FIELDS = {
    "": f"{_COMMON_FIELDS} {' '.join(_KUSTOMIZE_FIELDS)} path sourceRef components postBuild "
    "ignoreMissingComponents decryption retryInterval prune deletionPolicy healthChecks force wait "
    "validation",
    "postBuild": "substitute substituteFrom",
}
_RELEASE_FIELDS = {
    "": f"{_COMMON_FIELDS} chart chartRef releaseName values valuesFrom storageNamespace install "
    "upgrade test rollback uninstall maxHistory persistentClient driftDetection waitStrategy "
    "postRenderers postRenderStrategy",
    "valuesFrom": "kind name valuesKey targetPath optional",
}
_CHART_FIELDS = {
    "": "chart version sourceRef valuesFile valuesFiles ignoreMissingValuesFiles interval suspend "
    "reconcileStrategy verify",
}


def kustomization_builds(kustomization: Manifest, own: GitOpsContext) -> Iterator[GitOpsBuild]:
    spec = map_at(kustomization.object, "spec")
    # `own` is for the repository that has the object, and `context` for its source.
    context, folder = _source_folder(map_at(spec, "sourceRef"), text_at(spec, "path"), own)
    context.note_other_fields(spec, _KUSTOMIZATION_FIELDS)
    overrides = context.kustomize_overrides(spec, _KUSTOMIZE_FIELDS, folder)
    if namespace := text_at(spec, "targetNamespace"):
        overrides["namespace"] = namespace
    if not kustomization_files(folder):
        resources = _implied_resources(folder, context)
        overrides["resources"] = [os.path.relpath(path, folder) for path in resources]
        # Ignored files matter only here: a kustomization that lists one fails in Flux instead.
        ignore_files = (f"{top}/.sourceignore" for top in (folder, context.repository))
        source = _source_spec(map_at(spec, "sourceRef"), own)
        if source.get("ignore") or any(map(os.path.exists, ignore_files)):
            context.omissions.append("it was rendered with any files that its source ignores")
    variables = _variables(map_at(spec, "postBuild"), own) if "postBuild" in spec else None
    builder = Kustomization(
        folder, context.scanner, context.downloads, None, overrides, context.repository, variables
    )
    yield GitOpsBuild(builder, kustomization.name, namespace or None, _target_cluster(spec))


def _variables(post_build: Json, context: GitOpsContext) -> FluxVariables:
    variables = FluxVariables()
    for reference in list_at(post_build, "substituteFrom"):
        data = _data(reference, context)
        variables.values |= data
        variables.has_unread_source |= not data
    variables.values |= {key: str(each) for key, each in map_at(post_build, "substitute").items()}
    return variables


def helm_release_builds(release: Manifest, own: GitOpsContext) -> Iterator[GitOpsBuild]:
    spec = map_at(release.object, "spec")
    chart_ref = map_at(spec, "chartRef")
    chart = {"sourceRef": chart_ref} if chart_ref else map_at(spec, "chart", "spec")
    if chart_ref.get("kind") == "HelmChart":
        chart = _source_spec(chart_ref, own, is_required=True)
    context, folder = _chart_folder(chart, own)
    if not os.path.isfile(os.path.join(folder, CHART_FILE)):
        raise NotRendered(f"{text_at(chart, 'chart') or 'its source'} has no {CHART_FILE}")
    context.note_other_fields(spec, _RELEASE_FIELDS)
    context.note_other_fields(chart, _CHART_FIELDS)
    values: list[Source | Json] = []
    for file in filter(None, [chart.get("valuesFile"), *list_at(chart, "valuesFiles")]):
        values += context.read_values(str(file), None, bool(chart.get("ignoreMissingValuesFiles")))
    replaces_defaults = bool(values)
    install = map_at(spec, "install")
    skips_crds = install.get("skipCRDs") or install.get("crds") == "Skip"
    switches = {
        "--skip-tests": not get(spec, ("test", "enable")),
        "--no-hooks": install.get("disableHooks") and get(spec, ("upgrade", "disableHooks")),
        "--skip-schema-validation": install.get("disableSchemaValidation"),
        # The crds/ of a chart in the repository are read as files.
        "--include-crds": context.repository != own.repository and not skips_crds,
    }
    flags = [flag for flag, is_on in switches.items() if is_on]
    for reference in list_at(spec, "valuesFrom"):
        data = _data(reference, own)
        text = data.get(text_at(reference, "valuesKey") or "values.yaml")
        if text and text_at(reference, "targetPath"):
            is_quoted = text[0] == text[-1] and text[0] in _QUOTES
            flag, text = ("--set-string", text.strip(_QUOTES)) if is_quoted else ("--set", text)
            flags.append(f"{flag}={reference['targetPath']}={text}")
        elif text:
            values.append(Source(f'ConfigMap "{reference["name"]}"', text))
        elif text is None:
            label = f'{text_at(reference, "kind")} "{text_at(reference, "name")}"'
            context.omissions.append(f"it was rendered without the values in {label}")
    # A null removes one of the chart's defaults, and only the written object has nulls.
    values.append(map_at(release.written_object, "spec", "values"))
    target_namespace = text_at(spec, "targetNamespace")
    namespace = target_namespace or text_at(release.object, "metadata", "namespace") or None
    name = text_at(spec, "releaseName") or "-".join(filter(None, (target_namespace, release.name)))
    if len(name) > _MAX_RELEASE_NAME:
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:_HASH_LENGTH]
        name = f"{name[: _MAX_RELEASE_NAME - _HASH_LENGTH - 1]}-{digest}"
    boundary, downloads = context.scanner.boundary, context.downloads
    builder = PostRenderedChart(
        folder, boundary, downloads, values, namespace, own.version, name, flags, replaces_defaults
    )
    builder.patches_hooks = spec.get("postRenderStrategy") != "nohooks"
    for each in list_at(spec, "postRenderers"):
        context.note_other_fields(each, {"": "kustomize", "kustomize": "patches images"})
        builder.post_renderers.append(map_at(each, "kustomize"))
    yield GitOpsBuild(builder, release.name, namespace, _target_cluster(spec))


def _chart_folder(chart: Json, own: GitOpsContext) -> tuple[GitOpsContext, str]:
    source_ref, name = map_at(chart, "sourceRef"), text_at(chart, "chart")
    if source_ref.get("kind") not in ("HelmRepository", "OCIRepository"):
        return _source_folder(source_ref, name, own)
    source = _source_spec(source_ref, own, is_required=True)
    url, version = text_at(source, "url"), str(chart.get("version") or "*")
    if source_ref["kind"] == "OCIRepository":
        url, _, name = url.rstrip("/").rpartition("/")
        ref = map_at(source, "ref")
        if ref.get("semverFilter"):
            raise NotRendered("Trimtab does not follow its source's semverFilter")
        # A tag has `_` where the chart's version has `+`.
        tag = str(ref.get("tag") or "latest").replace("_", "+")
        version = str(ref.get("digest") or ref.get("semver") or tag)
    folder = own.downloads.chart(url, name, version, bool(source.get("insecure")))
    return own.within(folder), folder


def add_common_metadata(gitops_object: Manifest, manifests: list[Manifest]) -> None:
    """Add a Flux object's `commonMetadata` to what it applies. Pod templates get none of it."""
    for key in ("labels", "annotations"):
        if common := map_at(gitops_object.object, "spec", "commonMetadata", key):
            for metadata in (manifest.object["metadata"] for manifest in manifests):
                metadata[key] = map_at(metadata, key) | common


def _source_spec(source_ref: Json, context: GitOpsContext, is_required: bool = False) -> Json:
    spec = map_at(context.find(source_ref), "spec")
    if is_required and not spec:
        label = f'{text_at(source_ref, "kind") or "its source"} "{text_at(source_ref, "name")}"'
        raise NotRendered(f"{label} is not among the inputs, so its source is not known")
    return spec


def _source_folder(source_ref: Json, path: str, own: GitOpsContext) -> tuple[GitOpsContext, str]:
    """Return the folder on disk for a path in the source that a `sourceRef` names."""
    kind, name = text_at(source_ref, "kind"), text_at(source_ref, "name")
    if kind == "ExternalArtifact":
        return _source_folder(*_artifact_origin(name, path, own), own)
    is_own = name == _OWN_SOURCE
    # With no source, only the path suggests that this repository is meant, and "./" fits any other.
    source = _source_spec(source_ref, own, not is_own and own.resolve(path) == own.repository)
    ref = map_at(source, "ref")
    revisions = (ref.get(key) for key in ("commit", "name", "semver", "tag", "branch"))
    revision = str(next(filter(None, revisions), "master" if source else "HEAD"))
    url = text_at(source, "url")
    if not (is_own or own.is_this_repository(url, path)):
        if kind != "GitRepository":
            raise NotRendered(f"Trimtab does not download the files of its {kind}")
        context = own.within(own.downloads.revision(url, revision))
    elif kind == "GitRepository" and (is_own or url) and not source.get("include"):
        context = replace(own, own_source=(url, revision))
    else:
        context = own
    if source.get("include"):
        own.omissions.append("it was rendered without the repositories that its source includes")
    sparse = [own.resolve(str(each)) for each in list_at(source, "sparseCheckout")]
    if sparse and not any(is_within(own.resolve(path), each) for each in sparse):
        own.omissions.append("it was rendered with files outside its source's sparseCheckout")
    return context, context.folder(path)


def _artifact_origin(artifact: str, path: str, context: GitOpsContext) -> tuple[Json, str]:
    """Return the source and path from which an ArtifactGenerator copies an artifact's folder."""
    spec = _source_spec({"kind": "ArtifactGenerator", "name": artifact}, context)
    sources = {f"@{text_at(source, 'alias')}": source for source in list_at(spec, "sources")}
    artifacts = (each for each in list_at(spec, "artifacts") if text_at(each, "name") == artifact)
    wanted = PurePosixPath("@artifact", path.lstrip("/"))
    # A later copy operation overwrites an earlier one.
    for copy in reversed([copy for each in artifacts for copy in list_at(each, "copy")]):
        alias, _, glob = text_at(copy, "from").partition("/")
        source = map_at(sources.get(alias))
        to = text_at(copy, "to")
        is_whole_folder = glob.endswith("**") and text_at(source, "kind") != "ExternalArtifact"
        if source and is_whole_folder and to and wanted.is_relative_to(to):
            return source, str(PurePosixPath(glob.rstrip("*"), wanted.relative_to(to)))
    raise NotRendered(f'no ArtifactGenerator among the inputs copies a folder to "{artifact}"')


def _implied_resources(top: str, context: GitOpsContext) -> Iterator[str]:
    """Yield the resources of the kustomization that Flux writes for a folder that has none."""
    for folder, folders, names in context.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        if kustomization_files(folder):
            folders.clear()
            yield folder
            continue
        for file in (os.path.join(folder, name) for name in sorted(names)):
            is_yaml_file = file.endswith((".yaml", ".yml")) and os.path.isfile(file)
            if is_yaml_file and holds_only_manifests(file):
                yield file


def _data(reference: Any, context: GitOpsContext) -> dict[str, str | None]:
    """Return the data of a ConfigMap or Secret. A value that is encrypted or secret is None,
    since a finding could quote it."""
    obj = context.find(reference)
    is_secret = kind_of(reference) == SECRET
    data = map_at(obj, "data") | map_at(obj, "stringData")
    return {k: None if is_secret or str(v).startswith("ENC[") else str(v) for k, v in data.items()}


def _target_cluster(spec: Json) -> str:
    names = (text_at(spec, "kubeConfig", key, "name") for key in ("secretRef", "configMapRef"))
    return next(filter(None, names), "")
