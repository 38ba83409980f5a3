"""Kueue's rules on plain values. The selectors are the API server's to apply, and are tested on one."""

from copy import deepcopy

from moorage.kueue.admitting import queues, workloads
from moorage.kueue.admitting.jobs import Holding
from moorage.kueue.jobs.frameworks import FRAMEWORKS
from moorage.kueue.settings import Settings
from moorage.lab.sim.store import merge
from moorage.model.admission import Request, Type
from moorage.model.commands import Create, Patch

_JOBS = {each.kind.name for each in FRAMEWORKS}


def review(new, old=None, subresource="", default_queue=False, **settings):
    kind, holding = new["kind"], Holding(Settings(**settings), {"default"} if default_queue else set())
    if kind in _JOBS:
        rule = holding.edited_job if old else holding.new_job
    elif kind == "Pod":
        rule = holding.edited_pod if old else holding.new_pod
    else:
        rule = workloads.review if kind == "Workload" else queues.review
    before, operation = deepcopy(new), "UPDATE" if old else "CREATE"
    verdict = rule(
        Request("1", Type(kind=kind), operation, "default", "", subresource, object=new, old_object=old)
    )
    assert new == before, "the patch is worked out from the original"
    return verdict


def edit(old, *, default_queue=False, **patch):
    return review(merge(old, patch), old, "status" if "status" in patch else "", default_queue)


def fields(verdict):
    """The fields that a refusal names."""
    return [each.partition(": ")[0] for each in verdict.refusal.split("; ") if each]


def hold_controllers_to_the_rules(store):
    """Fail a simulation in which the webhook would refuse a controller's write."""
    execute = store.execute

    def reviewed(request):
        target = request.target
        kind = target.kind.name
        old = store.objects(kind).get((target.namespace, target.name))
        new = execute(request)
        subresource = getattr(request, "subresource", "")
        hooked = kind == "Workload" or (kind in {*_JOBS, "Pod", "ClusterQueue"} and not subresource)
        if hooked and isinstance(request, Create | Patch):
            assert review(new, old, subresource).refusal == ""
        return new

    store.execute = reviewed
