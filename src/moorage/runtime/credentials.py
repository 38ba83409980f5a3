"""Where the API server is, and how we prove who we are."""

import base64
import ipaddress
import math
import os
import re
import ssl
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct
from yarl import URL

from moorage.runtime.exec_plugin import ExecPlugin
from moorage.runtime.kubeconfig import Cluster, CredentialsError, Selection, User, read_file, select
from moorage.runtime.tuning import Tuning

__all__ = ["Credentials", "CredentialsError", "Identity", "load_credentials"]

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Identity(Struct, frozen=True):
    """What goes with each request, for the next `seconds`."""

    headers: tuple[tuple[str, str], ...]
    tls: ssl.SSLContext
    seconds: float

    def __repr__(self) -> str:
        return "Identity(...)"


class Credentials:
    """One cluster and one user. Whatever can be checked without running a plugin is checked at once."""

    def __init__(self, selection: Selection) -> None:
        cluster, user = selection.cluster, selection.user
        self._selection = selection
        server = _address(
            cluster.server if "://" in cluster.server else f"https://{cluster.server}", "server"
        )
        if server.user or server.password:
            raise CredentialsError("the server's address must not hold a user name or password")
        self.server = str(server.with_query(None).with_fragment(None)).rstrip("/")
        self.namespace = selection.namespace
        self.proxy = _address(cluster.proxy_url, "proxy-url") if cluster.proxy_url else None
        self.tls_server_name = cluster.tls_server_name if server.scheme == "https" else None
        self._impersonation = _impersonation(user)
        self._tls: tuple[tuple[bytes, bytes, bytes], ssl.SSLContext] | None = None

        token, certificate, key = self._stored()
        self._plugin = None
        if not (token or certificate):
            if user.exec:
                self._plugin = ExecPlugin(user.exec, selection.user_folder, cluster, self._authority())
            elif user.auth_provider:
                raise CredentialsError("auth-provider is not supported; use the provider's exec plugin")
            elif user.username or user.password:
                raise CredentialsError("username and password are not supported; use a token or certificate")
        if server.scheme == "http" and (token or self._plugin) and not is_loopback(server.host or ""):
            raise CredentialsError(f"will not send a token unencrypted to {self.server}; use https")
        self._identity(token, certificate, key, 0)

    def __repr__(self) -> str:
        return f"Credentials({self.server})"

    async def fetch(self, tuning: Tuning) -> Identity:
        """Read the files again, or run the plugin."""
        if self._plugin is None:
            return self._identity(*self._stored(), tuning.reread_seconds)
        grant = await self._plugin.run(tuning.request_seconds)
        expiry = grant.expiration_timestamp
        # A clock that runs ahead must not make us run the plugin for every request.
        seconds = max(1.0, expiry.timestamp() - time.time()) if expiry else math.inf
        certificate, key = grant.client_certificate_data.encode(), grant.client_key_data.encode()
        return self._identity(grant.token, certificate, key, seconds)

    def _stored(self) -> tuple[str, bytes, bytes]:
        user, folder = self._selection.user, self._selection.user_folder
        token = user.token or ""
        if user.token_file:
            token = read_file(folder / user.token_file, "token file").decode(errors="replace").strip()
            if not token:
                raise CredentialsError(f"token file {folder / user.token_file} is empty")
        certificate = _pem("client-certificate", user.client_cert_data, user.client_cert, folder)
        return token, certificate, _pem("client-key", user.client_key_data, user.client_key, folder)

    def _authority(self) -> bytes:
        cluster, folder = self._selection.cluster, self._selection.cluster_folder
        return _pem("certificate-authority", cluster.certificate_auth_data, cluster.certificate_auth, folder)

    def _identity(self, token: str, certificate: bytes, key: bytes, seconds: float) -> Identity:
        headers = self._impersonation
        if token:
            headers += (("Authorization", f"Bearer {token.strip()}"),)
        for name, value in headers:
            if _CONTROL.search(value):
                raise CredentialsError(f"the value for the {name} header holds a control character")
        # Connections are pooled by context, so a new one is made only when it would differ.
        material = (self._authority(), certificate, key)
        if self._tls is None or self._tls[0] != material:
            self._tls = material, _tls_context(*material, insecure=self._selection.cluster.insecure)
        return Identity(headers, self._tls[1], seconds)


def load_credentials(kubeconfig: Path | None, *, service_account: Path = SERVICE_ACCOUNT) -> Credentials:
    """Use the given file, else KUBECONFIG, else the pod's service account, else ~/.kube/config."""
    if kubeconfig is not None:
        return Credentials(select([kubeconfig]))
    if listed := os.environ.get("KUBECONFIG"):
        paths = [Path(entry) for entry in listed.split(os.pathsep) if os.path.exists(entry)]
        if not paths:
            raise CredentialsError(f"KUBECONFIG names no file that exists: {listed}")
        return Credentials(select(paths))
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    if host and os.path.exists(service_account / "token"):
        return Credentials(_in_cluster(host, service_account))
    default = os.path.expanduser("~/.kube/config")
    if os.path.exists(default):
        return Credentials(select([Path(default)]))
    if host:
        raise CredentialsError(f"this pod has no service account token in {service_account}")
    raise CredentialsError("no cluster to connect to: pass --kubeconfig, set KUBECONFIG or run in a pod")


def _in_cluster(host: str, folder: Path) -> Selection:
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    namespace = "default"
    if (folder / "namespace").exists():
        namespace = read_file(folder / "namespace", "namespace file").decode(errors="replace").strip()
    cluster = Cluster(server=server, certificate_auth="ca.crt")
    return Selection(cluster, folder, User(token_file="token"), folder, namespace)


def _address(text: str, what: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise CredentialsError(f"the cluster's {what} must be an http:// or https:// address")
    return url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _impersonation(user: User) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-Group", group) for group in user.as_groups or ()]
    for name, values in (user.as_extra or {}).items():
        headers += [(f"Impersonate-Extra-{quote(name, safe='')}", value) for value in values]
    if user.as_uid:
        headers.append(("Impersonate-Uid", user.as_uid))
    if user.as_user:
        headers.append(("Impersonate-User", user.as_user))
    elif headers:
        raise CredentialsError("as-groups, as-uid and as-user-extra need a user to act as; set `as`")
    return tuple(headers)


def _pem(what: str, data: str | None, file: str | None, folder: Path) -> bytes:
    if not data:
        return read_file(folder / file, what) if file else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise CredentialsError(f"{what}-data is not valid base64") from None


def _tls_context(authority: bytes, certificate: bytes, key: bytes, *, insecure: bool) -> ssl.SSLContext:
    # Not the default context: its strict mode rejects the CAs of many older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if insecure and authority:
        raise CredentialsError("insecure-skip-tls-verify and a certificate-authority cannot both be set")
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        except (ssl.SSLError, ValueError):
            raise CredentialsError("the certificate-authority holds no PEM certificate") from None
    else:
        context.load_default_certs()
    if certificate or key:
        _load_client_certificate(context, certificate + b"\n" + key)
    return context


def _load_client_certificate(context: ssl.SSLContext, pem: bytes) -> None:
    try:
        # The ssl module reads keys only from files. This one is private, and gone at once.
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(pem)
            context.load_cert_chain(file.name, password="")
    except ssl.SSLError:
        raise CredentialsError(
            "the client certificate and key are not a matching, unencrypted pair"
        ) from None
    except OSError as error:
        raise CredentialsError(f"a client certificate needs a writable temporary folder: {error}") from None
