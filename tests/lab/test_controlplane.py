import os
import signal
import ssl
import stat
import subprocess
import sys
from contextlib import closing
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import pytest

from moorage.lab.controlplane import ControlPlane, ControlPlaneError, Process, binaries
from tests.fixtures import eventually
from tests.lab.processes import running_in


def status_of(url, path, ca_file, pair=None):
    tls = ssl.create_default_context(cafile=ca_file)
    if pair:
        tls.load_cert_chain(*pair)
    with closing(HTTPSConnection(urlsplit(url).netloc, context=tls, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status


def test_only_the_owner_can_read_the_folder_and_the_credentials(plane):
    files = [plane.kubeconfig, *(plane.directory / "pki").iterdir(), *(plane.directory / "logs").iterdir()]

    assert stat.S_IMODE(plane.directory.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_no_command_line_shows_the_token(plane):
    commands = running_in(plane.directory).values()

    assert len(commands) >= 2
    assert not any(plane.token in command for command in commands)


def test_the_api_server_grants_what_rbac_says_and_nothing_to_strangers(plane):
    def list_secrets(pair):
        return status_of(plane.url, "/api/v1/secrets", plane.ca_file, pair)

    assert list_secrets(None) == 401
    assert list_secrets(plane.client_certificate("someone")) == 403
    assert list_secrets(plane.client_certificate("someone", ["system:masters"])) == 200


@pytest.mark.parametrize("port", [0, 1], ids=["client port", "peer port"])
def test_etcd_answers_only_certificates_of_its_own_authority(plane, port):
    pki = plane.directory / "pki"

    def version(pair):
        return status_of(plane.etcd_urls[port], "/version", pki / "etcd-ca.crt", pair)

    assert version((pki / "etcd-1.crt", pki / "etcd-1.key")) == 200
    for pair in (None, plane.client_certificate("admin", ["system:masters"])):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            version(pair)


def test_a_folder_in_use_is_refused_and_its_cluster_unharmed(plane, kube):
    before = plane.kubeconfig.read_bytes()

    with pytest.raises(ControlPlaneError, match="in use by another cluster"), ControlPlane(plane.directory):
        pass

    assert plane.kubeconfig.read_bytes() == before
    assert kube.send("GET", "/readyz") == b"ok"


@pytest.mark.parametrize(("name", "mode"), [("notes.txt", 0o755), ("kubeconfig", 0o700)])
def test_a_folder_of_other_files_is_left_as_it_is(tmp_path, name, mode):
    (tmp_path / name).write_text("mine")
    tmp_path.chmod(mode)

    with pytest.raises(ControlPlaneError, match="holds other files"), ControlPlane(tmp_path):
        pass

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}
    assert stat.S_IMODE(tmp_path.stat().st_mode) == mode


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(ControlPlaneError, match="it is not a folder"), ControlPlane(tmp_path / "file"):
        pass


def test_a_program_that_dies_is_reported_with_its_log_and_the_rest_are_stopped(tmp_path, monkeypatch):
    etcd = tmp_path / "etcd"
    etcd.write_text("#!/bin/sh\necho the disk is full >&2\nexit 3\n")
    etcd.chmod(0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))

    with pytest.raises(ControlPlaneError) as caught, ControlPlane(tmp_path / "cluster"):
        pass

    assert str(caught.value) == "etcd exited with status 3. The end of its log:\n  the disk is full"
    assert running_in(tmp_path) == {}


def test_a_program_that_ignores_sigterm_is_killed_with_its_children(tmp_path):
    script = f"trap '' TERM; sh -c 'sleep 60; :' {tmp_path} & echo ready; wait"
    process = Process("stubborn", ["sh", "-c", script], tmp_path / "log")
    eventually(lambda: process.log.read_text())

    process.stop(grace_seconds=0.1)

    eventually(lambda: not running_in(tmp_path), timeout=5)


def test_no_process_outlives_a_parent_that_is_killed(tmp_path):
    script = (
        "import sys, time; from moorage.lab.controlplane import ControlPlane\n"
        "with ControlPlane(sys.argv[1]): time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as parent:
        try:
            eventually(lambda: len(running_in(tmp_path / "pki")) == 2, timeout=120)
        finally:
            os.kill(parent.pid, signal.SIGKILL)

    eventually(lambda: not running_in(tmp_path), timeout=5)


def test_kubebuilder_assets_come_before_path(tmp_path, monkeypatch):
    for program in ("assets/etcd", "path/etcd", "path/kubectl"):
        (tmp_path / program).parent.mkdir(exist_ok=True)
        (tmp_path / program).touch(0o755)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "assets"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))

    assert binaries.require("etcd") == tmp_path / "assets/etcd"
    assert binaries.require("kubectl") == tmp_path / "path/kubectl"


def test_kubebuilder_assets_must_exist(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "absent"))

    with pytest.raises(ControlPlaneError, match="absent, which is not a folder"):
        binaries.require("etcd")
