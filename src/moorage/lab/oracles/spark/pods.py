"""Judges every Spark pod as it is created, against the admission and the gang of its attempt."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from moorage.lab.oracles.admission import name_of
from moorage.lab.oracles.objects import PodTruth, Y, amounts
from moorage.lab.oracles.spark import objects as o
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.sim.store import Store, has_ended
from moorage.model.commands import Json

FLAVORS = "flavors-kept"
NO_ROLL = "no-roll"
FED = "executors-fed"
CLAIMS = {
    FLAVORS: "every pod of a queued attempt has the flavors, the size and the number that were admitted",
    NO_ROLL: "an attempt's pods keep their placement, and are stopped only when someone asks for that",
}


class _Admission(NamedTuple):
    resource: Json
    workload: Json


class Pods:
    def __init__(
        self, store: Store, initial_executors: Callable[[Json], int], fail: Callable[[Verdict], None]
    ) -> None:
        self._store = store
        self._initial_executors = initial_executors
        self._fail = fail
        self._flavors: defaultdict[str, list[Json]] = defaultdict(list)
        self._admissions: dict[tuple[o.Attempt | None, str], _Admission] = {}
        # By UID, the driver or StatefulSet that an object is, or that made it.
        self._heads: dict[str, Json] = {}
        self._placements: dict[tuple[o.Attempt | None, str, str], object] = {}
        self._resources: dict[str, Json] = {}
        # By their driver's UID, the executors that have been bound or are gone.
        self._served: defaultdict[str, set[str]] = defaultdict(set)
        self._nodes_changed = False
        store.listeners.append(self._changed)

    def admitted(self, head: Json, resource: Json, workload: Json) -> None:
        """A driver or a master is asked for under this admission."""
        self._admissions[_key(head)] = _Admission(resource, workload)

    def workload_behind(self, obj: Json) -> str:
        """Return the UID of the Workload that a pod or a StatefulSet was admitted by, if any."""
        admission = self._admission(obj)
        return str(admission.workload["metadata"]["uid"]) if admission else ""

    def head_of(self, obj: Json) -> Json | None:
        return self._heads.get(obj["metadata"]["uid"])

    def may_stay(self, head: Json, resource: Json, workload: Json | None) -> bool:
        """Whether a driver or a StatefulSet is unqueued, or its resource's Workload still covers it."""
        admission = self._admission(head)
        if admission is None:
            return True
        if workload is None or workload["metadata"]["uid"] != self.workload_behind(head):
            return not o.queue_of(resource)
        return o.may_run(workload) and _flavors_of(workload) == _flavors_of(admission.workload)

    def starved(self) -> Iterator[Violation]:
        """The room that a gang holds is safe only while no node changes and no other scheduler binds."""
        for pod in () if self._nodes_changed else self._store.objects("Pod").values():
            if o.role_of(pod) == "driver" and pod["status"]["phase"] == "Running" and self._wants_a_gang(pod):
                served, wanted = len(self._served[pod["metadata"]["uid"]]), self._initial_executors(pod)
                if served < wanted:
                    yield Violation(
                        f"{name_of(pod)} runs, and {served} of its {wanted} executors got a node",
                        (name_of(pod),),
                    )

    def _admission(self, obj: Json) -> _Admission | None:
        head = self.head_of(obj)
        return self._admissions.get(_key(head)) if head else None

    def _wants_a_gang(self, driver: Json) -> bool:
        return o.annotation(self._resources[o.owner_of(driver)], "moorage.io/gang-scheduling") != "false"

    def _changed(self, kind: str, old: Json | None, new: Json | None) -> None:
        obj = new or old
        assert obj is not None
        uid = obj["metadata"]["uid"]
        if kind == "ResourceFlavor":
            self._flavors[obj["metadata"]["name"]].append(obj["spec"])
        elif kind in o.KINDS:
            self._resources[uid] = obj
        elif (kind == "Node" and old) or (kind == "Pod" and obj["spec"].get("schedulerName") != "yunikorn"):
            self._nodes_changed = True
        if (
            kind not in ("Pod", "StatefulSet")
            or not o.role_of(obj)
            or (kind == "Pod" and PodTruth(obj).stand_in)
        ):
            return
        if new is None or new["spec"].get("nodeName"):
            self._served[o.owner_of(obj)].add(uid)
        if old is None:
            head = self._heads[uid] = obj if o.attempt_behind(obj) else self._heads[o.owner_of(obj)]
            self._report(obj, head, self._judge(obj, head) if kind == "Pod" else iter(()))
        elif kind == "StatefulSet" and new is not None and new["spec"] != old["spec"]:
            self._report(new, new, iter([(NO_ROLL, "got another spec, which replaces its pods")]))

    def _report(self, obj: Json, head: Json, findings: Iterator[tuple[str, str]]) -> None:
        for oracle, wrong in findings:
            subjects = (name_of(obj), name_of(head), name_of(self._resources[o.owner_of(head)]))
            self._fail(Verdict.of(oracle, [Violation(f"{name_of(obj)} {wrong}", subjects)]))

    def _judge(self, pod: Json, head: Json) -> Iterator[tuple[str, str]]:
        role, placement = o.role_of(pod), _placement(pod["spec"])
        if self._placements.setdefault((*_key(head), role), placement) != placement:
            yield NO_ROLL, "is placed otherwise than the pods before it"
        if admission := self._admission(pod):
            yield from ((FLAVORS, wrong) for wrong in self._against_admission(pod, admission))
        if role == "executor" and self._wants_a_gang(head):
            groups = {
                each["name"]: each for each in json.loads(o.annotation(head, Y + "task-groups") or "[]")
            }
            group = groups.get(o.annotation(pod, Y + "task-group-name"))
            if group is None or group["minMember"] < self._initial_executors(head):
                yield FED, "has no place in its driver's gang"
            elif (
                PodTruth(pod).request != amounts(group["minResource"] | {"pods": 1})
                or _placement(group) != placement
            ):
                yield FED, "differs in size or placement from what its driver's gang holds for it"

    def _against_admission(self, pod: Json, admission: _Admission) -> Iterator[str]:
        role, (selector, tolerations) = o.role_of(pod), _placement(pod["spec"])
        pod_set = next((it for it in admission.workload["spec"]["podSets"] if it["name"] == role), None)
        if pod_set is None:
            yield "is in no pod set of its Workload"
            return
        for name in _flavors_of(admission.workload)[role]:
            # An edit of a flavor may be on its way to the operator, so any version of it will do.
            if not any(
                it["nodeLabels"].items() <= selector.items()
                and all(each in tolerations for each in it["tolerations"])
                for it in self._flavors[name]
            ):
                yield f"lacks the labels or the tolerations of its flavor {name}"
        paid = PodTruth({"metadata": pod["metadata"], "spec": pod_set["template"]["spec"]}).request
        if PodTruth(pod).request != paid:
            yield f"asks for {dict(PodTruth(pod).request)}, but was admitted with {dict(paid)}"
        peers = sum(
            o.owner_of(it) == o.owner_of(pod) and o.role_of(it) == role and not has_ended(it)
            for it in self._store.objects("Pod").values()
            if "deletionTimestamp" not in it["metadata"] and not PodTruth(it).stand_in
        )
        grows = o.annotation(admission.resource, "moorage.io/reserve-executors") == "initial"
        if peers > pod_set["count"] and role != "driver" and not grows:
            yield f"is one of {peers}, but {pod_set['count']} were admitted"


def _key(head: Json) -> tuple[o.Attempt | None, str]:
    """A create that lands late can give one attempt heads of two admissions."""
    return o.attempt_behind(head), o.annotation(head, "moorage.io/admission")


def _placement(spec: Json) -> tuple[Json, list[Json]]:
    return spec.get("nodeSelector", {}), spec.get("tolerations", [])


def _flavors_of(workload: Json) -> dict[str, list[str]]:
    assignments = workload["status"]["admission"]["podSetAssignments"]
    return {each["name"]: sorted(set(each["flavors"].values())) for each in assignments}
