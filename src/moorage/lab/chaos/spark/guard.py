"""Watches every decision of a simulated Spark operator, and judges it by what the operator had been told."""

from collections.abc import Iterator
from typing import Any

from msgspec import to_builtins

from moorage.lab.chaos.world import World
from moorage.lab.oracles.cohorts import holds_quota, is_true
from moorage.lab.oracles.spark import objects as o
from moorage.lab.oracles.spark.lifecycle import STATES, Lifecycle
from moorage.lab.oracles.spark.pods import NO_ROLL, Pods
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.process import Observer, Process
from moorage.lab.sim.store import has_ended, merge
from moorage.model.commands import Command, Create, Delete, Json, Notify, Patch, Read, Request
from moorage.model.events import Deleted, Event, Outcome, Result, Upserted

HEADS = ("Pod", "StatefulSet")
ONE_DRIVER = "one-driver"
ADMITTED = "admitted-pods"
CLAIMS = {
    ONE_DRIVER: "an attempt has one driver, and none is made while an earlier attempt's runs",
    ADMITTED: "a queued attempt gets pods only while it is admitted, and keeps its quota until they are gone",
}

Finding = tuple[str, str]


class Guard(Observer):
    def __init__(self, world: World, process: Process[Any], pods: Pods, story: Lifecycle) -> None:
        self._world = world
        self._process = process
        self._pods = pods
        self._story = story
        self.started()

    def started(self) -> None:
        # By UID, the attempt of each driver that it has heard of.
        self._driven: dict[str, o.Attempt] = {}
        # By name, the drivers and StatefulSets that a reply has shown and the watch has not.
        self._replied: dict[str, Json] = {}
        self._watched: set[str] = set()
        # Those that a reply has shown to have ended or gone, whatever the watch says.
        self._over: set[str] = set()
        # A write with an unknown result is repeated as it was, and is judged only once.
        self._unsettled: list[Command] = []

    def observed(self, event: Event) -> None:
        if isinstance(event, Upserted) and event.watch.kind.name in HEADS:
            meta = event.obj.metadata
            if meta.uid not in self._watched:
                self._watched.add(meta.uid)
                self._hear_of(event.watch.kind.name, {"metadata": to_builtins(meta)})
        elif isinstance(event, Deleted) and self._process.taking_over:
            # As after a restart, it answers only for the drivers that exist when it begins.
            self._driven.pop(event.uid, None)

    def answered(self, outcome: Outcome) -> None:
        request, kind = outcome.command, outcome.command.target.kind.name
        if isinstance(request, Create) and outcome.status in (403, 422):
            self._story.refused(request.target.name)
        if kind in HEADS and outcome.reply is not None and isinstance(request, Create | Read):
            head = self._replied[request.target.name] = {"metadata": to_builtins(outcome.reply.metadata)}
            if outcome.reply.metadata.uid not in self._watched:
                self._hear_of(kind, head)
            if to_builtins(outcome.reply).get("status", {}).get("phase") in ("Succeeded", "Failed"):
                self._over.add(outcome.reply.metadata.uid)
        elif kind in HEADS and outcome.status == 404:
            self._replied.pop(request.target.name, None)
            named = (it for it in self._all(kind) if it["metadata"]["name"] == request.target.name)
            self._over.update(it["metadata"]["uid"] for it in named)
        if outcome.result is Result.UNKNOWN and isinstance(request, Patch | Delete):
            self._unsettled.append(request)

    def decided(self, commands: list[Command]) -> None:
        for command in commands:
            if isinstance(command, Notify | Read) or any(command is each for each in self._unsettled):
                continue
            for oracle, wrong in self._judge(command):
                subject = str(command.target)
                violation = Violation(
                    f"{subject} {wrong}", (subject, *self._story.relatives(command.target.name))
                )
                self._world.failures.append(Verdict.of(oracle, [violation]))

    def _hear_of(self, kind: str, head: Json) -> None:
        if kind == "Pod" and (attempt := o.attempt_behind(head)):
            self._driven[head["metadata"]["uid"]] = attempt

    def _judge(self, request: Request) -> Iterator[Finding]:
        target, kind = request.target, request.target.kind.name
        if isinstance(request, Create):
            yield from self._of_creating(kind, request.body) if kind in HEADS else ()
            return
        old = self._known(target.uid, kind)
        if old is None or target.resource_version not in ("", old["metadata"]["resourceVersion"]):
            return
        new = merge(old, request.body) if isinstance(request, Patch) else None
        if kind == "Workload":
            yield from self._of_workload(old, new)
        elif kind in o.KINDS and new is not None:
            yield from self._of_status(old, new)

    def _of_creating(self, kind: str, head: Json) -> Iterator[Finding]:
        attempt = o.attempt_behind(head)
        assert attempt is not None
        resource, workload = self._known(attempt.owner, *o.KINDS), self._workload_of(attempt.owner)
        if kind == "Pod" and attempt in self._driven.values():
            yield ONE_DRIVER, "was asked for, though its attempt has had a driver"
        if resource is None:
            return
        for other in self._all("Pod") if kind == "Pod" and not self._is_overdue(resource) else ():
            made = o.attempt_behind(other)
            if made and made.owner == attempt.owner and made != attempt and self._lives(other):
                yield ONE_DRIVER, f"was asked for, though {other['metadata']['name']} has not stopped"
        # A label that comes later applies only to the next attempt.
        first = kind == "Pod" or (o.role_of(head) == "master" and o.state_of(resource) not in o.RUNNING)
        admitted = workload is not None and o.may_run(workload)
        if (first or o.ticket_of(head)) and (o.queue_of(resource) or workload) and not admitted:
            yield ADMITTED, "was asked for, though its Workload is not admitted"
        if first and workload is not None and admitted:
            self._pods.admitted(head, resource, workload)

    def _of_workload(self, old: Json, new: Json | None) -> Iterator[Finding]:
        resource = self._known(o.owner_of(old), *o.KINDS)
        if resource is None or not holds_quota(old):
            return
        if new is not None and new["spec"]["queueName"] != old["spec"]["queueName"]:
            yield ADMITTED, "was moved, though it has its quota"
        unseen = (it for it in self._replied.values() if it["metadata"]["uid"] not in self._watched)
        present = filter(self._lives, (*self._all(*HEADS), *unseen))
        live = [it for it in present if self._pods.workload_behind(it) == old["metadata"]["uid"]]
        # Nothing removes a retained driver's executors that never got a node. They use no room.
        retained = {it["metadata"]["uid"] for it in self._all("Pod") if not self._lives(it)}
        live = [it for it in live if o.owner_of(it) not in retained or it["spec"].get("nodeName")]
        if live and not (new and holds_quota(new)) and not self._is_overdue(resource):
            yield ADMITTED, f"gave its quota back, though {live[0]['metadata']['name']} is still there"
        if new is not None and is_true(new, "PodsReady") and not is_true(old, "PodsReady"):
            conf = resource["spec"]["sparkConf"]
            for each in old["spec"]["podSets"]:
                least = (
                    conf.get("spark.dynamicAllocation.minExecutors") if each["name"] == "executor" else None
                )
                ready = sum(o.role_of(it) == each["name"] and is_true(it, "Ready") for it in live)
                if ready < int(least or each["count"]):
                    yield ADMITTED, f"was called ready with {ready} of its pod set {each['name']}"

    def _of_status(self, old: Json, new: Json) -> Iterator[Finding]:
        before, after, uid = o.state_of(old), o.state_of(new), old["metadata"]["uid"]
        if after == "Suspended" and "suspend" not in old["spec"]:
            yield STATES, "was to be Suspended, which its CRD refuses"
        if before in o.RUNNING and after in o.WAITING and not old["spec"].get("suspend"):
            workload, attempt = self._workload_of(uid), o.Attempt(uid, o.attempt_of(old))
            heads = [each for each in self._all(*HEADS) if o.attempt_behind(each) == attempt]
            if len(heads) == (2 if old["kind"] == "SparkCluster" else 1) and all(
                self._pods.may_stay(head, old, workload) for head in heads
            ):
                yield NO_ROLL, "was interrupted, though nothing asked for that"

    def _lives(self, obj: Json) -> bool:
        return obj["metadata"]["uid"] not in self._over and not ("status" in obj and has_ended(obj))

    def _is_overdue(self, resource: Json) -> bool:
        """Whether pods that will not stop have ceased to count."""
        return self._world.clock.now >= o.entered(resource) + o.timeout(
            resource, "forceTerminationGracePeriod"
        )

    def _all(self, *kinds: str) -> Iterator[Json]:
        streams = (each for each in self._process.streams if each.watch.kind.name in kinds)
        return (obj for stream in streams for obj in stream.delivered.values())

    def _known(self, uid: str, *kinds: str) -> Json | None:
        return next((each for each in self._all(*kinds) if each["metadata"]["uid"] == uid), None)

    def _workload_of(self, owner: str) -> Json | None:
        return next((each for each in self._all("Workload") if o.owner_of(each) == owner), None)
