"""The scheduler's part in a run: its workload, its own faults, and the evidence for its oracles."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from moorage.lab import manifests
from moorage.lab.chaos import generate, stream
from moorage.lab.chaos.constraints import Constraints
from moorage.lab.chaos.guard import CLAIMS, NO_QUEUE_FILE, Guard
from moorage.lab.chaos.jobs import Jobs
from moorage.lab.chaos.scenarios import CONSTRAINTS
from moorage.lab.chaos.world import STORM_SECONDS, Fault, World
from moorage.lab.oracles import constraints, settled
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.objects import PodTruth
from moorage.lab.oracles.reported import Reported
from moorage.lab.oracles.verdicts import Verdict
from moorage.lab.sim.process import Observer
from moorage.lab.sim.store import StoreError, has_ended, merge
from moorage.lab.sim.streams import decode
from moorage.model.commands import Bind, Command, Json
from moorage.model.events import Event, Synced, Upserted
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.controller import Scheduler
from moorage.web.metrics import SchedulerMetrics
from moorage.web.statedump import state_dump
from moorage.web.views import Views

NAMESPACE = "yunikorn"
_SETTLED = (*settled.ALL, *settled.OF_GANGS)
ORACLES = CLAIMS | stream.CLAIMS | {oracle.name: oracle.claim for oracle in _SETTLED}


class SchedulerSuite(Observer):
    def __init__(self, world: World) -> None:
        self._world = world
        self._random = world.random("scheduler faults")
        self._serial = 0
        self._on_next_bind: list[Callable[[Bind], object]] = []
        batch = world.random("batch")
        # Half the runs have gangs and guarantees, and a smaller share of plain applications.
        self._batch = batch if batch.random() < 0.5 else None
        self._jobs: Jobs | None = None
        self._workload_faults: dict[str, Fault] = {}
        self._populate()
        sizes = world.random("scheduler")
        factory = partial(Scheduler, NAMESPACE, steps=sizes.choice((7, 2000, 2000, 2000)))
        self._process = world.start(factory, slots=sizes.choice((2, 8, 64)))
        self._guard = Guard(world, self._process)
        self._process.observers += [self._guard, self]
        self.faults: dict[str, Fault] = {
            "node-added": self._add_node,
            "node-relabelled": partial(self._edit, "Node", self._relabel),
            "name-reused": partial(self._edit, "Pod", self._reuse_name),
            "pod-edited": partial(self._edit, "Pod", self._touch),
            "pod-resized": partial(self._edit, "Pod", self._resize),
            "rival-scheduler": partial(self._at_next_bind, self._race),
            "application-deleted": partial(self._at_next_bind, self._delete_application),
            "reload": lambda: self._configure(generate.queue_file(self._random, self._batch)),
            "signal-pod-deleted": lambda: self._jobs is not None and self._jobs.delete_signal_pod(),
            "bad-reload": lambda: self._configure("partitions: [{name: default, queues: [{name: a.b}]}]"),
            "namespace-edited": partial(self._edit, "Namespace", self._annotate),
            **self._workload_faults,
        }

    def judge(self) -> Iterator[Verdict]:
        world = self._world
        objects = [
            obj for kind in ("Pod", "Node", "Namespace", *constraints.KINDS) for obj in world.all(kind)
        ]
        warm, cold = self._report(self._process.controller), self._report(self._cold_start())
        evidence = Evidence(objects, warm, self._guard.partition() or NO_QUEUE_FILE, cold)
        return (oracle.judge(evidence) for oracle in _SETTLED)

    def clear(self) -> None:
        if self._jobs is not None:
            self._jobs.stopped = True
        # Signal pods are for the scheduler to remove.
        for pod in self._world.all("Pod"):
            if PodTruth(pod).stand_in != "signal":
                self._world.store.delete(pod)

    def decided(self, commands: list[Command]) -> None:
        bind = next((command for command in commands if isinstance(command, Bind)), None)
        if bind is not None and self._on_next_bind and not self._world.calm:
            self._world.clock.after(self._random.uniform(0, 0.04), partial(self._on_next_bind.pop(0), bind))

    def _populate(self) -> None:
        world, store, random = self._world, self._world.store, self._world.random("workload")
        store.create(manifests.namespace(NAMESPACE))
        for name in generate.NAMESPACES:
            self._annotate(store.create(manifests.namespace(name)))
        if world.scenario == CONSTRAINTS:
            self._workload_faults = Constraints(world).faults
        data = {
            "queues.yaml": generate.queue_file(random, self._batch),
            "health.checkInterval": random.choice(("0s", "20s")),
        }
        store.create(manifests.config_map(CONFIGS, data, namespace=NAMESPACE))
        count = random.randint(1, 3) if self._batch else random.randint(2, 6)
        nodes = [store.create(generate.node(random, f"n{number}")) for number in range(count)]
        if self._batch is not None:
            self._jobs = Jobs(world, [node["metadata"]["name"] for node in nodes])
            if self._batch.random() < 0.25:
                stream.Stream(world, NAMESPACE)
        for number in range(random.randint(5, 12) // (3 if self._batch else 1)):
            pods = list(generate.application(random, f"app{number}"))
            if random.random() < 0.12:
                # It was running under another scheduler, so it has no stamps.
                inherited = {"nodeName": random.choice(nodes)["metadata"]["name"], "schedulingGates": None}
                store.create(merge(pods.pop(0), {"spec": inherited}))
            time = random.choice(
                (0, random.uniform(0, STORM_SECONDS - 10), random.uniform(0, STORM_SECONDS - 10))
            )
            for pod in pods:
                world.clock.after(time, partial(self._submit, pod, random.uniform(0, 9)))
                time += random.choice((0, 0, 0.01, 1.5))

    def _submit(self, manifest: Json, gated_seconds: float = 1) -> None:
        world = self._world
        with suppress(StoreError):
            pod = world.store.create(world.dress(manifest))
            if pod["spec"].get("schedulingGates"):
                world.later(
                    gated_seconds,
                    pod,
                    lambda now: world.store.patch(now, {"spec": {"schedulingGates": None}}),
                )

    def _report(self, scheduler: Scheduler) -> Reported:
        dump = state_dump(scheduler, Views(scheduler, 0), self._world.clock.now)
        return Reported(dump, metrics=SchedulerMetrics(scheduler).collect())

    def _cold_start(self) -> Scheduler:
        """Return a new scheduler that is given the same objects in another order, and may write nothing."""
        scheduler, now = Scheduler(NAMESPACE), self._world.clock.now
        events: list[Event] = [
            Upserted(each.watch, decode(obj, each.watch.kind.struct))
            for each in self._process.streams
            for obj in self._world.all(each.watch.kind.name)
            if each.selects(obj)
        ]
        self._random.shuffle(events)
        for event in events + [Synced(watch) for watch in scheduler.watches]:
            scheduler.observe(event, now)
        while not scheduler.caught_up:
            scheduler.decide(now, 0)
        return scheduler

    def _edit(self, kind: str, edit: Callable[[Json], object]) -> bool:
        objects = [
            obj
            for obj in self._world.all(kind)
            if kind != "Pod" or not (has_ended(obj) or PodTruth(obj).stand_in)
        ]
        if objects:
            edit(self._random.choice(objects))
        return bool(objects)

    def _at_next_bind(self, fault: Callable[[Bind], object]) -> bool:
        self._on_next_bind.append(fault)
        # It counts when it happens.
        return False

    def _add_node(self) -> bool:
        self._serial += 1
        self._world.store.create(generate.node(self._random, f"m{self._serial}"))
        return True

    def _relabel(self, node: Json) -> None:
        other = generate.node(self._random, node["metadata"]["name"])
        self._world.store.patch(node, {"metadata": other["metadata"], "spec": other["spec"]})

    def _reuse_name(self, pod: Json) -> None:
        self._world.store.delete(pod)
        meta = {key: pod["metadata"][key] for key in ("name", "namespace")}
        self._submit(merge(next(generate.application(self._random, meta["name"])), {"metadata": meta}))

    def _touch(self, pod: Json) -> None:
        """A running pod's labels may lie, and a waiting pod's may move it."""
        self._serial += 1
        label = self._random.choice(
            ({"edited": str(self._serial)}, {"queue": "root.b"}, {"applicationId": "moved"})
        )
        self._world.store.patch(pod, {"metadata": {"labels": label}})

    def _resize(self, pod: Json) -> None:
        cores = self._random.choice(("250m", "1", "4"))
        container = merge(pod["spec"]["containers"][0], {"resources": {"requests": {"cpu": cores}}})
        self._world.store.patch(pod, {"spec": {"containers": [container]}})

    def _race(self, bind: Bind) -> None:
        """Another scheduler puts a pod on the node that we have just chosen."""
        self._serial += 1
        self._world.fired["rival-scheduler"] += 1
        rival = generate.rival(self._random, f"rival{self._serial}")
        self._world.store.bind(self._world.store.create(self._world.dress(rival)), bind.node)

    def _delete_application(self, bind: Bind) -> None:
        self._world.fired["application-deleted"] += 1
        prefix, grace = bind.target.name.partition("-")[0] + "-", self._random.choice((0, 30))
        for pod in self._world.all("Pod"):
            if pod["metadata"]["name"].startswith(prefix):
                self._world.store.delete(pod, grace)

    def _configure(self, text: str) -> bool:
        store = self._world.store
        store.patch(store.get("ConfigMap", NAMESPACE, CONFIGS), {"data": {"queues.yaml": text}})
        self._world.trace.note("", "the queue file changes")
        return True

    def _annotate(self, namespace: Json) -> None:
        annotations = generate.namespace_annotations(self._random)
        self._world.store.patch(namespace, {"metadata": {"annotations": annotations}})
