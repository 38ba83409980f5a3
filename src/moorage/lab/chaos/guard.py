"""Watches every decision of a simulated scheduler, and judges it by what the scheduler had been told."""

from collections.abc import Iterator
from functools import lru_cache, partial

from moorage.lab.chaos import gang_guard
from moorage.lab.chaos.scenarios import CONSTRAINTS
from moorage.lab.chaos.world import World
from moorage.lab.oracles import binds, constraints, evictions, storage
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.gangs import GangTruth, declares
from moorage.lab.oracles.objects import NodeTruth, PodTruth
from moorage.lab.oracles.reported import Reported
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.process import Observer, Process
from moorage.model.commands import Bind, Command, Create, Delete, Json, Notify, Patch, Request
from moorage.model.events import Outcome, Result
from moorage.model.kinds import POD
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.queuefile import read_queue_file
from moorage.scheduler.config.schema import ROOT, Partition, QueueConfig
from moorage.scheduler.controller import Scheduler
from moorage.web.statedump import state_dump
from moorage.web.views import Views

# What is in force after a start under a broken file, with no good one saved.
NO_QUEUE_FILE = Partition({ROOT: QueueConfig(ROOT, is_parent=True)}, rules=())
ONE_WRITE = "one-write"
SELF_CHECK = "self-check"
CLAIMS = (
    binds.CLAIMS
    | evictions.CLAIMS
    | gang_guard.CLAIMS
    | {
        ONE_WRITE: "a pod has one write in flight at a time, with its UID and version as preconditions",
        SELF_CHECK: "the health check never finds a difference",
    }
)


@lru_cache(maxsize=16)
def _parse(text: str) -> Partition | None:
    return read_queue_file(text).partition


