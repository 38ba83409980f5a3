"""Runs a kubeconfig's credential plugin, such as `aws eks get-token`."""

import asyncio
import base64
import contextlib
import os
import shutil
import signal
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from moorage.runtime.kubeconfig import Cluster, CredentialsError, Exec

_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")


class Grant(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Output(Struct, rename="camel"):
    api_version: str
    status: Grant


class ExecPlugin:
    def __init__(self, spec: Exec, folder: Path, cluster: Cluster, authority: bytes) -> None:
        self._name = f"credential plugin {spec.command!r}"
        if spec.apiVersion not in _VERSIONS:
            raise CredentialsError(f"{self._name}: apiVersion must be {' or '.join(_VERSIONS)}")
        if spec.interactive_mode == "Always":
            raise CredentialsError(f"{self._name} needs a terminal (interactiveMode: Always), and gets none")
        program = shutil.which(folder / spec.command if os.sep in spec.command else spec.command)
        if program is None:
            hint = " ".join((spec.installHint or "").split())
            raise CredentialsError(f"{self._name} is not installed or not executable. {hint}".strip())
        request: dict[str, Any] = {"interactive": False}
        if spec.provide_cluster_info:
            request["cluster"] = _describe(cluster, authority)
        info = {"apiVersion": spec.apiVersion, "kind": "ExecCredential", "spec": request}
        self._version = spec.apiVersion
        self._command = [str(program), *(spec.args or ())]
        self._environment = {pair.name: pair.value for pair in spec.env or ()}
        self._environment["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(info).decode()

    async def run(self, seconds: float) -> Grant:
        try:
            output = msgspec.json.decode(await self._output(seconds), type=_Output)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise CredentialsError(f"{self._name} did not print an ExecCredential: {error}") from None
        grant = output.status
        if output.api_version != self._version:
            raise CredentialsError(f"{self._name} did not answer with apiVersion {self._version}")
        if not (grant.token or grant.client_certificate_data):
            raise CredentialsError(f"{self._name} gave neither a token nor a certificate")
        return grant

    async def _output(self, seconds: float) -> bytes:
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command,
                env=os.environ | self._environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise CredentialsError(f"cannot start {self._name}: {error.strerror}") from None
        try:
            output, _ = await asyncio.wait_for(process.communicate(), seconds)
        except TimeoutError:
            raise CredentialsError(f"{self._name} did not finish in {seconds:g} s") from None
        finally:
            if process.returncode is None:
                # Plugins are often scripts, whose children must go too.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            raise CredentialsError(f"{self._name} exited with status {process.returncode}")
        return output


def _describe(cluster: Cluster, authority: bytes) -> dict[str, Any]:
    extensions = {entry.name: entry.extension for entry in cluster.extensions or ()}
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "config": extensions.get("client.authentication.k8s.io/exec"),
    }
    return {name: value for name, value in fields.items() if value}
