from itertools import count
from math import inf

from moorage.kueue.stats import Stats
from moorage.lab import kueue_manifests as k
from moorage.web.kueue import KueueMetrics, face_of
from tests.jobs.scene import Scene
from tests.kueue.cluster import Cluster


def series(cluster, name):
    """A metric's values, by its labels' values."""
    families = KueueMetrics(cluster.process.controller).collect()
    samples = (sample for family in families for sample in family.samples if sample.name == f"kueue_{name}")
    return {" ".join(sample.labels.values()): sample.value for sample in samples}


def borrowing(**settings):
    lender = k.cluster_queue("b", cpu=2, cohort="all", preemption={"reclaimWithinCohort": "Any"})
    cluster = Cluster(k.cluster_queue("a", cpu=(2, "1500m", None), cohort="all"), lender, **settings)
    return cluster.submit("own", "a", cpu=2).submit("borrowed", "a").submit("waits", "a")


def test_the_gauges_show_each_queue_in_cores():
    cluster = borrowing()

    assert series(cluster, "admitted_active_workloads") == {"a": 2, "b": 0}
    assert series(cluster, "reserving_active_workloads") == {"a": 2, "b": 0}
    assert {labels for labels, count in series(cluster, "pending_workloads").items() if count} == {
        "a inadmissible"
    }
    for name, values in {
        "nominal_quota": [2, 2],
        "borrowing_limit": [1.5, inf],
        "lending_limit": [inf, inf],
        "resource_reservation": [3, 0],
        "resource_usage": [3, 0],
    }.items():
        assert series(cluster, f"cluster_queue_{name}") == {
            "all a default cpu": values[0],
            "all b default cpu": values[1],
        }
    assert series(cluster, "cluster_queue_weighted_share") == {}


def test_a_strict_queues_blocked_workloads_are_active_and_a_stopped_queues_are_not():
    cluster = Cluster(k.cluster_queue("a", cpu=1, queueingStrategy="StrictFIFO")).submit("big", "a", cpu=2)
    assert series(cluster, "pending_workloads") == {"a active": 1, "a inadmissible": 0}

    cluster.patch("a", {"spec": {"stopPolicy": "Hold"}}, "ClusterQueue").run()

    assert series(cluster, "pending_workloads") == {"a active": 0, "a inadmissible": 1}
    assert series(cluster, "cluster_queue_status") == {"a pending": 1, "a active": 0, "a terminating": 0}


def test_shares_appear_under_fair_sharing():
    cluster = borrowing(fair_strategies=("LessThanInitialShare",))

    assert series(cluster, "cluster_queue_weighted_share") == {"a all": 250, "b all": 0}
    assert series(cluster, "cohort_weighted_share") == {"all": 0}


def test_the_counters_follow_a_preemption():
    cluster = borrowing().submit("owner", "b", cpu=2).run(3).release().run().finish("own").run()

    assert series(cluster, "preempted_workloads_total") == {"b InCohortReclamation": 1}
    assert series(cluster, "evicted_workloads_total") == {"a Preempted ": 1}
    assert series(cluster, "finished_workloads_total") == {"a": 1}
    assert series(cluster, "admitted_workloads_total") == {"a": 4, "b": 1}
    assert series(cluster, "quota_reserved_workloads_total") == {"a": 4, "b": 1}
    assert series(cluster, "admission_attempts_total")["success"] == 5
    waits = series(cluster, "admission_wait_time_seconds_bucket")
    assert [waits[f"b {bound}"] for bound in ("2.5", "5", "10240", "+Inf")] == [0, 1, 1, 1]


def test_a_deleted_queue_leaves_no_gauge():
    cluster = Cluster(k.cluster_queue("a", cpu=1)).run().delete("a", "ClusterQueue").run()

    assert series(cluster, "cluster_queue_nominal_quota") == {}


def test_each_attempt_has_a_duration_under_its_result():
    cluster = borrowing()
    assert series(cluster, "admission_attempt_duration_seconds_count") == series(
        cluster, "admission_attempts_total"
    )

    stats = Stats(count(0, 3).__next__)
    stats.begin_attempt()
    stats.end_attempt("success")
    assert {result: each.seconds for result, each in stats.attempts.items()} == {
        "success": 3,
        "inadmissible": 0,
    }


def test_a_process_that_is_ready_stays_so_while_jobs_come():
    scene = Scene()
    jobs = scene.process.controller
    face = face_of(borrowing().process.controller, jobs)
    assert face.caught_up()

    scene.job("next")
    while jobs.caught_up:
        assert scene.clock.step(scene.clock.now + 1)

    assert face.caught_up()
