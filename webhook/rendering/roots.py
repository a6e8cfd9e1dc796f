"""This module makes a job for each kustomization and chart, and finds those that none includes."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from webhook.documents.source import FileError
from webhook.manifests.file_paths import CHART_FILE, KUSTOMIZATION_FILES
from webhook.manifests.inputs import Inputs
from webhook.manifests.manifest import Build, Manifest
from webhook.objects.paths import Json
from webhook.rendering.builders import Builder, Output
from webhook.rendering.chart import Chart
from webhook.rendering.fetch.downloads import Downloads
from webhook.rendering.kustomization import Kustomization
from webhook.rendering.options import RenderOptions
from webhook.rendering.programs import NotRendered
from webhook.rendering.references import ReferenceScanner

_T = TypeVar("_T")
_Item = TypeVar("_Item")
_MAX_THREADS = 8


@dataclass(eq=False)
class RenderJob:
    """A job is one build to run. Once it has run, it holds the output or the failure."""

    build: Build
    builder: Builder
    # `file` is the kustomization or Chart.yaml, or else the file of the Flux or Argo CD object.
    file: str
    # `gitops_object` is the Flux or Argo CD object that asks for the build. `parent` rendered it.
    gitops_object: Manifest | None = None
    parent: "RenderJob | None" = None
    # A job is named if the command line has the build's file or folder.
    is_named: bool = False
    # These are the entries of Argo CD's `ignoreDifferences` that a sync respects.
    ignored_differences: Sequence[Json] = ()
    output: list[Manifest] = field(default_factory=list)
    output_errors: list[FileError] = field(default_factory=list)
    notes: Sequence[str] = ()
    templates: dict[Manifest, str] = field(default_factory=dict)
    failure: NotRendered | None = None

    @property
    def is_chart(self) -> bool:
        return isinstance(self.builder, Chart)

    @property
    def is_component(self) -> bool:
        return isinstance(self.builder, Kustomization) and self.builder.is_component

    @property
    def self_and_parents(self) -> list["RenderJob"]:
        return [self, *(self.parent.self_and_parents if self.parent else ())]

    def run(self, builder: Builder) -> Output:
        """Return a builder's output, with each manifest marked as a part of this job's build."""
        try:
            output = builder.run({})
        except FileError as error:
            raise NotRendered(str(error)) from None
        builds = frozenset([self.build.name])
        for manifest in output.manifests:
            manifest.build = self.build
            manifest.builds = builds
            manifest.folder = self.build.name
            # The values of a release may hold a variable that was not known.
            manifest.has_variables |= bool(self.gitops_object and self.gitops_object.has_variables)
        return output

    def output_with_default_values(self) -> list[Manifest]:
        """Render a chart without the repository's values. One that requires them gives nothing."""
        with suppress(NotRendered):
            if isinstance(self.builder, Chart):
                return self.run(self.builder.without_own_values()).manifests
        return []


def jobs_for_inputs(
    inputs: Inputs, options: RenderOptions, scanner: ReferenceScanner, downloads: Downloads
) -> Iterator[RenderJob]:
    """Yield a job for every kustomization and chart, including those that another includes."""
    for name, is_named in inputs.files.values():
        folder, file_name = os.path.split(os.path.abspath(name))
        if file_name not in (*KUSTOMIZATION_FILES, CHART_FILE):
            continue
        folder = os.path.realpath(folder)
        builder: Builder = Kustomization(folder, scanner, downloads, options.version)
        if file_name == CHART_FILE:
            settings = (options.values, options.namespace, options.version)
            builder = Chart(folder, inputs.boundary, downloads, *settings)
            if builder.is_library:
                continue
        is_named = is_named or folder in inputs.folders
        label = os.path.dirname(name) or os.curdir
        build = Build(label, label, options.namespace, is_namespace_undecided=not is_named)
        yield RenderJob(build, builder, os.path.join(folder, file_name), is_named=is_named)


def files_of(jobs: Iterable[RenderJob]) -> set[str]:
    return {file for job in jobs for file in job.builder.files}


def root_jobs(jobs: list[RenderJob]) -> list[RenderJob]:
    """Return the roots: the jobs that the user named, and those that no other job includes.

    Of several jobs that include each other, as when a Flux Kustomization applies the folder that it
    is in, the root is the one with most files. If no job is a root, the first is taken for one.
    """
    by_file: dict[str, list[RenderJob]] = {}
    for job in jobs:
        by_file.setdefault(job.file, []).append(job)
    included_by: dict[RenderJob, list[RenderJob]] = {job: [] for job in jobs}
    for job in jobs:
        for file in job.builder.files & by_file.keys():
            for included in by_file[file]:
                if included is not job:
                    included_by[included].append(job)

    def rank(job: RenderJob) -> tuple[int, bool]:
        return len(job.builder.files), job.gitops_object is not None

    def is_root(job: RenderJob) -> bool:
        others = included_by[job]
        return all(other.file in job.builder.files and rank(other) <= rank(job) for other in others)

    return [job for job in jobs if job.is_named or is_root(job)] or jobs[:1]


def map_in_parallel(
    work: Callable[[_Item], _T], items: Sequence[_Item], downloads: Downloads | None = None
) -> Iterator[_T]:
    # Work that waits for the network gets more threads than there are cores.
    cores = min(os.cpu_count() or 1, _MAX_THREADS)
    pool = ThreadPoolExecutor(_MAX_THREADS if downloads and downloads.is_allowed else cores)
    try:
        yield from pool.map(work, items)
    except BaseException:
        # Ctrl-C does not reach a download's program, and the pool would wait for it.
        if downloads:
            downloads.cancelled.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
