"""What runs come to."""

from collections import Counter
from collections.abc import Iterable
from hashlib import sha256

from msgspec import Struct

from moorage.lab.oracles.verdicts import Verdict


class RunResult(Struct, frozen=True):
    seed: int
    digest: str
    # How often each fault fired.
    faults: dict[str, int]
    failures: list[Verdict]
    # What happened to the objects of the first violation.
    trace: list[str]
    # The oracles that held, and why each of some others could not be judged.
    passed: list[str]
    not_observable: dict[str, str] = {}


class Standing(Struct):
    """One oracle over all runs."""

    claim: str
    passed: int = 0
    failed: int = 0
    not_observable: int = 0
    note: str = ""


class Summary(Struct, frozen=True):
    runs: int
    failed_runs: int
    # Of everything that happened in all of them.
    digest: str
    faults: dict[str, int]
    oracles: dict[str, Standing]
    failures: list[RunResult]


def summarise(results: Iterable[RunResult], claims: dict[str, str]) -> Summary:
    digest, runs, failures = sha256(), 0, []
    faults: Counter[str] = Counter()
    oracles = {name: Standing(claim) for name, claim in claims.items()}
    for result in results:
        runs += 1
        digest.update(result.digest.encode())
        faults.update(result.faults)
        failures += [result] if result.failures else []
        for name in result.passed:
            oracles[name].passed += 1
        for name in {verdict.oracle for verdict in result.failures}:
            oracles[name].failed += 1
        for name, note in result.not_observable.items():
            oracles[name].not_observable += 1
            oracles[name].note = note
    return Summary(runs, len(failures), digest.hexdigest(), dict(sorted(faults.items())), oracles, failures)
