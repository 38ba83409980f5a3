"""`moorage chaos --live` as a user runs it, and its every-step oracles on a real API server."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from moorage.lab import manifests
from moorage.lab.chaos import live
from moorage.lab.chaos.live import judge, steps, subject
from moorage.lab.chaos.live.plan import BIND_FAULTS, LEADER_FAULTS, STEP_FAULTS, plan_for
from moorage.lab.chaos.live.record import Record
from moorage.lab.chaos.scenarios import SCENARIOS
from moorage.lab.controlplane import ControlPlaneError, free_port
from moorage.lab.kube import Kube, KubeError
from moorage.lab.oracles.reported import Reported
from moorage.lab.proxy import FaultProxy
from moorage.model.kinds import NODE, POD
from moorage.scheduler.config.queuefile import read_queue_file
from tests.lab.processes import running_in
from tests.scheduler.cluster import queue, queue_file

# Like YuniKorn, it takes its cluster from the environment and has a port of its own.
SHIM = """
import json, os, subprocess, sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from moorage.lab.controlplane import free_port
from moorage.lab.controlplane.components import http_get

assert not [name for name in os.environ if name.startswith("KUBERNETES_")]
inner = f"127.0.0.1:{free_port()}"
run = [sys.executable, "-m", "moorage", "run", "scheduler", "--no-leader-elect"]
subprocess.Popen([*run, "--listen", inner])

class Shim(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/debug/fullstatedump":
            return self.send_error(404)
        try:
            dump = json.loads(http_get(f"http://{inner}{self.path}"))
        except OSError:
            return self.send_error(503)
        del dump["moorage"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(dump).encode())

HTTPServer(("127.0.0.1", int(sys.argv[1])), Shim).serve_forever()
"""

FORGETFUL = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from pytest import MonkeyPatch
from moorage.cli.main import main
from tests.chaos.mutants import a_deleted_node_takes_its_pods_charges_with_it

a_deleted_node_takes_its_pods_charges_with_it(MonkeyPatch())
main()
"""


@contextmanager
def listening():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@contextmanager
def commands(folder):
    """Give what starts the command. It must leave no process, file or traceback."""
    scratch, started = folder / "scratch", []
    scratch.mkdir()

    def start(*options, env=None):
        command = [sys.executable, "-m", "moorage", "chaos", "--live", *options]
        env = os.environ | {"TMPDIR": str(scratch)} | (env or {})
        pipe = subprocess.PIPE
        started.append(subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.communicate()
    assert running_in(folder) == {}
    assert list(scratch.iterdir()) == []


def written(folder, source, *arguments):
    (folder / "the program.py").write_text(source)
    return shlex.join([sys.executable, str(folder / "the program.py"), *arguments])


@pytest.fixture
def listener():
    with listening() as server:
        yield server


@pytest.fixture
def chaos(tmp_path):
    with commands(tmp_path) as start:
        yield start


@pytest.fixture
def program(tmp_path):
    return partial(written, tmp_path)


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    """Its kubeconfig names a port of ours, which it must leave alone."""
    folder = tmp_path_factory.mktemp("default")
    with listening() as listener, commands(folder) as chaos:
        server = f"https://127.0.0.1:{listener.getsockname()[1]}"
        config = {
            "clusters": [{"name": "mine", "cluster": {"server": server}}],
            "contexts": [{"name": "mine", "context": {"cluster": "mine"}}],
            "current-context": "mine",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        yield chaos("-o", "json", env={"KUBECONFIG": str(folder / "kubeconfig")}), listener


@pytest.fixture(scope="module")
def forgetful_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forgetful")
    arguments = "run scheduler --kubeconfig {kubeconfig} --namespace {namespace} --listen 127.0.0.1:{port}"
    command = written(folder, FORGETFUL, *arguments.split())
    options = "--scenario", "node-flaps", "--live", "--scheduler-command", command
    with commands(folder) as chaos:
        yield chaos(*options, "-o", "json"), options


@pytest.fixture(scope="module", autouse=True)
def head_start(request):
    """The longest runs mostly wait, so they go on beside the other tests, and their own tests come last."""
    for name in ("default_run", "forgetful_run"):
        if any(name in item.fixturenames for item in request.session.items):
            request.getfixturevalue(name)


def finish(process):
    out, err = process.communicate()
    assert "Traceback" not in err
    return process.returncode, out, err


def oracles(report, standing):
    return {name for name, each in report["oracles"].items() if each[standing]}


def test_what_another_schedulers_api_does_not_show_is_not_observable(chaos, program):
    port = free_port()
    options = "--scheduler-command", program(SHIM, str(port)), "--scheduler-url", f"http://localhost:{port}/"
    in_a_pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(port)}

    status, out, _ = finish(chaos("--scenario", "control", "-o", "json", *options, env=in_a_pod))

    report = json.loads(out)
    hidden = {"O3", "O4", "user-totals", "group-totals", "metrics", "marks", "progress"}
    assert (status, report["failures"], report["faults"]) == (0, [], {})
    assert oracles(report, "not_observable") == hidden
    assert oracles(report, "passed") == set(live.ORACLES) - hidden


def test_a_scheduler_that_exits_is_reported_with_the_end_of_its_log(chaos, program):
    command = program("import sys; print(*sys.argv[1:], '\\x1b[2J'); sys.exit(3)", "$HOME;", "{namespace}")

    status, out, err = finish(chaos("--scheduler-command", command))

    assert (status, out) == (2, "")
    assert "leader-killed and leader-paused are left out" in err
    assert err.endswith(
        "moorage: the scheduler exited with status 3. The end of its log:\n  $HOME; yunikorn \\x1b[2J\n"
    )


def test_a_scheduler_that_never_serves_is_given_up_on(plane, program, monkeypatch, tmp_path):
    monkeypatch.setattr(subject, "SERVE_SECONDS", 2)
    launch = live.Launch.parse(program("import time; print('thinking', flush=True); time.sleep(600)"), None)
    silent = subject.Subject(plane, plane.kubeconfig, launch)

    with pytest.raises(
        ControlPlaneError, match=r"did not serve its books at http://127.0.0.1:.*\n  thinking"
    ):
        silent.start()

    silent.stop()
    assert running_in(tmp_path) == {}


@pytest.mark.parametrize(
    ("number", "phase"), [(signal.SIGINT, "simulated nodes"), (signal.SIGTERM, "playing")]
)
def test_an_interrupted_run_leaves_nothing_behind(chaos, program, number, phase):
    command = program("from moorage.cli.main import main; main()", "run", "scheduler", "--listen", "{listen}")
    process = chaos("--scheduler-command", command)
    assert any(phase in line for line in process.stderr)

    process.send_signal(number)

    assert finish(process)[:2] == (130, "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scheduler-command", " "], "is empty"),
        (["--scheduler-command", "a 'b"], "cannot be split into words: No closing quotation"),
        (["--scheduler-command", "./no-such-scheduler"], "there is no program './no-such-scheduler'"),
        (["--scheduler-url", "{url}"], "needs --scheduler-command"),
        (["--scheduler-command", "true", "--scheduler-url", "{url}"], "something already answers at"),
        (["--jobs", "2"], "one at a time"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(chaos, listener, options, message):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    status, out, err = finish(chaos(*(each.format(url=url) for each in options)))

    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1:1",
        "http://127.0.0.1",
        "http://127.0.0.1:0",
        "http://127.0.0.1:65536",
        "http://127.0.0.1:1/ws",
        "https://127.0.0.1:1",
        "http://ann@127.0.0.1:1",
        "http://0.0.0.0:1",
        "http://localhost.invalid:1",
    ],
)
def test_only_a_loopback_address_with_a_port_is_read_as_a_scheduler_url(url):
    with pytest.raises(ValueError, match="it takes a loopback address and a port"):
        subject.loopback_address(url)


