"""aiohttp over TLS with no policy: it reads a review's uid and allows it.

Usage: python -m dev.bench.floor PORT CERTIFICATE KEY
"""

import asyncio
import ssl
import sys

import msgspec
import uvloop
from aiohttp import web


class _Request(msgspec.Struct):
    uid: str


class _Review(msgspec.Struct):
    request: _Request


async def _allow(request: web.BaseRequest) -> web.Response:
    uid = msgspec.json.decode(await request.read(), type=_Review).request.uid
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    body = msgspec.json.encode({**envelope, "response": {"uid": uid, "allowed": True}})
    return web.Response(body=body, content_type="application/json")


async def _serve(port: str, certificate: str, key: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    runner = web.ServerRunner(web.Server(_allow, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(port), ssl_context=context).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))
