"""A cluster beside what a scheduler reports of it, and the true totals that follow from the cluster."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from moorage.lab.oracles import devices, storage
from moorage.lab.oracles.objects import Amounts, NodeTruth, PodTruth
from moorage.lab.oracles.quotas import Payer, Quotas, Sums, limited_group
from moorage.lab.oracles.reported import Reported
from moorage.lab.oracles.verdicts import NotObservableError
from moorage.model.commands import Json
from moorage.scheduler.config.schema import Partition

_READERS: dict[str, Callable[[Json], object]] = {"Pod": PodTruth, "Node": NodeTruth}


class Evidence:
    def __init__(
        self,
        objects: Iterable[Json | PodTruth | NodeTruth],
        reported: Reported,
        partition: Partition | None = None,
        rebuilt: Reported | None = None,
    ) -> None:
        """`objects` are pods, nodes and others, each read already or with its `kind`.

        `partition` is the queue file in force, and `rebuilt` what a newly started scheduler reports. Oracles
        that need one of them are not observable without it.
        """
        read = [_READERS.get(obj["kind"], dict)(obj) if isinstance(obj, dict) else obj for obj in objects]
        self.pods = {obj.uid: obj for obj in read if isinstance(obj, PodTruth)}
        self.nodes = {obj.name: obj for obj in read if isinstance(obj, NodeTruth)}
        self.objects = storage.by_name(obj for obj in read if isinstance(obj, dict))
        self.namespaces = {name: obj for (kind, _, name), obj in self.objects.items() if kind == "Namespace"}
        self.reported = reported
        self.partition = partition
        self.rebuilt = rebuilt
        self.running = [pod for pod in self.pods.values() if pod.running]
        self.waiting = [pod for pod in self.pods.values() if pod.waiting]
        self._entries = {entry.uid: entry for entry in reported.requests + reported.allocations}

    @cached_property
    def residents(self) -> defaultdict[str, list[PodTruth]]:
        """The running pods of each node name."""
        residents = defaultdict(list)
        for pod in self.running:
            residents[pod.node].append(pod)
        return residents

    def used_on(self, node: str, ours: bool | None = None) -> Amounts:
        used: Amounts = Counter()
        for pod in self.residents.get(node, ()):
            if ours in (None, pod.ours):
                used.update(pod.request)
        return used

    def taken_on(self, node: str) -> Amounts:
        """Return what is used on a node, and what the scheduler says is held there."""
        return sum((hold.resources for hold in self.reported.holds if hold.node == node), self.used_on(node))

    def usage_with_holds(self) -> Sums:
        sums = Sums((self.payers[pod.uid], pod.request) for pod in self.running if pod.ours)
        for hold in self.reported.holds:
            unstamped = [pod for pod in self.members[hold.app] if pod.uid in self.payers]
            if speaker := self._stamped.get(hold.app) or next(iter(unstamped), None):
                sums.add(self.payers[speaker.uid], hold.resources)
        return sums

    def in_line(self, pod: PodTruth) -> bool:
        """Whether only quota and nodes can hold back the pod's application."""
        speaker = self._stamped.get(pod.app) or pod
        payer = self.payers.get(speaker.uid)
        usable = payer is not None and bool(self.queue_file.rules) and self.is_open(payer.queue)
        hindered = storage.is_hindered(pod, self.objects) or devices.is_hindered(pod, self.objects)
        return usable and not hindered

    @cached_property
    def payers(self) -> dict[str, Payer]:
        """Who should pay for each running pod of ours, and for each waiting one that has a queue."""
        pods = [pod for pod in self.running if pod.ours] + [p for p in self.waiting if p.uid in self._entries]
        return {pod.uid: self._payer(pod) for pod in pods}

    @cached_property
    def usage(self) -> Sums:
        return Sums((self.payers[pod.uid], pod.request) for pod in self.running if pod.ours)

    @cached_property
    def pending(self) -> Sums:
        return Sums((self.payers[pod.uid], pod.request) for pod in self.waiting if pod.uid in self.payers)

    @cached_property
    def quotas(self) -> Quotas:
        return Quotas(self.queue_file, self.namespaces, self.payers.values())

    @property
    def queue_file(self) -> Partition:
        if self.partition is None:
            raise NotObservableError("the queue file is not known")
        return self.partition

    @cached_property
    def members(self) -> defaultdict[tuple[str, str], list[PodTruth]]:
        """The running and waiting pods of each application, oldest first."""
        members = defaultdict(list)
        for pod in sorted(self.running + self.waiting, key=lambda each: each.age):
            if pod.ours:
                members[pod.app].append(pod)
        return members

    def _payer(self, pod: PodTruth) -> Payer:
        """A stamp says. Failing that, placement is the scheduler's to decide, so we take its word."""
        members = self.members[pod.app]
        stamped = pod if pod.stamp("queue") else self._stamped.get(pod.app)
        if stamped is not None:
            queue, user = stamped.stamp("queue").lower(), stamped.stamp("user") or stamped.submitter[0]
        else:
            entry, known = self._entries.get(pod.uid), self.reported.app_queues
            queue = (entry and entry.queue) or known.get(pod.app) or known.get(("", pod.app[1])) or ""
            queue = queue or self._likely_queue(members[0])
            user = (entry and entry.user) or members[0].submitter[0]
        return Payer(pod.app, queue, user, pod.stamp("group") or self._group(pod, queue, user))

    @cached_property
    def _stamped(self) -> dict[tuple[str, str], PodTruth]:
        """The pod whose stamp speaks for each application."""
        stamped = [pod for pod in self.running if pod.ours and pod.stamp("queue")]
        stamped.sort(
            key=lambda p: (p.stamp("queue"), p.stamp("user"), not p.stamp("group"), p.stamp("group"))
        )
        return {pod.app: pod for pod in reversed(stamped)}

    def _group(self, pod: PodTruth, queue: str, user: str) -> str:
        if self.partition is None or not self.reported.is_moorage:
            # The id may be one that the scheduler made up for this pod alone.
            entry = self._entries.get(pod.uid)
            return self.reported.app_groups.get((user, entry.app if entry else pod.app[1]), "")
        stamped = self._stamped.get(pod.app)
        if stamped is not None:
            if (stamped.stamp("queue"), stamped.stamp("user")) != (queue, user):
                return ""
            if stamped.stamp("group") or not self.is_open(queue):
                return stamped.stamp("group")
        submitter, groups = self.members[pod.app][0].submitter
        return limited_group(self.partition, queue, groups if submitter == user else [])

    def is_open(self, queue: str) -> bool:
        """Whether pods can start in a queue: it is no configured parent, and has not left the file."""
        configured = self.queue_file.queues
        if queue in configured:
            return not configured[queue].is_parent
        return not any(queue == path or queue.startswith(f"{path}.") for path in self._removed)

    @cached_property
    def _removed(self) -> set[str]:
        """The queues that some stamp says were in the file, and that are not now."""
        paths = {pod.stamp("configured-queue") or pod.stamp("queue") for pod in self.running if pod.ours}
        prefixes = {".".join(path.split(".")[:n]) for path in paths for n in range(1, path.count(".") + 2)}
        return prefixes - {""} - set(self.queue_file.queues)

    def _likely_queue(self, pod: PodTruth) -> str:
        """Guess for a pod whose whole application the scheduler has lost. Every pod counts in the root."""
        asked = pod.asked_queue.lower()
        guesses = (asked, f"root.{asked}", f"root.{pod.namespace}")
        return next((path for path in guesses if path in self.reported.queues), "root")
