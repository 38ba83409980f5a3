"""Requests are served between any two events or slices of work, when the books may be half derived."""

import asyncio
import random
from contextlib import suppress

import msgspec
import pytest

from moorage.lab.layouts import StateDump
from moorage.lab.sim.network import Fate
from moorage.lab.sim.process import Process
from moorage.lab.sim.store import StoreError
from moorage.model.commands import Bind
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.health import Checkup
from moorage.web.healthcheck import health_report
from moorage.web.metrics import SchedulerMetrics
from moorage.web.slices import pieces
from moorage.web.statedump import sliced_dump
from moorage.web.views import Views
from tests.scheduler.cluster import Cluster, queue, user

RULES = [{"name": "provided", "create": True}]
LIMITS = [{"limit": "each", "users": ["*"], "maxresources": {"vcore": 3}}]
CONFIGS = (
    (queue("a", cpu=3), queue("b", maxapplications=1)),
    (queue("a", cpu=6, limits=LIMITS),),
    (queue("a", queue("x")), queue("b", cpu=1)),
)


def disturb(cluster, dice, number):
    pods, node = sorted(cluster.pods()), dice.choice(["n1", "n2", "n3"])
    match dice.choice(["pod"] * 5 + ["finish", "delete", "relabel", "bind", "node", "config", "fault"]):
        case "pod":
            cluster.pod(
                f"p{number}",
                cpu=dice.choice([1, 1, 2, 5]),
                app=dice.choice("uvwx"),
                queue=dice.choice(["root.a", "root.b", "root.new.leaf", "root.a.x", ""]),
                annotations=user(dice.choice(["ann", "bob"])),
                scheduler=dice.choice(["yunikorn"] * 5 + ["other"]),
                node=dice.choice(["", "", "", node]),
            )
        case "finish" if pods:
            cluster.finish(dice.choice(pods))
        case "delete" if pods:
            cluster.delete(dice.choice(pods))
        case "relabel" if pods:
            cluster.patch(dice.choice(pods), {"metadata": {"labels": {"applicationId": dice.choice("uvwx")}}})
        case "bind" if pods:
            with suppress(StoreError):
                cluster.store.bind(cluster.get(dice.choice(pods)), node)
        case "node" if ("", node) in cluster.store.objects("Node"):
            cluster.delete(node, kind="Node")
        case "node":
            cluster.node(node, cpu=dice.choice([2, 6]))
        case "config":
            cluster.configure(*dice.choice(CONFIGS), rules=RULES)
        case "fault":
            cluster.next_requests(Bind, Fate(dice.choice([None, 0.001]), 0.01, dice.choice([0, 403])))


def look_at_everything(scheduler, now):
    views, books = Views(scheduler, now), scheduler.books
    records = [each for state in ("active", "rejected", "completed") for each in views.records(state, now)]
    msgspec.json.encode(
        [
            views.partition(now),
            views.queue(books.queues.root, subtree=True),
            [views.node(name) for name in books.nodes.facts],
            [views.application(record, now) for record in records],
        ]
    )
    list(SchedulerMetrics(scheduler).collect())


def play(seed, look):
    """Return what the scheduler did, and how often its books were unsettled when `look` was called."""
    dice, cluster = random.Random(seed), Cluster(*CONFIGS[0], nodes=[2, 4], rules=RULES)
    cluster.process.kill()
    process = Process(lambda: Scheduler("yunikorn", steps=1), cluster.store, cluster.clock, cluster.network)
    process.observers.append(cluster)
    cluster.run()
    unsettled = 0
    for number in range(80):
        disturb(cluster, dice, number)
        until = cluster.clock.now + dice.choice([0, 0.002, 0.005, 0.02, 3])
        while cluster.clock.step(until):
            unsettled += not process.controller.books.settled
            look(process.controller, cluster.clock.now)
    return cluster.commands, unsettled


@pytest.mark.parametrize("seed", range(6))
def test_a_view_between_slices_never_raises_and_changes_no_decision(seed):
    commands, unsettled = play(seed, look_at_everything)

    assert unsettled > 50
    assert commands == play(seed, lambda scheduler, now: None)[0]


@pytest.mark.parametrize("seed", range(3))
def test_true_books_are_healthy_between_any_two_slices(seed):
    verdicts = set()
    with asyncio.Runner() as loop:
        play(
            seed,
            lambda scheduler, now: verdicts.add(loop.run(health_report(scheduler, Checkup(now)))["Healthy"]),
        )

    assert verdicts == {True}


@pytest.mark.parametrize("seed", range(3))
def test_a_dump_is_whole_json_however_the_books_change_while_it_is_sent(seed):
    def send(scheduler):
        while True:
            text = b""
            for piece in pieces(sliced_dump(scheduler, Views(scheduler, 0), lambda: 0)):
                text += piece
                yield
            dumps.append(msgspec.json.decode(text, type=StateDump))

    def send_one_piece(scheduler, now):
        next(senders.setdefault(scheduler, send(scheduler)))

    dumps, senders = [], {}
    play(seed, send_one_piece)

    assert len(dumps) > 3
