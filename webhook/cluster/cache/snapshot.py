"""This module gives an audit its facts, by listing each kind when a rule first asks about it."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from webhook.cluster.cache.fetching import NotCached
from webhook.cluster.cache.listed_facts import MAX_FILTERED_LISTS, ListedFacts, Listing
from webhook.cluster.client.api import Api, ApiError
from webhook.cluster.client.discovery import Discovery
from webhook.cluster.client.listing import is_connection_or_login_failure
from webhook.engine.facts.index import Index
from webhook.engine.facts.memory_limit import MemoryLimit
from webhook.engine.facts.needs import Needs
from webhook.engine.facts.queries import Query, Unknown, namespace_query
from webhook.errors import UserError
from webhook.objects.kinds import NAMESPACE
from webhook.objects.paths import Json

# The facts of all the audits in one process may take half of the container's default memory limit.
_MEMORY_LIMIT = MemoryLimit(512 * 1024 * 1024)

# A progress callback takes the activity, the count so far, and the total if that is known.
Progress = Callable[[str, int, int | None], None]


class NoSuchNamespace(UserError):
    """The namespace to audit does not exist."""


class Snapshot(ListedFacts):
    """A Snapshot holds one audit's facts, and notes each list that failed. With a namespace, it
    lists only as much of the cluster as that namespace's objects ask about."""

    def __init__(
        self, api: Api, discovery: Discovery, needs: Needs, namespace: str, progress: Progress
    ) -> None:
        super().__init__(api, discovery, needs, memory_limit=_MEMORY_LIMIT)
        self.namespace = namespace
        self.failures: dict[Listing, str] = {}  # Each list that failed maps to the reason.
        self.has_failed_list = False  # A list that was merely forbidden does not set this flag.
        self._progress = progress
        self._missing: dict[Query, None] = {}  # The dict is a set that keeps its order.
        self._filtered_listings: dict[str, set[Listing]] = defaultdict(set)

    def answer(self, query: Query) -> Any:
        try:
            return super().answer(query)
        except NotCached:
            self._missing[query] = None
            raise

    async def fetch_missing(self) -> bool:
        """Fetch the queries that had no answer since the last call. Return False if none."""
        missing, self._missing = self._missing, {}
        for query in missing:
            with suppress(Unknown):
                await self.fetch(query)
        return bool(missing)

    async def read(
        self, listing: Listing, *, metadata_only: bool = False, keep: bool = True
    ) -> AsyncIterator[Json]:
        activity = f"Listing {self.discovery.resources[listing.kind].plural}"
        count = 0
        self._progress(activity, count, None)
        async for obj in super().read(listing, metadata_only=metadata_only, keep=keep):
            count += 1
            self._progress(activity, count, None)
            yield obj

    async def read_own_namespace(self) -> None:
        """Get the audited Namespace by name, since a user confined to it may not list it."""
        listing = Listing(NAMESPACE, "", self.namespace)
        try:
            obj = await self._api.get(self.discovery.resources[NAMESPACE].path(name=self.namespace))
            self._indexes[listing] = Index([self._needs.trim(NAMESPACE, obj)])
        except ApiError as error:
            if error.status == 404:
                raise NoSuchNamespace(f"there is no namespace {self.namespace!r}") from None
            self._indexes[listing] = self._unknown_for(listing, error, "get")

    def describe(self, listing: Listing) -> str:
        """Name a list for a message, as in `deployments.apps in all namespaces`."""
        resource = self.discovery.resources[listing.kind]
        text = f"{resource.plural}.{resource.group}".rstrip(".")
        text += f"/{listing.name}" if listing.name else ""
        if not resource.namespaced:
            return text
        return f"{text} in {listing.namespace or 'all namespaces'}"

    def _listing_for(self, query: Query) -> Listing:
        namespaced = self.discovery.resource(query.kind).namespaced
        if self.namespace and query == namespace_query(self.namespace):
            return Listing(NAMESPACE, "", self.namespace)
        # When an audit of one namespace searches all of them, it filters by name or labels.
        if self.namespace and namespaced and not query.namespace:
            listing = super()._listing_for(query)
            filtered = self._filtered_listings[query.kind]
            if len(filtered) < MAX_FILTERED_LISTS:
                filtered.add(listing)
            if listing in filtered:
                return listing
        return Listing(query.kind, query.namespace if self.namespace and namespaced else "")

    def _unknown_for(self, listing: Listing, error: ApiError, verb: str = "list") -> Unknown:
        if is_connection_or_login_failure(error):
            raise error
        if error.status == 404:  # The kind's CRD was deleted after discovery.
            return super()._unknown_for(listing, error)
        forbidden = error.status == 403
        self.has_failed_list |= not forbidden
        if listing in self._filtered_listings[listing.kind]:
            # The report names the kind once, and not each name that was looked for.
            listing = Listing(listing.kind)
        self.failures[listing] = f"not allowed to {verb}" if forbidden else str(error)
        what = self.describe(listing)
        reason = f"not allowed to {verb} {what}" if forbidden else f"reading {what} failed: {error}"
        # A Namespace that cannot be read is treated as having no labels. A label can set the mode,
        # so the engine would otherwise report the mode of every object as not checked.
        return Unknown(reason, absent=listing.kind == NAMESPACE, is_forbidden=forbidden)
