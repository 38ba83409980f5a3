"""On a busy cluster no dump is of one instant. Two looks must still tell drift from work."""

import random
from itertools import count

import msgspec
import pytest

from moorage.lab.audit.cluster import Cluster
from moorage.lab.audit.looks import Look
from moorage.lab.audit.report import judge
from moorage.lab.oracles.reported import Reported
from moorage.scheduler.accounts import AccountKey
from moorage.scheduler.books import Books
from moorage.web.slices import at_once
from moorage.web.statedump import sliced_dump
from moorage.web.views import Views
from tests.audit.samples import blamed, busy_cluster, objects_of
from tests.scheduler.cluster import user

SEEDS = range(25)


class Churn:
    """Short jobs come and go in root.b, also between the parts of a dump."""

    def __init__(self, seed):
        self.cluster = busy_cluster(settings={"health.checkInterval": "0s"})
        self._dice, self._numbers = random.Random(seed), count()
        self.go_on(10)

    def go_on(self, steps):
        cluster, dice = self.cluster, self._dice
        for _ in range(steps):
            jobs = [name for name in cluster.pods() if name.startswith("job")]
            if dice.random() * 8 < len(jobs):
                dice.choice([cluster.delete, cluster.finish])(dice.choice(jobs))
            else:
                number, who = next(self._numbers), user(dice.choice(["ann", "bob"]))
                cluster.pod(f"job{number}", app=f"job{number // 2}", queue="root.b", annotations=who)
            cluster.run(dice.choice([0, 0.001, 0.002, 0.01]))

    def books(self):
        scheduler, dump = self.cluster.process.controller, {}
        for name, part in sliced_dump(scheduler, Views(scheduler, 0), lambda: self.cluster.clock.now).pairs:
            dump[name] = at_once(part)
            self.go_on(self._dice.choice([0, 0, 1]))
        return Reported(dump)

    def look(self):
        books, found = self.books(), Cluster(under_moorage=True)
        for obj in objects_of(self.cluster)["items"]:
            found.add(obj)
        return Look(books, found)

    def audit(self):
        first = self.look()
        self.go_on(20)
        self.cluster.run(1)
        self.go_on(3)
        return msgspec.to_builtins(judge(first, self.look(), iter(self.books, None)))


def test_work_that_one_look_calls_drift_is_none_after_two():
    looks = [Churn(seed).look() for seed in SEEDS]
    reports = [Churn(seed).audit() for seed in SEEDS]

    assert sum(judge(look, look).drift for look in looks) > len(SEEDS) / 2
    assert [report["findings"] for report in reports] == [[]] * len(SEEDS)
    assert all(report["changing"] for report in reports)


@pytest.mark.parametrize("seed", range(5))
def test_a_leak_is_found_amid_the_work(seed, monkeypatch):
    churn = Churn(seed)
    with monkeypatch.context() as patch:
        patch.setattr(Books, "remove_pod", lambda books, uid: None)
        churn.cluster.delete("etl-0")
        churn.cluster.run()

    found = blamed(churn.audit())

    assert found["leaked"] == {"Pod default/etl-0"}
    assert "Queue root.a" in found["total"]
    assert "Queue root.b" not in found["total"]


@pytest.mark.parametrize(("queue", "millicores"), [("root.a", 1), ("root", 100_000), ("root", -100_000)])
def test_a_wrong_total_is_found_if_it_stands_still_or_is_larger_than_the_work(queue, millicores):
    churn = Churn(0)
    churn.cluster.books.ledger.account(AccountKey("queue", "", queue)).used["vcore"] += millicores

    assert blamed(churn.audit()) == {"total": {f"Queue {queue}"}}


def test_a_total_that_moved_too_much_to_judge_does_not_count_as_passed():
    reports = (Churn(seed).audit() for seed in range(200))

    report = next(each for each in reports if "Queue root" in str(each["not_observable"]))

    assert (report["drift"], report["oracles"]["queue-totals"]) == (False, "not observable")
