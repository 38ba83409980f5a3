"""The simulated API server is worth testing against only while it answers as the real one does."""

from itertools import product

from moorage.lab import manifests
from moorage.lab.kube import KubeError
from moorage.lab.sim.clock import EPOCH
from moorage.lab.sim.store import Store, StoreError
from moorage.model.commands import Bind, Create, Delete, Patch, Read, Ref
from moorage.model.events import Result
from moorage.model.kinds import CONFIG_MAP, POD
from tests.runtime.harness import Puppet, Running, ref

WAITING = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}
OTHER = {"type": "example.com/other", "status": "True"}
DISRUPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


def bind(target):
    return Bind(target, "n1", {"stamp": "new"})


def annotate(value):
    return lambda target: Patch(target, {"metadata": {"annotations": {"stamp": value}}})


def status(strategic=False, **fields):
    return lambda target: Patch(target, {"status": fields}, "status", strategic)


def delete(grace_seconds):
    return lambda target: Delete(target, grace_seconds)


# The spec that a pod is created with, and the requests that bring it into the state.
STATES = {
    "pending": ({}, []),
    "waiting": ({}, [status(conditions=[WAITING, OTHER])]),
    "nominated": ({}, [status(strategic=True, conditions=[WAITING], nominatedNodeName="n2")]),
    "gated": ({"schedulingGates": [{"name": "example.com/gate"}]}, []),
    "bound": ({}, [bind]),
    "bound with no grace": ({"terminationGracePeriodSeconds": 0}, [bind]),
    "terminating": ({}, [bind, delete(20)]),
    "ended": ({}, [bind, status(phase="Succeeded")]),
    "gone": ({}, [delete(0)]),
}
VERBS = {
    "bind": bind,
    "patch": annotate("new"),
    "status patch": status(strategic=True, conditions=[WAITING]),
    "delete": delete(None),
    "read": Read,
}
VARIANTS = {
    "no-op patch": annotate("old"),
    "empty patch": lambda target: Patch(target, {}),
    "patch that removes a key": annotate(None),
    "patch that removes an absent key": lambda target: Patch(target, {"metadata": {"labels": {"no": None}}}),
    "status patch that replaces a list": status(conditions=[OTHER]),
    "status patch of the phase": status(phase="Failed", reason="Rejected"),
    "nomination": status(strategic=True, nominatedNodeName="n3"),
    "nomination withdrawn": status(strategic=True, nominatedNodeName=None),
    "mark as a victim": status(strategic=True, conditions=[DISRUPTED]),
    "status sent to the object": lambda target: Patch(target, {"status": {"phase": "Failed"}}),
    "annotation sent to the status": lambda target: Patch(target, annotate("x")(target).body, "status"),
    "delete at once": delete(0),
    "delete with a short grace": delete(5),
    "create": lambda target: Create(Ref(POD, target.namespace, target.name), manifests.pod(target.name)),
}
GUARDS = {
    "right": {},
    "none": {"uid": "", "resource_version": ""},
    "stale version": {"resource_version": "1"},
    "wrong uid": {"uid": "other", "resource_version": ""},
    "both wrong": {"uid": "other", "resource_version": "1"},
}
CASES = [*product(STATES, VERBS, GUARDS), *product(STATES, VARIANTS, ("right", "stale version"))]


class Real:
    def __init__(self, kube, running):
        self._kube, self._running = kube, running

    def refusal(self, request):
        outcome = self._running.ask(request)
        assert outcome.result is not Result.UNKNOWN, outcome
        return outcome.status if outcome.result is Result.REFUSED else None

    def look(self, target):
        try:
            return self._kube.get(target.kind, target.name, target.namespace)
        except KubeError as error:
            if error.status != 404:
                raise


class Simulated:
    def __init__(self):
        self._store = Store(lambda: EPOCH)
        self._store.create(manifests.namespace("default"))

    def refusal(self, request):
        try:
            self._store.execute(request)
        except StoreError as error:
            return error.status

    def look(self, target):
        return self._store.objects(target.kind.name).get((target.namespace, target.name))


def visible(obj):
    """What a controller reads of an object, without the times and identifiers that must differ."""
    meta, state = obj["metadata"], obj.get("status", {})
    return {
        "annotations": meta.get("annotations"),
        "labels": meta.get("labels"),
        "data": obj.get("data"),
        "terminating": "deletionTimestamp" in meta,
        "grace": meta.get("deletionGracePeriodSeconds"),
        "node": obj.get("spec", {}).get("nodeName"),
        "nominated": state.get("nominatedNodeName"),
        "phase": (state.get("phase"), state.get("reason")),
        "conditions": {
            each["type"]: (each["status"], each.get("reason")) for each in state.get("conditions", ())
        },
    }


def effect(server, request):
    before = server.look(request.target)
    refusal = server.refusal(request)
    after = server.look(request.target)
    return {"refused": refusal, "changed": after != before, **(visible(after) if after else {})}


def pod_case(server, name, state, verb, guard):
    spec, steps = STATES[state]
    plain = Ref(POD, "default", name)
    assert not server.refusal(Create(plain, manifests.pod(name, annotations={"stamp": "old"}, **spec)))
    created = server.look(plain)
    assert not any(server.refusal(step(plain)) for step in steps)
    target = ref(POD, server.look(plain) or created, **GUARDS[guard])
    return effect(server, (VERBS | VARIANTS)[verb](target))


def transcript(server):
    effects = {case: pod_case(server, f"p{number}", *case) for number, case in enumerate(CASES)}
    saved = Ref(CONFIG_MAP, "default", "saved")
    for name, request in {
        "create": Create(saved, {"data": {"a": "1", "b": "2"}}),
        "create again": Create(saved, {"data": {"a": "3"}}),
        "create in a missing namespace": Create(Ref(CONFIG_MAP, "nowhere", "saved"), {}),
        "merge": Patch(saved, {"data": {"a": None, "c": "3"}}),
        "merge again": Patch(saved, {"data": {"a": None, "c": "3"}}),
        "delete with a grace": Delete(saved, 30),
    }.items():
        effects["ConfigMap", name] = effect(server, request)
    return effects


def test_the_simulated_api_server_answers_and_changes_as_the_real_one_does(plane, kube):
    running = Running(plane.kubeconfig, [Puppet()], gather_seconds=0)
    try:
        real = transcript(Real(kube, running))
    finally:
        running.stop()
    simulated = transcript(Simulated())

    differences = [
        f"{case}: {field} is {simulated[case].get(field)} in the simulator, and really {expected.get(field)}"
        for case, expected in real.items()
        for field in expected | simulated[case]
        if simulated[case].get(field) != expected.get(field)
    ]
    assert not differences, "\n".join(differences)
