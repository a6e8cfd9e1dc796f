"""This module works out what an Argo CD Application applies."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from webhook.documents.source import Source
from webhook.manifests.fields import list_at, map_at, text_at
from webhook.manifests.file_paths import CHART_FILE, kustomization_files
from webhook.manifests.file_search import SUFFIXES
from webhook.manifests.manifest import Manifest
from webhook.objects.paths import Json, get
from webhook.rendering.builders import Builder, PlainFiles, holds_only_manifests
from webhook.rendering.chart import Chart
from webhook.rendering.gitops.context import GitOpsBuild, GitOpsContext
from webhook.rendering.kustomization import Kustomization
from webhook.rendering.programs import NotRendered

# These fields are followed, or do not change what is applied. Any other is reported as left out.
_SPEC_FIELDS = {
    "": "source sources sourceHydrator destination project syncPolicy ignoreDifferences info "
    "revisionHistoryLimit",
    "syncPolicy": "automated syncOptions retry",
}
_SOURCE_FIELDS = {
    "": "repoURL path targetRevision chart ref name helm kustomize directory plugin",
    "helm": "valueFiles values valuesObject parameters releaseName namespace kubeVersion "
    "apiVersions ignoreMissingValueFiles skipCrds skipTests skipSchemaValidation passCredentials "
    "version",
    "kustomize": "namespace namePrefix nameSuffix patches components ignoreMissingComponents "
    "images replicas commonLabels labelWithoutSelector labelIncludeTemplates forceCommonLabels "
    "commonAnnotations commonAnnotationsEnvsubst forceCommonAnnotations kubeVersion",
    "directory": "recurse include exclude jsonnet",
}
_BUILD_VARIABLE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
_OWN_CLUSTER = ("in-cluster", "https://kubernetes.default.svc")
# These fields of `source.kustomize` have the same name and form in a kustomization.
_KUSTOMIZE_FIELDS = ("namespace", "namePrefix", "nameSuffix", "patches")
_MAX_COUNT_DIGITS = 9  # Nine digits always fit the 32 bits of a replica count.
# An image override is written as [OLD=]NEW[:TAG][@DIGEST].
_IMAGE = re.compile(r"(?:([^=]+)=)?(.+?)(?::([^:/@]+))?(?:@(.+))?", re.DOTALL)


def application_builds(application: Manifest, context: GitOpsContext) -> Iterator[GitOpsBuild]:
    # A null in `valuesObject` removes one of the chart's defaults, so the nulls must be kept.
    return builds_of(application.written_object, context)


def builds_of(application: Json, context: GitOpsContext) -> Iterator[GitOpsBuild]:
    spec = map_at(application, "spec")
    context.note_other_fields(spec, _SPEC_FIELDS)
    name = text_at(application, "metadata", "name")
    namespace = text_at(spec, "destination", "namespace") or None
    cluster = text_at(spec, "destination", "name") or text_at(spec, "destination", "server")
    if cluster.rstrip("/") in _OWN_CLUSTER:
        cluster = ""
    is_respected = "RespectIgnoreDifferences=true" in list_at(spec, "syncPolicy", "syncOptions")
    ignored = list(map(map_at, list_at(spec, "ignoreDifferences"))) if is_respected else []
    for source in _sources(application):
        # A source with a `ref` and no path only holds values files for another source.
        if source.get("ref") and not (source.get("path") or source.get("chart")):
            continue
        try:
            builder = _builder(application, source, context)
        except NotRendered as error:
            context.omissions.append(error)
        else:
            yield GitOpsBuild(builder, name, namespace, cluster, ignored)


def _sources(application: Json) -> list[Json]:
    spec = map_at(application, "spec")
    single = map_at(spec, "sourceHydrator", "drySource") or spec.get("source")
    return list(map(map_at, list_at(spec, "sources") or [single]))


def _builder(application: Json, source: Json, own: GitOpsContext) -> Builder:
    """`own` is the context of the Application's repository. The source may be in another."""
    if source.get("plugin") is not None:
        raise NotRendered("it is rendered by a plugin, and Trimtab runs none")
    context, folder = _source_folder(source, own)
    context.note_other_fields(source, _SOURCE_FIELDS)
    for file in (".argocd-source", f".argocd-source-{text_at(application, 'metadata', 'name')}"):
        if os.path.exists(os.path.join(folder, f"{file}.yaml")):
            context.omissions.append(f"it was rendered without {file}.yaml")
    expand = partial(_with_build_variables, application, source, context)
    # Argo CD drops settings that are all defaults, and then chooses the tool by the folder's files.
    tools = [key for key in ("helm", "kustomize", "directory") if _is_set(source.get(key))]
    has_chart = os.path.isfile(os.path.join(folder, CHART_FILE))
    if kustomization_files(folder) and tools in ([], ["kustomize"]):
        settings = map_at(source, "kustomize")
        overrides = context.kustomize_overrides(settings, _KUSTOMIZE_FIELDS, folder)
        _add_translated(overrides, settings, expand)
        version = text_at(settings, "kubeVersion") or context.version
        return Kustomization(folder, context.scanner, context.downloads, version, overrides)
    if has_chart and tools in ([], ["helm"]):
        helm = map_at(source, "helm")
        inline = map_at(helm, "valuesObject") or Source(
            "its inline values", text_at(helm, "values")
        )
        values = [*_value_files(application, source, folder, context, own), inline]
        destination = text_at(application, "spec", "destination", "namespace")
        namespace = text_at(helm, "namespace") or destination or None
        version = text_at(helm, "kubeVersion") or context.version
        release = text_at(helm, "releaseName") or text_at(application, "metadata", "name")
        flags = _helm_flags(helm, expand, context.repository != own.repository)
        boundary = context.scanner.boundary
        return Chart(folder, boundary, own.downloads, values, namespace, version, release, flags)
    if tools not in ([], ["directory"]):
        raise NotRendered(f"its settings for {' and '.join(tools)} do not fit its folder's files")
    return PlainFiles(folder, frozenset(_directory_files(folder, source, context)))


