"""What an oracle is, and what it says."""

from collections.abc import Callable, Iterable
from typing import Generic, Literal, TypeVar

from msgspec import Struct

E = TypeVar("E")


class Violation(Struct, frozen=True):
    message: str
    # Such as `Pod default/etl-0`, `Node n1` or `Queue root.etl`.
    objects: tuple[str, ...] = ()
    # For an allocation: `leaked`, `missing` or `misplaced`.
    kind: str = ""


class NotObservableError(Exception):
    """The evidence cannot show whether the oracle holds, which is not the same as passing."""


class Verdict(Struct, frozen=True):
    oracle: str
    status: Literal["passed", "failed", "not observable"]
    violations: tuple[Violation, ...] = ()
    # Why it is not observable.
    note: str = ""

    @staticmethod
    def of(oracle: str, violations: Iterable[Violation]) -> "Verdict":
        found = tuple(violations)
        return Verdict(oracle, "failed" if found else "passed", found)


class Oracle(Struct, Generic[E], frozen=True):
    name: str
    claim: str
    check: Callable[[E], Iterable[Violation]]

    def judge(self, evidence: E) -> Verdict:
        try:
            return Verdict.of(self.name, self.check(evidence))
        except NotObservableError as error:
            return Verdict(self.name, "not observable", note=str(error))
