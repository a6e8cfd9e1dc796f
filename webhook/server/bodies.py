"""Reads request bodies within limits on size, time and the memory that all of them hold."""

import asyncio

from aiohttp import web

from webhook.server.refusal import Refusal

_MIB = 1024 * 1024
# An update carries two objects of up to 1.5 MiB, and JSON escapes can grow them sixfold.
MAX_BODY = 32 * _MIB
# The API server gives a webhook 30 s at most, and sends a body at once.
BODY_SECONDS = 10
# All bodies in flight together. Ordinary ones have room of their own, which large ones cannot use.
_ORDINARY = 256 * 1024
_ROOM_FOR_LARGE = 40 * _MIB
_ROOM_FOR_ALL = 56 * _MIB


class Bodies:
    def __init__(self) -> None:
        self._held = 0
        self._arriving = 0

    async def all_arrived(self) -> None:
        while self._arriving:
            await asyncio.sleep(0.02)

    async def read(self, request: web.BaseRequest) -> bytes:
        """Call `release` when done with the body."""
        if (request.content_length or 0) > MAX_BODY:
            raise _too_large()
        content = request.content
        chunks = [content.read_nowait()]
        size = len(chunks[0])
        self._held += size
        self._arriving += 1
        try:
            if not content.at_eof():
                # Bytes count as they arrive, so a slow sender holds only what it has sent.
                async with asyncio.timeout(BODY_SECONDS):
                    while chunk := await content.readany():
                        chunks.append(chunk)
                        size += len(chunk)
                        self._held += len(chunk)
                        self._check(size)
            self._check(size)
        except BaseException as error:
            self._held -= size
            chunks.clear()
            if isinstance(error, TimeoutError):
                raise Refusal(408, f"the body took more than {BODY_SECONDS} s to arrive") from None
            if isinstance(error, Exception) and not isinstance(error, Refusal):
                raise Refusal(400, "the body was cut short or badly framed") from None
            raise
        finally:
            self._arriving -= 1
        return b"".join(chunks)

    def release(self, body: bytes) -> None:
        self._held -= len(body)

    def _check(self, size: int) -> None:
        if size > MAX_BODY:
            raise _too_large()
        if self._held > (_ROOM_FOR_LARGE if size > _ORDINARY else _ROOM_FOR_ALL):
            raise Refusal(429, "too many large requests are in flight; try again")


def _too_large() -> Refusal:
    return Refusal(413, f"the body is larger than {MAX_BODY // _MIB} MiB")
