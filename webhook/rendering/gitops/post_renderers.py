"""This module applies a HelmRelease's `postRenderers`, which are kustomize patches and images."""

import os
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from webhook.manifests.boundary import Boundary
from webhook.manifests.fields import list_at, map_at, text_at
from webhook.manifests.file_paths import display_path
from webhook.manifests.manifest import Manifest
from webhook.objects.paths import Json
from webhook.rendering.builders import Edits, Output, as_json
from webhook.rendering.chart import Chart
from webhook.rendering.kustomization import Kustomization
from webhook.rendering.programs import NotInstalled, NotRendered
from webhook.rendering.references import ReferenceScanner

_HOOK = ("metadata", "annotations", "helm.sh/hook")


@dataclass
class PostRenderedChart(Chart):
    # Each entry is the `kustomize` field of one post-renderer.
    post_renderers: list[Json] = field(default_factory=list)
    patches_hooks: bool = True

    def without_own_values(self) -> Chart:
        return Chart.without_own_values(replace(self, post_renderers=[]))

    def run(self, edits: Edits) -> Output:
        output = super().run(edits)
        templates = dict(output.templates)
        # Helm gives a post-renderer its templates' output, and not the files in crds/.
        patched = [m for m in output.manifests if "/templates/" in templates.get(m, "/templates/")]
        if not self.patches_hooks:
            patched = [m for m in patched if not text_at(m.object, *_HOOK)]
        kept = [m for m in output.manifests if m not in patched]
        originals = {_identity(each): each for each in patched}
        for settings in self.post_renderers:
            patched = self._kustomize(patched, settings)
        for new in patched:
            old = originals.get(_identity(new))
            if old and old.object == new.object:
                new = old
            else:
                # With no file, a changed object's findings point to the HelmRelease.
                new.real_path = ""
                name = display_path(old.real_path) if old else "postRenderers"
                templates[new] = templates.get(old or new, name)
            kept.append(new)
        return output._replace(manifests=kept, templates=templates)

    def _kustomize(self, manifests: list[Manifest], settings: Json) -> list[Manifest]:
        # Flux passes on only these two fields, so a patch cannot name a file.
        entries = map(map_at, list_at(settings, "patches"))
        patches = [{key: each.get(key) for key in ("patch", "target")} for each in entries]
        overrides = {"resources": ["in.yaml"], "patches": patches, "images": settings.get("images")}
        with tempfile.TemporaryDirectory(prefix="trimtab-") as scratch:
            folder, scanner = os.path.realpath(scratch), ReferenceScanner(Boundary([scratch]))
            Path(folder, "in.yaml").write_bytes(as_json(*(m.written_object for m in manifests)))
            builder = Kustomization(folder, scanner, self.downloads, None, overrides)
            try:
                return builder.run({}).manifests
            except NotInstalled:
                raise
            except NotRendered:  # The error names only files that are about to be deleted.
                raise NotRendered("kustomize failed on its postRenderers") from None


def _identity(manifest: Manifest) -> tuple[str, str, str]:
    return manifest.kind, text_at(manifest.object, "metadata", "namespace"), manifest.name
