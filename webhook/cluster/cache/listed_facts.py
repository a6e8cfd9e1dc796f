"""This module answers lookups from lists, each of which it reads from the API server once."""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from copy import copy
from typing import Any, NamedTuple

import msgspec

from webhook.cluster.cache.fetching import NotCached
from webhook.cluster.client.api import Api, ApiError
from webhook.cluster.client.discovery import Discovery
from webhook.cluster.client.listing import list_objects
from webhook.engine.cel.functions import is_label_key
from webhook.engine.facts.index import Index, key_of_object
from webhook.engine.facts.memory_limit import MemoryLimit
from webhook.engine.facts.needs import Needs
from webhook.engine.facts.queries import LABELS, NAME, Query, Unknown
from webhook.objects.kinds import SECRET
from webhook.objects.paths import Json

# When a review searches all namespaces for a name, it leaves out objects larger than this.
_MAX_SAME_NAME_BYTES = 64 * 1024
# After this many lists of one kind by namespace, name or labels, one unfiltered list is cheaper.
MAX_FILTERED_LISTS = 16


class Listing(NamedTuple):
    """A Listing describes one list request. An empty namespace or name means all of them."""

    kind: str  # A kind is written like `deployment.apps`.
    namespace: str = ""
    name: str = ""
    label_selector: str = ""
    first_only: bool = False
    whole: bool = False  # Unless `whole` is true, objects keep only the fields that policies read.


class ListedFacts:
    """ListedFacts makes only list requests, so `list` is the one permission that a lookup needs."""

    def __init__(
        self,
        api: Api,
        discovery: Discovery,
        needs: Needs,
        max_bytes: int = 0,
        memory_limit: MemoryLimit | None = None,
    ) -> None:
        """`max_bytes`, unless 0, limits all the lists together: lookups in a list that passes it
        raise Unknown. A `memory_limit` instead leaves out just the objects that do not fit."""
        self._api, self.discovery, self._needs = api, discovery, needs
        self._max_bytes, self._memory_limit = max_bytes, memory_limit
        self._kept_bytes = 0
        self._indexes: dict[Listing, Index | Unknown] = {}
        self._locks: dict[Listing, asyncio.Lock] = defaultdict(asyncio.Lock)

    def answer(self, query: Query) -> Any:
        """Answer a query, or raise NotCached until `fetch` has read the list that it needs."""
        if query.is_about_api:
            return self.discovery.answer(query)
        return self._index_for(query).answer(query)

    def _index_for(self, query: Query) -> Index:
        if query.kind == SECRET:
            raise Unknown("Trimtab does not read Secrets", absent=True)
        # Prefer the list of all the kind's objects, if that has been read.
        index = None if query.whole else self._indexes.get(Listing(query.kind))
        if not isinstance(index, Index):
            index = self._indexes.get(self._listing_for(query))
        if index is None:
            raise NotCached(f"{self.discovery.resource(query.kind).plural} are not listed yet")
        if isinstance(index, Unknown):
            raise copy(index)
        return index

    async def fetch(self, query: Query) -> Any:
        if not query.is_about_api:
            await self.fetch_index(query)
        return self.answer(query)

    async def fetch_index(self, query: Query) -> Index:
        """Read the list that holds the query's answer, and return the Index of that whole list."""
        if query.kind != SECRET:
            listing = self._listing_for(query)
            async with self._locks[listing]:
                if listing not in self._indexes:
                    metadata_only = not listing.whole and self._needs.metadata_only(listing.kind)
                    async for _ in self.read(listing, metadata_only=metadata_only):
                        pass
        return self._index_for(query)

    async def read(
        self, listing: Listing, *, metadata_only: bool = False, keep: bool = True
    ) -> AsyncIterator[Json]:
        """Yield a list's objects, and with `keep` store them as facts too. A failure ends the list
        early, and is stored as the Unknown that its lookups will raise."""
        resource = self.discovery.resources[listing.kind]
        # A list's items have no apiVersion and kind, or have those of PartialObjectMetadata.
        type_fields = {"apiVersion": resource.api_version, "kind": resource.kind}
        params: dict[str, str | int] = {"limit": 1} if listing.first_only else {}
        if listing.name:
            params["fieldSelector"] = f"{NAME}=" + re.sub(r"([\\,=])", r"\\\1", listing.name)
        if listing.label_selector:
            params["labelSelector"] = listing.label_selector
        index = Index(packs=True, memory_limit=self._memory_limit)
        path = resource.path(listing.namespace)
        is_search_by_name = bool(listing.name) and resource.namespaced and not listing.namespace
        list_bytes = 0
        try:
            async for obj in list_objects(self._api, path, params, metadata_only=metadata_only):
                obj |= type_fields
                if keep:
                    trimmed = obj if listing.whole else self._needs.trim(listing.kind, obj)
                    bytes_before = index.bytes
                    index.put(trimmed)
                if keep and self._max_bytes:
                    # The Index may compress the object, but a review needs memory for all its JSON.
                    size = max(index.bytes - bytes_before, len(msgspec.json.encode(trimmed)))
                    is_half_full = self._kept_bytes > self._max_bytes / 2
                    if is_search_by_name and (size > _MAX_SAME_NAME_BYTES or is_half_full):
                        # Another tenant's object of the same name must not fail the review.
                        index.leave_out(key_of_object(trimmed))
                    else:
                        list_bytes += size
                        self._kept_bytes += size
                if self._kept_bytes > self._max_bytes:
                    self._kept_bytes -= list_bytes
                    reason = f"the list of {resource.plural} passes {self._max_bytes >> 20} MiB"
                    self._indexes[listing] = Unknown(reason, is_limit=True)
                    return
                yield obj
                if listing.first_only:
                    break
        except ApiError as error:
            self._indexes[listing] = self._unknown_for(listing, error)
        else:
            if keep:
                self._indexes[listing] = index

    def _listing_for(self, query: Query) -> Listing:
        """Return the smallest list that holds the query's answer. It may hold other objects too."""
        namespace = query.namespace if self.discovery.resource(query.kind).namespaced else ""
        listing = Listing(query.kind, namespace, whole=query.whole)
        if query.name is not None:
            is_valid_name = re.fullmatch(r"(?!\.\.?\Z)[^/%]{1,253}", query.value)
            return listing._replace(name=query.value) if is_valid_name else _empty_listing(listing)
        if query.ask in ("hasLabel", "labelValues"):
            if not is_label_key(query.field):
                return _empty_listing(listing)
            # The objects must have the label `field`, and must not have the label `value`.
            selector = query.field + (f",!{query.value}" if is_label_key(query.value) else "")
            return listing._replace(label_selector=selector, first_only=query.ask == "hasLabel")
        if query.ask == "matching" and query.field == LABELS and not query.near:
            # Leave out negative terms, and invalid ones, which the API server would refuse.
            terms = [
                f"{key} in ({','.join(values)})" if values else key
                for key, values, wanted in query.selector
                if wanted and is_label_key(key)
                if all(is_label_key(value) and "/" not in value for value in values or ())
            ]
            return listing._replace(label_selector=",".join(terms))
        return listing

    def _unknown_for(self, listing: Listing, error: ApiError) -> Unknown:
        plural = self.discovery.resources[listing.kind].plural
        if error.status == 403:
            return Unknown(f"not allowed to list {plural}", is_forbidden=True)
        return Unknown(f"listing {plural} failed: {error}", absent=error.status == 404)


def _empty_listing(listing: Listing) -> Listing:
    """Return a list of nothing, in place of a name or label that the API server would refuse."""
    return listing._replace(name="-", first_only=True)
