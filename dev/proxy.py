"""A TCP proxy on loopback that can cut connections, fall silent, and change its backends."""

import itertools
import select
import socket
import threading
from contextlib import suppress
from typing import Self

from dev.processes import free_port


class Proxy:
    """Like a Service, it picks a backend for each new connection and leaves open ones alone."""

    def __init__(self, *backends: int) -> None:
        self.backends = list(backends)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        # While set, bytes are taken and go nowhere.
        self.silent = False
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=256)
        self._open: set[socket.socket] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.add(self._listener)
        self.cut()
        self._listener.close()

    def cut(self) -> None:
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            for turn in itertools.count():
                client, _ = self._listener.accept()
                backends = self.backends.copy()
                port = backends[turn % len(backends)]
                threading.Thread(target=self._relay, args=(client, port), daemon=True).start()

    def _relay(self, client: socket.socket, port: int) -> None:
        self._open.add(client)
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as backend:
            other = {client: backend, backend: client}
            for each in other:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    break
                if not self.silent:
                    other[source].sendall(data)
        self._open.discard(client)
