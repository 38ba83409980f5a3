"""A controller that does as it is told, and a runner on its own thread for blocking tests."""

import asyncio
import threading
import time
from collections import deque
from concurrent.futures import Future

import uvloop

from moorage.lab import manifests
from moorage.model.commands import Notify, Ref
from moorage.model.events import Deleted, Outcome, Synced, Upserted
from moorage.model.kinds import Kind
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import load_credentials
from moorage.runtime.election import Election
from moorage.runtime.lease import Candidate
from moorage.runtime.runner import Runner
from moorage.runtime.tuning import Tuning
from tests.fixtures import eventually

QUICK = {"first_backoff_seconds": 0.02, "max_backoff_seconds": 0.2, "drain_seconds": 1}


def soon(probe, timeout=20):
    __tracebackhide__ = True
    return eventually(probe, timeout, interval=0.005)


class Puppet:
    """Records all that happens to it, and sends what is in `todo` as its budget allows."""

    def __init__(self, *watches, todo=()):
        self.watches = watches
        self.todo = deque(todo)
        self.history = []
        self.objects = {}
        self.outcomes = []
        self.budgets = []
        self.syncs = 0
        self.wakeup = None

    def observe(self, event, now):
        self.history.append(event)
        match event:
            case Upserted(obj=obj):
                self.objects[obj.metadata.name] = obj
            case Deleted(name=name):
                del self.objects[name]
            case Synced():
                self.syncs += 1
            case Outcome():
                self.outcomes.append(event)

    def decide(self, now, budget):
        self.history.append("decide")
        self.budgets.append(budget)
        if self.wakeup is not None and self.wakeup <= now:
            self.wakeup = None
        commands = []
        while self.todo and (budget or isinstance(self.todo[0], Notify)):
            commands.append(self.todo.popleft())
            budget -= not isinstance(commands[-1], Notify)
        return commands

    def stand_by(self, now):
        self.history.append("stand by")
        return False

    def next_wakeup(self):
        return self.wakeup

    def wait_for(self, *names):
        __tracebackhide__ = True
        soon(lambda: self.syncs and sorted(self.objects) == sorted(names))

    def answers(self, count):
        __tracebackhide__ = True
        soon(lambda: len(self.outcomes) >= count)
        return self.outcomes


class Running:
    def __init__(self, kubeconfig, controllers, rate=None, lease=None, **tuning):
        self._started = threading.Event()
        self._ended = Future()
        self._first = controllers[0]
        client = ApiClient(load_credentials(kubeconfig), Tuning(**QUICK | tuning))
        self.election = lease and Election(client, "default", lease)
        if lease:
            self.election.candidate = Candidate(f"replica-{id(self)}", "127.0.0.1:1")
        self.runner = Runner(
            client, controllers, rate, {}, dict.fromkeys(controllers if lease else (), self.election)
        )
        self.counters = self.runner.counters
        self._thread = threading.Thread(target=lambda: uvloop.run(self._main(client)))
        self._thread.start()
        self._started.wait()

    async def _main(self, client):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        self._started.set()
        try:
            async with client:
                await self.runner.run(self._stop)
        except Exception as error:
            self._ended.set_result(error)
        else:
            self._ended.set_result(None)

    def tell(self, *commands):
        """Give the first controller more to do. No event comes with it, so the runner needs a nudge."""

        def nudge():
            self._first.todo.extend(commands)
            self._first.wakeup = time.time()
            self.runner._owe()

        self._loop.call_soon_threadsafe(nudge)

    def ask(self, request):
        self.tell(request)
        return soon(lambda: next((each for each in self._first.outcomes if each.command is request), None))

    def signal(self):
        self._loop.call_soon_threadsafe(self._stop.set)

    def error(self):
        """Wait for the run to end by itself, and take its error."""
        self._thread.join(20)
        error, self._ended = self._ended.result(0), None
        return error

    def stop(self):
        if self._ended is None:
            return
        if not self._ended.done() and not self._stop.is_set():
            self.signal()
        if error := self.error():
            raise error


def ref(kind, obj, **changes):
    meta = obj["metadata"]
    fields = {"uid": meta["uid"], "resource_version": meta["resourceVersion"]} | changes
    return Ref(kind, meta.get("namespace", ""), meta["name"], **fields)


def config_maps(kube, *names):
    return [kube.create(manifests.config_map(name, {})) for name in names]


def custom_kind(name):
    return Kind(name, "test.moorage.io/v1", f"{name.lower()}s")


CRD = Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions")


def install(kube, kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}},
    }
    names = {"kind": kind.name, "plural": kind.plural}
    spec = {"group": "test.moorage.io", "scope": "Namespaced", "names": names, "versions": [version]}
    metadata = {"name": f"{kind.plural}.test.moorage.io"}
    kube.ensure({"apiVersion": CRD.api_version, "kind": CRD.name, "metadata": metadata, "spec": spec})
    soon(lambda: kube.list(kind) is not None)


def custom_object(kube, kind, name):
    return kube.create({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}})
