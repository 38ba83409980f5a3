"""Each benchmark runs at a tiny size, so that none rots. No figure is judged."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks import scale, steady
from benchmarks.drain import drain
from benchmarks.large import Size
from benchmarks.schedulers import BINDINGS, MOORAGE
from benchmarks.workloads import uniform


def run(*arguments):
    command = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_moorage_kube_scheduler_and_a_peer_drain_a_slice_of_the_trace_and_pass_the_checks(data):
    peer = f"{sys.executable} -m moorage run scheduler --kubeconfig {{kubeconfig}} --listen {{listen}}"

    done = run("--workload=trace", "--scale=0.02", "--quiet-seconds=5", "--peer-command", peer)

    assert done.returncode == 0, done.stdout + done.stderr
    rows = re.findall(r"^\| (\S+) +\| (\d+) .* passed", done.stdout, re.MULTILINE)
    assert [name for name, _ in rows] == ["Moorage", "kube-scheduler", "peer"]
    assert all(80 < int(bound) < 163 for _, bound in rows)


def test_a_peer_that_cannot_be_run_is_refused_before_anything_starts():
    done = run("--peer-command", "no-such-scheduler --flag")

    assert (done.returncode, done.stdout) == (2, "")
    assert "there is no program 'no-such-scheduler'" in done.stderr


def test_the_bare_loop_binds_every_pod():
    result = drain(uniform(0.02), BINDINGS, quiet_seconds=10)

    assert (result.bound, result.violations) == (100, [])


def test_each_pod_of_a_stream_is_timed():
    result = steady.stream(MOORAGE, 0.02, quiet_seconds=10)

    assert (result.pods, result.violations) == (40, [])


def test_a_scheduler_whose_pods_are_all_blocked_writes_nothing_but_its_lease():
    result = steady.idle(0.02, quiet_seconds=4)

    assert (result.pods, result.writes, result.violations) == (200, 0, [])


def test_every_case_of_the_scheduler_alone_runs_to_its_end():
    figures = {name: case(Size().times(0.002)) for name, case in scale.CASES.items()}

    assert all(value > 0 for each in figures.values() for name, value in each.items() if "Bytes" not in name)
    assert "MiB after 100% of the pods" in figures["churning"]
