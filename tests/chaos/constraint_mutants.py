"""Faults in the rules that look at other pods, volumes and devices."""

from functools import partial

from moorage.model.containers import Tally
from moorage.scheduler.fit import pod_affinity, spread
from moorage.scheduler.fit.devices.claims import Claims
from moorage.scheduler.fit.volumes import sharing
from moorage.scheduler.fit.volumes.rule import Volumes
from tests.chaos import mutants
from tests.chaos.mutants import wrap

MUTANTS = []
caught_by = partial(mutants.caught_by, scenario="constraints", listed_in=MUTANTS)


@caught_by("constraints")
def the_anti_affinity_of_running_pods_is_ignored(monkeypatch):
    @wrap(monkeypatch, pod_affinity, "repelled")
    def _(repelled, *args):
        return (each for each in repelled(*args) if "another pod's" not in each[0])


@caught_by("constraints")
def skew_is_ignored(monkeypatch):
    @wrap(monkeypatch, spread, "allowed")
    def _(allowed, *args):
        return (each for each in allowed(*args) if "maxSkew" not in each[0])


@caught_by("constraints")
def a_pod_is_bound_before_its_volumes(monkeypatch):
    @wrap(monkeypatch, Volumes, "advance")
    def _(advance, *args):
        return advance(*args) or True


@caught_by("constraints")
def the_volumes_of_other_pods_are_ignored(monkeypatch):
    monkeypatch.setattr(sharing, "conflict", lambda *args: None)


@caught_by("progress")
def affinity_is_never_met(monkeypatch):
    @wrap(monkeypatch, pod_affinity, "required")
    def _(required, *args):
        return required(*args) & False


@caught_by("constraints")
def allocated_devices_are_given_out_again(monkeypatch):
    class Forgetful(Tally):
        def count(self, device, step):
            return False

    @wrap(monkeypatch, Claims, "__init__")
    def _(init, claims, *args):
        init(claims, *args)
        claims.taken = Forgetful()
