"""The timeout runs from the first room set aside, and from a stored time, so a restart does not move it."""

import pytest

from moorage.lab.sim.network import Fate
from moorage.model.commands import Patch
from tests.gangs.builders import churn, failed, limit
from tests.scheduler.cluster import Cluster, queue

TIMED_OUT = "ResourceReservationTimeout"


def undisturbed(cluster, seconds):
    return cluster.run(seconds)


def restarting(cluster, seconds):
    for _ in range(4):
        cluster.run(seconds / 4).process.start()
    return cluster.run(0.1)


def down(cluster, seconds):
    cluster.process.kill()
    cluster.run(seconds).process.start()
    return cluster.run(0.1)


however_time_passes = pytest.mark.parametrize("wait", [undisturbed, restarting, down])


def half_full(**fields):
    """Two of four cores are free, and the rest will be some day."""
    cluster = Cluster(queue("a", **fields), queue("b"), nodes=[4])
    cluster.app("old", 2)
    return cluster.run()


@however_time_passes
@pytest.mark.parametrize("most", [None, 4], ids=["nodes", "quota"])
def test_a_soft_gang_goes_one_by_one_after_its_timeout(wait, most):
    cluster = half_full(cpu=most)
    cluster.gang("job", 4, timeout=60)

    assert wait(cluster.run(), 55).running() == {"old": 2}
    assert wait(cluster, 7).running() == {"old": 2, "job": 2}
    cluster.finish("old-0")
    assert wait(cluster, 1).running() == {"old": 1, "job": 3}


@however_time_passes
def test_a_hard_gang_fails_after_its_timeout_and_frees_what_it_reserved(wait):
    cluster = half_full()
    cluster.driver("etl", 3, style="Hard", timeout=60)
    cluster.executors("etl", 2)

    assert failed(wait(cluster.run(), 55)) == {}
    assert failed(wait(cluster, 7)) == dict.fromkeys(["etl-driver", "etl-0", "etl-1"], TIMED_OUT)
    assert (cluster.bind_order(), cluster.reserved(), cluster.signals()) == (["old-0", "old-1"], [], [])


@however_time_passes
@pytest.mark.parametrize("style", ["Soft", "Hard"])
def test_a_started_gang_loses_its_unused_holds_and_carries_on(wait, style):
    cluster = Cluster(queue("a"))
    cluster.driver("etl", 3, style=style, timeout=60)
    cluster.run().executors("etl", 1)

    assert len(wait(cluster.run(), 55).holds()) == 2
    assert (wait(cluster, 7).holds(), cluster.cores()) == ([], 2)
    cluster.executors("etl", 1, first=1)
    assert (wait(cluster, 1).running(), cluster.holds(), failed(cluster)) == ({"etl": 3}, [], {})


def test_the_default_is_soft_after_fifteen_minutes():
    cluster = half_full()
    cluster.gang("job", 4)

    assert cluster.run(895).running() == {"old": 2}
    assert cluster.run(10).running() == {"old": 2, "job": 2}


def test_the_clock_does_not_run_while_no_member_has_room():
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.app("old", 2)
    cluster.run().gang("job", 2, style="Hard", timeout=10)
    cluster.run(100).finish("old-0")

    assert failed(cluster.run(9)) == {}
    assert len(failed(cluster.run(3))) == 2


@pytest.mark.parametrize(
    ("fields", "cores"), [({}, 3), ({"limits": [limit(3, users=["*"])]}, 9)], ids=["cluster", "user limit"]
)
def test_a_soft_gang_that_can_never_fit_reserves_nothing_and_still_times_out(fields, cores):
    cluster = Cluster(queue("a", **fields), nodes=[cores])
    cluster.gang("job", 4, timeout=10)

    assert (cluster.run(5).reserved(), cluster.placed()) == ([], {})
    assert cluster.run(7).running() == {"job": 3}


@pytest.mark.parametrize("style", ["Soft", "Hard"])
def test_a_gang_that_timed_out_while_we_were_down_gets_no_hold_and_no_signal_pod(style):
    cluster = half_full()
    cluster.driver("etl", 3, style=style, timeout=10)
    cluster.run(0.5).process.kill()
    cluster.run(60).finish("old-0", "old-1")

    assert (cluster.restart().run(5).holds(), churn(cluster)) == ([], [])
    assert (cluster.running(), failed(cluster)) == (
        ({"etl": 1}, {}) if style == "Soft" else ({}, {"etl-driver": TIMED_OUT})
    )


def test_a_driver_that_finished_while_we_were_down_gets_nothing():
    cluster = Cluster(queue("a"))
    cluster.driver("etl", 3)
    cluster.run().process.kill()
    cluster.finish("etl-driver")

    assert (cluster.restart().run(5).is_empty(), churn(cluster)) == (True, [])


def test_the_clock_outlives_the_pod_that_carried_it():
    cluster = half_full()
    cluster.gang("job", 4, timeout=60)
    cluster.run(30).delete("job-0")
    cluster.gang("job", 4, pods=1, first=4, timeout=60)

    assert cluster.run().restart().run(31).running() == {"old": 2, "job": 2}


@pytest.mark.parametrize("slow", [0, 1, 3], ids="{} failures are slow".format)
def test_a_jobs_replacements_are_a_new_gang_with_a_timeout_of_its_own(slow):
    cluster = half_full()
    cluster.gang("job", 4, style="Hard", timeout=10)
    cluster.run(9).next_requests(Patch, Fate(), *[Fate(arrives=None, status=429)] * slow)
    while not failed(cluster):
        cluster.run(0.1)
    cluster.gang("job", 4, first=4, style="Hard", timeout=10)

    assert sorted(failed(cluster.run(8))) == ["job-0", "job-1", "job-2", "job-3"]
    assert cluster.running() == {"old": 2}
    cluster.finish("old-0", "old-1")
    assert cluster.run().running() == {"job": 4}


def test_a_restart_amid_a_hard_failure_fails_the_rest_too():
    cluster = half_full()
    cluster.gang("job", 4, style="Hard", timeout=10)
    cluster.run(9).next_requests(Patch, Fate(), *[Fate(arrives=None, answered=30, status=0)] * 2)
    assert len(failed(cluster.run(3))) == 1

    assert len(failed(cluster.restart())) == 4


def test_the_clock_of_a_gang_that_queues_behind_another_does_not_start():
    cluster = Cluster(queue("a"), nodes=[8], settings={"health.checkInterval": "0s"})
    for name in ("long", "next", "last"):
        cluster.gang(name, 6)
        cluster.run(2)

    assert cluster.run(3000).running() == {"long": 6, "next": 2}
    assert cluster.books.gangs.by_app["default/last"].since == 0
