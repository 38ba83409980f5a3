"""Judges the writes to a gang's pods, by what the scheduler had been told and what has ever been bound."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from moorage.lab.oracles.gangs import App, GangTruth, declares, record_of, total
from moorage.lab.oracles.objects import PodTruth, Y
from moorage.lab.oracles.quotas import Holder, Quotas, ancestry
from moorage.lab.oracles.reported import Reported
from moorage.lab.oracles.verdicts import Violation
from moorage.model.commands import Json

WHOLE = "whole-gangs"
CLAIMS = {WHOLE: "no pod of a gang is bound unless its bound, in-flight and held members reach minMember"}


class GangGuard:
    def __init__(self, *, only_starts: bool = False) -> None:
        """`only_starts` is for workloads in which volumes or other pods can make a hold useless later."""
        self._only_starts = only_starts
        self._bound: defaultdict[App, Counter[str]] = defaultdict(Counter)
        # Members that left without being bound. After a crash, nothing shows that they were not.
        self._lost: defaultdict[App, Counter[str]] = defaultdict(Counter)
        self._declarations: defaultdict[App, set[str]] = defaultdict(set)
        self._members: defaultdict[App, list[PodTruth]] = defaultdict(list)
        # Applications that were running under another scheduler.
        self._adopted: set[App] = set()

    def restarted(self) -> None:
        for app, groups in self._lost.items():
            self._bound[app].update(groups)
        self._lost.clear()

    def changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        if kind != "Pod":
            return
        if old is not None and not old["spec"].get("nodeName") and (group := _group_named(old)):
            before, after = PodTruth(old), PodTruth(new) if new else None
            if after is None or after.ended or after.app != before.app:
                self._lost[before.app][group] += 1
        if new is None:
            return
        annotations = new["metadata"].get("annotations", {})
        if Y + "task-groups" not in annotations and Y + "task-group-name" not in annotations:
            return
        pod = PodTruth(new)
        if pod.stand_in:
            return
        if declares(pod):
            self._declarations[pod.app].add(annotations[Y + "task-groups"])
        if not pod.node:
            self._members[pod.app].append(pod)
        elif not (old and old["spec"].get("nodeName")):
            self._bound[pod.app][annotations.get(Y + "task-group-name", "")] += 1
            self._adopted |= {pod.app} if declares(pod) and not record_of(pod) else set()

    def has_a_hold(self, pod: PodTruth, gang: GangTruth) -> bool:
        """Whether a pod, as bound, can have taken room that was granted under earlier limits."""
        started = record_of(pod).get("state") in ("Started", "Completed") and any(
            each.node for each in gang.pods
        )
        return started and (gang.group_of(pod) is not None)

    def judge_bind(
        self, pod: PodTruth, gang: GangTruth, reported: Reported | None, now: float
    ) -> Iterator[Violation]:
        """Between two slices of its work the scheduler has nothing `reported`, so members are not counted."""
        record, subject = record_of(pod), (str(pod), str(gang.first))
        state, timed_out = record.get("state"), 0 < record.get("since", 0) <= now - gang.timeout
        if state not in ("Started", "Completed", "Soft"):
            yield Violation(f"{pod} was bound, though its gang is {state or 'not known'}", subject)
        elif not self._is_regular(gang):
            return
        elif state == "Soft" and (gang.hard or not timed_out):
            yield Violation(f"{pod} was bound alone before its gang's time was up", subject)
        elif not timed_out and reported is not None and not (self._only_starts and self._bound[pod.app]):
            have = self._bound[pod.app] + Counter(
                hold.group for hold in reported.holds if hold.app == pod.app
            )
            flying = {each.uid for each in reported.allocations if each.in_flight}
            have.update(gang.group_of(each) or "" for each in gang.pods if each.uid in flying)
            for name, group in gang.groups.items():
                if have[name] < group["minMember"]:
                    yield Violation(
                        f"{pod} was bound with room for {have[name]} of the {group['minMember']} in {name}",
                        subject,
                    )

    def may_fail(self, reason: str, gang: GangTruth, quotas: Quotas, queue: str, now: float) -> bool:
        if reason == "ResourceReservationTimeout":
            since = gang.record.get("since") or _seconds(gang.first)
            return not self._is_regular(gang) or (gang.hard and since + gang.timeout <= now)
        needed = total(gang.seats())
        maxima = (quotas.of(Holder("queue", "", path)).max for path in ancestry(queue))
        return not self._is_regular(gang) or any(
            needed[name] > most for each in maxima for name, most in each.items()
        )

    def _is_regular(self, gang: GangTruth) -> bool:
        """It was declared in one way, started by us, and has no member larger than declared."""
        app = gang.first.app
        groups = {group["name"] for text in self._declarations[app] for group in json.loads(text)}
        members = [pod for pod in self._members[app] if pod.annotations.get(Y + "task-group-name") in groups]
        if len(self._declarations[app]) > 1 or app in self._adopted:
            return False
        return all(pod.request <= gang.declared(gang.group_of(pod) or "").request for pod in members)


def _group_named(pod: Json) -> str:
    return str(pod["metadata"].get("annotations", {}).get(Y + "task-group-name", ""))


def _seconds(pod: PodTruth) -> float:
    return datetime.fromisoformat(pod.obj["metadata"]["creationTimestamp"]).timestamp()
