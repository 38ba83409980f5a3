"""Any state that a storm of faults brings about can be explained, and asking changes nothing."""

import msgspec
import pytest

from moorage.lab.chaos.run import run
from moorage.lab.chaos.world import World
from moorage.lab.sim.process import Observer
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.explain.explainer import Explainer

EVERY = 12
SEEDS = range(6)


class Asker(Observer):
    def __init__(self, process, clock, topics):
        self.process, self.clock, self.topics, self.turns = process, clock, topics, 0

    def decided(self, commands):
        scheduler, self.turns = self.process.controller, self.turns + 1
        if self.turns % EVERY == 0 and isinstance(scheduler, Scheduler) and scheduler.books.settled:
            explainer = Explainer(scheduler.cycle)
            for app in scheduler.books.apps.by_key.values():
                answer = explainer.application(app, self.clock.now)
                msgspec.json.encode(answer)
                self.topics.update(each.topic for part in (answer, *answer.parts) for each in part.findings)


@pytest.mark.parametrize("scenario", ["everything", "constraints"])
def test_asking_in_a_storm_never_fails_and_changes_no_decision(scenario, monkeypatch):
    topics, start = set(), World.start
    digests = [run(seed, scenario).digest for seed in SEEDS]

    def start_with_asker(world, *arguments, **options):
        process = start(world, *arguments, **options)
        process.observers.append(Asker(process, world.clock, topics))
        return process

    monkeypatch.setattr(World, "start", start_with_asker)
    results = [run(seed, scenario) for seed in SEEDS]

    assert [(each.failures, each.digest) for each in results] == [([], digest) for digest in digests]
    assert topics == {"limit", "nodes", "gang", "line", "preemption", "status"}
