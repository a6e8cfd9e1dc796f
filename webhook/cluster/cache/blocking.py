"""This module gives synchronous code, such as `check --cluster`, the facts of a cluster."""

import asyncio
import threading
from collections import Counter
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar

from webhook.cluster.cache.fetching import NotCached
from webhook.cluster.cache.listed_facts import MAX_FILTERED_LISTS, ListedFacts
from webhook.cluster.client.api import Api, ApiError
from webhook.cluster.client.discovery import Discovery
from webhook.engine.facts.needs import Needs
from webhook.engine.facts.queries import Query, Unknown
from webhook.objects.paths import Json

T = TypeVar("T")


class BlockingCluster:
    """This context manager answers lookups from a cluster, and reads each list only once."""

    def __init__(self, kubeconfig: str | None, context: str | None, needs: Needs) -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self._needs = needs
        self._lookups_by_kind: Counter[str] = Counter()

    def __enter__(self) -> Self:
        # A rule's time limit counts its thread's CPU time, so lists are read in another thread.
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        with ExitStack() as stack:
            stack.callback(self._loop.close)
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self.api = self._wait(Api.connect(self._kubeconfig, self._context))
            stack.callback(lambda: self._wait(self.api.__aexit__()))
            self.discovery = self._wait(Discovery.read(self.api))
            self._facts = ListedFacts(self.api, self.discovery, self._needs)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def answer(self, query: Query) -> Any:
        with suppress(NotCached):
            return self._facts.answer(query)
        self._lookups_by_kind[query.kind] += 1
        if self._lookups_by_kind[query.kind] > MAX_FILTERED_LISTS:
            # If the user may not list all namespaces, fall back to the query's own filtered list.
            with suppress(Unknown):
                self._wait(self._facts.fetch(Query("objects", query.kind)))
                return self._facts.answer(query)
        return self._wait(self._facts.fetch(query))

    def stored(self, kind: str, namespace: str, name: str) -> Json | None:
        """Return the stored object, or None if there is none. Other failures raise ApiError."""
        resource = self.discovery.resources.get(kind)
        if not resource or not name:
            return None
        try:
            return self._wait(self.api.get(resource.path(namespace, name))) or None
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _wait(self, call: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()
