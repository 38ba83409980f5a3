"""The scheduler behind the runtime's own decoding and mirror, with every write granted at once.

Only the scheduler's side is timed, in CPU time, and garbage is collected as in the real process.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from time import perf_counter, thread_time

from benchmarks import listings
from benchmarks.listings import Job
from moorage.lab.sim.clock import EPOCH
from moorage.model.commands import Bind, Json, Notify, Patch, Request
from moorage.model.events import Event, Outcome, Result, Watch
from moorage.model.mirror import Mirror
from moorage.runtime.decoding import Reader
from moorage.runtime.garbage import Pacer
from moorage.runtime.tuning import Tuning
from moorage.scheduler.controller import PODS, Scheduler

_TUNING = Tuning()


class Rig:
    def __init__(self, job_of: Callable[[int], Job]) -> None:
        """Pods go by number, and `job_of` says whose each is."""
        self.scheduler = Scheduler("yunikorn", stopwatch=perf_counter)
        self.now = EPOCH
        self.version = 0
        self.binds = 0
        # The time spent on `events` and in `decide`, and the longest single step.
        self.seconds: Counter[str] = Counter()
        self.longest = 0.0
        self._job_of = job_of
        self._pacer = Pacer()
        self._mirrors = {watch: Mirror(watch) for watch in self.scheduler.watches}
        self._readers = {watch: Reader(watch.kind.struct) for watch in self.scheduler.watches}

    def list(self, watch: Watch, objects: Iterable[bytes]) -> None:
        mirror, reader, rest = self._mirrors[watch], self._readers[watch], iter(objects)
        mirror.begin_list()
        while items := list(islice(rest, _TUNING.page_size)):
            body = listings.page(items)
            with self._step("events"):
                self._observe(event for obj in reader.page(body).items for event in mirror.upsert(obj))
        with self._step("events"):
            self._observe(mirror.end_list())

    def stream(self, watch: Watch, change: bytes, objects: Iterable[bytes]) -> None:
        mirror, reader = self._mirrors[watch], self._readers[watch]
        lines = [listings.line(change, each) for each in objects]
        with self._step("events"):
            for line in lines:
                kind, obj = reader.line(line)
                self._observe(mirror.delete(obj.metadata) if kind == "DELETED" else mirror.upsert(obj))

    def pod(
        self, number: int, node: str = "", stamp: Json | None = None, condition: Json | None = None
    ) -> bytes:
        self.version += 1
        return listings.pod(number, self._job_of(number), self.version, node, stamp or {}, condition)

    def run(self, done: Callable[[], object] = lambda: False) -> None:
        """Decide until `done`, or until nothing is left for now."""
        while True:
            with self._step("decide"):
                commands = self.scheduler.decide(self.now, _TUNING.writes_in_flight)
                wakeup = self.scheduler.next_wakeup()
            requests = [each for each in commands if not isinstance(each, Notify)]
            self._answer(requests)
            if done() or not (requests or (wakeup is not None and wakeup <= self.now)):
                return

    def reset(self) -> None:
        self.seconds.clear()
        self.binds, self.longest = 0, 0.0

    def _answer(self, requests: "list[Request]") -> None:
        outcomes = [Outcome(each, Result.SUCCEEDED, 200) for each in requests]
        with self._step("events"):
            self._observe(outcomes)
        self.stream(
            PODS, b"MODIFIED", [self._changed(each) for each in requests if each.target.kind == PODS.kind]
        )

    def _changed(self, request: Request) -> bytes:
        number = int(request.target.uid[:8], 16)
        if isinstance(request, Bind):
            self.binds += 1
            return self.pod(number, request.node, request.annotations)
        assert isinstance(request, Patch), request
        return self.pod(number, condition=request.body["status"]["conditions"][0])

    def _observe(self, events: Iterable[Event]) -> None:
        count = 0
        for event in events:
            self.scheduler.observe(event, self.now)
            count += 1
        self._pacer.count(count)

    @contextmanager
    def _step(self, kind: str) -> Iterator[None]:
        began = thread_time()
        yield
        seconds = thread_time() - began
        self.seconds[kind] += seconds
        self.longest = max(self.longest, seconds)
