import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.admission import violations
from moorage.lab import kueue_manifests as make
from tests.kueue_e2e.harness import true

QUEUE = make.cluster_queue("q", make.group(default={"cpu": 1, "memory": "4Gi"}))


def admitted(name, cpu="1"):
    usage = {"cpu": cpu, "memory": "2Gi"}
    given = {"flavors": dict.fromkeys(usage, "default"), "resourceUsage": usage}
    status = {
        "admission": {"clusterQueue": "q", "podSetAssignments": [given]},
        "conditions": [true("QuotaReserved", "QuotaReserved"), true("Admitted", "Admitted")],
    }
    return make.workload(name, "q") | {"status": status}


@pytest.mark.parametrize(
    ("workloads", "count", "expected"),
    [
        ([admitted("a")], 1, []),
        ([admitted("a")], 2, ["there are 1 Workloads, not 2"]),
        ([make.workload("a", "q")], 1, ["Workload a is not admitted"]),
        ([admitted("a", cpu="500m")], 1, ["Workload a has the wrong admission"]),
        ([admitted("a"), admitted("b")], 2, ["ClusterQueue q is over its quota in flavor default for cpu"]),
    ],
)
def test_the_checks_find_each_kind_of_fault_and_no_other(workloads, count, expected):
    assert [each.partition(":")[0] for each in violations([QUEUE], workloads, count)] == expected


def test_the_benchmark_runs_at_a_tiny_scale():
    command = [sys.executable, "-m", "benchmarks.admission", "--scale", "0.01"]

    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)

    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"\| (\w[\w ]*\w) +\| 20 .* passed", done.stdout) == ["Moorage", "bare loop"]
    assert "of the bare loop's rate" in done.stdout