def _is_set(value: object) -> bool:
    return any(map(_is_set, value.values())) if type(value) is dict else bool(value)


def _source_folder(source: Json, own: GitOpsContext) -> tuple[GitOpsContext, str]:
    url, chart, path = (text_at(source, key) for key in ("repoURL", "chart", "path"))
    revision = str(source.get("targetRevision") or "")
    if not url:
        raise NotRendered("its source has no repoURL")
    if not chart and url.startswith("oci://"):
        url, _, chart = url.rstrip("/").rpartition("/")
    if chart:
        # Argo CD takes an address without a scheme for a registry.
        folder = own.downloads.chart(url if "://" in url else f"oci://{url}", chart, revision)
        return own.within(folder), folder
    context = own.git_source(url, revision, path)
    return context, context.folder(path)


def _with_build_variables(
    application: Json, source: Json, context: GitOpsContext, text: object
) -> str:
    """Substitute Argo CD's build environment. Argo CD takes any other variable to be empty."""
    variables = {
        "ARGOCD_APP_NAME": text_at(application, "metadata", "name"),
        "ARGOCD_APP_NAMESPACE": text_at(application, "spec", "destination", "namespace"),
        "ARGOCD_APP_PROJECT_NAME": text_at(application, "spec", "project"),
        "ARGOCD_APP_SOURCE_PATH": text_at(source, "path"),
        "ARGOCD_APP_SOURCE_REPO_URL": text_at(source, "repoURL"),
        "ARGOCD_APP_SOURCE_TARGET_REVISION": text_at(source, "targetRevision"),
    }

    def replacement(match: re.Match[str]) -> str:
        name = match[2] or match[3] or ""
        if name not in variables and name.startswith(("ARGOCD_APP_REVISION", "KUBE_")):
            context.omissions.append(f"it was rendered without the value of ${name}")
            return "unknown"
        return match[1] or variables.get(name, "")

    return _BUILD_VARIABLE.sub(replacement, "" if text is None else str(text))


