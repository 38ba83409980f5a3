"""What a dry run of the scheduler lists. It reads the books, and changes nothing in them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from moorage.model.commands import Command, Notify, Ref
from moorage.model.devices import (
    DEVICE_CLASS,
    RESOURCE_CLAIM,
    RESOURCE_SLICE,
    DeviceClass,
    DeviceSelector,
    ResourceClaim,
    ResourceSlice,
)
from moorage.model.effort import Effort
from moorage.model.events import Event
from moorage.model.identity import USER_INFO, read_user_info
from moorage.model.kinds import CONFIG_MAP, NAMESPACE, POD, Kind
from moorage.model.objects import Namespace, Object, Pod
from moorage.model.survey import NOT_SERVED, Gap, Survey
from moorage.scheduler.applications import Application
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.namespaces import read_namespace
from moorage.scheduler.config.schema import RECOVERY_QUEUE
from moorage.scheduler.controller import STEPS_PER_DECISION, Scheduler
from moorage.scheduler.fit.devices.inventory import is_plain
from moorage.scheduler.fit.devices.selectors import Selector
from moorage.scheduler.fit.devices.wishes import alternatives, unserved
from moorage.scheduler.gangs.facts import read_gang
from moorage.scheduler.refusals import GroupsPending, GroupsUnknown, Unplaceable

_KINDS = (CONFIG_MAP, NAMESPACE, POD, DEVICE_CLASS, RESOURCE_CLAIM, RESOURCE_SLICE)
_REST_SECONDS = 1.0
_REST_PER_APP_SECONDS = 0.001
_DONE = object()
_RECOVERED = Gap(
    "NoQueue", f"No placement rule takes its application, which goes on in {RECOVERY_QUEUE} with no limits"
)


class SchedulerSurvey(Survey):
    def __init__(self, scheduler: Scheduler, namespace: str) -> None:
        super().__init__("scheduler", (each for each in scheduler.watches if each.kind in _KINDS))
        self._scheduler = scheduler
        self._books = scheduler.books
        self._config = Ref(CONFIG_MAP, namespace, CONFIGS)
        self._stale = True
        self._rest_until = 0.0
        self._reviewing: Iterator[None] | None = None
        self._listed: set[str] = set()
        scheduler.unsent = self._unsent

    def examine(self, kind: Kind, obj: Object) -> Iterable[Gap]:
        if isinstance(obj, Pod):
            return _pod_gaps(obj) if obj.spec.scheduler_name in self._scheduler.names else ()
        if isinstance(obj, Namespace):
            return [Gap("InvalidAnnotation", it) for it in read_namespace(obj.metadata.annotations).problems]
        if isinstance(obj, ResourceSlice) and not all(map(is_plain, obj.spec.devices)):
            lacking = "counters, taints, binding conditions or shared capacity"
            return [Gap(NOT_SERVED, f"Devices of {obj.spec.driver} that have {lacking} are passed over")]
        return (
            Gap("UnsupportedConstraint", f"Moorage cannot check {each}, so pods that need it wait")
            for each in _device_features(obj)
        )

    def observe(self, event: Event, now: float) -> None:
        self._stale = True
        super().observe(event, now)

    def decide(self, now: float, budget: int) -> list[Command]:
        if self._stale and self._reviewing is None and now >= self._rest_until:
            self._stale, self._reviewing = False, self._review(now)
        effort = Effort(now, 0, STEPS_PER_DECISION)
        while self._reviewing and self._scheduler.caught_up and self._books.settled and effort.step():
            if next(self._reviewing, _DONE) is _DONE:
                self._reviewing = None
                rest = max(_REST_SECONDS, _REST_PER_APP_SECONDS * len(self._books.apps.by_key))
                self._rest_until = now + rest
        return super().decide(now, budget)

    def next_wakeup(self) -> float | None:
        if self._reviewing is not None:
            return 0.0 if self._scheduler.caught_up else None
        return self._rest_until if self._stale else super().next_wakeup()

    def _unsent(self, notices: list[Notify], now: float) -> None:
        """The scheduler has had a turn, perhaps for news that no watch brought, such as a user's groups."""
        self._stale = True
        for notice in notices:
            if notice.reason in ("Unreadable", "BooksRebuilt"):
                self.overhear(notice, now)

    def _review(self, now: float) -> Iterator[None]:
        source, apps = self._scheduler.source, self._books.apps.by_key
        refused = [Gap("ConfigRefused", source.problem)] if source.problem else []
        warned = [Gap("ConfigWarning", each) for each in sorted(map(str, source.warned))]
        self.file("config", self._config, [*refused, *warned], now)
        listed: set[str] = set()
        first_with_id: dict[str, str] = {}
        for key in list(apps):
            if app := apps.get(key):
                gaps = list(_app_gaps(app, first_with_id.setdefault(app.id, app.namespace)))
                if gaps:
                    listed.add(key)
                    self.file(key, self._books.tasks[app.pods.first()].pod.ref, gaps, now)
            yield
        for key in self._listed - listed:
            self.clear(key)
        self._listed = listed


def _pod_gaps(pod: Pod) -> Iterator[Gap]:
    if (gang := read_gang(pod.metadata)) and gang.spec:
        yield from (Gap("TaskGroupsError", each) for each in gang.spec.problems)
    if (user := pod.metadata.annotations.get(USER_INFO)) and read_user_info(user) is None:
        yield Gap(
            "InvalidAnnotation", f"Its {USER_INFO} names no user, so the webhook would refuse such a pod"
        )


def _app_gaps(app: Application, namespace_with_its_id: str) -> Iterator[Gap]:
    refusal = app.refusal
    if isinstance(refusal, Unplaceable | GroupsUnknown) and not isinstance(refusal, GroupsPending):
        yield Gap(refusal.reason, refusal.message())
    elif app.home is not None and app.home.stamp.queue == RECOVERY_QUEUE:
        yield _RECOVERED
    if namespace_with_its_id != app.namespace:
        yield Gap(
            "SharedApplicationId",
            "Its application id is used in another namespace too. YuniKorn has one application, Moorage two",
        )


def _device_features(obj: Object) -> Iterator[str]:
    selectors: list[DeviceSelector] = []
    if isinstance(obj, DeviceClass):
        selectors += obj.spec.selectors
    elif isinstance(obj, ResourceClaim):
        yield from unserved(obj, {})
        selectors += (
            it for each in obj.spec.devices.requests for one in alternatives(each) for it in one.selectors
        )
    for selector in selectors:
        if selector.cel is None:
            yield "a device selector of an unknown kind"
        elif lacking := _lacking_for(selector.cel.expression):
            yield f"a device selector with {lacking}"


@lru_cache(maxsize=1024)
def _lacking_for(expression: str) -> str:
    return Selector(expression).unserved
