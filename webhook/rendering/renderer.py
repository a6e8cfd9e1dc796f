"""This module runs the builds, and follows the Flux and Argo CD objects to further builds.

Such an object is called a GitOps object here, and to follow it is to build what it applies.
A root is a build that no other includes.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from webhook.documents.source import FileError
from webhook.engine.findings import Finding
from webhook.manifests.file_paths import display_path, is_within, repository_of
from webhook.manifests.inputs import Inputs
from webhook.manifests.manifest import Build, Manifest
from webhook.rendering.builders import Builder
from webhook.rendering.chart import Chart
from webhook.rendering.fetch.downloads import Downloads, without_login
from webhook.rendering.gitops import application_set, argo, flux, rules
from webhook.rendering.gitops.checkout import Checkout
from webhook.rendering.gitops.context import GitOpsBuild, GitOpsContext
from webhook.rendering.gitops.flux_references import HELM_RELEASE, FluxReferences, written_namespace
from webhook.rendering.kustomization import Kustomization
from webhook.rendering.options import RenderOptions
from webhook.rendering.programs import NeedsFetch, NotRendered
from webhook.rendering.references import ReferenceScanner
from webhook.rendering.roots import RenderJob, files_of, jobs_for_inputs, map_in_parallel, root_jobs

# Each kind of GitOps object has a function that works out what such an object applies.
GITOPS_KINDS: dict[str, Callable[[Manifest, GitOpsContext], Iterator[GitOpsBuild]]] = {
    "kustomization.kustomize.toolkit.fluxcd.io": flux.kustomization_builds,
    HELM_RELEASE: flux.helm_release_builds,
    "application.argoproj.io": argo.application_builds,
    "applicationset.argoproj.io": application_set.builds_of_set,
}
# To follow an object gives the jobs for what it applies, and what those leave out.
_Followed = tuple[list[RenderJob], list[str | NotRendered]]


class Renderer:
    """After `run`, a renderer's public attributes say what was built and what was left out."""

    def __init__(self, inputs: Inputs, options: RenderOptions) -> None:
        self._inputs = inputs
        self._options = options
        self._scanner = ReferenceScanner(inputs.boundary)
        self.downloads = Downloads(options.fetch, options.progress)
        self._checkouts: dict[str, Checkout] = {}
        self._flux_references = FluxReferences()
        self._flux_references.add(inputs.manifests)
        # `input_jobs` has every kustomization and chart, and `jobs` has the builds that were run.
        self.input_jobs = list(jobs_for_inputs(inputs, options, self._scanner, self.downloads))
        self.jobs: list[RenderJob] = []
        # `not_followed` has each GitOps object that was not fully followed, with the reason.
        self.not_followed: list[tuple[Manifest, str | NotRendered]] = []
        self.unused_components: list[FileError] = []
        self.findings: list[tuple[Manifest, Finding]] = []

    def run(self) -> None:
        jobs = [job for job in self.input_jobs if not job.is_component]
        followed, needing_download = self._follow_written_objects([j for j in jobs if j.is_named])
        self._render_roots(jobs + followed)
        rendered_files = files_of(job for job in self.jobs if not job.failure)
        unrendered = [(o, None) for o in needing_download if o.real_path not in rendered_files]
        self._render_and_follow(self._follow_all(unrendered))
        attempted_files = files_of(self.jobs)
        self._drop_false_roots()
        # If a GitOps object was itself rendered, report only the rendered one, and not its source.
        builds = {job.build for job in self.jobs}
        self.not_followed = [
            (obj, reason)
            for obj, reason in self.not_followed
            if (obj.build in builds if obj.build else obj.real_path not in rendered_files)
        ]
        self.findings += rules.missing_folders(self.jobs, self.not_followed)
        for job in self.jobs:
            if obj := job.gitops_object:
                is_whole = self._checkout(job.file).top in self._inputs.folders
                findings, omissions = rules.check_output(obj, job, is_whole)
                self.findings += [(obj, each) for each in findings]
                self.not_followed += [(obj, each) for each in omissions]
        for job in self.input_jobs:
            if job.is_component and job.file not in attempted_files:
                reason = "no kustomization among the inputs includes this component"
                self.unused_components.append(FileError(display_path(job.file), None, reason))

    def _follow_written_objects(
        self, named: list[RenderJob]
    ) -> tuple[list[RenderJob], list[Manifest]]:
        """Return the jobs for the GitOps objects in files, and the objects that need a download.
        A build may yet patch such an object, so nothing is downloaded for it now."""
        all_jobs, needing_download = [], []
        for obj in self._inputs.manifests:
            if obj.kind in GITOPS_KINDS and obj.real_path and not obj.is_patch:
                jobs, omissions = self._follow(obj, None, Downloads(is_allowed=False))
                if self._options.fetch and any(isinstance(each, NeedsFetch) for each in omissions):
                    needing_download.append(obj)
                else:
                    root = next((j for j in named if obj.real_path in j.builder.files), None)
                    all_jobs += [job for job in jobs if not _repeats(job.builder, root)]
                    self.not_followed += [(obj, reason) for reason in omissions]
        return all_jobs, needing_download

    def _render_roots(self, pending: list[RenderJob]) -> None:
        while pending:
            roots = dict.fromkeys(root_jobs(pending))  # The dict is a set that keeps its order.
            self._render_and_follow(list(roots))
            attempted_files = files_of(self.jobs)
            rendered_files = files_of(job for job in self.jobs if not job.failure)
            # Drop the jobs that a build included. If that build failed, the GitOps objects in its
            # files were not rendered, so their jobs stay.
            pending = [
                job
                for job in pending
                if job not in roots
                if job.file not in (rendered_files if job.gitops_object else attempted_files)
            ]

    def _render_and_follow(self, jobs: list[RenderJob]) -> None:
        """Run the jobs, and those that GitOps objects in their output ask for."""
        # `pending` maps each GitOps object that is not yet followed to the job that rendered it.
        pending: dict[Manifest, RenderJob] = {}
        while jobs or pending:
            results = map_in_parallel(self._run_job, jobs, self.downloads)
            for done, _ in enumerate(results, len(self.jobs) + 1):
                self._options.progress(f"Rendered {done:,} of {len(self.jobs) + len(jobs):,}")
            self.jobs += jobs
            _keep_only_the_last_source(jobs)
            for job in jobs:
                self._flux_references.add(job.output)
                pending |= {obj: job for obj in job.output if obj.kind in GITOPS_KINDS}
            # An object waits for what it refers to, as long as another build may yet render that.
            waits = {obj: self._flux_references.wait_rank(obj) for obj in pending}
            least = min(waits.values(), default=0)
            jobs = self._follow_all([(o, pending.pop(o)) for o in waits if waits[o] == least])

    def _follow_all(self, objects: Sequence[tuple[Manifest, RenderJob | None]]) -> list[RenderJob]:
        all_jobs, downloads = [], self.downloads
        results = map_in_parallel(lambda pair: self._follow(*pair, downloads), objects, downloads)
        for (obj, _), (jobs, omissions) in zip(objects, results, strict=True):
            all_jobs += jobs
            self.not_followed += [(obj, reason) for reason in omissions]
        return all_jobs

    def _follow(self, obj: Manifest, parent: RenderJob | None, downloads: Downloads) -> _Followed:
        """Return the jobs for what a GitOps object applies. `parent` rendered that object."""
        file = obj.real_path or (parent.file if parent else "")
        if self._inputs.excludes(file):
            return [], []
        find = partial(self._flux_references.find, obj)
        checkout, version = self._checkout(file), self._options.version
        context = GitOpsContext(checkout, self._scanner, downloads, version, find)
        try:
            builds = list(GITOPS_KINDS[obj.kind](obj, context))
        except NotRendered as error:
            return [], [error]
        parents = parent.self_and_parents if parent else []
        jobs = []
        for builder, name, namespace, cluster, ignored in builds:
            # A build that is run may download, even if its object was followed without downloads.
            if isinstance(builder, Chart | Kustomization):
                builder.downloads = self.downloads
            # To end a cycle, do not build a parent's folder again. Report that, unless an object
            # of the same name had it built, as when a Flux Kustomization applies its own folder.
            same_folder = (job for job in parents if job.builder.folder == builder.folder)
            earlier = [job.gitops_object.name for job in same_folder if job.gitops_object]
            if earlier:
                if obj.name not in earlier:
                    context.omissions.append("it applies a folder that led to it")
            elif not (self._inputs.excludes(builder.folder) or _repeats(builder, parent)):
                # The first GitOps object's folder names the environment, and later ones inherit it.
                folder = builder.folder if file in builder.files else os.path.dirname(file)
                environment = parent.build.environment if parent else display_path(folder)
                if cluster:
                    environment += f" for {without_login(cluster)}"
                namespace = namespace or self._options.namespace
                build = Build(f"{environment}: {name}", environment, namespace)
                jobs.append(RenderJob(build, builder, file, obj, parent, False, ignored))
        return jobs, context.omissions

    def _run_job(self, job: RenderJob) -> None:
        try:
            job.output, job.output_errors, notes, templates = job.run(job.builder)
        except NotRendered as failure:
            job.failure = failure
            return
        # A report cannot point into a download, so it points to what asked for the download.
        job.notes = list(map(self.downloads.with_names, notes))
        for manifest in job.output:
            if (name := self.downloads.with_names(manifest.real_path)) != manifest.real_path:
                job.templates[manifest], manifest.real_path = name, ""
        job.templates |= templates
        if job.gitops_object:
            flux.add_common_metadata(job.gitops_object, job.output)

    def _drop_false_roots(self) -> None:
        """Drop the jobs that looked like roots until a rendered GitOps object applied them, and
        the jobs that their output led to."""
        appliers: dict[str, list[RenderJob]] = {}
        for job in self.jobs:
            for file in job.builder.files if job.gitops_object else ():
                appliers.setdefault(file, []).append(job)
        parents = {job.parent for job in self.jobs}
        dropped: set[RenderJob] = set()
        for job in self.jobs:
            if not (job.gitops_object or job.is_named):
                # A build that failed is no substitute for a root that led to further builds.
                others = appliers.get(job.file, [])
                others = [each for each in others if not (each.failure and job in parents)]
                origins = {each.self_and_parents[-1] for each in others}
                if origins - dropped - {job}:
                    dropped.add(job)
        self.jobs = [job for job in self.jobs if job.self_and_parents[-1] not in dropped]

    def _checkout(self, file: str) -> Checkout:
        """Return the file's Git repository, or else the outermost given or working folder."""
        folder = os.path.dirname(file)
        above = [top for top in (*self._inputs.folders, os.getcwd()) if is_within(folder, top)]
        top = repository_of(folder) or min(above, key=len, default=folder)
        # Threads may race here, and `setdefault` gives them all the same Checkout.
        return self._checkouts.get(top) or self._checkouts.setdefault(top, Checkout(top))


def _repeats(builder: Builder, parent: RenderJob | None) -> bool:
    """Return whether a root holds the object that applies it, and that object changes nothing."""
    if not (parent and isinstance(builder, Kustomization)):
        return False
    return builder.folder == parent.builder.folder and not (builder.overrides or builder.variables)


def _keep_only_the_last_source(jobs: list[RenderJob]) -> None:
    """Where several sources of an Application have one object, Argo CD applies the last."""
    last: dict[tuple[object, ...], RenderJob] = {}
    for job in reversed(jobs):
        if not job.gitops_object:
            continue
        kept = []
        for each in job.output:
            key = (job.gitops_object, job.build.name, each.kind, written_namespace(each), each.name)
            if not each.name or last.setdefault(key, job) is job:
                kept.append(each)
        job.output = kept
