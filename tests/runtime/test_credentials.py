import asyncio
import base64
import json
import os
import shutil
import time
from urllib.parse import urlsplit

import pytest
import uvloop
import yaml
from aiohttp import web

from moorage.runtime.client import ApiClient, NotSentError
from moorage.runtime.credentials import CredentialsError, load_credentials
from moorage.runtime.tuning import Tuning

V1 = "client.authentication.k8s.io/v1"
SECRET = "s3cr3t"
LOCAL = "https://127.0.0.1:1"


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


def write(path, user, cluster):
    config = {
        "current-context": "x",
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture
def login(plane, tmp_path):
    def credentials(user, **cluster):
        cluster = {"server": plane.url, "certificate-authority": str(plane.ca_file)} | cluster
        return load_credentials(write(tmp_path / "config", user, cluster))

    return credentials


async def who(client):
    """Ask the API server whom it takes us for."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    status, body = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
    return json.loads(body)["status"]["userInfo"] if status == 201 else {"username": status}


def names(credentials, *changes, together=1, **tuning):
    """Return our user name at first, and after each change."""

    async def main():
        found = []
        async with ApiClient(credentials, Tuning(**tuning)) as client:
            for change in (lambda: None, *changes):
                change()
                users = await asyncio.gather(*(who(client) for _ in range(together)))
                found += {user["username"] for user in users}
        return found

    return uvloop.run(main())


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def service_account(plane, folder):
    folder.mkdir()
    shutil.copy(plane.ca_file, folder / "ca.crt")
    (folder / "token").write_text(plane.token)
    (folder / "namespace").write_text("batch\n")
    return folder


def test_the_flag_beats_kubeconfig_which_beats_the_pod_which_beats_home(plane, tmp_path, monkeypatch):
    account = service_account(plane, tmp_path / "account")

    def port(flag=None):
        return urlsplit(load_credentials(flag, service_account=account).server).port

    with pytest.raises(CredentialsError, match="no cluster to connect to"):
        port()
    write(tmp_path / ".kube/config", {}, {"server": "https://127.0.0.1:4"})
    assert port() == 4
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "3")
    assert port() == 3
    monkeypatch.setenv("KUBECONFIG", str(write(tmp_path / "env", {}, {"server": "127.0.0.1:2"})))
    assert port() == 2
    assert port(write(tmp_path / "flag", {}, {"server": LOCAL})) == 1
    (tmp_path / "env").unlink()
    with pytest.raises(CredentialsError, match="KUBECONFIG names no file that exists"):
        port()


def test_a_list_of_files_is_merged_with_paths_relative_to_each(plane, tmp_path, monkeypatch):
    first = service_account(plane, tmp_path / "first") / "config"
    first.write_text(yaml.safe_dump({"users": [{"name": "u", "user": {"tokenFile": "token"}}]}))
    cluster = {"server": plane.url, "certificate-authority": "first/ca.crt"}
    second = write(tmp_path / "second", {"token": "loses"}, cluster)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, ["", tmp_path / "absent", first, second])))

    assert names(load_credentials(None)) == ["admin"]


def test_in_a_pod_a_rotated_token_is_picked_up_on_a_401(plane, tmp_path, monkeypatch):
    account = service_account(plane, tmp_path / "account")
    (account / "token").write_text("expired")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(plane.url).port))
    credentials = load_credentials(None, service_account=account)

    assert names(credentials, lambda: (account / "token").write_text(plane.token + "\n")) == [401, "admin"]
    assert credentials.namespace == "batch"


def test_certificate_files_are_read_again_and_a_half_done_rotation_keeps_the_old(plane, login, caplog):
    old, new = plane.client_certificate("old"), plane.client_certificate("new")
    credentials = login({"client-certificate": str(old.cert_file), "client-key": str(old.key_file)})

    def rotate():
        shutil.copy(new.cert_file, old.cert_file)
        shutil.copy(new.key_file, old.key_file)

    assert names(credentials, rotate, old.key_file.unlink, reread_seconds=0) == ["old", "new", "new"]
    assert "keeping the old credentials: cannot read client-key" in caplog.text


def test_a_certificate_can_be_inline(plane, login):
    pair = plane.client_certificate("inline")
    user = {"client-certificate-data": encoded(pair.cert_file), "client-key-data": encoded(pair.key_file)}

    assert names(login(user)) == ["inline"]


def test_impersonation_is_passed_on(plane, login):
    extra = {"example.com/team": ["a", "b"]}
    user = {"token": plane.token, "as": "bob", "as-uid": "7", "as-groups": ["g", "h"], "as-user-extra": extra}

    async def main():
        async with ApiClient(login(user)) as client:
            return await who(client)

    groups = ["g", "h", "system:authenticated"]
    assert uvloop.run(main()) == {"username": "bob", "uid": "7", "groups": groups, "extra": extra}


def test_the_servers_certificate_is_checked_against_tls_server_name(plane, login):
    user = {"token": plane.token}

    assert names(login(user, **{"tls-server-name": "localhost"})) == ["admin"]
    with pytest.raises(NotSentError, match="not valid for 'other"):
        names(login(user, **{"tls-server-name": "other.invalid"}))


def test_an_unknown_authority_is_trusted_only_when_told_to_skip_the_check(plane, login):
    user, cluster = {"token": plane.token}, {"certificate-authority": None}

    with pytest.raises(NotSentError, match="certificate verify failed"):
        names(login(user, **cluster))
    assert names(login(user, **cluster, **{"insecure-skip-tls-verify": True})) == ["admin"]


def test_plain_http_with_a_path_prefix_works(tmp_path):
    async def echo(request):
        return web.Response(text=request.path)

    async def main():
        runner = web.ServerRunner(web.Server(echo))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        cluster = {"server": f"http://127.0.0.1:{runner.addresses[0][1]}/clusters/a/"}
        async with ApiClient(load_credentials(write(tmp_path / "config", {}, cluster))) as client:
            reply = await client.request("GET", "/version")
        await runner.cleanup()
        return reply

    assert uvloop.run(main()) == (200, b"/clusters/a/version")


def test_proxy_url_is_used_and_its_password_stays_out_of_errors(plane, login):
    asked = []

    async def refuse(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def main():
        async with await asyncio.start_server(refuse, "127.0.0.1") as server:
            url = f"http://me:{SECRET}@127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with ApiClient(login({"token": plane.token}, **{"proxy-url": url})) as client:
                await who(client)

    with pytest.raises(NotSentError) as failure:
        uvloop.run(main())

    assert str(failure.value) == f"cannot reach {plane.url}: the proxy answered HTTP 407"
    assert asked[0].startswith(f"CONNECT {urlsplit(plane.url).netloc} ".encode())
    assert base64.b64encode(f"me:{SECRET}".encode()) in asked[0]
    assert plane.token.encode() not in asked[0]


class Plugin:
    """A script that prints what it is told to, and notes each run."""

    def __init__(self, folder, version=V1, script='cat "$1"', **spec):
        self._folder, self._version = folder, version
        program = folder / "plugin"
        program.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$RUNS"\n{script}\n')
        program.chmod(0o700)
        env = [{"name": "RUNS", "value": str(folder / "runs")}]
        args = [str(folder / "grant")]
        self.user = {"exec": {"apiVersion": version, "command": "./plugin", "args": args, "env": env} | spec}

    def grant(self, **status):
        output = {"apiVersion": self._version, "kind": "ExecCredential", "status": status}
        (self._folder / "grant").write_text(json.dumps(output))

    def runs(self):
        return [json.loads(line) for line in (self._folder / "runs").read_text().splitlines()]


@pytest.mark.parametrize("version", [V1, f"{V1}beta1"])
def test_a_plugin_runs_once_for_many_requests_and_learns_of_the_cluster(plane, login, tmp_path, version):
    plugin = Plugin(tmp_path, version, provideClusterInfo=True)
    plugin.grant(token=plane.token)

    assert names(login(plugin.user), lambda: None, together=10) == ["admin", "admin"]
    cluster = {"server": plane.url, "certificate-authority-data": encoded(plane.ca_file)}
    spec = {"interactive": False, "cluster": cluster}
    assert plugin.runs() == [{"apiVersion": version, "kind": "ExecCredential", "spec": spec}]


def test_many_401s_at_once_run_the_plugin_once_more(plane, login, tmp_path):
    plugin = Plugin(tmp_path, script='cat "$1"; cp "$1.next" "$1"')
    plugin.grant(token=plane.token)
    (tmp_path / "grant").rename(tmp_path / "grant.next")
    plugin.grant(token="revoked")

    assert names(login(plugin.user), together=10) == ["admin"]
    assert len(plugin.runs()) == 2


def test_a_plugins_certificate_is_replaced_when_it_expires(plane, login, tmp_path):
    plugin, pair = Plugin(tmp_path), plane.client_certificate("brief")
    plugin.grant(
        clientCertificateData=pair.cert_file.read_text(),
        clientKeyData=pair.key_file.read_text(),
        expirationTimestamp="2001-01-01T00:00:00Z",
    )

    def expire():
        plugin.grant(token=plane.token)
        time.sleep(1)

    assert names(login(plugin.user), expire) == ["brief", "admin"]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (f"echo {SECRET}; exit 3", "exited with status 3"),
        (f"echo {SECRET}", "did not print an ExecCredential"),
        ('cat "$1"', "neither a token nor a certificate"),
        ("sleep 60", "did not finish in 0.5 s"),
    ],
)
def test_a_failing_plugin_is_named_and_not_run_for_every_request(login, tmp_path, script, complaint):
    plugin = Plugin(tmp_path, script=script)
    plugin.grant()
    tuning = Tuning(request_seconds=0.5) if script.startswith("sleep") else Tuning()

    async def main():
        async with ApiClient(login(plugin.user), tuning) as client:
            return await asyncio.gather(*(who(client) for _ in range(5)), return_exceptions=True)

    for error in uvloop.run(main()):
        assert isinstance(error, NotSentError)
        assert complaint in str(error)
        assert SECRET not in str(error)
    assert len(plugin.runs()) == 1


@pytest.mark.parametrize(
    ("user", "cluster", "complaint"),
    [
        ({}, {"server": ""}, "has no server"),
        ({}, {"server": "ftp://127.0.0.1"}, "server must be an http"),
        ({}, {"server": f"https://me:{SECRET}@127.0.0.1"}, "must not hold a user name"),
        ({}, {"proxy-url": f"socks5://me:{SECRET}@127.0.0.1"}, "proxy-url must be an http"),
        ({}, {"certificate-authority-data": "!"}, "not valid base64"),
        ({}, {"certificate-authority-data": "YWJj"}, "holds no PEM certificate"),
        ({}, {"certificate-authority-data": "YWJj", "insecure-skip-tls-verify": True}, "cannot both"),
        ({"token": SECRET}, {"server": "http://cluster.invalid"}, "will not send a token unencrypted"),
        ({"token": f"{SECRET}\nX: y"}, {}, "control character"),
        ({"token": [SECRET]}, {}, r"user 'u'.*\$\.token"),
        ({"tokenFile": "absent"}, {}, "cannot read token file .*absent: No such file"),
        ({"client-certificate-data": "YWJj"}, {}, "not a matching, unencrypted pair"),
        ({"username": "me", "password": SECRET}, {}, "password are not supported"),
        ({"auth-provider": {"name": "oidc"}}, {}, "auth-provider is not supported"),
        ({"as-groups": ["g"]}, {}, "need a user"),
        ({"exec": {"apiVersion": f"{V1}alpha1", "command": "sh"}}, {}, "apiVersion must be"),
        ({"exec": {"apiVersion": V1, "command": "sh", "interactiveMode": "Always"}}, {}, "needs a terminal"),
        ({"exec": {"apiVersion": V1, "command": "./no", "installHint": "Get\nit."}}, {}, "installed.*Get it"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(tmp_path, user, cluster, complaint):
    with pytest.raises(CredentialsError, match=complaint) as failure:
        load_credentials(write(tmp_path / "config", user, {"server": LOCAL} | cluster))

    assert SECRET not in str(failure.value)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "has no current-context"),
        (b"current-context: gone", "has no context named 'gone'"),
        (b"- a list", "is not a kubeconfig"),
        (b"users:\n- token: s3cr3t: }", r"not valid YAML \(line 2\)"),
        (b"\x00\xff\xfe", "not valid YAML"),
    ],
)
def test_a_broken_file_is_explained_without_quoting_it(tmp_path, content, complaint):
    (tmp_path / "config").write_bytes(content)

    with pytest.raises(CredentialsError, match=complaint) as failure:
        load_credentials(tmp_path / "config")

    assert SECRET not in str(failure.value)
