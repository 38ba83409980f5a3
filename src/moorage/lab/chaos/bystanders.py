"""The rest of a cluster, as far as it changes pods: kubelets and the garbage collectors."""

from collections import Counter
from collections.abc import Callable

from moorage.lab.chaos.world import World
from moorage.lab.kubelet import RUN_SECONDS
from moorage.lab.oracles.objects import Amounts, NodeTruth, PodTruth
from moorage.lab.sim.store import has_ended, timestamp
from moorage.model.commands import Json

POD_GC_SECONDS = 40.0


class Bystanders:
    """They act on the store directly: their own faults are not what is under test."""

    def __init__(self, world: World, start: Callable[[Json], None] | None = None) -> None:
        """`start` is given each pod that its kubelet admits. By default such a pod is just `Running`."""
        self._world = world
        self._start = start or self._run
        self._random = world.random("bystanders")
        self._kubelets_reject = self._random.random() < 0.5
        world.store.listeners.append(self._changed)

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        world, random = self._world, self._random
        if kind == "Node" and old is not None and new is None:
            world.clock.after(POD_GC_SECONDS, lambda: self._collect_orphans(old["metadata"]["name"]))
        if kind != "Pod" or new is None or not new["spec"].get("nodeName"):
            return
        if old is None or not old["spec"].get("nodeName"):
            world.later(random.uniform(0.01, 1), new, self._admit)
        if "deletionTimestamp" in new["metadata"] and "deletionTimestamp" not in (old or new)["metadata"]:
            grace = new["metadata"]["deletionGracePeriodSeconds"]
            world.later(random.uniform(0.1, min(grace, 8)), new, world.store.delete)

    def _admit(self, pod: Json) -> None:
        world, name = self._world, pod["spec"]["nodeName"]
        node = world.store.objects("Node").get(("", name))
        if has_ended(pod):
            return
        if node is None:
            world.clock.after(POD_GC_SECONDS, lambda: self._collect_orphans(name))
            world.later(7, pod, self._admit)
        elif self._kubelets_reject and self._overfills(pod, node):
            world.fired["kubelet-rejection"] += 1
            world.store.patch(pod, {"status": {"phase": "Failed", "reason": "OutOfcpu"}}, "status")
        else:
            self._start(pod)
            if seconds := pod["metadata"].get("annotations", {}).get(RUN_SECONDS):
                world.later(float(seconds), pod, self._finish)

    def _run(self, pod: Json) -> None:
        running = {"phase": "Running", "startTime": timestamp(self._world.clock.now)}
        self._world.store.patch(pod, {"status": running}, "status")

    def _overfills(self, pod: Json, node: Json) -> bool:
        used: Amounts = Counter()
        for each in self._world.all("Pod"):
            if each is pod or (
                each["spec"].get("nodeName") == pod["spec"]["nodeName"]
                and each["status"]["phase"] == "Running"
            ):
                used.update(PodTruth(each).request)
        return used["vcore"] > NodeTruth(node).capacity["vcore"]

    def _finish(self, pod: Json) -> None:
        if not self._world.calm:
            phase = self._random.choice(("Succeeded", "Succeeded", "Failed"))
            self._world.store.patch(pod, {"status": {"phase": phase}}, "status")

    def _collect_orphans(self, node: str) -> None:
        store = self._world.store
        if ("", node) not in store.objects("Node"):
            for pod in self._world.all("Pod"):
                if pod["spec"].get("nodeName") == node:
                    store.delete(pod)
