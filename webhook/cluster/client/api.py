"""This module makes calls to the API server, with objects as plain JSON."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Self, TypeAlias

import aiohttp
import msgspec

from webhook.cluster.client.kubeconfig import Target, find_target
from webhook.cluster.client.login import Login
from webhook.cluster.client.transport import Transport
from webhook.errors import UserError
from webhook.objects.paths import Json

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"

# A page is small enough that decoding it does not hold up reviews.
PAGE_SIZE = 250
# A page larger than this is dropped and requested again with a lower limit, down to one object.
PAGE_BYTES = 4 * 1024 * 1024
_PAGE_SECONDS = 60

Params: TypeAlias = Mapping[str, str | int]


class ApiError(UserError):
    """A call to the API server failed. `status` is the HTTP status, or 0 without an answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _ListMeta(msgspec.Struct):
    resource_version: str = msgspec.field(default="", name="resourceVersion")
    continue_token: str = msgspec.field(default="", name="continue")


class _RawPage(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class Page(msgspec.Struct):
    # The items are decoded one at a time, so a caller that trims them never holds a whole page.
    items: Iterator[Json]
    resource_version: str


def accept_metadata(kind: str) -> str:
    """Return an Accept header that asks for metadata alone, or failing that for whole objects."""
    return f"{JSON};as={kind};g=meta.k8s.io;v=v1,{JSON}"


class Api:
    """An Api is a connection to one cluster. `connect` opens it, and `async with` closes it."""

    def __init__(self, target: Target, login: Login) -> None:
        self._login = login
        self._transport = Transport(target.cluster)
        self.context = target.context
        self.server = self._transport.server
        self.namespace = target.namespace
        self._login_hint = ". Run kubectl, which renews them." if target.user.auth_provider else ""

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Find the cluster and log in as kubectl does, without calling the API server."""
        target = find_target(kubeconfig, context)
        login = Login(target, lambda: find_target(kubeconfig, target.context))
        try:
            api = cls(target, login)
            credentials = await login.credentials()
            await api._transport.client(credentials.client_pem)  # Bad TLS settings raise here.
        except UserError as error:
            raise UserError(f"no cluster: cannot use context {target.context!r}: {error}") from None
        finally:
            await login.stop()
        return api

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._login.stop()
        await self._transport.close()

    async def get(
        self, path: str, params: Params | None = None, *, accept: str = JSON, timeout: float = 30
    ) -> Any:
        return self._decode(await self.read(path, params, accept=accept, timeout=timeout), Any)

    async def read(
        self, path: str, params: Params | None = None, *, accept: str = JSON, timeout: float = 30
    ) -> bytes:
        async with self._call("GET", path, params, None, {"Accept": accept}, timeout) as response:
            return await response.read()

    async def write(
        self,
        method: str,
        path: str,
        body: Any = None,
        params: Params | None = None,
        *,
        content_type: str = JSON,
        timeout: float = 30,
    ) -> tuple[Any, list[str]]:
        """Send a request that has a body. Return the decoded response and its Warning headers."""
        headers = {"Accept": JSON, "Content-Type": content_type}
        async with self._call(method, path, params, body, headers, timeout) as response:
            return self._decode(await response.read(), Any), response.headers.getall("Warning", [])

    async def pages(
        self, path: str, params: Params, *, metadata_only: bool = False
    ) -> AsyncIterator[Page]:
        """Yield a list page by page. Items of built-in kinds have no apiVersion or kind."""
        accept = accept_metadata("PartialObjectMetadataList") if metadata_only else JSON
        headers = {"Accept": accept}
        query: dict[str, str | int] = {"limit": PAGE_SIZE, **params}
        max_limit = limit = int(query["limit"])
        while True:
            data = bytearray()
            query["limit"] = limit
            async with self._call("GET", path, query, None, headers, _PAGE_SECONDS) as response:
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > PAGE_BYTES and limit > 1:
                        break
            if len(data) > PAGE_BYTES and limit > 1:
                limit = max(1, limit // 4)
                continue
            page: _RawPage = self._decode(data, _RawPage)
            items = (self._decode(item, Any) for item in page.items or ())
            yield Page(items, page.metadata.resource_version)
            if not page.metadata.continue_token:
                return
            query["continue"] = page.metadata.continue_token
            if len(data) < PAGE_BYTES / 4:
                limit = min(max_limit, limit * 2)

    async def events(
        self, path: str, params: Params, *, accept: str, timeout: float
    ) -> AsyncIterator[Json | None]:
        """Yield None once the watch is open, and then each of the watch's events."""
        async with self._call("GET", path, params, None, {"Accept": accept}, timeout) as response:
            yield None
            # Each event is one line, which can be longer than aiohttp's `readline` takes.
            partial_line = b""
            async for chunk in response.content.iter_any():
                *lines, partial_line = (partial_line + chunk).split(b"\n")
                for line in filter(None, lines):
                    yield self._decode(line, dict)

    @asynccontextmanager
    async def _call(
        self,
        method: str,
        path: str,
        params: Params | None,
        body: Any,
        headers: dict[str, str],
        timeout: float,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Open a successful response or raise ApiError. `timeout` includes logins and retries."""
        now = asyncio.get_running_loop().time
        deadline = now() + timeout
        has_renewed = False
        request = method, path, params or {}, body, headers
        with self._as_api_errors(timeout):
            async with asyncio.timeout_at(deadline):
                while True:
                    credentials = await self._login.credentials()
                    response = await self._transport.send(credentials, *request, deadline - now())
                    if response.status < 300:
                        break
                    # A request that got a 401 or 429 had no effect, so even a write can be retried.
                    error = await self._error_from(response)
                    pause = _retry_after(response)
                    if error.status == 429 and now() + pause < deadline:
                        await asyncio.sleep(pause)
                        continue
                    if error.status != 401 or has_renewed:
                        raise error
                    has_renewed = True
                    if await self._login.renew_refused(credentials) == credentials:
                        raise error
            async with response:
                yield response

    async def _error_from(self, response: aiohttp.ClientResponse) -> ApiError:
        async with response:
            data = await response.read()
        try:
            message = str(msgspec.json.decode(data)["message"])
        except (msgspec.DecodeError, KeyError, TypeError):
            message = f"the API server answered {response.status} {response.reason}"
        if response.status == 401:
            message = f"{self.server} did not accept the credentials of {self.context!r}"
            message += self._login_hint
        return ApiError(response.status, message)

    @contextmanager
    def _as_api_errors(self, timeout: float) -> Iterator[None]:
        route = self._transport.route
        try:
            yield
        except ApiError:
            raise
        except UserError as error:
            raise ApiError(401, f"cannot log in again to {self.context!r}: {error}") from None
        except TimeoutError:
            raise ApiError(0, f"{route} did not answer within {timeout:g} s") from None
        except aiohttp.ClientResponseError as error:  # str(error) can show the proxy's password.
            cause: object = error.message.partition("\n")[0] or type(error).__name__
            raise ApiError(0, f"cannot reach {route}: {cause}") from None
        except self._transport.errors as error:
            cause = getattr(error, "os_error", None) or error
            raise ApiError(0, f"cannot reach {route}: {cause}") from None

    def _decode(self, data: bytes | bytearray | msgspec.Raw, as_type: Any) -> Any:
        try:
            return msgspec.json.decode(data, type=as_type)
        except RecursionError:
            # One tenant's object can cause this, so it must not pass for a failed connection.
            raise ApiError(422, "an object is nested too deeply to read") from None
        except msgspec.DecodeError:
            raise ApiError(0, f"{self.server} did not answer as a Kubernetes API does") from None


def _retry_after(response: aiohttp.ClientResponse) -> int:
    """Return the Retry-After header in seconds, the only form that the API server sends."""
    header = response.headers.get("Retry-After", "")
    return max(1, int(header[:9])) if header.isdecimal() else 1  # int() refuses very long text.
