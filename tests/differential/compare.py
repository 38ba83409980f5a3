"""Asks both schedulers about every pod and node of some worlds, on a control plane of their own."""

import tempfile
import time
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple

from moorage.lab.controlplane import ControlPlane
from tests.differential import schedulers
from tests.differential.schedulers import JUDGE, OURS
from tests.differential.stage import Probe, Stage
from tests.differential.world import Subject, World, name_of

_PATIENCE_SECONDS = 120
_SEARCH_ERRORS = (
    "CEL runtime error",
    "a claim constraint would not be satisfied",
    "on which a selector fails",
    "differ in an attribute which must match",
)


class Verdict(NamedTuple):
    willing: bool
    message: str


@dataclass
class Pair:
    world: World
    subject: Subject
    node: str
    ours: Verdict
    judge: Verdict

    @property
    def undecided(self):
        """An error ends a search for devices, and kube-scheduler takes a node's slices in random order.

        So if one side met an error and the other found its devices first, asking again may answer otherwise.
        """
        refusals = [each.message for each in (self.ours, self.judge) if not each.willing]
        by_error = len(refusals) == 1 and any(sign in refusals[0] for sign in _SEARCH_ERRORS)
        return by_error and self.world.slices_at[self.node] > 1

    @property
    def disagreed(self):
        return self.ours.willing != self.judge.willing and not self.undecided


def compare(worlds):
    # Moorage holds room until its write is refused, so a batch has one probe from each world.
    ours = [
        Probe(world, subject, OURS, name_of(node), f"{number:03}")
        for world in worlds
        for number, (subject, node) in enumerate(product(world.subjects, world.nodes))
    ]
    judges = {probe.name: _for_the_judge(probe) for probe in ours}
    distinct = list({probe.name: probe for probe in judges.values()}.values())
    with (
        tempfile.TemporaryDirectory(prefix="moorage-differential-") as folder,
        ControlPlane(folder) as plane,
        plane.client() as kube,
    ):
        stage, kubeconfig = Stage(kube), schedulers.onlooker(plane, kube)
        stage.build(worlds, [*ours, *distinct])

        def ask(process, probes):
            kube.each(stage.release, probes)
            return _answers(plane, process, stage, probes)

        with schedulers.kube_scheduler(plane, kubeconfig) as feasible:
            moorage, conditions = schedulers.start_moorage(plane, kube, kubeconfig), {}
            for _, group in groupby(sorted(ours, key=lambda probe: probe.batch), lambda probe: probe.batch):
                batch = list(group)
                conditions |= ask(moorage, batch)
                # One watch carries these deletions and the next probes, so Moorage sees them in order.
                kube.each(stage.remove, batch)
            if "Traceback" in moorage.log.read_text():
                raise moorage.failure("logged an exception")
            moorage.stop(grace_seconds=0)
            conditions |= ask(plane.processes["kube-scheduler"], distinct)

    def pair(probe):
        mine, theirs = conditions[probe.name], judges[probe.name].name
        return Pair(
            probe.world,
            probe.subject,
            probe.node,
            Verdict(schedulers.moorage_is_willing(mine), f"{mine['reason']}: {mine['message']}"),
            Verdict(probe.node in feasible.get(theirs, ()), conditions[theirs]["message"]),
        )

    return [pair(probe) for probe in ours]


def _for_the_judge(probe):
    """One unpinned pod answers for every node, unless it has devices: an error on one node fails them all."""
    node = probe.node if "resourceClaims" in probe.subject.spec else ""
    return Probe(probe.world, probe.subject, JUDGE, node, JUDGE)


def _answers(plane, process, stage, probes):
    deadline, answered = 0, -1
    while len(conditions := stage.conditions(probes[0].batch)) < len(probes):
        plane.check()
        if len(conditions) > answered:
            deadline, answered = time.monotonic() + _PATIENCE_SECONDS, len(conditions)
        elif time.monotonic() > deadline:
            silent = [probe.name for probe in probes if probe.name not in conditions]
            raise process.failure(f"gave no verdict on {', '.join(silent[:5])}")
        # A long list is dear to fetch.
        time.sleep(0.02 + len(probes) / 2000)
    return conditions
