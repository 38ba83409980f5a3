"""Signal pods: Pending pods that show an autoscaler the members of a gang that do not exist yet.

An autoscaler cannot see holds, and first tries pending pods on the room that looks free. So a gang that lacks
any node shows every member that is not bound. No signal pod is ever scheduled or charged.
"""

from collections.abc import Callable
from hashlib import sha256

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Create, Delete, Json, Notify, Patch, Ref
from moorage.model.containers import Backlog, Heap
from moorage.model.effort import Effort
from moorage.model.events import Outcome, Result
from moorage.model.kinds import POD
from moorage.scheduler.books import Books
from moorage.scheduler.config.schema import Settings
from moorage.scheduler.gangs.facts import SIGNAL_LABEL, SIGNAL_PREFIX
from moorage.scheduler.gangs.gang import DECLARER
from moorage.scheduler.gangs.spec import TaskGroup
from moorage.scheduler.pods import PodFacts
from moorage.scheduler.refusals import UNSCHEDULABLE
from moorage.scheduler.tasks import Task
from moorage.scheduler.writes import condition_patch

# A Job's pods arrive within moments of each other, and need no stand-ins.
DELAY_SECONDS = 1.0
# How long a pod that we created may take to show before it is created again.
_SHOW_SECONDS = 10.0
_PATIENT_AFTER, _PATIENT_SECONDS = 8, 60.0
_NOBODY = 65534
_REFUSED = "A signal pod could not be created, so an autoscaler may buy too little"

Name = tuple[str, str]


class _Order:
    """The signal pods that one gang should have."""

    __slots__ = ("failures", "missing", "sending", "slots")

    def __init__(self) -> None:
        self.slots: dict[Name, int] = {}
        self.missing: Backlog[Name] = Backlog()
        self.failures = self.sending = 0


