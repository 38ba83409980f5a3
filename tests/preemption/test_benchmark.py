import subprocess
import sys
from pathlib import Path


def test_the_benchmark_finds_victims_for_each_pod_and_gang_and_none_where_it_should_fail():
    command = [sys.executable, "-m", "benchmarks.victims", "--nodes=20", "--preemptors=3"]

    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split("|") for line in done.stdout.splitlines() if line.startswith("| ")][1:]
    assert [int(row[3]) > 0 for row in rows] == [True, True, False, False, True]
