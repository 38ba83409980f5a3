"""A simulated cluster with the real scheduler on it, for tests that read as sentences."""

import json
from collections import Counter

import yaml

from moorage.lab import manifests
from moorage.model.commands import Bind, Delete, Notify
from moorage.scheduler.accounts import AccountKey
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.ledger import Stage
from tests.simulated import Script, Simulated

Y = "yunikorn.apache.org/"
PROVIDED = [{"name": "provided"}]


def queue(name, *children, cpu=None, guaranteed=None, properties=None, **fields):
    """`cpu` is the queue's maximum, and `guaranteed` its guarantee, in cores."""
    resources = {key: {"vcore": n} for key, n in (("max", cpu), ("guaranteed", guaranteed)) if n is not None}
    given = {"queues": list(children), "resources": resources, "properties": properties}
    return {"name": name, **{key: value for key, value in given.items() if value}, **fields}


def queue_file(*queues, rules=PROVIDED, root=None, **partition):
    top = {"name": "root", "submitacl": "*", "queues": list(queues), **(root or {})}
    return yaml.safe_dump(
        {"partitions": [{"name": "default", "placementrules": rules, "queues": [top], **partition}]}
    )


def user(name, *groups):
    return {Y + "user.info": json.dumps({"user": name, "groups": list(groups)})}


class Cluster(Simulated):
    def __init__(self, *queues, nodes=None, settings=None, **config):
        """`nodes` gives the cores of each node, n1 onwards; the default is one that never fills."""
        super().__init__(Script())
        for name in ("default", "yunikorn"):
            self.namespace(name)
        for number, cpu in enumerate([1000] if nodes is None else nodes, 1):
            self.node(f"n{number}", cpu=cpu, memory="1Ti", pods=1000)
        if queues or config or settings:
            self.configure(*queues, settings=settings, **config)
        self._launch(lambda: Scheduler("yunikorn"))

    # What happens to the cluster.

    def apply(self, manifest):
        meta = manifest["metadata"]
        old = self.store.objects(manifest["kind"]).get((meta.get("namespace", ""), meta["name"]))
        if old is None:
            return self.store.create(manifest)
        cleared = dict.fromkeys(old.get("data", ()))
        return self.store.patch(old, manifest | ({"data": cleared | manifest["data"]} if cleared else {}))

    def configure(self, *queues, text=None, settings=None, **config):
        data = {"queues.yaml": text or queue_file(*queues, **config), **(settings or {})}
        self.apply(manifests.config_map("yunikorn-configs", data, namespace="yunikorn"))

    def namespace(self, name, annotations=None):
        self.apply(manifests.namespace(name, annotations=annotations or {}))

    def node(self, name, **fields):
        self.store.create(manifests.node(name, **fields))

    def pod(self, name, **fields):
        return self.store.create(manifests.pod(name, **fields))

    def app(self, name, pods, queue="root.a", first=0, **fields):
        """Submit pods NAME-0 onwards as one application."""
        for number in range(first, first + pods):
            self.pod(f"{name}-{number}", app=name, queue=queue, **fields)

    def gang(self, name, size, pods=None, queue="root.a", cpu=1, style="", timeout=0, **fields):
        """Submit a gang of one group as a Job would: every pod declares it. `pods` of them exist so far."""
        group = manifests.task_group("workers", size, cpu=cpu)
        annotations = manifests.gang(group, member_of="workers", style=style, timeout=timeout)
        annotations |= fields.pop("annotations", {})
        self.app(name, size if pods is None else pods, queue, cpu=cpu, annotations=annotations, **fields)

    def driver(self, name, executors, queue="root.a", cpu=1, executor_cpu=1, style="", timeout=0, **fields):
        """Submit NAME-driver, which declares itself and executors that do not exist yet."""
        groups = (
            manifests.task_group("driver", 1, cpu=cpu),
            manifests.task_group("executors", executors, cpu=executor_cpu),
        )
        annotations = manifests.gang(*groups, member_of="driver", style=style, timeout=timeout)
        annotations |= fields.pop("annotations", {})
        self.pod(f"{name}-driver", app=name, queue=queue, cpu=cpu, annotations=annotations, **fields)

    def executors(self, name, count, queue="root.a", **fields):
        self.app(name, count, queue, annotations=manifests.gang(member_of="executors"), **fields)

    def get(self, name, kind="Pod"):
        return next(obj for (_, each), obj in self.store.objects(kind).items() if each == name)

    def patch(self, name, body, kind="Pod"):
        self.store.patch(self.get(name, kind), body, "status" if "status" in body else "", strategic=True)

    def finish(self, *names, phase="Succeeded"):
        for name in names:
            self.patch(name, {"status": {"phase": phase}})

    def delete(self, *names, kind="Pod", grace=0):
        for name in names:
            self.store.delete(self.get(name, kind), grace)

    def next_requests(self, kind, *fates):
        self.network.fates.setdefault(kind, []).extend(fates)

    # What can be seen of it.

    @property
    def books(self):
        return self.process.controller.books

    def pods(self):
        return {name: pod for (_, name), pod in self.store.objects("Pod").items()}

    def placed(self):
        """The node of each pod that has one and has not ended."""
        return {
            name: pod["spec"]["nodeName"]
            for name, pod in self.pods().items()
            if pod["spec"].get("nodeName") and pod["status"]["phase"] in ("Pending", "Running")
        }

    def running(self):
        """How many pods of each application are placed."""
        return dict(Counter(name.rpartition("-")[0] for name in self.placed()))

    def bind_order(self):
        return [command.target.name for command in self.commands if isinstance(command, Bind)]

    def condition(self, name):
        conditions = self.get(name)["status"].get("conditions", ())
        return next((each for each in conditions if each["type"] == "PodScheduled"), {})

    def reason(self, name):
        return self.condition(name).get("reason")

    def marked(self):
        """The pods that an autoscaler would buy nodes for."""
        return sorted(name for name in self.pods() if self.reason(name) == "Unschedulable")

    def stamp(self, name, key="queue"):
        return self.get(name)["metadata"].get("annotations", {}).get(f"moorage.io/{key}")

    def cores(self, queue="root", kind="queue", name=""):
        return self.books.ledger.account(AccountKey(kind, name, queue)).used.get("vcore", 0) / 1000

    def cores_on(self, node):
        return self.books.ledger.node(node).used.get("vcore", 0) / 1000

    def holds(self):
        """The node of each hold of a started gang, or an empty string, sorted."""
        return sorted(hold.node for hold in self.books.asides.holds.values() if hold.stage is Stage.HELD)

    def signals(self):
        return sorted(name for name in self.pods() if name.startswith("moorage-signal-"))

    def reserved(self):
        """The nodes on which room is reserved."""
        return sorted(self.process.controller.cycle.reservations.by_node)

    def evicted(self):
        deleted = (command.target.name for command in self.commands if isinstance(command, Delete))
        return [name for name in dict.fromkeys(deleted) if not name.startswith(("moorage-signal-", "tg-"))]

    def terminating(self):
        return sorted(name for name, pod in self.pods().items() if "deletionTimestamp" in pod["metadata"])

    def notices(self, reason):
        return [each.message for each in self.commands if isinstance(each, Notify) and each.reason == reason]

    def requests(self):
        return [command for command in self.commands if not isinstance(command, Notify)]

    def entries(self):
        return dict(self.books.ledger.charges)

    def is_empty(self):
        books = self.books
        ledger = books.ledger
        return not any((ledger.charges, ledger.accounts, ledger.apps, ledger.nodes, books.apps.by_key))
