"""Gangs as their pods' annotations show them, and the oracles on holds and signal pods."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from moorage.lab.oracles import ties
from moorage.lab.oracles.binds import as_bound
from moorage.lab.oracles.evidence import Evidence
from moorage.lab.oracles.fitting import misfit
from moorage.lab.oracles.objects import Amounts, PodTruth, Y
from moorage.lab.oracles.quotas import Holder, ancestry
from moorage.lab.oracles.totals import spelled
from moorage.lab.oracles.verdicts import Oracle, Violation
from moorage.model.commands import Json

App = tuple[str, str]


class GangTruth:
    """It trusts the annotations to be well formed, as those of `chaos` are."""

    def __init__(self, pods: list[PodTruth]) -> None:
        """`pods` are the application's live ones, oldest first."""
        self.pods = pods
        self.first = first = next(pod for pod in pods if declares(pod))
        self.groups: dict[str, Json] = {
            each["name"]: each for each in json.loads(first.annotations[Y + "task-groups"])
        }
        parameters = dict(
            each.split("=") for each in first.annotations.get(Y + "schedulingPolicyParameters", "").split()
        )
        self.hard = parameters.get("gangSchedulingStyle") == "Hard"
        self.timeout = int(parameters.get("placeholderTimeoutInSeconds", 900))
        self.record = record_of(first)
        running = any(pod.node for pod in pods if declares(pod))
        self.state: str = self.record.get("state", "Completed" if running else "Waiting")
        self._slots = [name for name, group in self.groups.items() for _ in range(group["minMember"])] + [""]

    def __str__(self) -> str:
        return f"Gang {'/'.join(self.first.app)}"

    def group_of(self, pod: PodTruth) -> str | None:
        name = pod.annotations.get(Y + "task-group-name")
        return name if name in self.groups else "" if Y + "task-groups" in pod.annotations else None

    def open_slots(self) -> Counter[str]:
        if self.record:
            return Counter(
                name for slot, name in enumerate(self._slots) if int(self.record["open"], 16) >> slot & 1
            )
        if self.state != "Waiting":
            return Counter()
        needed = Counter(self._slots[: None if self.group_of(self.first) == "" else -1])
        bound = (pod for pod in self.pods if pod.node and not pod.terminating)
        return needed - Counter(name for pod in bound if (name := self.group_of(pod)) is not None)

    def declared(self, name: str) -> PodTruth:
        """Return a pod that is just what a group declares."""
        if not name:
            return self.first
        group = self.groups[name]
        keys = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
        spec = {key: group[key] for key in keys if key in group}
        meta = {"name": name, "uid": "", "namespace": self.first.namespace, "labels": group.get("labels")}
        containers = [{"name": "main", "resources": {"requests": group["minResource"]}}]
        return PodTruth({"metadata": meta, "spec": spec | {"containers": containers}})

    def seats(self) -> list[PodTruth]:
        """Return a pod for each open slot: the member that waits for it, or what is declared."""
        seats = []
        for name, count in self.open_slots().items():
            members = [pod for pod in self.pods if pod.waiting and self.group_of(pod) == name][:count]
            for member in members:
                seats.append(PodTruth(member.obj))
                seats[-1].request = member.request | self.declared(name).request
            seats += [self.declared(name)] * (count - len(members))
        return seats

    def governs(self, pod: PodTruth) -> bool:
        return self.state == "Waiting" or self.group_of(pod) in self.open_slots()


def declares(pod: PodTruth) -> bool:
    return Y + "task-groups" in pod.annotations and not pod.terminating


def record_of(pod: PodTruth) -> Json:
    record: Json = json.loads(pod.annotations.get("moorage.io/gang", "{}"))
    own = record.get("pod") == pod.uid and record.get("app") in (None, "/".join(pod.app))
    return record if own else {}


def gangs_of(members: Mapping[App, list[PodTruth]]) -> dict[App, GangTruth]:
    return {app: GangTruth(pods) for app, pods in members.items() if any(map(declares, pods))}


def total(seats: Iterable[PodTruth]) -> Amounts:
    return sum((seat.request for seat in seats), Counter())


