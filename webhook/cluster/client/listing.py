"""This module reads a whole list once, from a cluster that may be large and changing."""

from collections.abc import AsyncIterator

from webhook.cluster.client.api import PAGE_SIZE, Api, ApiError, Params
from webhook.cluster.client.pauses import with_pauses
from webhook.objects.paths import Json

_EXPIRED_STATUS = 410
_PAGE_SIZES = tuple(PAGE_SIZE * 4**attempt for attempt in range(4))


async def list_objects(
    api: Api, path: str, params: Params | None = None, *, metadata_only: bool = False
) -> AsyncIterator[Json]:
    """Yield each object of a list once, or raise ApiError.

    A continue token expires when etcd compacts, usually every five minutes. The list then starts
    again with larger pages, so that it can end before the next compaction.
    """
    seen: set[tuple[str, str]] = set()
    for limit in _PAGE_SIZES:
        try:
            query = {"limit": limit, **(params or {})}
            async for page in api.pages(path, query, metadata_only=metadata_only):
                async for obj in with_pauses(page.items):
                    key = (obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
                    if key not in seen:
                        seen.add(key)
                        yield obj
            return
        except ApiError as error:
            if error.status != _EXPIRED_STATUS or limit == _PAGE_SIZES[-1]:
                raise


def is_connection_or_login_failure(error: ApiError) -> bool:
    """Return whether there was no answer (status 0) or a 401, so that any call would fail."""
    return error.status in (0, 401)
