"""Waits for a live cluster to settle, and judges it through the scheduler's REST API."""

import time
from collections.abc import Callable, Iterator

from msgspec import Struct

from moorage.lab.chaos.live.pair import Pair
from moorage.lab.chaos.live.subject import Subject
from moorage.lab.kube import Kube
from moorage.lab.oracles import settled, totals, waiting
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.reported import Reported
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.model.backoff import LONGEST_SECONDS
from moorage.model.commands import Json
from moorage.model.kinds import NAMESPACE, NODE, POD
from moorage.scheduler.config.schema import Partition

SETTLES = "settles"
WINDOW_SECONDS = LONGEST_SECONDS + 1
SETTLE_SECONDS = 90.0
# Books that are right already need not be watched for a whole window.
_BRIEF_WINDOW_SECONDS = 1.0
_POLL_SECONDS = 0.25
_MOORAGE_ONLY = {
    waiting.MARKS.name: "only Moorage withdraws an Unschedulable mark",
    waiting.PROGRESS.name: "another scheduler may hold a pod back by its own rules, such as a reservation",
}


class Look(Struct, frozen=True):
    objects: list[Json]
    reported: Reported

    def state(self) -> dict[tuple[str, str], object]:
        """Return all that must stand still, under its source and the name of its object."""
        state: dict[tuple[str, str], object] = {
            ("in the books", name): fact for name, fact in self.reported.books().items()
        }
        for obj in self.objects:
            meta = obj["metadata"]
            name = "/".join(filter(None, (meta.get("namespace"), meta["name"])))
            state["in the cluster", f"{obj['kind']} {name}"] = meta["resourceVersion"]
        return state

    def has_filled_reservations_of(self, warm: "Look") -> bool:
        """A restart forgets a pod's reservation, so the new process may rightly bind others in its room.

        Only Moorage lists all of its reservations, so another scheduler is taken to have had one.
        """
        reserved = bool(warm.reported.reservations) or not warm.reported.is_moorage
        return reserved and self._bound() > warm._bound()

    def _bound(self) -> set[str]:
        return {obj["metadata"]["uid"] for obj in self.objects if obj.get("spec", {}).get("nodeName")}


class UnsettledError(Exception):
    def __init__(self, moving: list[tuple[str, str]]) -> None:
        self.verdict = Verdict.of(
            SETTLES,
            (
                Violation(f"{name} still changes {where} after {SETTLE_SECONDS:.0f} s", (name,))
                for where, name in moving
            ),
        )


class Judge:
    def __init__(self, kube: Kube, subject: Subject | Pair, partition: Partition) -> None:
        self._kube = kube
        self._subject = subject
        self._partition = partition

    def settle(self, right: Callable[[Look], bool] = lambda look: False) -> Look:
        """Return the cluster and the books once they stand still, or raise UnsettledError."""
        look = self._look()
        state, began = look.state(), time.monotonic()
        changed_at = began
        while True:
            time.sleep(_POLL_SECONDS)
            look, before, now = self._look(), state, time.monotonic()
            state = look.state()
            if state != before:
                changed_at = now
                if now - began > SETTLE_SECONDS:
                    raise UnsettledError([key for key in before | state if before.get(key) != state.get(key)])
            elif now - changed_at > WINDOW_SECONDS or (
                now - changed_at > _BRIEF_WINDOW_SECONDS and right(look)
            ):
                return look

    def verdicts(self, look: Look) -> Iterator[Verdict]:
        """Judge by every oracle that needs no restart."""
        evidence = Evidence(look.objects, look.reported, self._partition)
        for oracle in settled.ALL:
            if oracle.name in _MOORAGE_ONLY and not look.reported.is_moorage:
                yield Verdict(oracle.name, "not observable", note=_MOORAGE_ONLY[oracle.name])
            elif oracle is not totals.COLD_REBUILD:
                yield oracle.judge(evidence)

    def rebuilt(self, warm: Look, cold: Look) -> Verdict:
        return totals.COLD_REBUILD.judge(Evidence(warm.objects, warm.reported, rebuilt=cold.reported))

    def _look(self) -> Look:
        objects = [
            obj | {"kind": kind.name} for kind in (POD, NODE, NAMESPACE) for obj in self._kube.list(kind)
        ]
        reported = self._subject.books()
        if not reported.is_moorage:
            # YuniKorn keeps an unused dynamic queue for up to 40 s, and a restart forgets it.
            reported.queues = {
                path: queue
                for path, queue in reported.queues.items()
                if path in self._partition.queues or queue.allocated or queue.pending
            }
        return Look(objects, reported)
