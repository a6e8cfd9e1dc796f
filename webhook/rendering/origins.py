"""This module finds where a rendered object's field is written: in a base, patch or template."""

import os
import re
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path as FilePath
from typing import TYPE_CHECKING, Any, NamedTuple

from webhook.documents.documents import read_documents
from webhook.documents.source import FileError, read_source
from webhook.manifests.file_paths import CHART_FILE, KUSTOMIZATION_FILES, display_path
from webhook.manifests.inputs import Inputs
from webhook.manifests.kustomize import Patch, patches_in
from webhook.manifests.manifest import Manifest
from webhook.manifests.patches import corresponding_path, is_for
from webhook.manifests.unpacking import manifests_in
from webhook.objects.paths import Json, Path, get

# A check of plain files imports this module too, and starts faster without importing the builders.
if TYPE_CHECKING:
    from webhook.rendering.roots import RenderJob


class Place(NamedTuple):
    file: str
    line: int | None


class Origins:
    def __init__(self, written: Inputs, jobs: list["RenderJob"]) -> None:
        self._files = written.files
        self._jobs = {job.build: job for job in jobs}
        # `_written` maps a file, and then a kind, to the objects as they are written.
        self._written: dict[str, dict[str, list[Manifest]]] = {}
        for each in written.manifests if jobs else ():
            self._written.setdefault(each.real_path, {}).setdefault(each.kind, []).append(each)
        self._patches_of = cache(self._read_patches)
        self._patches_in = cache(partial(patches_in, written.boundary))
        self._template_lines = lru_cache(maxsize=16)(_stripped_lines)
        # Callers ask about one object several times, and then move on to the next.
        self.source_of = lru_cache(maxsize=1)(self._source_of)

    def file_name(self, file: str) -> str:
        return self._files[file].display_name if file in self._files else display_path(file)

    def forget(self, file: str) -> None:
        """Drop the objects that were read from a file, because the file has been changed."""
        self._written.pop(file, None)
        self.source_of.cache_clear()

    def place(self, manifest: Manifest, path: Path = ()) -> Place:
        """Return the file and line at which the manifest, or its field at `path`, is written."""
        if manifest.build is None:
            return Place(manifest.document.file, manifest.locate(path)[1])
        job = self._jobs[manifest.build]
        if manifest in job.templates and not manifest.real_path and job.gitops_object:
            return self.place(job.gitops_object)
        if job.is_chart:
            return Place(self.file_name(manifest.real_path), self._line_in_template(manifest, path))
        base = self.source_of(manifest)
        if base is None:
            return Place(self.file_name(manifest.real_path or job.file), None)
        rendered = manifest.written_object
        path = manifest.written_path(path)
        # A finding may be about a missing field, which is then traced by its nearest parent.
        existing = path
        while get(rendered, existing) is None:
            existing = existing[:-1]
        patch = self._patch_that_sets(existing, manifest, base, job)
        if patch is None:
            at = _nearest_path(path, rendered, base.written_object)
            return Place(self.file_name(base.real_path), base.document.line(base.at + at))
        at = _operation_path(existing, patch.value) or _nearest_path(path, rendered, patch.value)
        line = patch.document.line(at) if patch.document else patch.line
        return Place(self.file_name(patch.file), line)

    def _patch_that_sets(
        self, path: Path, manifest: Manifest, base: Manifest, job: "RenderJob"
    ) -> Patch | None:
        """Return the patch that a rendered field comes from, or None if it is from the base."""
        rendered = manifest.written_object
        rendered_value = get(rendered, path)
        base_value = _written_value(path, rendered, base.written_object)
        if not path or base_value == rendered_value:
            return None
        patches = [patch for patch in self._patches_of(job) if is_for(patch, base, manifest)]
        values = [_written_value(path, rendered, patch.value) for patch in patches]
        if rendered_value in values:
            return patches[values.index(rendered_value)]
        # No file has the rendered value, so choose one that has the field, preferring the base.
        if base_value is not None:
            return None
        return next((patches[i] for i, value in enumerate(values) if value is not None), None)

    def _source_of(self, manifest: Manifest) -> Manifest | None:
        """Return the written object that kustomize made the manifest from, perhaps renaming it."""
        job = self._jobs[manifest.build] if manifest.build else None
        if job is None or job.is_chart or manifest in job.templates:
            return None
        same_kind = [
            written
            for file in ([manifest.real_path] if manifest.real_path else sorted(job.builder.files))
            for written in self._objects_by_kind(file).get(manifest.kind, ())
        ]
        similar_name = [written for written in same_kind if written.name in manifest.name]
        if not similar_name and len(same_kind) == 1 and manifest.real_path:
            return same_kind[0]

        def likeness(written: Manifest) -> tuple[int, bool, bool]:
            return len(written.name), written.namespace == manifest.namespace, not written.is_patch

        return max(similar_name, key=likeness, default=None)

    def _objects_by_kind(self, file: str) -> dict[str, list[Manifest]]:
        if file not in self._written:
            by_kind = self._written[file] = {}
            with suppress(FileError):
                for manifest in manifests_in(read_documents(FilePath(file))):
                    if isinstance(manifest, Manifest):
                        manifest.real_path = file
                        by_kind.setdefault(manifest.kind, []).append(manifest)
        return self._written[file]

    def _read_patches(self, job: "RenderJob") -> list[Patch]:
        """Return a build's patches, the last applied first. The top kustomization's are applied
        last, and the order of the others is guessed from their paths."""
        files = [f for f in job.builder.files if os.path.basename(f) in KUSTOMIZATION_FILES]
        files.sort(key=lambda file: (os.path.dirname(file) == job.builder.folder, file))
        return [patch for file in files for patch in self._patches_in(file)][::-1]

    def _line_in_template(self, manifest: Manifest, path: Path) -> int | None:
        """Return a field's line in a chart's template, if the whole line or its key is unique."""
        if os.path.basename(manifest.real_path) == CHART_FILE:
            return None
        template = self._template_lines(manifest.real_path)
        output = [line.strip() for line in manifest.document.text.split("\n")]
        _, line_number = manifest.locate(path or ("kind",))
        line = output[line_number - manifest.document.first_line]
        key = line.partition(":")[0] + ":"
        for pattern in (re.escape(line) + "$", re.escape(key)):
            in_template = [n for n, text in enumerate(template, 1) if re.match(pattern, text)]
            in_output = [text for text in output if re.match(pattern, text)]
            if len(in_template) == len(in_output) == 1:
                return in_template[0]
        return None


