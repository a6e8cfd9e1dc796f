"""A real Kubernetes control plane on loopback, without containers."""

import http.client
import json
import secrets
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dev.binaries import binary
from dev.processes import Process, free_port

# Requests by service accounts outside kube-system, which is what tests run Trimtab as.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


class KubectlError(Exception):
    pass


class ControlPlane:
    """etcd and kube-apiserver, with their own folder and kubeconfig. A context manager."""

    def __init__(self, *apiserver_flags: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="trimtab-"))
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = self.folder / "certs" / "apiserver.crt"
        self.token = secrets.token_hex(16)
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self._flags = apiserver_flags
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._processes: dict[str, Process] = {}

    def __enter__(self) -> Self:
        try:
            self._write_credentials()
            self._start_etcd()
            self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self._processes)):
            self.stop(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def start_apiserver(self) -> None:
        key = self.folder / "service-account.key"
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={self.ca_file.parent}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            # It would refuse Pods until a controller manager has made their service account.
            "--disable-admission-plugins=ServiceAccount",
            "--allow-privileged",
            f"--audit-policy-file={self.folder / 'audit-policy.json'}",
            f"--audit-log-path={self.folder / 'audit.log'}",
            *self._flags,
        ).wait_until(self._ready)

    def start_controllers(self, *controller_flags: str) -> None:
        """Adds the real scheduler and controller manager."""
        common = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        self._start("kube-scheduler", *common)
        self._start(
            "kube-controller-manager",
            *common,
            # No kubelet reports in, so the node lifecycle controller would taint every Node.
            "--controllers=*,-nodelifecycle",
            "--horizontal-pod-autoscaler-sync-period=1s",
            f"--flex-volume-plugin-dir={self.folder / 'volume-plugins'}",
            *controller_flags,
        )

    def stop(self, name: str) -> None:
        self._processes.pop(name).stop()

    def kubectl(
        self, *args: str, stdin: object = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs real kubectl. `stdin` is text, or anything else to send as JSON."""
        text = stdin if isinstance(stdin, str) else "" if stdin is None else json.dumps(stdin)
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run(
            [binary("kubectl"), *own, *args],
            input=text,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if check and done.returncode:
            raise KubectlError(f"kubectl {' '.join(args)}: {done.stderr}")
        return done

    def apply(self, *objects: dict[str, Any]) -> subprocess.CompletedProcess[str]:
        items = {"apiVersion": "v1", "kind": "List", "items": objects}
        return self.kubectl("apply", "-f", "-", stdin=items)

    def get(self, *args: str) -> Any:
        return json.loads(self.kubectl("get", *args, "-o", "json").stdout)

    def connect(self) -> http.client.HTTPSConnection:
        context = ssl.create_default_context(cafile=self.ca_file)
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=30)

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        connection: http.client.HTTPSConnection | None = None,
    ) -> tuple[int, Any]:
        """One API call as the administrator, for loops that kubectl is too slow for."""
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content}
        used = connection or self.connect()
        try:
            used.request(method, path, None if body is None else json.dumps(body), headers)
            response = used.getresponse()
            data = response.read()
        finally:
            if connection is None:
                used.close()
        return response.status, json.loads(data) if data.startswith(b"{") else data.decode()

    def write_kubeconfig(self, name: str, token: str, url: str | None = None) -> Path:
        cluster = {"server": url or self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "trimtab-local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "trimtab-local", "context": {"cluster": "local", "user": name}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        token = self.kubectl("create", "token", name, "-n", namespace).stdout.strip()
        return self.write_kubeconfig(f"{namespace}-{name}", token)

    def audit_events(self, service_account: str) -> list[dict[str, Any]]:
        """The requests that the API server has received from `NAMESPACE:NAME`."""
        log = self.folder / "audit.log"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        user = f"system:serviceaccount:{service_account}"
        return [event for event in map(json.loads, lines) if event["user"]["username"] == user]

    def _write_credentials(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self.folder / "service-account.key").write_bytes(key)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        (self.folder / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))

    def _start_etcd(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )

    def _start(self, name: str, *flags: str) -> Process:
        self._processes[name] = Process([binary(name), *flags], self.folder / f"{name}.log")
        return self._processes[name]

    def _ready(self) -> bool:
        try:
            paths = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
            return all(self.request("GET", path)[0] == 200 for path in paths)
        except (OSError, http.client.HTTPException):
            return False
