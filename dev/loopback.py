"""A small HTTPS server on loopback, for what would need a container: it answers GET alone."""

import json
import ssl
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from dev.trimtab import write_certificate


class LoopbackServer:
    """A context manager. Subclasses give `answer`."""

    def __init__(self) -> None:
        # Clear it, and requests get no answer until it is set again.
        self.answering = threading.Event()
        self.answering.set()

    def answer(self, path: list[str], query: dict[str, str]) -> tuple[int, Any]:
        """The status, and a body that is text or else is sent as JSON."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                outer.answering.wait()
                url = urlsplit(self.path)
                path = [unquote(part) for part in url.path.strip("/").split("/")]
                status, body = outer.answer(path, dict(parse_qsl(url.query)))
                is_text = isinstance(body, str)
                data = (body if is_text else json.dumps(body)).encode()
                self.send_response(status)
                self.send_header("Content-Type", "text/plain" if is_text else "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, request: Any, client_address: Any) -> None:
                # The API server hangs up on all but the first of its parallel checks.
                if not isinstance(sys.exception(), OSError):
                    super().handle_error(request, client_address)

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.TemporaryDirectory() as folder:
            write_certificate(Path(folder))
            context.load_cert_chain(f"{folder}/tls.crt", f"{folder}/tls.key")
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.socket = context.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()
