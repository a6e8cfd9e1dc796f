"""A server on loopback for chart repositories, Git repositories and plain files."""

import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from dev.binaries import binary
from dev.processes import output_of
from tests.manifests.samples import chart
from tests.repository import Repository


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.before_answer(self):
            return
        if ".git/" in self.path:
            self._git()
        else:
            super().do_GET()

    do_POST = do_GET

    def _git(self):
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": self.directory,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH": os.environ["PATH"],
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True, timeout=60
        )
        status = b"404 Not Found" if done.stdout.startswith(b"Status: 404") else b"200 OK"
        self.wfile.write(b"HTTP/1.0 " + status + b"\r\n" + done.stdout)

    def log_message(self, *args):
        pass


class Upstream(ThreadingHTTPServer):
    """A context manager that serves the folder `files`, and records the paths asked for."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=str(root)))
        self.files = Repository(root)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        # This is called with each request's handler. If it returns true, it has answered.
        self.before_answer = lambda handler: False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # A download that is over a limit hangs up.

    def publish(self, name, template, version="1.0.0", under="charts", **files):
        """Add a chart to the repository `under`, and return its archive."""
        source, target = f"source/{under}/{name}-{version}", self.files.root / under
        chart(self.files, source, template, name=name, version=version)
        for file, content in files.items():
            self.files.write(f"{source}/{file}.yaml", content)
        output_of(binary("helm"), "package", str(self.files.root / source), "-d", str(target))
        output_of(binary("helm"), "repo", "index", str(target))
        return target / f"{name}-{version}.tgz"

    def commit(self, name, tag):
        """Commit and tag the folder `name`, and return its URL."""
        git = ["git", "-C", str(self.files.root / name), "-c", "user.name=a", "-c", "user.email=a"]
        for command in ("init -b main", "add -A", "commit -m all", f"tag {tag}"):
            output_of(*git, *command.split())
        return f"{self.url}/{name}"
