"""Listens, and stops without dropping a request."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from aiohttp import web

from webhook.errors import UserError
from webhook.server.bodies import BODY_SECONDS
from webhook.server.routes import Routes
from webhook.server.tls import Tls

# Longer than the 90 s that the API server keeps a connection idle, so that it closes first and
# never sends a review into a connection that we are closing.
_IDLE_SECONDS = 120
# The longest timeout that a webhook can have.
_FINISH_SECONDS = 30

_log = logging.getLogger(__name__)


async def serve(
    routes: Routes,
    tls: Tls,
    host: str | None,
    port: int,
    drain_seconds: float,
    jobs: Iterable[Callable[[], Awaitable[object]]] = (),
) -> None:
    """Serves until SIGTERM or SIGINT, with `jobs` running beside. A job that fails ends it too,
    since a restart is better than a server whose certificate or policies no longer follow."""
    server = web.Server(
        routes.handle, access_log=None, keepalive_timeout=_IDLE_SECONDS, auto_decompress=False
    )
    runner = web.ServerRunner(server, shutdown_timeout=_FINISH_SECONDS)
    await runner.setup()
    site = web.TCPSite(runner, host, port, ssl_context=tls.context, backlog=1024)
    signals: asyncio.Queue[signal.Signals] = asyncio.Queue()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    try:
        await site.start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"cannot listen on {host or '*'}:{port}: {cause}") from None
    _log.info("listening on https://%s:%s", host or "*", runner.addresses[0][1])

    # A review makes about 700 objects, which by default would start a collection.
    gc.set_threshold(20_000)
    stopped = asyncio.ensure_future(_drain(signals, routes, drain_seconds))
    tasks = [stopped, *(asyncio.ensure_future(job()) for job in jobs)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await site.stop()
        # aiohttp's shutdown stops reading, which would cut off a body that is still arriving.
        with suppress(TimeoutError):
            async with asyncio.timeout(BODY_SECONDS):
                await routes.bodies.all_arrived()
        await runner.cleanup()
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _drain(signals: asyncio.Queue[signal.Signals], routes: Routes, seconds: float) -> object:
    """Endpoints take a moment to drop a stopping pod, and reviews keep coming until they do."""
    received = await signals.get()
    routes.draining = True
    _log.info("%s: shutting down", received.name)
    try:
        async with asyncio.timeout(seconds if received == signal.SIGTERM else 0):
            return await signals.get()  # a second signal cuts the wait short
    except TimeoutError:
        return None
