"""The scheduler and Kueue under their own guards and oracles, with nodes and queues that suit Spark."""

from functools import partial

from moorage.lab import kueue_manifests as k
from moorage.lab import manifests
from moorage.lab.chaos.generate import NAMESPACES
from moorage.lab.chaos.kueue.generate import CHECK, FLAVORS, PRIORITIES, job
from moorage.lab.chaos.kueue.suite import KueueSuite
from moorage.lab.chaos.scheduling import NAMESPACE, SchedulerSuite
from moorage.lab.chaos.spark import generate
from moorage.lab.chaos.world import STORM_SECONDS, World
from moorage.lab.sim.store import merge
from moorage.model.commands import Json
from moorage.model.kueue import QUEUE_LABEL
from moorage.scheduler.config.configmaps import CONFIGS


class Scheduling(SchedulerSuite):
    def clear(self) -> None:
        """Only the rivals are ours. Spark's pods must go with their resources."""
        for pod in self._world.all("Pod"):
            if pod["metadata"]["namespace"] in NAMESPACES:
                self._world.store.delete(pod)

    def _populate(self) -> None:
        create, random = self._world.store.create, self._world.random("workload")
        for name in (NAMESPACE, *NAMESPACES):
            create(manifests.namespace(name))
        data = {
            "queues.yaml": generate.queue_file(random),
            "health.checkInterval": random.choice(("0s", "20s")),
        }
        create(manifests.config_map(CONFIGS, data, namespace=NAMESPACE))
        for number in range(random.randint(2, 4)):
            create(generate.node(random, number))


class Queueing(KueueSuite):
    def __init__(self, world: World) -> None:
        super().__init__(world, generate.settings)
        self.faults |= {
            "quota-edited": partial(
                self._edit, "ClusterQueue", partial(self._respecify, generate.cluster_queue)
            ),
            "flavor-edited": partial(self._edit, "ResourceFlavor", self._reflavor),
        }

    def _reflavor(self, flavor: Json) -> None:
        """It only loses labels, since the oracle on Jobs goes by a flavor as it is now."""
        spec = generate.flavor(self._random, flavor["metadata"]["name"])["spec"]
        labels = {self._random.choice(("disk", "arch")): None}
        self._world.store.patch(flavor, {"spec": spec | {"nodeLabels": labels}})

    def _populate(self) -> None:
        world, random, create = self._world, self._random, self._world.store.create
        create(manifests.namespace("default"))
        self._others.set_condition(create(k.admission_check(CHECK)), "Active", "Active")
        for name in FLAVORS:
            create(generate.flavor(random, name))
        for name, value in PRIORITIES.items():
            create(k.priority_class(name, value))
        for name in generate.QUEUES:
            create(generate.cluster_queue(random, name))
            create(k.local_queue(name))
        # A Job competes for the quota, and gives the job controller work.
        labels = {QUEUE_LABEL: random.choice(generate.QUEUES)}
        manifest = merge(job(random, "job"), {"metadata": {"labels": labels}})
        world.clock.after(random.uniform(0, STORM_SECONDS - 10), partial(self._submit, manifest))
