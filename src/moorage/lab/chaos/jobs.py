"""The batch workload: gangs, DaemonSet pods and budgets, and the controllers that make more pods."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from moorage.lab import manifests
from moorage.lab.chaos import generate
from moorage.lab.chaos.world import STORM_SECONDS, World
from moorage.lab.kubelet import RUN_SECONDS
from moorage.lab.oracles.objects import PodTruth, Y
from moorage.lab.sim.store import StoreError, merge
from moorage.model.commands import Json

_QUEUES = ("root.a", "root.b", "root.team.x", "root.team.y")


class Jobs:
    def __init__(self, world: World, nodes: list[str]) -> None:
        self._world = world
        self._random = random = world.random("jobs")
        self._nodes = nodes
        self._serial = 0
        # What each driver creates once it runs, by its name.
        self._executors: dict[str, list[Json]] = {}
        self._templates: dict[str, Json] = {}
        self.stopped = False
        world.store.listeners.append(self._changed)
        makers: list[Callable[[str], object]] = [self._job, self._spark, self._service, self._service]
        for number, make in enumerate(
            makers + random.choices([*makers, self._daemon], k=random.randint(1, 4))
        ):
            world.clock.after(
                random.uniform(0, STORM_SECONDS - 10) * (number != 2), partial(make, f"job{number}")
            )
        if random.random() < 0.3:
            self._inherited("old")

    def delete_signal_pod(self) -> bool:
        signals = [pod for pod in self._world.all("Pod") if PodTruth(pod).stand_in == "signal"]
        if signals:
            self._world.store.delete(self._random.choice(signals))
        return bool(signals)

    def _common(self, app: str) -> dict[str, Any]:
        random = self._random
        return {
            "app": app,
            "namespace": random.choice(generate.NAMESPACES),
            "queue": random.choice(_QUEUES),
            "labels": {Y + "username": random.choice(("ann", "bob"))},
            **({"priority": random.choice((-10, 10))} if random.random() < 0.25 else {}),
            **({"preemptionPolicy": "Never"} if random.random() < 0.1 else {}),
        }

    def _group(self, name: str, members: int) -> Json:
        random = self._random
        selector: Json = {"nodeSelector": {"zone": random.choice("ab")}} if random.random() < 0.2 else {}
        return manifests.task_group(name, members, cpu=random.choice(("500m", "1", "1", "2")), **selector)

    def _declaration(self, *groups: Json, member_of: str) -> dict[str, str]:
        style, timeout = self._random.choice(("Soft", "Hard")), self._random.choice((0, 0, 6, 20, 45))
        return manifests.gang(*groups, member_of=member_of, style=style, timeout=timeout)

    def _member(self, name: str, group: Json, annotations: dict[str, str], common: dict[str, Any]) -> Json:
        random = self._random
        cpu = "3" if random.random() < 0.03 else group["minResource"]["cpu"]
        seconds = {RUN_SECONDS: str(random.randint(1, 25))} if random.random() < 0.6 else {}
        selector = {key: group[key] for key in ("nodeSelector",) if key in group}
        return manifests.pod(name, cpu=cpu, annotations=annotations | seconds, **selector, **common)

    def _job(self, app: str) -> None:
        """Every pod declares the gang."""
        random, common = self._random, self._common(app)
        group = self._group("workers", random.randint(2, 4))
        annotations, time = self._declaration(group, member_of="workers"), 0.0
        for number in range(group["minMember"] + random.choice((0, 0, 0, -1, 2))):
            pod = self._member(f"{app}-{number}", group, annotations, common)
            self._world.clock.after(time, partial(self._create, pod))
            time += random.choice((0, 0, 0.01, 1.5))

    def _spark(self, app: str, **more: Any) -> tuple[Json, list[Json]]:
        random, common = self._random, self._common(app)
        own, executors = self._group("driver", 1), self._group("executors", random.randint(1, 4))
        groups = [own, executors] if random.random() < 0.8 else [executors]
        annotations = self._declaration(*groups, member_of="driver" * (own in groups))
        self._executors[f"{app}-driver"] = [
            self._member(f"{app}-{number}", executors, manifests.gang(member_of="executors"), common)
            for number in range(executors["minMember"] + random.choice((0, 0, -1, -1, 1)))
        ]
        driver = self._member(f"{app}-driver", own, annotations, common | more)
        self._create(driver)
        return driver, groups

    def _inherited(self, app: str) -> None:
        """A gang that YuniKorn left with placeholders, and perhaps with its driver running."""
        random = self._random
        driver, groups = self._spark(app, **({"node": self._nodes[0]} if random.random() < 0.4 else {}))
        for group in groups:
            for number in range(group["minMember"]):
                marks = {f"internal.{Y}placeholder": "true", Y + "task-group-name": group["name"]}
                placeholder = manifests.pod(
                    f"tg-{app}-{group['name']}-{number}",
                    namespace=driver["metadata"]["namespace"],
                    app=app,
                    cpu=group["minResource"]["cpu"],
                    annotations=marks,
                    node=random.choice(self._nodes) if random.random() < 0.85 else "",
                    terminationGracePeriodSeconds=0,
                )
                self._create(placeholder)

    def _service(self, app: str) -> None:
        """Its pods never finish, and each that is evicted is replaced, even once the faults have stopped."""
        random, common = self._random, self._common(app)
        annotations = {Y + "allow-preemption": "false"} if random.random() < 0.2 else {}
        pod = manifests.pod(app, cpu=random.choice(("1", "1", "2")), annotations=annotations, **common)
        self._templates[app] = pod
        for _ in range(random.randint(2, 6)):
            self._replicate(app)
        if random.random() < 0.3:
            meta = {"name": app, "namespace": common["namespace"]}
            spec = {"selector": {"matchLabels": {"applicationId": app}}}
            status = {"disruptionsAllowed": random.randint(0, 1)}
            self._create({"kind": "PodDisruptionBudget", "metadata": meta, "spec": spec, "status": status})

    def _daemon(self, app: str) -> None:
        pin = {"key": "metadata.name", "operator": "In", "values": [self._random.choice(self._nodes)]}
        required = {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchFields": [pin]}]}
        }
        pod = manifests.pod(f"{app}-0", affinity={"nodeAffinity": required}, **self._common(app))
        self._create(merge(pod, {"metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": app}]}}))

    def _replicate(self, app: str) -> None:
        self._serial += 1
        self._create(merge(self._templates[app], {"metadata": {"name": f"{app}-r{self._serial}"}}))

    def _create(self, manifest: Json) -> None:
        with suppress(StoreError):
            if not self.stopped:
                self._world.store.create(
                    self._world.dress(manifest) if manifest["kind"] == "Pod" else manifest
                )

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind != "Pod" or new is None:
            return
        world, name = self._world, new["metadata"]["name"]
        if new["status"]["phase"] == "Running":
            for pod in self._executors.pop(name, ()):
                world.clock.after(self._random.uniform(0, 4), partial(self._create, pod))
        began = "deletionTimestamp" in new["metadata"] and "deletionTimestamp" not in (old or new)["metadata"]
        if began and PodTruth(new).condition("DisruptionTarget").get("status") == "True":
            world.fired["eviction"] += 1
            if (app := name.partition("-")[0]) in self._templates:
                world.clock.after(self._random.choice((0, 0.5)), partial(self._replicate, app))