def test_a_seed_gives_one_plan_with_a_clean_queue_file_and_every_fault_after_the_last_crash():
    plans = [plan_for(seed, "everything") for seed in range(50)]

    assert [plan.digest() for plan in plans] == [plan_for(seed, "everything").digest() for seed in range(50)]
    assert len({plan.digest() for plan in plans}) == len(plans)
    for plan in plans:
        report = read_queue_file(plan.queue_file)
        assert (report.errors, report.warnings) == ((), ())
        backwards = [step.action for step in reversed(plan.steps)]
        assert set(backwards[: backwards.index("crash") + 1]) >= set(STEP_FAULTS)


@pytest.mark.parametrize("scenario", ["control", "refused-binds", "node-flaps"])
def test_a_named_scenario_has_the_same_mix_as_in_the_simulator(scenario):
    assert plan_for(0, scenario).rates == SCENARIOS[scenario]


def test_the_api_server_takes_every_pod_of_many_plans(kube):
    pods = [pod for seed in range(20) for step in plan_for(seed, "everything").steps for pod in step.pods]
    unlike = {json.dumps(pod["spec"]): pod for pod in pods}.values()
    for manifest in plan_for(0, "everything").objects:
        kube.ensure(manifest)

    def try_out(pod):
        return kube.request("POST", POD.path(pod["metadata"]["namespace"]) + "?dryRun=All", pod)

    assert len(kube.each(try_out, unlike)) > 100


def test_the_api_servers_order_shows_a_bind_past_a_limit_unless_its_sender_was_dead(kube):
    partition = read_queue_file(queue_file(queue("a", cpu=2), queue("b"))).partition
    nodes = [manifests.node("n1", cpu=4)]
    with Record(kube) as record:
        for name, cpu in (("ended", 2), ("first", 2), ("over-queue", 1), ("over-node", 2)):
            kube.create(manifests.pod(name, cpu=cpu, queue="root.b" if name == "over-node" else "root.a"))
            kube.bind(name, "n1")
            if name == "ended":
                kube.patch(POD, name, {"status": {"phase": "Succeeded"}}, subresource="status")
        record.catch_up()

    def accused():
        return [each.objects[0] for each in steps.within_limits(record, nodes, partition).violations]

    assert accused() == ["Pod default/over-queue", "Pod default/over-node"]
    record.bound_by_the_dead.add("Pod default/first")
    assert accused() == []
    record.gap = "it was cut"
    assert steps.within_limits(record, nodes, partition).status == "not observable"


