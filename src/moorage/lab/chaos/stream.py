"""A steady stream of small pods on a node of their own, and one large pod or gang that must get through."""

from typing import Any

from moorage.lab import manifests
from moorage.lab.chaos.world import STORM_SECONDS, World
from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.store import has_ended
from moorage.model.commands import Json

STARVATION = "starvation"
CLAIMS = {STARVATION: "under a steady stream of small pods, a large pod or gang starts in bounded time"}
QUEUE = "stream"
# From the end of the faults. A reservation comes within a minute, and the small pods are short.
BOUND_SECONDS = 150.0
_CORES = 4


class Stream:
    def __init__(self, world: World, namespace: str) -> None:
        self._world = world
        self._random = random = world.random("stream")
        self._serial = 0
        self._deadline = world.clock.now + STORM_SECONDS + BOUND_SECONDS
        taint = {"key": QUEUE, "effect": "NoSchedule"}
        self._node = manifests.node(QUEUE, cpu=_CORES, labels={QUEUE: "true"}, taints=[taint])
        world.store.create(self._node)
        self._spec: dict[str, Any] = {
            "namespace": namespace,
            "queue": f"root.{QUEUE}",
            "nodeSelector": {QUEUE: "true"},
            "tolerations": [{"key": QUEUE, "operator": "Exists"}],
        }
        self._small: list[Json] = []
        self._large: list[Json] = []
        world.clock.after(0, self._tick)
        world.clock.after(random.uniform(5, STORM_SECONDS - 10), self._submit_large)

    def _submit_large(self) -> None:
        size = self._random.choice((1, 2, 4))
        placement = {key: self._spec[key] for key in ("nodeSelector", "tolerations")}
        group = manifests.task_group("all", size, cpu=_CORES // size, **placement)
        annotations = manifests.gang(group, member_of="all") if size > 1 else {}
        for number in range(size):
            self._large.append(
                self._create(f"large-{number}", app="large", cpu=_CORES // size, annotations=annotations)
            )

    def _tick(self) -> None:
        world = self._world
        small = [pod for each in self._small if (pod := world.store.latest(each)) and not has_ended(pod)]
        running = [pod for pod in small if pod["spec"].get("nodeName")]
        if running and len(small) > len(running):
            world.store.delete(running[0])
        for _ in range(len(small), _CORES + 2):
            self._serial += 1
            small.append(self._create(f"small-{self._serial}", app="small"))
        self._small = small
        if self._large and not self._starves():
            return
        if world.clock.now > self._deadline:
            name = str(PodTruth(self._large[0]))
            message = f"{name} still waits {BOUND_SECONDS:.0f} s after the last fault"
            world.failures.append(Verdict.of(STARVATION, [Violation(message, (name,))]))
        world.clock.after(self._random.uniform(2, 4), self._tick)

    def _starves(self) -> bool:
        """Whether only the stream is in the way. A fault may have changed the pods or the node."""
        world = self._world
        node = world.store.objects("Node").get(("", QUEUE))
        if node is None or not world.calm:
            return not world.calm
        now, before = NodeTruth(node), NodeTruth(self._node)
        small = {pod["metadata"]["uid"] for pod in self._small}
        residents = (PodTruth(pod) for pod in world.all("Pod") if pod["spec"].get("nodeName") == QUEUE)
        return (
            (now.capacity, now.labels, now.taints) == (before.capacity, before.labels, before.taints)
            and all(pod.uid in small or not pod.running for pod in residents)
            and all(_waits_unchanged(pod, world.store.latest(pod)) for pod in self._large)
        )

    def _create(self, name: str, **fields: Any) -> Json:
        return self._world.store.create(manifests.pod(name, **self._spec, **fields))


def _waits_unchanged(made: Json, now: Json | None) -> bool:
    if now is None or not PodTruth(now).waiting or PodTruth(now).reason == "InvalidQueueConfig":
        return False
    return (now["spec"], now["metadata"]["labels"]) == (made["spec"], made["metadata"]["labels"])
