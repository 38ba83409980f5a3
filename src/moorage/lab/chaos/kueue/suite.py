"""The two controllers of `moorage run kueue`, their workload and their own faults."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from random import Random

from moorage.kueue.controller import Admission
from moorage.kueue.jobs.controller import Jobs
from moorage.kueue.settings import Settings
from moorage.lab import kueue_manifests as k
from moorage.lab import manifests
from moorage.lab.chaos.kueue import generate, guard
from moorage.lab.chaos.kueue.others import Others
from moorage.lab.chaos.world import STORM_SECONDS, Fault, World
from moorage.lab.oracles import admission
from moorage.lab.oracles.cohorts import Cohorts, is_true
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.jobs import JobController
from moorage.lab.sim.store import StoreError
from moorage.lab.sim.streams import decode
from moorage.model.commands import Json
from moorage.model.events import Event, Synced, Upserted
from moorage.model.kueue import GROUP, KINDS
from moorage.model.patches import difference

_REBUILD = "cold-rebuild"
ORACLES = (
    guard.CLAIMS
    | {oracle.name: oracle.claim for oracle in admission.ALL}
    | {_REBUILD: "the books equal those of a cold start"}
)


class KueueSuite:
    def __init__(self, world: World, settings: Callable[[Random], Settings] = generate.settings) -> None:
        self._world = world
        self._random = random = world.random("kueue")
        self._settings = settings(random)
        self._others = Others(world)
        self._jobs = JobController(world.store, world.clock, 0.5, random.choice((0.1, 4)))
        self._populate()
        slots = random.choice((2, 8, 64))
        self._admission = world.start(
            partial(Admission, self._settings, random.choice((5, 1500, 1500))), slots
        )
        for process in (self._admission, world.start(partial(Jobs, self._settings), slots)):
            process.observers.append(guard.Guard(world, process))
        self.faults: dict[str, Fault] = {
            "quota-edited": partial(
                self._edit, "ClusterQueue", partial(self._respecify, generate.cluster_queue)
            ),
            "cohort-edited": partial(self._edit, "Cohort", partial(self._respecify, generate.cohort)),
            "queue-stopped": lambda: self._edit(random.choice(("ClusterQueue", "LocalQueue")), self._stop),
            "queue-deleted": lambda: self._edit(
                random.choice(("ClusterQueue", "LocalQueue")), self._recreate
            ),
            "job-deleted": partial(self._edit, "Job", self._recreate),
            "job-moved": partial(self._edit, "Job", self._move),
            "job-resized": partial(self._edit, "Job", self._resize),
            "pods-unready": partial(self._edit, "Job", self._stall),
            "workload-deleted": partial(self._edit, "Workload", world.store.delete),
            "workload-deactivated": partial(self._edit, "Workload", self._deactivate),
            "workload-edited": partial(self._edit, "Workload", self._annotate),
        }

    def judge(self) -> Iterator[Verdict]:
        cluster = Cohorts(
            obj for kind in (*(each.name for each in KINDS), "Job") for obj in self._world.all(kind)
        )
        yield from (oracle.judge(cluster) for oracle in admission.ALL)
        warm, cold = self._admission.controller.books.ledger.charges, self._cold_start().books.ledger.charges
        different = sorted(uid for uid in warm | cold if warm.get(uid) != cold.get(uid))
        yield Verdict.of(
            _REBUILD,
            (
                Violation(f"{uid} has {warm.get(uid)}, but {cold.get(uid)} after a cold start")
                for uid in different
            ),
        )

    def clear(self) -> None:
        for job in self._world.all("Job"):
            self._world.store.delete(job)
        for workload in self._world.all("Workload"):
            if not workload["metadata"].get("ownerReferences"):
                self._world.store.delete(workload)

    def _populate(self) -> None:
        world, random, create = self._world, self._random, self._world.store.create
        create(manifests.namespace("default"))
        self._others.set_condition(create(k.admission_check(generate.CHECK)), "Active", "Active")
        for name in generate.FLAVORS:
            create(k.flavor(name, nodeLabels={"pool": name}))
        for name, value in generate.PRIORITIES.items():
            create(k.priority_class(name, value))
        for name in generate.COHORTS:
            create(generate.cohort(random, name))
        for name in generate.QUEUES:
            create(generate.cluster_queue(random, name))
            create(k.local_queue(name))
        for number in range(random.randint(6, 14)):
            make = generate.job if random.random() < 0.65 else generate.workload
            time = random.choice(
                (0, random.uniform(0, STORM_SECONDS - 10), random.uniform(0, STORM_SECONDS - 10))
            )
            world.clock.after(time, partial(self._submit, make(random, f"job{number}")))

    def _submit(self, manifest: Json) -> None:
        with suppress(StoreError):
            obj = self._world.store.create(manifest)
            for _ in range(self._random.choice((0, 1, 3)) if obj["kind"] in ("Job", "Workload") else 0):
                self._world.later(self._random.uniform(1, 30), obj, self._progress)

    def _progress(self, obj: Json) -> None:
        if self._world.calm:
            return
        if obj["kind"] == "Job" and self._random.random() < 0.1:
            self._jobs.fail(obj)
        elif obj["kind"] == "Job":
            self._jobs.succeed(obj, self._random.choice((None, 1)))
        elif is_true(obj, "Admitted"):
            self._others.set_condition(obj, "Finished", "Succeeded")

    def _cold_start(self) -> Admission:
        """Return a new controller that is given the same objects in another order, and may write nothing."""
        controller, now = Admission(self._settings), self._world.clock.now
        events: list[Event] = [
            Upserted(watch, decode(obj, watch.kind.struct))
            for watch in controller.watches
            for obj in self._world.all(watch.kind.name)
        ]
        self._random.shuffle(events)
        for event in events + [Synced(watch) for watch in controller.watches]:
            controller.observe(event, now)
        while not controller.caught_up:
            controller.decide(now, 0)
        return controller

    def _edit(self, kind: str, edit: Callable[[Json], object]) -> bool:
        objects = self._world.all(kind)
        if objects:
            edit(self._random.choice(objects))
        return bool(objects)

    def _undo_later(self, obj: Json, body: Json) -> None:
        if self._random.random() < 0.85:
            self._world.later(
                self._random.uniform(0, 10), obj, lambda now: self._world.store.patch(now, body)
            )

    def _respecify(self, make: Callable[..., Json], obj: Json) -> None:
        spec = make(self._random, obj["metadata"]["name"])["spec"]
        self._world.store.patch(obj, {"spec": difference(obj["spec"], spec)})

    def _stop(self, queue: Json) -> None:
        self._world.store.patch(
            queue, {"spec": {"stopPolicy": self._random.choice(("Hold", "HoldAndDrain"))}}
        )
        self._undo_later(queue, {"spec": {"stopPolicy": "None"}})

    def _recreate(self, obj: Json) -> None:
        self._world.store.delete(obj)
        name = obj["metadata"]["name"]
        meta = {key: value for key, value in obj["metadata"].items() if key in ("name", "namespace")}
        again = {key: obj[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": meta}
        manifest = generate.job(self._random, name) if obj["kind"] == "Job" else again
        self._world.clock.after(self._random.choice((0, 0.02, 5)), partial(self._submit, manifest))

    def _move(self, job: Json) -> None:
        label = {f"{GROUP}/queue-name": self._random.choice(generate.QUEUES)}
        self._world.store.patch(job, {"metadata": {"labels": label}})

    def _resize(self, job: Json) -> None:
        self._world.store.patch(job, {"spec": {"parallelism": self._random.randint(1, 4)}})

    def _stall(self, job: Json) -> None:
        def set_ready(ready: bool) -> None:
            (self._jobs.unready.discard if ready else self._jobs.unready.add)(job["metadata"]["name"])
            for each in self._world.all("Job"):
                self._jobs.sync(each)

        set_ready(False)
        self._world.clock.after(self._random.uniform(1, 20), partial(set_ready, True))

    def _deactivate(self, workload: Json) -> None:
        self._world.store.patch(workload, {"spec": {"active": False}})
        self._undo_later(workload, {"spec": {"active": True}})

    def _annotate(self, workload: Json) -> None:
        """Any edit makes a write of ours that is under way conflict."""
        self._world.store.patch(
            workload, {"metadata": {"annotations": {"edited": str(self._world.clock.now)}}}
        )
