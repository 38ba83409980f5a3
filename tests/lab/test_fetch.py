"""Fetching, from a conda channel in a folder."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile

import pytest

from moorage.lab.controlplane import ControlPlaneError, binaries

PACKAGES = {
    ("etcd", binaries.ETCD_VERSION): ["etcd", "etcdctl"],
    ("kubernetes-client", binaries.KUBERNETES_VERSION): ["kubectl"],
    ("kubernetes-server", binaries.KUBERNETES_VERSION): [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ],
}


def a_channel(folder, packages=PACKAGES):
    (folder / "noarch").mkdir(parents=True)
    records = {}
    for (name, version), programs in packages.items():
        index = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch"}
        paths = [{"_path": f"bin/{program}", "path_type": "hardlink"} for program in programs]
        files = {
            "info/index.json": json.dumps(index),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
            **{f"bin/{program}": program for program in programs},
        }
        archive = folder / "noarch" / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(archive, "w:bz2") as tar:
            for path, text in files.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text), 0o755
                tar.addfile(member, io.BytesIO(text.encode()))
        records[archive.name] = {**index, "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    (folder / "noarch/repodata.json").write_text(json.dumps({"packages": records}))
    return folder.as_uri()


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_two_processes_at_once_fetch_once_over_what_an_interrupted_fetch_left(tmp_path):
    channel = a_channel(tmp_path / "channel")
    (tmp_path / "cache/k8s.partial/prefix/bin").mkdir(parents=True)
    (tmp_path / "cache/k8s.partial/prefix/bin/etcd").write_text("half")
    script = (
        "import sys, pathlib; from moorage.lab.controlplane.binaries import fetch\n"
        "fetch(pathlib.Path(sys.argv[1]), sys.argv[2])"
    )
    command = [sys.executable, "-c", script, tmp_path / "cache/k8s", channel]

    both = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    said = "".join(process.communicate()[1] for process in both)

    assert [process.returncode for process in both] == [0, 0], said
    assert said.count("Fetching Kubernetes") == 1
    assert contents(tmp_path / "cache/k8s/bin") == {name: name for name in binaries.PROGRAMS}
    assert not (tmp_path / "cache/k8s.partial").exists()


def test_a_platform_without_a_build_is_told_what_to_do(tmp_path):
    channel = a_channel(tmp_path / "channel", {("etcd", binaries.ETCD_VERSION): ["etcd"]})

    with pytest.raises(ControlPlaneError, match=r"has no build of Kubernetes .* KUBEBUILDER_ASSETS"):
        binaries.fetch(tmp_path / "k8s", channel)


def test_a_download_that_fails_leaves_nothing_behind(tmp_path):
    channel = a_channel(tmp_path / "channel")
    next((tmp_path / "channel/noarch").glob("kubernetes-server*")).unlink()

    with pytest.raises(ControlPlaneError, match=r"cannot fetch Kubernetes .* try again"):
        binaries.fetch(tmp_path / "cache/k8s", channel)

    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["k8s.lock"]
