"""`moorage up` as a user runs it."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from moorage.lab import demo, manifests
from moorage.lab.controlplane import free_port
from moorage.lab.kube import Kube
from moorage.lab.kubelet import RUN_SECONDS
from moorage.model.kinds import NODE, POD
from moorage.model.kueue import CLUSTER_QUEUE
from moorage.spark.api import APPLICATION
from tests.fixtures import eventually
from tests.lab.processes import running_in

UP = [sys.executable, "-m", "moorage", "up"]


class Up(subprocess.Popen):
    def __init__(self, scratch, *options):
        self.output = scratch / "output"
        with self.output.open("w") as file:
            env = {**os.environ, "TMPDIR": str(scratch)}
            super().__init__([*UP, *map(str, options)], stdout=file, stderr=file, env=env)

    def __exit__(self, *_):
        self.kill()
        self.wait()

    def says(self, pattern):
        def probe():
            if self.poll() is not None:
                pytest.fail(f"it ended with {self.returncode}:\n{self.output.read_text()}")
            return re.search(pattern, self.output.read_text())

        return eventually(probe, timeout=120)


@contextmanager
def client(folder):
    config = yaml.safe_load((folder / "kubeconfig").read_text())
    url, token = config["clusters"][0]["cluster"]["server"], config["users"][0]["user"]["token"]
    with Kube(url, folder / "pki/cluster-ca.crt", token) as kube:
        yield kube


def refusal(*options):
    done = subprocess.run([*UP, *map(str, options)], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    return done.stderr


def the_printed_lines_work_when_pasted(up, scratch):
    lines = up.says(r"(?s)In another terminal:\n(.*)Logs are in")[1].splitlines()
    script = "\n".join(line for line in lines if "curl " not in line)
    env = {**os.environ, "KUBECACHEDIR": str(scratch / "kubectl")}
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, env=env, timeout=60)
    assert done.returncode == 0, done.stderr
    assert "mine" in done.stdout


def the_kueue_examples_borrow_and_take_back(kube):
    def apply(name):
        text = (Path(__file__).parents[2] / f"examples/kueue/{name}.yaml").read_text()
        kube.create_many(yaml.safe_load_all(text))

    def running():
        jobs = kube.list(demo.JOB)
        return sorted(job["metadata"]["name"].partition("-")[0] for job in jobs if job["status"].get("ready"))

    apply("queues")
    apply("borrower")
    eventually(lambda: running() == ["train", "train"])
    apply("owner")
    eventually(lambda: running() == ["nightly", "train"])


def the_spark_example_runs_two_gangs_and_queues_the_third(kube):
    def roles():
        running = kube.list(POD, "default", labels="spark-role", fields="status.phase=Running")
        return sorted(each["metadata"]["labels"]["spark-role"] for each in running)

    def messages():
        return " ".join(each["status"]["currentState"]["message"] for each in kube.list(APPLICATION))

    kube.create_many(yaml.safe_load_all((Path(__file__).parents[2] / "examples/spark/pi.yaml").read_text()))
    eventually(lambda: roles() == ["driver"] * 2 + ["executor"] * 6)
    eventually(lambda: "waits in LocalQueue analytics" in messages())
    kube.delete_many(APPLICATION, kube.list(APPLICATION))
    eventually(lambda: not kube.list(POD, labels="spark-role"))


def test_the_demo_flows_and_the_folder_can_be_started_again_after_a_kill(tmp_path):
    folder = tmp_path / "my cluster"
    options = ("--dir", folder, "--listen", f"127.0.0.1:{free_port()}")
    with Up(tmp_path, *options, "--nodes", 3) as first:
        first.says(re.escape(f"export KUBECONFIG='{folder}/kubeconfig'"))
        first.says(r"root\.etl [1-9]\d* running")
        first.says(r"Gangs: [1-9]\d* started")
        first.says(r"research 2 admitted, \d+ pending, 3 cores borrowed")
        first.says(r"Spark applications: .*1 RunningHealthy, 1 Submitted")
        assert "in use by another cluster" in refusal("--dir", folder, "--listen", "127.0.0.1:0")
        with client(folder) as kube:
            eventually(lambda: any(job["status"].get("succeeded") for job in kube.list(demo.JOB)), timeout=60)
            kube.create(manifests.pod("mine", cpu="100m", node="sim-1"))
    eventually(lambda: not running_in(folder))

    with Up(tmp_path, *options, "--nodes", 2, "--no-demo") as second:
        the_printed_lines_work_when_pasted(second, tmp_path)
        with client(folder) as kube:
            # The webhook sends it to the scheduler.
            kube.create(manifests.pod("later", scheduler="default-scheduler", annotations={RUN_SECONDS: "1"}))
            eventually(lambda: kube.get(POD, "later")["status"]["phase"] == "Succeeded")
            assert kube.get(POD, "mine")["spec"]["nodeName"] == "sim-1"
            assert (len(kube.list(NODE)), kube.list(demo.JOB)) == (2, [])
            assert kube.list(CLUSTER_QUEUE) == []
            assert kube.list(APPLICATION) == []
            the_spark_example_runs_two_gangs_and_queues_the_third(kube)
            the_kueue_examples_borrow_and_take_back(kube)
        second.terminate()
        assert second.wait(60) == 0
        assert running_in(folder) == {}


def test_ctrl_c_during_the_start_leaves_no_process_and_no_folder(tmp_path):
    with Up(tmp_path, "--listen", "127.0.0.1:0") as up:
        eventually(lambda: len(running_in(tmp_path)) == 2, timeout=120)
        up.send_signal(signal.SIGINT)

        assert up.wait(60) == 0

    assert up.output.read_text().endswith("Stopped.\n")
    assert running_in(tmp_path) == {}
    assert list(tmp_path.iterdir()) == [up.output]


def test_a_component_that_dies_ends_the_cluster_and_is_named(tmp_path):
    with Up(tmp_path, "--listen", "127.0.0.1:0", "--no-demo") as up:
        up.says("The cluster is ready")
        (scheduler,) = (pid for pid, command in running_in(tmp_path).items() if "run scheduler" in command)
        os.kill(scheduler, signal.SIGKILL)

        assert up.wait(60) == 2

    assert "moorage: scheduler was killed by signal 9. The end of its log:" in up.output.read_text()
    assert running_in(tmp_path) == {}


def test_a_taken_port_is_refused_before_anything_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"

        assert f"cannot listen on {address}" in refusal("--dir", tmp_path / "new", "--listen", address)

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "option", ["--listen=nowhere", "--listen=127.0.0.1:99999", "--nodes=0", "--nodes=5001"]
)
def test_a_bad_option_is_named(option):
    assert option.partition("=")[0] in refusal(option)
