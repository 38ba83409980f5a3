"""A leader and its standby, both with TLS and tokens."""

import json
import shutil
import socket
import ssl
from http.client import HTTPException
from types import SimpleNamespace

import pytest

from moorage.cli.access import Auth, read_access
from moorage.cli.errors import UsageError
from moorage.lab.controlplane.components import http_get
from moorage.lab.controlplane.pki import Authority
from tests.access.harness import QUEUES, QUICK, Relay, may_get
from tests.failover.harness import ENDLESS, WITH_AUTH, Answer
from tests.fixtures import eventually


def mount(folder, pair):
    """Swap both files in one step, as a kubelet does with a Secret."""
    data = folder / pair.cert_file.stem
    data.mkdir(parents=True)
    shutil.copy(pair.cert_file, data / "tls.crt")
    shutil.copy(pair.key_file, data / "tls.key")
    (folder / "next").symlink_to(data)
    (folder / "next").replace(folder / "data")


def shown(replica):
    host, port = replica.address.split(":")
    return ssl.get_server_certificate((host, int(port)))


def ask_anew(standby, token):
    """Ask over a new connection to the leader: an endless stream takes an open one out of use."""
    with standby.open("/ws/v1/events/stream", token) as taken:
        if taken.status != 200:
            return Answer(taken.status, {}, taken.read().decode())
        return standby.ask(QUEUES, token)


@pytest.fixture(scope="module")
def replicas(stage, plane):
    pair, started = plane.serving_certificate(), []
    for name in ("one", "two"):
        mount(stage.folder / name, pair)
        files = stage.folder / name / "data"
        options = "--tls-cert-file", files / "tls.crt", "--tls-key-file", files / "tls.key"
        arguments = "scheduler", "--auth", "kubernetes", *options
        started.append(stage.start(*arguments, values=WITH_AUTH, tuning=ENDLESS, limits=QUICK))
        started[-1].folder = files.parent
    for replica in started:
        eventually(lambda: replica.wait_until_ready().ask(QUEUES, plane.token).status == 200)  # noqa: B023
    standby, leader = sorted(started, key=lambda each: "took Lease" in each.log)
    assert "standing by" in standby.log
    eventually(lambda: leader.ask(QUEUES, plane.token).json["allocatedResource"])
    return SimpleNamespace(leader=leader, standby=standby, token=stage.token(stage.viewer, "moorage"))


def test_the_whole_port_speaks_tls_and_from_version_1_2_on(replicas, plane):
    host, port = replicas.leader.address.split(":")

    def shake_hands(version):
        context = ssl.create_default_context(cafile=plane.ca_file)
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        with context.wrap_socket(socket.create_connection((host, port)), server_hostname=host) as connection:
            return connection.version()

    assert shake_hands(ssl.TLSVersion.TLSv1_2) == "TLSv1.2"
    with pytest.warns(DeprecationWarning, match="TLSv1_1"), pytest.raises((ssl.SSLError, ConnectionError)):
        shake_hands(ssl.TLSVersion.TLSv1_1)
    with pytest.raises(OSError):  # noqa: PT011
        http_get(f"http://{replicas.leader.address}/healthz")


def test_a_standby_passes_a_question_on_with_its_token_and_refuses_one_without(stage, replicas):
    leader, standby, token = replicas.leader, replicas.standby, replicas.token
    user = stage.account("follower")
    withdraw = stage.grant(user, may_get("/ws/v1/events/stream"))

    assert standby.ask(QUEUES).status == 401
    assert standby.ask("/debug/stack", token).status == 403
    with (
        leader.open("/ws/v1/events/stream", token) as direct,
        standby.open("/ws/v1/events/stream", stage.token(user)) as forwarded,
    ):
        # The first line names the process.
        assert forwarded.readline() == direct.readline()
        withdraw()
        with pytest.raises((HTTPException, ConnectionError)):
            forwarded.read()


def test_the_command_line_reads_a_standby_with_a_token_and_a_ca(
    replicas, moorage, plane, tmp_path, monkeypatch
):
    url, file = replicas.standby.url, tmp_path / "token"
    file.write_text(replicas.token + "\n")
    monkeypatch.delenv("MOORAGE_TOKEN", raising=False)
    trusted = "queues", "--url", url, "--ca-file", plane.ca_file

    status, out, _ = moorage(*trusted, "--token-file", file)
    assert (status, "vcore" in out) == (0, True)
    status, _, err = moorage(*trusted)
    assert (status, "give it with --token-file or $MOORAGE_TOKEN" in err) == (2, True)
    monkeypatch.setenv("MOORAGE_TOKEN", replicas.token)
    assert moorage(*trusted)[:2] == (0, out)
    for options in ((), ("--ca-file", Authority(tmp_path, "other").cert_file)):
        status, _, err = moorage("queues", "--url", url, *options)
        assert (status, "TLS failed" in err) == (2, True)


def test_the_command_line_speaks_tls_to_a_services_port_named_https(stage, replicas, moorage, plane):
    metadata = {"name": "secure", "namespace": "moorage-access"}
    spec = {"clusterIP": "None", "ports": [{"name": "http", "port": 80}, {"name": "https", "port": 443}]}
    stage.add({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}, "services")
    stage.add({"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata}, "endpoints")

    with Relay(plane) as relay:
        relay.backends["moorage-access/secure"] = replicas.standby.address
        options = "--kubeconfig", relay.kubeconfig, "--service", "moorage-access/secure"
        status, out, err = moorage("apps", *options, "-o", "json")

    assert (status, err) == (0, "")
    assert "etl" in json.dumps(json.loads(out))
    assert relay.seen("GET", "/services/https:secure:https/proxy/")


def test_new_files_are_served_at_once_and_a_standby_asks_only_a_leader_whose_certificate_it_knows(
    replicas, plane
):
    leader, standby = replicas.leader, replicas.standby
    old, new = plane.serving_certificate(), plane.serving_certificate()

    def ask():
        return ask_anew(standby, replicas.token)

    mount(standby.folder, old)
    assert shown(standby) == old.cert_file.read_text() != shown(leader)
    assert ask().status == 200
    mount(leader.folder, old)
    assert ask().status == 200

    mount(leader.folder, new)
    refusal = ask()
    assert (refusal.status, "its certificate is not the one" in refusal.message) == (503, True)
    mount(standby.folder, new)
    assert ask().status == 200


def test_files_that_cannot_be_used_leave_the_old_pair_in_force(replicas, plane):
    leader, standby, pair = replicas.leader, replicas.standby, plane.serving_certificate()
    before = shown(leader)

    for replica in (leader, standby):
        shutil.copy(pair.cert_file, replica.folder / "data/tls.crt")

    assert shown(leader) == shown(leader) == shown(standby) == before
    assert leader.log.count("keeping the old certificate") == 1
    assert ask_anew(standby, replicas.token).status == 200
    shutil.copy(pair.key_file, leader.folder / "data/tls.key")
    assert shown(leader) == pair.cert_file.read_text()


@pytest.mark.parametrize(
    ("cert", "key", "message"),
    [
        ("cert", None, "need each other"),
        (None, "key", "need each other"),
        ("cert", "missing", "No such file"),
        ("key", "cert", "are not a PEM certificate and its unencrypted key"),
    ],
)
def test_files_that_cannot_be_used_at_the_start_are_refused(plane, tmp_path, cert, key, message):
    pair = plane.serving_certificate()
    files = {"cert": pair.cert_file, "key": pair.key_file, "missing": tmp_path / "missing", None: None}

    with pytest.raises(UsageError, match=message):
        read_access(Auth.NONE, files[cert], files[key])
