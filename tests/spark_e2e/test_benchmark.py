import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.spark import violations
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.model.kueue import WORKLOAD
from moorage.spark.api import APPLICATION
from moorage.spark.blueprint import NETWORK_POLICY, SERVICE
from tests.spark.scene import Scene


@pytest.mark.parametrize(
    ("count", "without", "expected"),
    [
        (1, None, "the driver of pi lacks its flavor"),
        (2, None, "there are 1 applications, not 2"),
        (1, SERVICE, "application pi has not started with all its objects"),
        (1, POD, "application pi has not started with all its objects"),
    ],
)
def test_the_checks_find_each_kind_of_fault(count, without, expected):
    scene = Scene().app(queue="main").admit()
    kinds = (APPLICATION, WORKLOAD, POD, SERVICE, NETWORK_POLICY, CONFIG_MAP)
    objects = {kind: scene.all(kind.name) for kind in kinds if kind != without}

    assert violations(objects, count, queued=True)[0].startswith(expected)


def test_the_benchmark_runs_at_a_tiny_scale():
    command = [sys.executable, "-m", "benchmarks.spark", "--scale", "0.01"]

    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)

    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"\| (\w[\w ]*\w) +\| 10 .* passed", done.stdout) == ["Moorage", "bare loop"] * 2
    assert "spark-submit" in done.stdout
