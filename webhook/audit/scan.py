"""This module runs the engine on each stored object that a policy matches, as if it were new.

A Listing describes one list call. A Stage is a group of a policy's rules that match the same
objects.
"""

import re
import zlib
from collections.abc import AsyncIterator, Container
from contextlib import suppress
from typing import NamedTuple

import msgspec

from webhook.audit.repeats import RepeatFilter, evaluation_rank
from webhook.cluster.cache.listed_facts import Listing
from webhook.cluster.cache.snapshot import Progress, Snapshot
from webhook.cluster.client.api import Api
from webhook.cluster.client.discovery import Discovery
from webhook.cluster.client.pauses import with_pauses
from webhook.engine.engine import Engine
from webhook.engine.facts.queries import Unknown, namespace_query
from webhook.engine.findings import Result
from webhook.engine.mutation.writers import without_needless_managers
from webhook.engine.plans import Stage
from webhook.engine.review import Review
from webhook.manifests.policy_files import built_in_logic
from webhook.names import MODE_LABEL
from webhook.objects.kinds import POD, REPLICA_SET, SECRET, is_generated
from webhook.objects.limits import MAX_DEPTH
from webhook.objects.nesting import exceeded_json_limit
from webhook.objects.paths import Json, get
from webhook.reports.report import Unreadable

# Past this many list calls for one kind, a single list of the whole kind is cheaper.
_MAX_LISTINGS = 8


class _QueuedObject(NamedTuple):
    """An object waits in this form to be checked. The tuples sort into the order of evaluation."""

    rank: int
    namespace: str
    kind: str
    name: str
    compressed_json: bytes


class Audit:
    """An Audit is one read-only scan of a namespace, or of the cluster if `namespace` is empty.

    Iterate over `results` first. The other methods describe the finished scan.
    """

    def __init__(
        self, api: Api, discovery: Discovery, engine: Engine, namespace: str, progress: Progress
    ) -> None:
        self.repeats = RepeatFilter()
        self._engine, self._progress = engine, progress
        self._facts = Snapshot(api, discovery, engine.needs, namespace, progress)
        # `_is_required` has each listing of objects to check, and whether the audit must read it.
        self._is_required: dict[Listing, bool] = {}
        self._gaps: list[Unreadable] = []
        self._namespaces: set[str] = set()

    async def results(self, excluded: Container[str]) -> AsyncIterator[tuple[Json, Result]]:
        """Yield each object outside the `excluded` namespaces, with the engine's result for it."""
        if self._facts.namespace:
            await self._facts.read_own_namespace()
        # Everything is listed first, so that no list call has to wait for the engine.
        queue: dict[tuple[str, str, str], _QueuedObject] = {}
        for kind in sorted(self._facts.discovery.resources):
            async for queued in self._list_objects(kind):
                if queued.namespace not in excluded:
                    queue[kind, queued.namespace, queued.name] = queued
                    self._namespaces.add(queued.namespace)
        # The pauses let the event loop handle Ctrl-C, and the watches and other scans of `--every`.
        async for position, queued in with_pauses(enumerate(sorted(queue.values()))):
            self._progress("Checking objects", position, len(queue))
            obj = msgspec.json.decode(zlib.decompress(queued.compressed_json))
            review = Review(queued.kind, queued.namespace, queued.name, obj)
            result = self._engine.evaluate(review, self._facts)
            # If the rules lacked any facts, those are fetched and the rules run again.
            while await self._facts.fetch_missing():
                result = self._engine.evaluate(review, self._facts)
            yield review.object, self.repeats.without_repeats(review, result)

    def gaps(self, strict: bool) -> list[Unreadable]:
        """Return what could not be read. With `strict`, no listing to check is optional."""
        required = {listing for listing, needed in self._is_required.items() if needed or strict}
        return self._gaps + [
            Unreadable(self._facts.describe(listing), reason, fails=listing in required)
            for listing, reason in self._facts.failures.items()
        ]

    def missed_kinds(self) -> set[str]:
        return {listing.kind for listing in self._facts.failures if listing in self._is_required}

    def has_failed_list(self) -> bool:
        return self._facts.has_failed_list

    def disabled_namespaces(self) -> list[str]:
        """Return the namespaces that had objects to check, and whose mode label is `disabled`."""
        namespaces = []
        with suppress(Unknown):
            for name in sorted(self._namespaces - {""}):
                namespaces += self._facts.answer(namespace_query(name))
        label = ("metadata", "labels", MODE_LABEL)
        return [each["metadata"]["name"] for each in namespaces if get(each, label) == "disabled"]

    async def _list_objects(self, kind: str) -> AsyncIterator[_QueuedObject]:
        """Yield the stored objects of one kind that some policy may match."""
        plan = self._engine.plan(kind, "CREATE")
        stages = plan.mutations + plan.validations
        is_namespaced = self._facts.discovery.resources[kind].namespaced
        listings = listings_for(kind, is_namespaced, stages, self._facts.namespace)
        if listings and kind == SECRET:
            self._gaps.append(Unreadable("secrets", "Trimtab does not read Secrets", fails=False))
            return
        # Pods outnumber all else, so they are kept as facts only if a policy looks them up.
        keep = kind != POD or self._engine.needs.mentions(POD)
        skips_generated = all(stage.skip_generated for stage in stages)
        for listing in listings:
            self._is_required[listing] = not all(map(_is_optional, stages))
            async for obj in self._facts.read(listing, keep=keep):
                metadata = obj["metadata"]
                namespace, name = metadata.get("namespace", ""), metadata["name"]
                if is_generated(kind, metadata):
                    self.repeats.note_owner(kind, metadata)
                    if skips_generated or _is_old_revision(kind, obj):
                        continue
                text = msgspec.json.encode(without_needless_managers(obj))
                if exceeded_limit := exceeded_json_limit(text, MAX_DEPTH):
                    source = self._facts.describe(Listing(kind, namespace, name))
                    self._gaps.append(Unreadable(source, exceeded_limit))
                else:
                    rank = evaluation_rank(kind, metadata)
                    yield _QueuedObject(rank, namespace, kind, name, zlib.compress(text, level=1))


