"""Why a pod waits, as values with numbers in them.

A message is a headline and a detail. The headline holds what only a change of circumstances alters, so a
pod's condition is rewritten when its headline is out of date and not each time a total moves.
"""

from typing import ClassVar

from msgspec import Struct

from moorage.model.quantity import describe, format_amount
from moorage.model.words import counted
from moorage.scheduler.accounts import AccountKey

# Autoscalers buy nodes for pods that carry this reason.
UNSCHEDULABLE = "Unschedulable"


class Refusal(Struct, frozen=True):
    reason: ClassVar[str]

    def headline(self) -> str:
        raise NotImplementedError

    def detail(self) -> str:
        raise NotImplementedError

    def message(self) -> str:
        return f"{self.headline()}: {self.detail()}"


class NoNode(Refusal, frozen=True):
    reason = UNSCHEDULABLE
    nodes: int
    ruled_out: tuple[tuple[str, int], ...]

    def headline(self) -> str:
        return "The pod is within quota, but no node can take it"

    def detail(self) -> str:
        counts = ", ".join(f"{count} {why}" for why, count in self.ruled_out)
        return f"0 of {self.nodes} fit ({counts})" if self.nodes else "the cluster has no nodes"


class NoRequiredNode(NoNode, frozen=True):
    """No new node could help a DaemonSet's pod, so none is asked for."""

    reason = "RequiredNodeUnavailable"

    def headline(self) -> str:
        return "The one node this pod may use cannot take it"


class OverLimit(Refusal, frozen=True):
    reason = "QuotaExceeded"
    account: AccountKey
    resource: str
    limit: int
    needed: int
    used: int
    # Set aside for pods that wait for a node.
    wanted: int = 0
    reserved: int = 0
    # Of what is used.
    held: int = 0
    asker: str = "the pod"

    def headline(self) -> str:
        needed = format_amount(self.resource, self.needed)
        limit = describe(self.resource, self.limit)
        return f"{holder(self.account)} is limited to {limit}, and {self.asker} needs {needed}"

    def detail(self) -> str:
        if self.needed > self.limit:
            return "it cannot run until the limit is raised"
        parts = (
            (self.wanted, "set aside for pods that wait for a node"),
            (self.reserved, "reserved for pods that have waited longer"),
        )
        others = "".join(f" and {format_amount(self.resource, n)} {what}" for n, what in parts if n)
        held = f" ({format_amount(self.resource, self.held)} of it held for pods to come)" * bool(self.held)
        return f"{format_amount(self.resource, self.used)} in use{held}{others}"


class TooManyApplications(Refusal, frozen=True):
    reason = "QuotaExceeded"
    account: AccountKey
    limit: int
    running: int
    wanted: int = 0
    reserved: int = 0

    def headline(self) -> str:
        return f"{holder(self.account)} is limited to {counted(self.limit, 'running application')}"

    def detail(self) -> str:
        parts = ((self.wanted, "waiting for a node"), (self.reserved, "with a reservation"))
        return f"{self.running} running" + "".join(f" and {n} {what}" for n, what in parts if n)


class NoNodesForGang(Refusal, frozen=True):
    reason = UNSCHEDULABLE
    members: int
    with_room: int
    # The first group that falls short, and what stops one more of its members.
    group: str
    nodes: NoNode

    def headline(self) -> str:
        return "The pod's gang is within quota, but the nodes cannot take all of it"

    def detail(self) -> str:
        member = f"member of group {self.group}" if self.group else "pod"
        room = f"room for {self.with_room} of {self.members} members"
        return f"{room}; for the next {member}, {self.nodes.detail()}"


class AwaitingGang(Refusal, frozen=True):
    """For a pod that the gang does not need. It is no reason to buy a node yet."""

    reason = "WaitingForGang"
    members: int

    def headline(self) -> str:
        return "The pod waits for its application's gang"

    def detail(self) -> str:
        return f"it is not among the {self.members} that need room first"


class AwaitingRoom(Refusal, frozen=True):
    reason = "WaitingForPodsToLeave"
    nodes: tuple[str, ...]

    def headline(self) -> str:
        return "Room is set aside for the pod, and other pods have yet to leave"

    def detail(self) -> str:
        more = f" and {len(self.nodes) - 3} more" * (len(self.nodes) > 3)
        return f"on {', '.join(self.nodes[:3])}{more}"


class GangTimedOut(Refusal, frozen=True):
    reason = "ResourceReservationTimeout"
    seconds: int

    def headline(self) -> str:
        return "The gang found no room for all its members in time"

    def detail(self) -> str:
        return f"its style is Hard and its timeout {self.seconds} s"


class Unsupported(Refusal, frozen=True):
    reason = "UnsupportedConstraint"
    constraints: tuple[str, ...]

    def headline(self) -> str:
        return f"Moorage cannot check {' or '.join(self.constraints)}"

    def detail(self) -> str:
        return "the pod waits rather than land on a node where it must not run"


class LeftToAnother(Refusal, frozen=True):
    reason = "DryRun"

    def headline(self) -> str:
        return "The pod is within quota and a node can take it"

    def detail(self) -> str:
        return "this is a dry run, so it waits for the scheduler that is at work"


class Unplaceable(Refusal, frozen=True):
    reason = "ApplicationRejected"
    why: str

    def headline(self) -> str:
        return "No queue takes this application"

    def detail(self) -> str:
        return self.why


class QueueClosed(Refusal, frozen=True):
    reason = "QueueDraining"
    queue: str
    now_a_parent: bool = False

    def headline(self) -> str:
        change = "has become a parent queue" if self.now_a_parent else "has left the configuration"
        return f"The application runs in {self.queue}, which {change}"

    def detail(self) -> str:
        return "the pod waits until the queue is restored or the application's running pods have ended"


class NoConfig(Refusal, frozen=True):
    reason = "InvalidQueueConfig"

    def headline(self) -> str:
        return "The scheduler has no valid queue configuration"

    def detail(self) -> str:
        return "the Events of its ConfigMap say why"


class NamespaceUnseen(Refusal, frozen=True):
    """Pods and namespaces come on separate watches, and a namespace may carry a quota."""

    reason = "NamespaceNotSeen"
    namespace: str

    def headline(self) -> str:
        return f"Namespace {self.namespace} has not been seen yet"

    def detail(self) -> str:
        return "its annotations may set a quota"


class GroupsUnknown(Refusal, frozen=True):
    reason = "GroupsUnresolved"
    resolver: str
    user: str
    why: str

    def headline(self) -> str:
        return f"The {self.resolver} group resolver has not given the groups of user {self.user[:100]}"

    def detail(self) -> str:
        return self.why


class GroupsPending(GroupsUnknown, frozen=True):
    """It passes too soon for a condition to be worth writing."""


class BindFailed(Refusal, frozen=True):
    reason = "SchedulerError"
    node: str
    why: str
    # The pod had changed, or the server was busy or away: nothing that a condition should be written for.
    passing: bool = False

    def headline(self) -> str:
        return "The last attempt to bind the pod failed and will be repeated"

    def detail(self) -> str:
        return f"node {self.node}: {self.why}"


def holder(account: AccountKey) -> str:
    if account.kind == "queue":
        return f"Queue {account.queue}"
    return f"{account.kind.capitalize()} {account.name} in queue {account.queue}"
