"""This module listens for HTTPS requests, and shuts down without dropping one."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from aiohttp import web

from webhook.errors import UserError
from webhook.server.bodies import BODY_SECONDS
from webhook.server.routes import Routes
from webhook.server.tls import Tls

# The API server closes an idle connection after 90 s. We wait longer, so that the API server
# never sends a review into a connection that we are closing.
_IDLE_SECONDS = 120
# Reviews may finish during shutdown for the longest timeout that a webhook can have.
_FINISH_SECONDS = 30

_log = logging.getLogger(__name__)


async def serve(
    routes: Routes,
    tls: Tls,
    host: str | None,
    port: int,
    drain_seconds: float,
    jobs: Iterable[Callable[[], Awaitable[object]]],
) -> None:
    """Serve, and run `jobs`, until SIGTERM or SIGINT. A job that fails also stops the server,
    since a restart is better than a certificate or policies that are no longer updated."""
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
    shutdown = asyncio.ensure_future(_drain_after_signal(signals, routes, drain_seconds))
    tasks: list[asyncio.Future[Any]] = [shutdown, *(asyncio.ensure_future(job()) for job in jobs)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await site.stop()
        # aiohttp's shutdown stops reading, which would cut off a body that is still arriving.
        with suppress(TimeoutError):
            async with asyncio.timeout(BODY_SECONDS):
                await routes.body_reader.wait_until_all_read()
        await runner.cleanup()
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _drain_after_signal(
    signals: asyncio.Queue[signal.Signals], routes: Routes, seconds: float
) -> None:
    """Wait for a signal and turn unready. After SIGTERM, wait `seconds` more, because reviews keep
    coming until the Service's endpoints have dropped this pod."""
    received = await signals.get()
    routes.draining = True
    _log.info("%s: shutting down", received.name)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds if received == signal.SIGTERM else 0):
            await signals.get()  # A second signal cuts the wait short.
