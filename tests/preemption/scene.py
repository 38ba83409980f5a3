"""A simulated cluster with the other actors of a preemption: kubelets, controllers, budgets and classes."""

from functools import partial

from moorage.lab import manifests
from moorage.model.commands import Delete, Patch
from tests.scheduler.cluster import Cluster, Y, queue

# Just past the default `preemption.delay`, and the rest between two searches.
DELAY = 32
OPT_OUT = {Y + "allow-preemption": "false"}
FENCE = {"preemption.policy": "fence"}
DISABLED = {"preemption.policy": "disabled"}


def priority(offset, fence=False):
    return {"priority.offset": str(offset), "priority.policy": "fence" if fence else "default"}


class Scene(Cluster):
    """Queues may be named by their leaf: `a` is root.a, or root.top.a."""

    def __init__(self, *queues, **options):
        self.paths = dict(_paths("root", queues))
        super().__init__(*queues, **options)

    def pod(self, name, queue="", owner="", port=0, **fields):
        manifest = manifests.pod(name, queue=self.paths.get(queue, queue), **fields)
        if owner:
            manifest["metadata"]["ownerReferences"] = [{"kind": owner, "name": name}]
        if port:
            manifest["spec"]["containers"][0]["ports"] = [{"containerPort": port, "hostPort": port}]
        return self.store.create(manifest)

    def start(self, name, pods, queue="b", **fields):
        """Start an application's pods a second apart, so that the last is the newest."""
        for number in range(pods):
            self.app(name, 1, queue, first=number, **fields)
            self.run(1)
        assert self.running().get(name) == pods
        return self

    def ask(self, name="asker", queue="a", wait=DELAY, **fields):
        self.pod(name, app=name, queue=queue, **fields)
        return self.run(wait)

    def daemon(self, name, node, queue="a", **fields):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        self.pod(name, queue, "DaemonSet", app=name, affinity={"nodeAffinity": required}, **fields)
        return self

    def budget(self, app, allowed):
        self.apply(
            {
                "kind": "PodDisruptionBudget",
                "metadata": {"name": app, "namespace": "default"},
                "spec": {"selector": {"matchLabels": {"applicationId": app}}},
                "status": {"disruptionsAllowed": allowed},
            }
        )

    def priority_class(self, name, annotations):
        self.apply({"kind": "PriorityClass", "metadata": {"name": name, "annotations": annotations}})

    def let_go(self):
        """The terminating pods exit."""
        self.delete(*self.terminating())
        return self.run()

    def kubelets(self, seconds=5):
        """From now on a pod exits this long after it is told to."""

        def changed(kind, old, new):
            if kind == "Pod" and _starts_leaving(old, new):
                self.clock.after(seconds, partial(self.remove, new))

        self.store.listeners.append(changed)
        return self

    def replace_victims(self):
        """From now on a pod that is told to leave is made again at once, as by a ReplicaSet."""

        def changed(kind, old, new):
            if kind == "Pod" and _starts_leaving(old, new):
                meta = new["metadata"]
                spec = {key: value for key, value in new["spec"].items() if key != "nodeName"}
                head = {"name": meta["name"] + "r", "labels": meta["labels"]}
                self.clock.after(
                    0, lambda: self.store.create({"kind": "Pod", "metadata": head, "spec": spec})
                )

        self.store.listeners.append(changed)
        return self

    def remove(self, pod):
        if self.store.latest(pod):
            self.store.delete(pod)

    def run_until(self, done, within=60):
        """Stop at the very event that makes `done()` true."""
        until = self.clock.now + within
        while not done():
            assert self.clock.step(until), "it never happened"
        return self

    def nominated(self, name="asker"):
        return self.get(name)["status"].get("nominatedNodeName")

    def disrupted(self):
        return sorted(
            name
            for name, pod in self.pods().items()
            for each in pod["status"].get("conditions", ())
            if (each["type"], each["status"]) == ("DisruptionTarget", "True")
        )

    def victims(self):
        return sorted(self.evicted())

    def steps(self):
        """The writes of preemptions so far, as (step, pod)."""
        return [(step, each.target.name) for each in self.requests() if (step := step_of(each))]


def step_of(request):
    if isinstance(request, Delete):
        return "delete"
    status = request.body.get("status", {}) if isinstance(request, Patch) else {}
    if status.get("nominatedNodeName"):
        return "nominate"
    marks = [each["status"] for each in status.get("conditions", ()) if each["type"] == "DisruptionTarget"]
    return {"True": "mark", "False": "unmark"}[marks[0]] if marks else None


def full(nodes=(4,), guaranteed=2, a=None, b=None, **config):
    """root.a has a guarantee, and `old` of root.b has every core."""
    queues = queue("a", guaranteed=guaranteed, **a or {}), queue("b", **b or {})
    return Scene(*queues, nodes=nodes, **config).start("old", sum(nodes))


def on(node):
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


def _starts_leaving(old, new):
    return old and new and "deletionTimestamp" in new["metadata"].keys() - old["metadata"].keys()


def _paths(parent, queues):
    for each in queues:
        yield each["name"], (path := f"{parent}.{each['name']}")
        yield from _paths(path, each.get("queues", ()))
