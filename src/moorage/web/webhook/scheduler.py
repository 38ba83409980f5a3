"""When the API server asks for the scheduler's rules. As in YuniKorn, every hook fails open."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from moorage.model.admission import Request, Verdict
from moorage.model.controller import Controller
from moorage.model.events import Event
from moorage.model.identity import USER_INFO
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
_CARRIERS = {
    "CronJob": template_at("spec", "jobTemplate", "spec", "template"),
    **{kind.name: Carrier(("metadata",), SCHEDULER_PLACES, USER_PLACES) for kind in spark.KINDS},
}
_NAMESPACE_SECONDS = 1.0


def _user_changed(carrier: Carrier) -> str:
    path = "".join(f".?{step}" for step in carrier.metadata) + f".?annotations[?'{USER_INFO}']"
    return f"object{path} != oldObject{path}"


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
        templated = tuple(
            Resource(group, name, _WRITES, "v1") for group, names in _TEMPLATED.items() for name in names
        )
        new_or = "oldObject == null || {} || {}".format
        own = f"object.metadata.?labels[?'{pods.OWN_LABEL}'] == optional.of('{pods.OWN_VALUE}')"
        # Moorage's own pods do not wait for a webhook that hangs.
        not_own = f"!(request.namespace == '{namespace}' && {own} && !{_has_user('object')})"
        user_changed = _user_changed(Carrier(("metadata",), ()))
        self.hooks: Sequence[Hook] = (
            *_apart(
                Hook(
                    "pods",
                    True,
                    (Resource("", "pods"),),
                    self._new_pod,
                    "Ignore",
                    conditions={"not-own": not_own},
                )
            ),
            Hook(
                "pod-edits",
                False,
                tuple(Resource("", name, ("UPDATE",)) for name in ("pods", "pods/status")),
                partial(self._once_known, pods.edited_pod),
                "Ignore",
                conditions={"user-changed": user_changed},
            ),
            *_apart(
                Hook(
                    "templates",
                    True,
                    templated,
                    partial(self._once_known, _workload),
                    "Ignore",
                    conditions={"user-changed": new_or(*map(_user_changed, (_USUAL, _CARRIERS["CronJob"])))},
                )
            ),
            Hook(
                "spark",
                True,
                tuple(Resource(spark.GROUP, kind.plural, _WRITES) for kind in spark.KINDS),
                partial(self._once_known, _workload),
                "Ignore",
                conditions={"changed": new_or(user_changed, "object.?spec != oldObject.?spec")},
            ),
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


def _has_user(root: str) -> str:
    return f"{root}.metadata.?annotations[?'{USER_INFO}'].hasValue()"


def _workload(around: Surroundings, request: Request) -> Verdict:
    return workloads.review(around, _CARRIERS.get(request.kind.kind, _USUAL), request)
