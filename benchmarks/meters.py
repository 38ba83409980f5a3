"""What Linux tells of a process."""

import re
import time
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    """The clock, and the CPU that a process has used since it started."""

    seconds: float
    cpu_seconds: float


def sample(clock: int) -> Sample:
    return Sample(time.monotonic(), time.clock_gettime(clock))


def clock_of(pid: int) -> int:
    """Return the clock for the CPU time of all of its threads, as clock_getcpuclockid(3) names it."""
    return ~pid << 3 | 2


def peak_mib(pid: int | str = "self") -> float:
    return _mib(pid, "VmHWM")


def resident_mib() -> float:
    return _mib("self", "VmRSS")


def _mib(pid: int | str, field: str) -> float:
    (kib,) = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024