class Signals:
    def __init__(
        self, books: Books, review: Callable[[str], None], notices: list[Notify], scheduler_name: str
    ) -> None:
        """`review` is told each signal pod that may no longer be needed."""
        self._books = books
        self._review = review
        self._notices = notices
        self._scheduler_name = scheduler_name
        self.stale: Backlog[str] = Backlog()
        self._orders: dict[str, _Order] = {}
        self._app_of: dict[Name, str] = {}
        self._existing: dict[Name, str] = {}
        self._names: dict[str, Name] = {}
        self._unanswered: dict[Name, _Order] = {}
        self._unseen: Heap[Name] = Heap()
        self._paused: Heap[str] = Heap()
        self._ready: Backlog[str] = Backlog()

    def seen(self, uid: str, pod: PodFacts | None) -> None:
        if pod is not None and pod.stand_in is not None and pod.stand_in.signal:
            name = self._names[uid] = (pod.namespace, pod.name)
            self._existing[name] = uid
            self._unseen.discard(name)
        elif uid in self._names and self._existing.get(name := self._names.pop(uid)) == uid:
            del self._existing[name]
            self._unseen.set(name, 0.0)

    def expire(self, now: float) -> None:
        for name in self._unseen.pop_until(now):
            self._miss(name)
        self._ready.extend(self._paused.pop_until(now))

    def next_wakeup(self) -> float | None:
        return min((heap.first_rank() for heap in (self._unseen, self._paused) if heap), default=None)

    def update(self, effort: Effort) -> bool:
        """Work out which should exist. Return whether that is done."""
        while self.stale and effort.step():
            app = self.stale.take()
            self._update(app, effort.now)
            effort.weigh(len(self._orders[app].slots) if app in self._orders else 0)
        return not self.stale

    def create(self, effort: Effort) -> None:
        while self._ready and effort.budget > 0 and effort.step():
            app = self._ready.take()
            order = self._orders[app]
            # After a refusal, one at a time finds out whether the way is clear.
            if app in self._paused or not order.missing or (order.failures and order.sending):
                continue
            name = order.missing.take()
            if name in order.slots and name not in self._existing and name not in self._unanswered:
                gang = self._books.gangs.by_app[app]
                group = gang.groups[gang.group_at[order.slots[name]]]
                self._unanswered[name], order.sending = order, order.sending + 1
                body = _manifest(gang.first, group, self._books.settings, self._scheduler_name)
                effort.send(Create(Ref(POD, *name), body))
            self._ready.add(app)

    def answered(self, outcome: Outcome, now: float) -> None:
        name = (outcome.command.target.namespace, outcome.command.target.name)
        order, app = self._unanswered.pop(name), self._app_of.get(name)
        order.sending -= 1
        if outcome.result is Result.SUCCEEDED or outcome.status == 409:
            order.failures = 0
            if name not in self._existing:
                self._unseen.set(name, now + _SHOW_SECONDS)
        elif app is not None:
            self._miss(name)
            if app not in self._paused:
                order.failures += 1
                patient = order.failures > _PATIENT_AFTER
                self._paused.set(
                    app, now + (_PATIENT_SECONDS if patient else backoff_seconds(order.failures))
                )
                if order.failures == 1 and (gang := self._books.gangs.by_app.get(app)):
                    message = f"{_REFUSED}: {outcome.message}"
                    self._notices.append(
                        Notify(
                            gang.first.ref,
                            "SignalPodRefused",
                            message,
                            warning=True,
                            action="PlaceholderCreateFailed",
                        )
                    )
        if app is not None:
            self._ready.add(app)

    def chore(self, task: Task, now: float) -> Patch | Delete | None:
        pod = task.pod
        app = self._app_of.get((pod.namespace, pod.name))
        if app is None or pod.node or (pod.stand_in and pod.stand_in.spent):
            return None if pod.deadline else Delete(pod.ref)
        if pod.condition is not None and pod.condition.reason == UNSCHEDULABLE:
            return None
        message = f"This pod stands for a future member of the gang of application {app}, which lacks nodes"
        return condition_patch(pod, UNSCHEDULABLE, message, now)

    def _update(self, app: str, now: float) -> None:
        books, slots = self._books, {}
        gang = books.gangs.by_app.get(app)
        if (
            gang
            and (gang.key in books.asides.wanted or gang.lacks_nodes)
            and not books.apps.by_key[app].refusal
        ):
            digest = sha256(f"{gang.first.uid}/{gang.spec.groups}".encode()).hexdigest()[:10]
            absent = (
                seat.slot for seat in gang.seats if not seat.uid and gang.group_at[seat.slot] != DECLARER
            )
            slots = {(gang.first.namespace, f"{SIGNAL_PREFIX}{digest}-{slot}"): slot for slot in absent}
        if slots and app not in self._orders:
            self._orders[app] = _Order()
            self._paused.set(app, now + DELAY_SECONDS)
        order = self._orders.get(app)
        if order is None:
            return
        before, order.slots = order.slots, slots
        for name in before:
            if name not in slots:
                del self._app_of[name]
                if name in self._existing:
                    self._review(self._existing[name])
        for name in slots:
            if name not in before:
                self._app_of[name] = app
                self._miss(name)
                if name in self._existing:
                    self._review(self._existing[name])
        if not slots:
            del self._orders[app]
            self._paused.discard(app)
            self._ready.discard(app)

    def _miss(self, name: Name) -> None:
        if (app := self._app_of.get(name)) and name not in self._existing:
            self._orders[app].missing.add(name)
            self._ready.add(app)


def _manifest(owner: PodFacts, group: TaskGroup, settings: Settings, scheduler_name: str) -> Json:
    """It meets the restricted Pod Security level. Its limits keep a LimitRange from adding lower ones."""
    users = {"runAsGroup": settings.placeholder_group, "fsGroup": settings.placeholder_fs_group}
    container = {
        "name": "signal",
        "image": settings.placeholder_image,
        "resources": {"requests": group.requests, "limits": group.requests},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "metadata": {
            "labels": {**group.labels, SIGNAL_LABEL: "true"},
            "annotations": group.annotations,
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "Pod", "name": owner.name, "uid": owner.uid, "controller": True}
            ],
        },
        "spec": {
            "schedulerName": scheduler_name,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": settings.placeholder_user or _NOBODY,
                "seccompProfile": {"type": "RuntimeDefault"},
                **{key: value for key, value in users.items() if value},
            },
            "containers": [container],
            **({"priorityClassName": owner.priority_class} if owner.priority_class else {}),
            **group.placement,
        },
    }
