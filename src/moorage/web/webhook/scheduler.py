"""When the API server asks for the scheduler's rules. As in YuniKorn, every hook fails open."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from moorage.model.admission import Request, Verdict
from moorage.model.controller import Controller
from moorage.model.events import Event
from moorage.model.paths import Path
from moorage.scheduler.admitting import configs, pods, workloads
from moorage.scheduler.admitting.surroundings import YUNIKORNS_WEBHOOK, Surroundings
from moorage.scheduler.admitting.workloads import Carrier, template_at
from moorage.scheduler.config.configmaps import MERGE_ORDER
from moorage.spark import api as spark
from moorage.spark.submitter import SCHEDULER_PLACES, USER_PLACES
from moorage.web.slices import take_turn
from moorage.web.webhook.hooks import Hook, Resource
from moorage.web.webhook.lookups import Lookups
from moorage.web.webhook.registration import NAMESPACE_LABEL

log = logging.getLogger(__name__)

_WRITES = ("CREATE", "UPDATE")
_TEMPLATED = {
    "": ("replicationcontrollers",),
    "apps": ("deployments", "replicasets", "statefulsets", "daemonsets"),
    "batch": ("jobs", "cronjobs"),
}
_USUAL = template_at("spec", "template")
_POD = template_at()
_CRON_JOB = template_at("spec", "jobTemplate", "spec", "template")
_SPARK = Carrier(("metadata",), SCHEDULER_PLACES, USER_PLACES)
_CARRIERS = {"CronJob": _CRON_JOB, **{kind.name: _SPARK for kind in spark.KINDS}}
_NAMESPACE_SECONDS = 1.0


class _Watched(Surroundings):
    def __init__(self, namespace: str, scheduler_names: Sequence[str]) -> None:
        super().__init__(namespace, scheduler_names)
        self._news = asyncio.Event()

    async def learn_of(self, namespace: str) -> None:
        """A namespace and its first pod are often applied together, and the watch may be behind."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_NAMESPACE_SECONDS):
                while not self.knows(namespace):
                    self._news.clear()
                    await self._news.wait()

    def observe(self, event: Event, now: float) -> None:
        before = self.beside_yunikorn
        super().observe(event, now)
        self._news.set()
        if self.beside_yunikorn and not before:
            log.warning("adding no user.info while MutatingWebhookConfiguration %s exists", YUNIKORNS_WEBHOOK)
        elif before and not self.beside_yunikorn:
            log.info("MutatingWebhookConfiguration %s is gone", YUNIKORNS_WEBHOOK)


class SchedulerRules:
    def __init__(self, namespace: str, scheduler_names: Sequence[str], *, beside_spark: bool) -> None:
        """With `beside_spark`, this process's own user is trusted as the Spark operator is."""
        self._around = around = _Watched(namespace, scheduler_names)
        self._beside_spark = beside_spark
        self.lookups = Lookups()
        self.controllers: Sequence[Controller] = (around,)
        self.hooks: Sequence[Hook] = (
            *self._pod_hooks(),
            *self._workload_hooks(),
            Hook(
                "config",
                False,
                (Resource("", "configmaps", _WRITES),),
                self._config,
                "Ignore",
                namespace_selector={"matchLabels": {NAMESPACE_LABEL: namespace}},
                conditions={"is-read": f"object.metadata.name in {list(MERGE_ORDER)}"},
                timeout_seconds=20,
            ),
        )

    def _pod_hooks(self) -> Iterator[Hook]:
        # Moorage's own pods do not wait for a webhook that hangs.
        not_own = (
            f"request.namespace != '{self._around.namespace}' || object{_optional(_POD.home)}.hasValue()"
            f" || object.metadata.?labels[?'{pods.OWN_LABEL}'].orValue('') != '{pods.OWN_VALUE}'"
        )
        conditions = {"not-own": not_own, **self._only_ours(_POD)}
        yield from _apart(
            Hook("pods", True, (Resource("", "pods"),), self._new_pod, "Ignore", conditions=conditions)
        )
        # A write to the status can change annotations too.
        edits = tuple(Resource("", name, ("UPDATE",)) for name in ("pods", "pods/status"))
        review = partial(self._once_known, pods.edited_pod)
        yield Hook(
            "pod-edits", False, edits, review, "Ignore", conditions={"user-changed": _changed(_POD.home)}
        )

    def _workload_hooks(self) -> Iterator[Hook]:
        review = partial(self._once_known, _workload)
        kinds = tuple(
            Resource(group, name, _WRITES, "v1") for group in _TEMPLATED for name in _TEMPLATED[group]
        )
        conditions = {"user-changed": f"oldObject == null || {_changed(_USUAL.home, _CRON_JOB.home)}"}
        conditions |= self._only_ours(_USUAL, _CRON_JOB)
        yield from _apart(Hook("templates", True, kinds, review, "Ignore", conditions=conditions))
        kinds = tuple(Resource(spark.GROUP, kind.plural, _WRITES) for kind in spark.KINDS)
        conditions = {"changed": f"oldObject == null || {_changed(_SPARK.home, ('spec',))}"}
        yield Hook("spark", True, kinds, review, "Ignore", conditions=conditions)

    def _only_ours(self, *carriers: Carrier) -> dict[str, str]:
        """A canary is not even asked about the rest, so that its outage cannot slow them."""
        names, paths = list(self._around.scheduler_names), (it for each in carriers for it in each.schedulers)
        named = " || ".join(f"object{_optional(path)}.orValue('') in {names}" for path in paths)
        return {"names-the-canary": named} if self._around.is_canary else {}

    async def _new_pod(self, request: Request) -> Verdict:
        owner = pods.driver_of(self._around, request)
        driver = await self.lookups.pod(request.namespace, owner) if owner else None
        return await self._once_known(partial(pods.new_pod, driver=driver), request)

    async def _once_known(
        self, rule: Callable[[Surroundings, Request], Verdict], request: Request
    ) -> Verdict:
        around = self._around
        if self._beside_spark and not around.own_user:
            around.own_user = await self.lookups.own_user()
        await around.learn_of(request.namespace)
        return rule(around, request)

    async def _config(self, request: Request) -> Verdict:
        steps = configs.reviewing(self._around, request)
        while True:
            try:
                next(steps)
            except StopIteration as done:
                verdict: Verdict = done.value
                return verdict
            await take_turn()


def _apart(hook: Hook) -> tuple[Hook, Hook]:
    """kube-system waits less for a webhook that hangs."""
    inside, outside = (
        {"matchExpressions": [{"key": NAMESPACE_LABEL, "operator": each, "values": ["kube-system"]}]}
        for each in ("In", "NotIn")
    )
    return (
        hook._replace(namespace_selector=outside),
        hook._replace(name=f"system-{hook.name}", namespace_selector=inside, timeout_seconds=1),
    )


def _optional(path: Path) -> str:
    """Select in CEL what may be absent."""
    return "".join(f"[?'{step}']" for step in path)


def _changed(*paths: Path) -> str:
    return " || ".join(f"object{each} != oldObject{each}" for each in map(_optional, paths))


def _workload(around: Surroundings, request: Request) -> Verdict:
    return workloads.review(around, _CARRIERS.get(request.kind.kind, _USUAL), request)
