"""Starts, watches and stops the components of one local cluster."""

import base64
import os
import platform
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import yaml

from moorage.lab.controlplane import binaries
from moorage.lab.controlplane.folder import KUBECONFIG, claim, write_private
from moorage.lab.controlplane.pki import Authority, KeyPair, write_signing_key
from moorage.lab.controlplane.processes import Process, free_port
from moorage.lab.kube import Kube, KubeError

_HOST = "127.0.0.1"
_START_SECONDS = 120


class ControlPlane:
    """A cluster that runs inside a `with` block. A folder that held one before keeps its objects.

    Without the controller manager nobody makes service accounts or clears a new node's taint, so the
    admission plugins that count on it are off. Nothing collects garbage or finishes deleting a namespace.
    """

    url: str
    token: str
    ca_file: Path
    etcd_urls: tuple[str, str]

    def __init__(self, directory: str | Path, *, controller_manager: bool = False) -> None:
        self.directory = Path(directory).absolute()
        self.kubeconfig = self.directory / KUBECONFIG
        self.processes: dict[str, Process] = {}
        self._controller_manager = controller_manager
        self._pki = self.directory / "pki"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(claim(self.directory))
            self._write_credentials()
            stack.callback(self._stop_all)
            self._start_etcd()
            self.start_api_server()
            if self._controller_manager:
                self._start_controller_manager()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def client(self, timeout_seconds: float = 60) -> Kube:
        """Return a new client with every permission."""
        return Kube(self.url, self.ca_file, self.token, timeout_seconds)

    def client_certificate(self, user: str, groups: Sequence[str] = ()) -> KeyPair:
        """Issue a certificate that the API server accepts. `system:masters` may do anything."""
        return self._authority.issue(user, groups=groups)

    def serving_certificate(self, hosts: Sequence[str] = (_HOST, "localhost")) -> KeyPair:
        """Issue a certificate that whoever trusts `ca_file` accepts for these names and addresses."""
        return self._authority.issue("moorage-server", hosts=hosts)

    def spawn(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> Process:
        """Run a program that ends with the cluster and logs to its folder, in place of any of this name."""
        log = self.directory / "logs" / f"{name}.log"
        if name in self.processes:
            self.processes[name].stop()
        self.processes[name] = Process(name, command, log, env)
        return self.processes[name]

    def check(self) -> None:
        """Raise, with the end of its log, if a program has died."""
        for process in self.processes.values():
            process.check()

    def wait_until(self, process: Process, ready: Callable[[], object]) -> None:
        """Wait for a program to get ready, and raise as soon as any has died."""
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with suppress(KubeError, OSError):
                if ready():
                    return
            time.sleep(0.1)
        raise process.failure(f"was not ready after {_START_SECONDS} s")

    def start_api_server(self) -> None:
        """Start it on the same port with the same credentials, and wait until it takes pods."""
        process = self.spawn("kube-apiserver", [binaries.require("kube-apiserver"), *self._api_server_flags])
        self._wait_for_paths(process, "/readyz", "/api/v1/namespaces/default")

    def stop_api_server(self) -> None:
        """Kill it, as a crash would: a graceful stop waits up to a minute for watches to end."""
        self.processes["kube-apiserver"].stop(grace_seconds=0)

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def _write_credentials(self) -> None:
        ports: set[int] = set()
        while len(ports) < 3:
            ports.add(free_port())
        self._port, client_port, peer_port = ports
        self.url = f"https://{_HOST}:{self._port}"
        self.etcd_urls = (f"https://{_HOST}:{client_port}", f"https://{_HOST}:{peer_port}")
        self.token = secrets.token_urlsafe(32)
        self._authority = Authority(self._pki, "cluster")
        self.ca_file = self._authority.cert_file
        # etcd has its own authority, or any certificate for the API server would get past RBAC there.
        self._etcd_authority = Authority(self._pki, "etcd")
        self._api_server_flags = self._prepare_api_server()
        ca_data = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": ca_data}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "moorage", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "moorage", "context": {"cluster": "moorage", "user": "admin"}}],
            "current-context": "moorage",
        }
        write_private(self.kubeconfig, yaml.safe_dump(config).encode())

    def _prepare_api_server(self) -> list[str]:
        tokens = write_private(
            self._pki / "tokens.csv", f"{self.token},admin,admin,system:masters\n".encode()
        )
        signing_key = write_signing_key(self._pki / "service-accounts.key")
        serving = self.serving_certificate()
        etcd_client = self._etcd_authority.issue("kube-apiserver")
        flags = [
            f"--bind-address={_HOST}",
            f"--advertise-address={_HOST}",
            f"--secure-port={self._port}",
            f"--tls-cert-file={serving.cert_file}",
            f"--tls-private-key-file={serving.key_file}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={tokens}",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            f"--etcd-servers={self.etcd_urls[0]}",
            f"--etcd-cafile={self._etcd_authority.cert_file}",
            f"--etcd-certfile={etcd_client.cert_file}",
            f"--etcd-keyfile={etcd_client.key_file}",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            # Whatever the API server dials for a Service or a node is then on this machine.
            "--service-cluster-ip-range=127.96.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            # Endpoints may not hold a loopback address.
            "--endpoint-reconciler-type=none",
            # This etcd cannot serve streamed lists, and clients learn that only inside a 200 reply.
            "--feature-gates=WatchList=false",
        ]
        if not self._controller_manager:
            flags.append("--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
        return flags

    def _start_etcd(self) -> None:
        client_url, peer_url = self.etcd_urls
        pair = self._etcd_authority.issue("etcd", hosts=[_HOST])
        flags = [
            "--name=moorage",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=moorage={peer_url}",
        ]
        for side in ("", "peer-"):
            flags += [
                f"--{side}cert-file={pair.cert_file}",
                f"--{side}key-file={pair.key_file}",
                f"--{side}trusted-ca-file={self._etcd_authority.cert_file}",
                f"--{side}client-cert-auth",
            ]
        # etcd takes settings from ETCD_* variables, which could clash with these or open another port.
        env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
        if platform.machine() in ("aarch64", "arm64"):
            env["ETCD_UNSUPPORTED_ARCH"] = "arm64"
        self.spawn("etcd", [binaries.require("etcd"), *flags], env)

    def _start_controller_manager(self) -> None:
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            f"--root-ca-file={self.ca_file}",
            f"--service-account-private-key-file={self._pki / 'service-accounts.key'}",
            # It creates this folder, by default under /usr.
            f"--flex-volume-plugin-dir={self.directory / 'volume-plugins'}",
            "--secure-port=0",
            "--leader-elect=false",
            "--feature-gates=WatchListClient=false",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]
        name = "kube-controller-manager"
        process = self.spawn(name, [binaries.require(name), *flags])
        self._wait_for_paths(process, "/api/v1/namespaces/default/serviceaccounts/default")

    def _wait_for_paths(self, process: Process, *paths: str) -> None:
        with self.client(timeout_seconds=2) as kube:
            self.wait_until(process, lambda: all(kube.send("GET", path) for path in paths))

    def _stop_all(self) -> None:
        """Stop in the reverse order of starting, and go on past an interruption."""
        with ExitStack() as stack:
            for name, process in self.processes.items():
                stack.callback(process.stop, 0 if name == "kube-apiserver" else 5)