def _stripped_lines(file: str) -> list[str]:
    try:
        return [line.strip() for line in read_source(FilePath(file)).text.split("\n")]
    except FileError:
        return []


def _written_value(path: Path, rendered: Json, written: Any) -> Any:
    """Return the value that a base, a merge patch or a JSON Patch has for a rendered field."""
    if type(written) is not list:
        at = corresponding_path(path, rendered, written)
        return None if at is None else get(written, at)
    at = _operation_path(path, written)
    return get(written, at) if at else None


def _operation_path(path: Path, operations: Any) -> Path:
    """Return where in a JSON Patch the last operation on the field has its value, or ()."""
    if type(operations) is not list:
        return ()
    for index in reversed(range(len(operations))):
        steps = str(get(operations, (index, "path"))).split("/")[1:]
        steps = [step.replace("~1", "/").replace("~0", "~") for step in steps]
        pairs = zip(steps, path, strict=False)
        if 0 < len(steps) <= len(path) and all(step in (str(key), "-") for step, key in pairs):
            return index, "value", *path[len(steps) :]
    return ()


def _nearest_path(path: Path, rendered: Json, written: Any) -> Path:
    """Translate a path in `rendered` to `written`, cutting it short where a list lacks the item."""
    while (written_path := corresponding_path(path, rendered, written)) is None:
        path = path[:-1]
    return written_path