def _value_files(
    application: Json, source: Json, folder: str, context: GitOpsContext, own: GitOpsContext
) -> list[Source]:
    helm = map_at(source, "helm")
    is_optional = bool(helm.get("ignoreMissingValueFiles"))
    refs = {f"${text_at(each, 'ref')}": each for each in _sources(application) if each.get("ref")}
    # Each entry is a file, and whether a glob matched it.
    entries: list[tuple[Source, bool]] = []
    for written in map(str, list_at(helm, "valueFiles")):
        ref, _, path = written.partition("/")
        path = _with_build_variables(application, source, context, path if ref in refs else written)
        where, start = context, folder
        if ref in refs:
            url, revision = text_at(refs[ref], "repoURL"), text_at(refs[ref], "targetRevision")
            where = own.git_source(url, revision, os.path.dirname(path))
            start = where.repository
        elif "://" in path:
            start, path = os.path.split(own.downloads.file(path))
            where = own.within(start)
        matches = sorted(filter(os.path.isfile, where.glob(path, start)), key=os.path.split)
        is_glob = bool(re.search(r"[*?[]", path))
        for file in [os.path.relpath(match, start) for match in matches] or [path]:
            entries += [(each, is_glob) for each in where.read_values(file, start, is_optional)]
    # A file that is also listed by its name counts only there.
    named = {file.name for file, is_glob in entries if not is_glob}
    return [file for file, is_glob in entries if not (is_glob and file.name in named)]


def _helm_flags(helm: Json, expand: Callable[[object], str], is_downloaded: bool) -> list[str]:
    # Argo CD never applies Helm's tests. The crds/ of a chart in the repository are read as files.
    flags = ["--skip-tests", *(f"--api-versions={each}" for each in list_at(helm, "apiVersions"))]
    if is_downloaded and not helm.get("skipCrds"):
        flags.append("--include-crds")
    if helm.get("skipSchemaValidation"):
        flags.append("--skip-schema-validation")
    for parameter in map(map_at, list_at(helm, "parameters")):
        value = expand(parameter.get("value"))
        # Helm splits a value at commas, so escape them as Argo CD does, except in a {list}.
        value = value if value.startswith("{") else re.sub(r"(?<!\\),", r"\,", value)
        flag = "--set-string" if parameter.get("forceString") else "--set"
        flags.append(f"{flag}={parameter.get('name')}={value}")
    return flags


def _add_translated(overrides: Json, settings: Json, expand: Callable[[object], str]) -> None:
    """Add those of a source's `kustomize` settings that have another form in a kustomization."""
    if labels := map_at(settings, "commonLabels"):
        entry = {
            "pairs": {key: expand(value) for key, value in labels.items()},
            "includeSelectors": not settings.get("labelWithoutSelector"),
            "includeTemplates": bool(settings.get("labelIncludeTemplates")),
        }
        overrides["labels"] = [{key: value for key, value in entry.items() if value}]
    if annotations := map_at(settings, "commonAnnotations"):
        text = expand if settings.get("commonAnnotationsEnvsubst") else str
        overrides["commonAnnotations"] = {key: text(value) for key, value in annotations.items()}
    for replicas in list_at(settings, "replicas"):
        count = str(get(replicas, ("count",)))
        if count.isdecimal():
            entry = {"name": text_at(replicas, "name"), "count": int(count[:_MAX_COUNT_DIGITS])}
            overrides.setdefault("replicas", []).append(entry)
    for written in list_at(settings, "images"):
        if match := _IMAGE.fullmatch(expand(written)):
            old, new, tag, digest = match.groups()
            new_name = new if old else None
            image = {"name": old or new, "newName": new_name, "newTag": tag, "digest": digest}
            overrides.setdefault("images", []).append({k: v for k, v in image.items() if v})


def _directory_files(top: str, source: Json, context: GitOpsContext) -> Iterator[str]:
    """Yield the manifest files that a source's `directory` settings select."""
    directory = map_at(source, "directory")
    include = text_at(directory, "include") or "*"
    exclude = text_at(directory, "exclude")
    for folder, folders, names in context.walk(top):
        folders[:] = folders if directory.get("recurse") else []
        for file in filter(os.path.isfile, (os.path.join(folder, name) for name in names)):
            name = Path(file).relative_to(top).as_posix()
            if _matches_glob(name, include) and not _matches_glob(name, exclude):
                if name.endswith(".jsonnet"):
                    context.omissions.append("it has Jsonnet, which Trimtab does not run")
                elif name.endswith(SUFFIXES) and holds_only_manifests(file):
                    yield os.path.realpath(file)


def _matches_glob(name: str, glob: str) -> bool:
    # The glob may have one set of alternatives, as in `{*.yml,*.yaml}`.
    match = re.fullmatch(r"([^{]*)\{([^}]*)\}(.*)", glob)
    globs = [match[1] + choice + match[3] for choice in match[2].split(",")] if match else [glob]
    return any(fnmatchcase(name, each) for each in globs)
