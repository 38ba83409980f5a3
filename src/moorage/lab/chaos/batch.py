"""Many seeds, on several cores, with results in the order of their seeds."""

import signal
from collections.abc import Iterator
from functools import partial
from multiprocessing import get_context

from moorage.lab.chaos.results import RunResult
from moorage.lab.chaos.run import run

# Fewer runs than this take less time than a process takes to start.
_RUNS_PER_PROCESS = 20


def run_all(seeds: range, scenario: str, jobs: int) -> Iterator[RunResult]:
    play = partial(run, scenario=scenario)
    processes = min(jobs, len(seeds) // _RUNS_PER_PROCESS)
    if processes < 2:
        yield from map(play, seeds)
        return
    # Ctrl-C is for the parent, which then ends the others.
    with get_context("spawn").Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(play, seeds, chunksize=4)