def test_the_proxys_record_shows_each_pod_that_the_scheduler_ended(plane, kube):
    kube.create_many(manifests.pod(name) for name in ("deleted", "evicted", "failed", "marked"))
    with FaultProxy(plane) as proxy, Kube(proxy.url, plane.ca_file, plane.token) as scheduler:
        scheduler.delete(POD, "deleted")
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}}
        scheduler.request("POST", POD.path("default", "evicted", "eviction"), eviction)
        scheduler.patch(POD, "failed", {"status": {"phase": "Failed"}}, subresource="status")
        scheduler.patch(POD, "marked", {"status": {"message": "Failed to fit"}}, subresource="status")
        with pytest.raises(KubeError):
            scheduler.delete(POD, "gone-already")

    harmed = [each.objects[0] for each in steps.no_harm(proxy.requests).violations]

    assert harmed == ["Pod default/deleted", "Pod default/evicted", "Pod default/failed"]


def test_a_cluster_that_keeps_changing_fails_to_settle_and_the_culprit_is_named(kube, monkeypatch):
    monkeypatch.setattr(judge, "SETTLE_SECONDS", 1)
    kube.create_many([manifests.node("restless"), manifests.node("calm")])

    class Restless:
        def books(self):
            kube.patch(NODE, "restless", {"metadata": {"labels": {"mood": os.urandom(8).hex()}}})
            return Reported({"queues": []})

    with pytest.raises(judge.UnsettledError) as caught:
        judge.Judge(kube, Restless(), read_queue_file(queue_file(queue("a"))).partition).settle()

    assert [each.objects for each in caught.value.verdict.violations] == [("Node restless",)]


@pytest.mark.parametrize(("state", "drifted"), [("healthy", False), ("after-node-flap", True)])
def test_a_recorded_yunikorn_fails_only_where_its_books_are_wrong(data, state, drifted):
    folder = data / "yunikorn-1.9"
    partition = read_queue_file((folder / "healthy/queues.yaml").read_text()).partition
    objects = json.loads((folder / state / "cluster.json").read_text())["items"]
    reported = Reported(json.loads((folder / state / "statedump.json").read_text()))

    verdicts = judge.Judge(None, None, partition).verdicts(judge.Look(objects, reported))

    failed = {each.oracle for each in verdicts if each.violations}
    assert failed == ({"O7", "queue-totals", "node-totals"} if drifted else set())


def test_a_scheduler_that_drops_a_deleted_nodes_charges_is_caught(forgetful_run):
    process, options = forgetful_run

    status, out, _ = finish(process)

    report = json.loads(out)
    assert status == 1
    assert oracles(report, "failed") >= {"O7", "queue-totals", "user-totals", "node-totals", "cold-rebuild"}
    assert not oracles(report, "failed") & oracles(report, "passed")
    (failure,) = report["failures"]
    assert shlex.split(failure["replay"]) == ["moorage", "chaos", "--seed", "0", *options]
    pod, node = failure["failures"][0]["violations"][0]["objects"]
    assert any(f"{pod}: changed" in line for line in failure["trace"])
    assert any(f"{node}: deleted" in line for line in failure["trace"])


def test_a_default_run_fires_every_fault_and_passes_every_oracle_on_a_cluster_of_its_own(default_run):
    process, listener = default_run

    status, out, err = finish(process)

    report = json.loads(out)
    assert (status, report["failures"]) == (0, [])
    assert {name for name, count in report["faults"].items() if count} == {
        *BIND_FAULTS,
        *STEP_FAULTS,
        *LEADER_FAULTS,
    }
    assert oracles(report, "passed") == set(live.ORACLES)
    assert "stand still" in err
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize(
    ("reservations", "before", "after", "repeated"),
    [
        ([{}], "a", "ab", True),
        ([], "a", "ab", False),
        ([{}], "a", "a", False),
        ([{}], "ac", "ab", False),
        (None, "a", "ab", True),
        (None, "a", "a", False),
    ],
)
def test_a_cold_start_is_repeated_only_if_it_bound_more_pods_while_room_may_have_been_reserved(
    reservations, before, after, repeated
):
    def look(bound):
        pods = [{"metadata": {"uid": uid}, "spec": {"nodeName": "n1" * (uid in bound)}} for uid in "abc"]
        extras = {} if reservations is None else {"moorage": {"reservations": reservations}}
        return judge.Look(pods, Reported({"queues": []} | extras))

    assert look(after).has_filled_reservations_of(look(before)) is repeated