def listings_for(
    kind: str, is_namespaced: bool, stages: list[Stage], namespace: str
) -> list[Listing]:
    """Return the list calls that find all that the stages can match, in `namespace` or in all.

    A rule about one ConfigMap should neither read all the others, nor need the permission to.
    """
    listings: set[Listing] = set()
    for matcher in {stage.matcher for stage in stages}:
        if namespace and not (is_namespaced and matcher.covers_namespace(namespace)):
            continue
        spans_namespaces = is_namespaced and not namespace
        namespaces = _names_to_list(matcher.match.namespaces) if spans_namespaces else [namespace]
        names = _names_to_list(matcher.match.names)
        listings.update(Listing(kind, each, name) for each in namespaces for name in names)
    whole = Listing(kind, namespace)
    return [whole] if whole in listings or len(listings) > _MAX_LISTINGS else sorted(listings)


def _is_optional(stage: Stage) -> bool:
    """Return whether an audit may succeed without the stage, as it has only built-in `warn` rules.

    Such rules cover more kinds with each release, and an upgrade must not make an audit fail for
    lack of a permission. A stage that matches objects by name is never optional.
    """
    rules = (rule for group in stage.groups for rule in group.rules)
    is_built_in = stage.policy.name in built_in_logic() and not stage.matcher.match.names
    return is_built_in and all(rule.action == "warn" for rule in rules)


def _names_to_list(patterns: list[str] | None) -> list[str]:
    """Return the patterns if all are plain names. Otherwise return [""], which lists everything."""
    if patterns and all(re.fullmatch(r"\w[\w.:-]*", each) for each in patterns):
        return patterns
    return [""]


def _is_old_revision(kind: str, obj: Json) -> bool:
    """Return whether `obj` is an empty ReplicaSet, in which a Deployment keeps an old template."""
    return kind == REPLICA_SET and get(obj, ("spec", "replicas")) == 0
