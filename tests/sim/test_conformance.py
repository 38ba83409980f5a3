"""The simulated API server is worth testing against only while it answers as the real one does."""

from itertools import product

from moorage.lab import kueue_manifests, manifests
from moorage.lab.kube import KubeError
from moorage.lab.sim.clock import EPOCH
from moorage.lab.sim.store import Store, StoreError
from moorage.model.commands import Bind, Create, Delete, Patch, Read, Ref
from moorage.model.events import Result
from moorage.model.kinds import CONFIG_MAP, POD
from moorage.model.kueue import WORKLOAD
from tests.fixtures import kueue_crds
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


def finalizers(*names):
    return lambda target: Patch(
        target, {"metadata": {"finalizers": [f"example.com/{it}" for it in names] or None}}
    )


# Requests for an object with finalizers, and the requests that bring it into each state.
HELD_VERBS = {
    "patch": annotate("new"),
    "delete": delete(None),
    "delete at once": delete(0),
    "another finalizer": finalizers("a", "b", "c"),
    "one finalizer fewer": finalizers("a"),
    "no finalizers": finalizers(),
}
HELD = {"held": [finalizers("a", "b")], "deleted": [finalizers("a", "b"), delete(0)]}
HELD_PODS = HELD | {
    "terminating": [bind, finalizers("a", "b"), delete(20)],
    "stopped": [bind, finalizers("a", "b"), delete(20), delete(0)],
}
WORKLOAD_VERBS = HELD_VERBS | {
    "spec patch": lambda target: Patch(target, {"spec": {"priority": 2}}),
    "no-op spec patch": lambda target: Patch(target, {"spec": {"priority": 1}}),
    "status patch": status(accumulatedPastExecutionTimeSeconds=1),
    "spec sent to the status": lambda target: Patch(target, {"spec": {"priority": 2}}, "status"),
    "annotation sent to the status": VARIANTS["annotation sent to the status"],
}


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
        "finalizers": meta.get("finalizers"),
        # A pod's is left out: no controller reads it.
        "generation": None if obj["kind"] == "Pod" else meta.get("generation"),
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


def held_case(server, kind, manifest, steps, verb, guard):
    plain = Ref(kind, "default", manifest["metadata"]["name"])
    assert not server.refusal(Create(plain, manifest))
    assert not any(server.refusal(step(plain)) for step in steps)
    return effect(server, verb(ref(kind, server.look(plain), **GUARDS[guard])))


def held_transcript(server):
    effects = {}
    for kind, build, states, verbs in (
        (POD, manifests.pod, HELD_PODS, HELD_VERBS),
        (
            WORKLOAD,
            lambda name: kueue_manifests.workload(name, "q", priority=1),
            {"free": [], **HELD},
            WORKLOAD_VERBS,
        ),
    ):
        for state, verb, guard in product(states, verbs, ("right", "stale version")):
            manifest = build(f"held-{len(effects)}")
            effects[kind.name, state, verb, guard] = held_case(
                server, kind, manifest, states[state], verbs[verb], guard
            )
    return effects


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
    assert_alike(plane, kube, transcript)


def test_finalizers_and_generations_behave_as_on_the_real_api_server(plane, kube):
    with kueue_crds(kube):
        assert_alike(plane, kube, held_transcript)


def assert_alike(plane, kube, transcript):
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
