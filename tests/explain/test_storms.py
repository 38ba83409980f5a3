"""Any state that a storm of faults brings about can be explained, and asking leaves the books alone."""

import msgspec
import pytest

from moorage.lab.chaos.run import run
from moorage.lab.chaos.world import World
from moorage.lab.sim.process import Observer
from moorage.scheduler.explain.explainer import Explainer

EVERY = 12
SEEDS = range(8)


class Asker(Observer):
    def __init__(self, process, clock, topics):
        self.process, self.clock, self.topics, self.turns = process, clock, topics, 0

    def decided(self, commands):
        scheduler, self.turns = self.process.controller, self.turns + 1
        books = scheduler.books
        if self.turns % EVERY or not books.settled:
            return
        before = dict(books.ledger.charges), scheduler.next_wakeup()
        for app in books.apps.by_key.values():
            answer = Explainer(scheduler.cycle).application(app, self.clock.now)
            msgspec.json.encode(answer)
            self.topics.update(each.topic for part in (answer, *answer.parts) for each in part.findings)
        assert books.settled
        assert (books.ledger.charges, scheduler.next_wakeup()) == before


@pytest.mark.parametrize("scenario", ["everything", "constraints"])
def test_asking_in_a_storm_never_fails_and_breaks_no_oracle(scenario, monkeypatch):
    topics, start = set(), World.start

    def start_with_asker(world, *arguments, **options):
        process = start(world, *arguments, **options)
        process.observers.append(Asker(process, world.clock, topics))
        return process

    monkeypatch.setattr(World, "start", start_with_asker)

    assert [failure for seed in SEEDS for failure in run(seed, scenario).failures] == []
    assert topics == {"limit", "nodes", "gang", "line", "preemption", "status"}