def _holds(evidence: Evidence) -> Iterator[Violation]:
    gangs, reported = gangs_of(evidence.members), evidence.reported
    sums: defaultdict[Holder, Amounts] = defaultdict(Counter)
    held: defaultdict[App, Counter[str]] = defaultdict(Counter)
    for hold in reported.holds:
        held[hold.app][hold.group] += 1
        for holder in (
            Holder("node", hold.node, ""),
            *(Holder("queue", "", path) for path in ancestry(hold.queue)),
        ):
            sums[holder].update(hold.resources)
        name = f"Gang {'/'.join(hold.app)}"
        if hold.promise:
            yield Violation(f"Room on {hold.node} is still promised to {'/'.join(hold.app)}", (name,))
        elif hold.app not in gangs:
            yield Violation(f"{name} is gone, but still has a hold", (name,))
        elif hold.group in gangs[hold.app].groups:
            yield from _placement(evidence, gangs[hold.app].declared(hold.group), hold.node, name)
    for holder in {*sums, *reported.held}:
        shown = reported.held.get(holder, Counter())
        if (
            (holder.kind == "queue" or holder.name in evidence.nodes)
            and holder.kind not in ("user", "group")
            and shown != sums[holder]
        ):
            yield Violation(
                f"{holder}: its holds sum to {spelled(sums[holder])}, but it reads {spelled(shown)}"
            )
    for app, gang in gangs.items():
        due = (
            gang.open_slots() if gang.state == "Started" and gang.first.uid in evidence.payers else Counter()
        )
        if held[app] != due:
            message = f"{gang} has the holds {dict(held[app])}, but its record says {dict(due)}"
            yield Violation(message, (str(gang.first),))
    for pod in evidence.pods.values():
        if pod.waiting and pod.status.get("nominatedNodeName"):
            yield Violation(f"{pod} is still nominated for a node", (str(pod),))
        if pod.running and pod.condition("DisruptionTarget").get("status") == "True":
            yield Violation(f"{pod} is marked as a victim, and runs on", (str(pod),))


def _placement(evidence: Evidence, member: PodTruth, node: str, name: str) -> Iterator[Violation]:
    if not node:
        gangs, nodes = gangs_of(evidence.members), evidence.nodes
        held = (it for it in evidence.reported.holds if it.app in gangs and not it.promise)
        pods = evidence.running + [as_bound(gangs[it.app].declared(it.group), it.node, {}) for it in held]
        for each in nodes.values():
            against = ties.repulsion(member, each, pods, nodes) or ties.imbalance(member, each, pods, nodes)
            if not against and not misfit(member, each, evidence.taken_on(each.name), ()):
                yield Violation(
                    f"{name} has a hold without a node, though {each.name} has room", (name, str(each))
                )
    elif node in evidence.nodes:
        others = evidence.taken_on(node) - member.request
        if why := misfit(member, evidence.nodes[node], others, ()):
            yield Violation(f"{name} has a hold on {node}, where {why}", (name, f"Node {node}"))


def _signals(evidence: Evidence) -> Iterator[Violation]:
    owned: defaultdict[str, list[PodTruth]] = defaultdict(list)
    for pod in evidence.pods.values():
        if pod.stand_in == "placeholder" and not pod.ended:
            yield Violation(f"{pod} is a placeholder, and is still there", (str(pod),))
        elif pod.stand_in == "signal":
            owned[pod.obj["metadata"]["ownerReferences"][0]["uid"]].append(pod)
            if pod.node or pod.reason != "Unschedulable":
                yield Violation(f"{pod} is a signal pod, and is not marked Unschedulable", (str(pod),))
    for app, gang in gangs_of(evidence.members).items():
        nodeless = any(hold.app == app and not hold.node for hold in evidence.reported.holds)
        lacks = evidence.in_line(gang.first) and (
            nodeless or (gang.state == "Waiting" and is_marked(gang, owned[gang.first.uid]))
        )
        absent = total(seat for seat in gang.seats() if not seat.uid) if lacks else Counter()
        if (shown := total(owned.pop(gang.first.uid, []))) != absent:
            message = f"{gang} lacks {spelled(absent)}, but its signal pods ask for {spelled(shown)}"
            yield Violation(message, (str(gang.first),))
    for pod in (pod for pods in owned.values() for pod in pods):
        yield Violation(f"{pod} is a signal pod for no gang", (str(pod),))


def is_marked(gang: GangTruth, signals: list[PodTruth]) -> bool:
    return any(pod.reason == "Unschedulable" for pod in gang.pods + signals if not pod.node)


HOLDS = Oracle(
    "holds", "each open slot of a started gang has one hold that fits, and nothing else is held", _holds
)
SIGNALS = Oracle(
    "signals", "signal pods stand for just the absent members of gangs that lack nodes", _signals
)
