"""One scheduler draining one backlog."""

from dataclasses import dataclass

from benchmarks.meters import peak_mib
from benchmarks.schedulers import Scheduler
from benchmarks.stage import staged
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Result:
    bound: int
    seconds: float
    pods_per_second: float
    cpu_ms_per_pod: float
    startup_seconds: float
    startup_cpu_seconds: float
    peak_mib: float
    violations: list[str]
    reservations: int | None = 0


def drain(workload: Workload, scheduler: Scheduler, quiet_seconds: float) -> Result:
    with staged(workload, scheduler, quiet_seconds) as stage:
        stage.await_binds(len(workload.pods))
        peak, binds = peak_mib(stage.process.pid), [each for each, _ in stage.binds]
        if len(binds) < 2:
            raise stage.process.failure(f"bound {len(binds)} of {len(workload.pods)} pods, too few to time")
        found = stage.finish(len(workload.pods), len(binds))
    first, last, intervals = binds[0], binds[-1], len(binds) - 1
    return Result(
        bound=len(binds),
        seconds=last.seconds - first.seconds,
        pods_per_second=intervals / (last.seconds - first.seconds),
        cpu_ms_per_pod=1000 * (last.cpu_seconds - first.cpu_seconds) / intervals,
        startup_seconds=first.seconds - stage.started,
        startup_cpu_seconds=first.cpu_seconds,
        peak_mib=peak,
        violations=found,
        reservations=None if stage.reservations is None else len(stage.reservations),
    )
