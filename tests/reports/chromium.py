"""Headless Chromium, driven through its DevTools protocol on loopback."""

import base64
import os
import shutil
from contextlib import asynccontextmanager

import aiohttp

from dev.processes import Process, free_port

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,1000",
]


class Tab:
    def __init__(self, socket, folder):
        self._socket, self._folder = socket, folder
        self._calls = 0
        self.events = []

    async def call(self, method, **params):
        self._calls += 1
        await self._socket.send_json({"id": self._calls, "method": method, "params": params})
        while "id" not in (message := await self._socket.receive_json(timeout=60)):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    async def open(self, page):
        file = self._folder / "report.html"
        file.write_text(page)
        for domain in ("Page", "Runtime", "Log", "Network"):
            await self.call(f"{domain}.enable")
        self.events.clear()
        await self.call("Page.navigate", url=file.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(await self._socket.receive_json(timeout=60))

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    async def evaluate(self, source):
        answer = await self.call("Runtime.evaluate", expression=source, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    async def texts(self, selector):
        return await self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(e => e.innerText)"
        )

    async def click(self, selector):
        """With the mouse, so that a covered or hidden control does not count."""
        x, y = await self.evaluate(
            f"{{const e = document.querySelector({selector!r});"
            "e.scrollIntoView({block: 'center'});"
            "const r = e.getBoundingClientRect(); [r.x + r.width / 2, r.y + r.height / 2]}"
        )
        for kind in ("mousePressed", "mouseReleased"):
            await self.call(
                "Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1
            )

    async def screenshot(self, file):
        file.write_bytes(base64.b64decode((await self.call("Page.captureScreenshot"))["data"]))


@asynccontextmanager
async def chromium(folder):
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    assert program, "these tests need chromium on PATH"
    port = free_port()
    flags = [*_FLAGS, f"--user-data-dir={folder / 'profile'}", f"--remote-debugging-port={port}"]
    if os.geteuid() == 0:  # it refuses to start as root otherwise
        flags.append("--no-sandbox")
    browser = Process([program, *flags, "about:blank"], folder / "chromium.log")
    try:
        browser.wait_until(lambda: "DevTools listening" in browser.log.read_text())
        async with aiohttp.ClientSession() as session:
            async with session.put(f"http://127.0.0.1:{port}/json/new") as response:
                address = (await response.json())["webSocketDebuggerUrl"]
            async with session.ws_connect(address, max_msg_size=0) as socket:
                yield Tab(socket, folder)
    finally:
        browser.stop(grace=10)
