import re
from itertools import count

from moorage.lab.sim.network import Fate
from moorage.lab.sim.process import Process
from moorage.model.commands import Bind
from moorage.scheduler.controller import Scheduler
from moorage.web.families import exposition
from moorage.web.metrics import SchedulerMetrics
from tests.scheduler.cluster import Cluster, queue
from tests.web.recordings import samples

WAIT = "moorage_pod_wait_seconds"


def scrape(cluster):
    return exposition(SchedulerMetrics(cluster.process.controller, lambda: cluster.clock.now))


def text(cluster):
    return b"".join(scrape(cluster)).decode()


def nonzero(cluster, name):
    """By the values of the labels, in the order of their names."""
    found = samples(text(cluster))
    return {" ".join(key[1:]): value for key, value in found.items() if key[0] == name and value}


def test_a_pods_wait_runs_from_its_creation_to_its_bind_and_is_not_counted_again_after_a_restart():
    cluster = Cluster(queue("a", cpu=1))
    cluster.app("etl", 2)
    cluster.run(45).finish("etl-0")
    cluster.run()

    buckets = nonzero(cluster, f"{WAIT}_bucket")

    assert [buckets[f"{bound} root.a"] for bound in ("1", "30", "60", "+Inf")] == [1, 1, 2, 2]
    assert 45 <= nonzero(cluster, f"{WAIT}_sum")["root.a"] < 47
    assert nonzero(cluster.restart(), f"{WAIT}_count") == {}


def test_the_series_of_a_removed_queue_go():
    cluster = Cluster(queue("a"), queue("old"), rules=[{"name": "provided", "create": True}])
    cluster.app("one", 1, queue="root.old")
    cluster.app("two", 1, queue="root.made")
    assert nonzero(cluster.run(), f"{WAIT}_count") == {"root.old": 1, "root.made": 1}

    cluster.finish("one-0", "two-0")
    cluster.configure(queue("a"))

    assert not re.search("root.(old|made)", text(cluster.run(61)))
    assert list(cluster.process.controller.cycle.stats.queues) == ["root", "root.a"]


def test_binds_are_counted_by_result():
    cluster = Cluster(queue("a"))
    cluster.next_requests(Bind, Fate(None, 0.01, 403), Fate(None, 0.01, 403), Fate(None, 0.01, 500))
    cluster.app("etl", 1)

    assert nonzero(cluster.run(30), "moorage_binds_total") == {"succeeded": 1, "refused": 2, "unknown": 1}


def test_applications_and_pods_are_counted_through_their_lives():
    cluster = Cluster(queue("a", cpu=2), settings={"health.checkInterval": "0s"})
    cluster.app("done", 1)
    cluster.app("busy", 1)
    cluster.app("big", 1, cpu=3)
    cluster.app("lost", 1, queue="root.none")
    cluster.run(5).finish("done-0")
    assert nonzero(cluster.run(), "yunikorn_scheduler_application_total") == {"running": 1, "completing": 1}

    # Completion is read from the clock at first, and recorded by the next decision.
    for _ in range(2):
        cluster.run(31)
        assert nonzero(cluster, "yunikorn_scheduler_application_total") == {"running": 1, "completed": 1}
        states = nonzero(cluster, "yunikorn_queue_app")
        assert states == {"root.a accepted": 1, "root.a running": 1, "root.a completed": 1}
        cluster.namespace("other")
    submitted = nonzero(cluster, "yunikorn_scheduler_application_submission_total")
    assert submitted == {"new": 4, "accepted": 3, "rejected": 1}
    pods = nonzero(cluster, "yunikorn_scheduler_container_allocation_attempt_total")
    assert pods == {"allocated": 2, "released": 1, "rejected": 1}


def test_queues_whose_names_differ_only_in_punctuation_share_one_counter():
    cluster = Cluster(queue("a-b"), queue("a_b"))
    cluster.app("one", 1, queue="root.a-b")
    cluster.app("two", 2, queue="root.a_b")
    cluster.run().finish("one-0")

    assert re.findall(r"yunikorn_root_a_b_queue_container(\{.*)", text(cluster.run())) == [
        '{state="allocated"} 3.0',
        '{state="released"} 1.0',
    ]


def test_nodes_are_counted_by_how_full_they_are():
    cluster = Cluster(queue("a"), nodes=[10, 10, 10, 10, 10])
    for node, cpu in (("n1", "1"), ("n2", "1001m"), ("n3", "11")):
        cluster.pod(f"on-{node}", queue="root.a", node=node, cpu=cpu)
    cluster.pod("foreign", scheduler="other", node="n4", cpu=12)
    cluster.run().delete("n5", kind="Node")

    usage = nonzero(cluster.run(), "yunikorn_scheduler_vcore_node_usage_total")

    assert usage == {"[0,10%]": 2, "(10%,20%]": 1, "(90%,100%]": 1}
    assert nonzero(cluster, "moorage_overfull_nodes") == {"": 2}
    assert nonzero(cluster, "yunikorn_scheduler_node") == {"active": 4, "decommissioned": 1}


def test_a_node_that_is_promised_to_a_preemptor_is_not_overfull():
    cluster = Cluster(queue("a"), queue("b", guaranteed=1), nodes=[2])
    cluster.app("low", 2)
    cluster.run().app("high", 1, queue="root.b")

    assert cluster.run(35).terminating()
    assert nonzero(cluster, "moorage_overfull_nodes") == {}
    assert nonzero(cluster, "yunikorn_scheduler_trypreemption_latency_milliseconds_count")


def test_drift_entries_are_those_of_the_last_check():
    cluster = Cluster(queue("a"))
    uid = cluster.pod("p", queue="root.a")["metadata"]["uid"]
    cluster.run().books.ledger.set(uid, None)

    found = nonzero(cluster.run(30), "moorage_drift_entries")

    assert found[""] == cluster.process.controller.health.last.differences > 0
    assert nonzero(cluster.run(30), "moorage_drift_entries") == {}
    assert nonzero(cluster, "moorage_drifts_total") == {"": 1}


def test_latencies_come_from_the_stopwatch():
    cluster, ticks = Cluster(queue("a"), nodes=[2]), count()
    cluster.process.kill()
    cluster.process = Process(
        lambda: Scheduler("yunikorn", stopwatch=lambda: next(ticks)),
        cluster.store,
        cluster.clock,
        cluster.network,
    )
    cluster.app("etl", 3)
    found = samples(text(cluster.run()))

    def seconds(name):
        return found[(f"yunikorn_scheduler_{name}_milliseconds_sum",)]

    assert 2 == seconds("trynode_latency") < seconds("trynode_evaluation")
    assert seconds("trynode_evaluation") < seconds("scheduling_latency") < seconds("scheduling_cycle")


def test_a_long_scrape_comes_in_small_parts_and_is_whole_though_queues_go_meanwhile():
    cluster = Cluster(*(queue(f"q{number}") for number in range(100))).run()
    parts = []
    for number, part in enumerate(scrape(cluster)):
        parts.append(part.decode())
        if number < 30:
            cluster.configure(*(queue(f"q{each}") for each in range(99 - number)))
            cluster.run()

    lines = [line.rpartition(" ")[0] for line in "".join(parts).splitlines()]

    assert max(part.count("\n") for part in parts) < 250 < len(samples("".join(parts)))
    assert len(lines) == len(set(lines))
