"""Spark's users: they submit resources, their programs end, and they meddle."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from moorage.lab.chaos.kueue.generate import PRIORITIES
from moorage.lab.chaos.spark import generate
from moorage.lab.chaos.world import STORM_SECONDS, Fault, World
from moorage.lab.oracles.spark.objects import KINDS, role_of
from moorage.lab.sim.kubelet import Kubelet
from moorage.lab.sim.process import Observer
from moorage.lab.sim.spark import SparkDrivers
from moorage.lab.sim.store import StoreError
from moorage.model.commands import Command, Create, Json
from moorage.model.kueue import PRIORITY_LABEL, QUEUE_LABEL

# Does something to one resource, and says whether it could.
Meddling = Callable[[Json], object]


class Users(Observer):
    """Half of their meddling waits for a resource that is being launched, where the narrow windows are."""

    def __init__(self, world: World, kubelet: Kubelet, drivers: SparkDrivers, *, suspendable: bool) -> None:
        self._world = world
        self._kubelet = kubelet
        self._drivers = drivers
        self._suspendable = suspendable
        self._random = random = world.random("spark users")
        self._at_launch: list[Callable[[Json], None]] = []
        world.store.listeners.append(self._changed)
        makers = [generate.application] * random.randint(3, 5) + [generate.cluster] * random.randint(1, 2)
        for number, make in enumerate(makers):
            time = random.uniform(0, random.choice((1, 20, STORM_SECONDS - 10)))
            world.clock.after(time, partial(self._submit, make(random, f"spark{number}")))
        meddlings: dict[str, Meddling] = {
            "queue-moved": lambda it: self._label(it, QUEUE_LABEL, random.choice(generate.QUEUES)),
            "queue-removed": lambda it: self._label(it, QUEUE_LABEL, None),
            "priority-edited": lambda it: self._label(it, PRIORITY_LABEL, random.choice([*PRIORITIES, None])),
            "spec-edited": self._respecify,
            "suspended": self._suspend,
            "driver-deleted": partial(self._delete_part, ("driver", "master", "worker"), owner=KINDS),
            "executor-deleted": partial(
                self._delete_part, ("executor", "worker"), owner=("Pod", "StatefulSet")
            ),
            "application-recreated": self._recreate,
        }
        self.faults: dict[str, Fault] = {
            name: partial(self._meddle, name, it) for name, it in meddlings.items()
        }

    def resources(self) -> list[Json]:
        return [each for kind in KINDS for each in self._world.all(kind)]

    def decided(self, commands: list[Command]) -> None:
        for command in commands:
            if self._at_launch and isinstance(command, Create) and self._random.random() < 0.2:
                name = command.target.name
                for resource in (it for it in self.resources() if it["metadata"]["name"] in name):
                    delay = self._random.uniform(0, self._random.choice((0.05, 0.5, 3)))
                    self._world.later(delay, resource, self._at_launch.pop(0))

    def _meddle(self, name: str, meddling: Meddling) -> bool:
        def act(resource: Json) -> None:
            if not self._world.calm and meddling(resource):
                self._world.fired[name] += 1

        if self._random.random() < 0.5:
            self._at_launch.append(act)
        elif resources := self.resources():
            act(self._random.choice(resources))
        # It counts when it happens.
        return False

    def _submit(self, manifest: Json) -> None:
        manifest["spec"] |= {"suspend": False} if self._suspendable else {}
        with suppress(StoreError):
            self._world.store.create(manifest)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind != "Pod" or old is None or new is None or role_of(new) != "driver":
            return
        if old["status"]["phase"] != new["status"]["phase"] == "Running":
            for action in (self._scale, self._scale, self._end):
                self._world.later(self._random.uniform(0, self._random.choice((3, 30, 30))), new, action)

    def _scale(self, driver: Json) -> None:
        if not self._world.calm:
            self._drivers.scale(driver, self._random.randint(0, 3))

    def _end(self, driver: Json) -> None:
        if not self._world.calm:
            self._kubelet.exit(
                driver, *self._random.choice(((0, None), (0, None), (1, None), (137, "Evicted")))
            )

    def _label(self, resource: Json, key: str, value: str | None) -> bool:
        return self._world.store.patch(resource, {"metadata": {"labels": {key: value}}}) is not resource

    def _respecify(self, resource: Json) -> bool:
        random, is_cluster = self._random, resource["kind"] == "SparkCluster"
        spec = (
            {"workerSpec": generate.worker_spec(random)}
            if is_cluster
            else {"sparkConf": generate.executor_size(random)}
        )
        return self._world.store.patch(resource, {"spec": spec}) is not resource

    def _suspend(self, resource: Json) -> bool:
        store = self._world.store
        if self._suspendable:
            store.patch(resource, {"spec": {"suspend": True}})
            if (seconds := self._random.choice((0.05, 1, 5, 10, None))) is not None:
                self._world.later(seconds, resource, lambda it: store.patch(it, {"spec": {"suspend": False}}))
        return self._suspendable

    def _delete_part(self, roles: tuple[str, ...], resource: Json, owner: tuple[str, ...]) -> bool:
        parts = [
            each
            for each in self._world.all("Pod") + self._world.all("StatefulSet")
            if role_of(each) in roles
            and each["metadata"]["name"].startswith(resource["metadata"]["name"])
            and each["metadata"]["ownerReferences"][0]["kind"] in owner
        ]
        if parts:
            self._world.store.delete(self._random.choice(parts), self._random.choice((0, None)))
        return bool(parts)

    def _recreate(self, resource: Json) -> bool:
        self._world.store.delete(resource)
        make = generate.cluster if resource["kind"] == "SparkCluster" else generate.application
        manifest = make(self._random, resource["metadata"]["name"])
        self._world.clock.after(self._random.choice((0, 0.02, 5)), partial(self._submit, manifest))
        return True