class Guard(Observer):
    def __init__(self, world: World, process: Process[Scheduler]) -> None:
        self._world = world
        self._process = process
        self._truths: dict[tuple[str, str], PodTruth] = {}
        self._gangs = gang_guard.GangGuard(only_starts=world.scenario == CONSTRAINTS)
        for pod in world.all("Pod"):
            self._gangs.changed("Pod", None, pod)
        world.store.listeners.append(self._gangs.changed)
        self.started()

    def started(self) -> None:
        self._gangs.restarted()
        self._unanswered: set[str] = set()
        # The binds that may have landed, each with the pod as it would then be.
        self._binds: dict[str, tuple[Bind, PodTruth]] = {}
        self._deletes: dict[str, Delete] = {}
        self._report: Reported | None = None
        # By the victim's UID, the books at the moment when this decision chose to delete it.
        self._grounds: dict[str, Reported] = {}
        self._process.controller.cycle.preemptor.evictions.witness = self._note_grounds

    def decided(self, commands: list[Command]) -> None:
        self._report = None
        for command in commands:
            if isinstance(command, Notify):
                if command.reason == "BooksRebuilt":
                    self._fail(SELF_CHECK, iter([Violation(command.message)]))
            elif command.target.kind == POD and not isinstance(command, Create):
                self._fail(ONE_WRITE, self._judge_write(command))
                if isinstance(command, Bind):
                    self._fail(binds.WITHIN_LIMITS, self._judge_bind(command))
                else:
                    self._fail(binds.NO_HARM, self._judge_harm(command))
        self._grounds.clear()

    def answered(self, outcome: Outcome) -> None:
        uid = outcome.command.target.uid
        self._unanswered.discard(uid)
        if outcome.result is Result.REFUSED and uid in self._binds and self._binds[uid][0] is outcome.command:
            del self._binds[uid]
        if outcome.result is Result.REFUSED and self._deletes.get(uid) is outcome.command:
            del self._deletes[uid]

    def partition(self) -> Partition | None:
        """Return the queue file that was delivered last or, if that is broken, the one kept in force."""
        for stream in self._process.streams:
            for (_, name), obj in stream.delivered.items():
                if name == CONFIGS and (partition := _parse(obj["data"]["queues.yaml"])):
                    return partition
        config = self._process.controller.books.config
        return config.partition if config else None

    def _fail(self, oracle: str, violations: Iterator[Violation]) -> None:
        verdict = Verdict.of(oracle, violations)
        if verdict.violations:
            self._world.failures.append(verdict)

    def _judge_write(self, request: Request) -> Iterator[Violation]:
        target = request.target
        if target.uid in self._unanswered:
            yield Violation(f"{target} got a second write before the first was answered", (str(target),))
        if not (target.uid and target.resource_version):
            yield Violation(f"{target} got a write without preconditions", (str(target),))
        self._unanswered.add(target.uid)

    def _judge_bind(self, bind: Bind) -> Iterator[Violation]:
        pods, partition, uid = self._known_pods(), self.partition(), bind.target.uid
        if uid not in pods or not pods[uid].waiting or partition is None:
            yield Violation(f"{bind.target} was bound, though not known to be waiting", (str(bind.target),))
            return
        pod = binds.as_bound(pods[uid], bind.node, bind.annotations)
        self._binds[uid] = bind, pod
        node = self._process.stream("Node").delivered.get(("", bind.node))
        namespaces = {name: obj for (_, name), obj in self._process.stream("Namespace").delivered.items()}
        gang = _gang_of(pods[uid], pods)
        held = gang is not None and self._gangs.has_a_hold(pod, gang)
        known = NodeTruth(node) if node else None
        judge = partial(binds.judge_bind, pod, known, pods.values(), partition, namespaces, held=held)
        # It takes a state dump to learn who else is in the queue, so that is asked only on suspicion.
        if any(judge()):
            yield from judge(sharers=self._evidence().payers.values())
        if known is not None and self._world.scenario == CONSTRAINTS:
            self._fail(constraints.CONSTRAINTS, self._judge_constraints(pod, pods))
        if gang is not None:
            reported = self._reported() if self._process.controller.books.settled else None
            self._fail(gang_guard.WHOLE, self._gangs.judge_bind(pod, gang, reported, self._world.clock.now))

    def _judge_constraints(self, pod: PodTruth, pods: dict[str, PodTruth]) -> Iterator[Violation]:
        def coming() -> list[PodTruth] | None:
            return constraints.expected(self._evidence()) if self._process.controller.books.settled else None

        nodes = {node.name: node for node in map(NodeTruth, self._delivered("Node"))}
        objects = storage.by_name(self._delivered(*constraints.KINDS))
        return constraints.judge_bind(pod, [it for it in pods.values() if it.running], nodes, objects, coming)

    def _delivered(self, *kinds: str) -> list[Json]:
        return [obj for kind in kinds for obj in self._process.stream(kind).delivered.values()]

    def _judge_delete(self, delete: Delete) -> Iterator[Violation]:
        pods = self._known_pods()
        pod = pods[delete.target.uid]
        going = {
            uid
            for uid, each in self._deletes.items()
            if uid in pods and _version(pods[uid]) == each.target.resource_version
        }
        if pod.stand_in or pod.uid in going:
            return
        self._deletes[pod.uid] = delete
        if pod.condition("DisruptionTarget").get("status") != "True":
            yield Violation(f"{delete.target} was deleted", (str(pod),))
        else:
            evidence = self._evidence(self._grounds.get(pod.uid))
            self._fail(
                evictions.EVICTIONS, evictions.judge_eviction(pod, evidence, going, self._world.clock.now)
            )

    def _note_grounds(self, delete: Delete) -> None:
        self._grounds[delete.target.uid] = self._dump()

    def _dump(self) -> Reported:
        scheduler = self._process.controller
        return Reported(state_dump(scheduler, Views(scheduler, 0), self._world.clock.now))

    def _reported(self) -> Reported:
        self._report = self._report or self._dump()
        return self._report

    def _evidence(self, reported: Reported | None = None) -> Evidence:
        others = self._delivered("Node", "Namespace", *constraints.KINDS)
        return Evidence(
            [*self._known_pods().values(), *others],
            reported or self._reported(),
            self.partition() or NO_QUEUE_FILE,
        )

    def _judge_harm(self, request: Request) -> Iterator[Violation]:
        subject = (str(request.target),)
        if isinstance(request, Delete):
            yield from self._judge_delete(request)
        elif isinstance(request, Patch) and (status := request.body.get("status", {})).get("phase"):
            pods, partition = self._known_pods(), self.partition()
            pod = pods[request.target.uid]
            first, gang = _members(pod, pods)[0], _gang_of(pod, pods)
            if gang is not None and not pod.node:
                evidence, now = self._evidence(), self._world.clock.now
                path = evidence.payers[pod.uid].queue if pod.uid in evidence.payers else "root"
                if self._gangs.may_fail(status["reason"], gang, evidence.quotas, path, now):
                    return
            queue = partition.queues.get(first.asked_queue) if partition else None
            has_queue = queue and not queue.is_parent and queue.acl.admits(*first.submitter)
            if pod.node or has_queue or status.get("reason") != "ApplicationRejected":
                yield Violation(f"{request.target} was failed, though it has a queue", subject)

    def _known_pods(self) -> dict[str, PodTruth]:
        """Return the pods as delivered, with each bind that may have landed since counted as landed."""
        pods = {}
        for obj in self._process.stream("Pod").delivered.values():
            uid, version = obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
            bind, bound = self._binds.get(uid, (None, None))
            landed = bound if bind and bind.target.resource_version == version else None
            pods[uid] = landed or self._truth(obj, uid, version)
        return pods

    def _truth(self, obj: Json, uid: str, version: str) -> PodTruth:
        if (uid, version) not in self._truths:
            self._truths[uid, version] = PodTruth(obj)
        return self._truths[uid, version]


def _members(pod: PodTruth, pods: dict[str, PodTruth]) -> list[PodTruth]:
    live = (each for each in pods.values() if each.ours and (each.waiting or each.running))
    return sorted((each for each in live if each.app == pod.app), key=lambda each: each.age)


def _gang_of(pod: PodTruth, pods: dict[str, PodTruth]) -> GangTruth | None:
    members = _members(pod, pods)
    return GangTruth(members) if any(map(declares, members)) else None


def _version(pod: PodTruth) -> str:
    return str(pod.obj["metadata"]["resourceVersion"])
