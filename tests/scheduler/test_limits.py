"""Quotas hold, and only pods that fit them together ask for nodes."""

import pytest

from moorage.scheduler.line import Line
from tests.gangs.builders import limit
from tests.scheduler.cluster import Cluster, queue, user


def test_a_parent_limit_holds_even_when_the_child_has_room():
    cluster = Cluster(queue("ml", queue("train", cpu=6), queue("tune", cpu=6), cpu=8))
    cluster.app("nightly", 3, "root.ml.train", cpu=2)
    cluster.run().app("search", 1, "root.ml.tune", cpu=4)

    assert cluster.run().condition("search-0")["message"] == (
        "Queue root.ml is limited to 8 vcore, and the pod needs 4: 6 in use"
    )
    cluster.finish("nightly-0")
    assert cluster.run().running() == {"nightly": 2, "search": 1}


def test_a_gpu_only_pod_counts_against_quota_and_node():
    cluster = Cluster(queue("a", resources={"max": {"nvidia.com/gpu": 1}}), queue("b"), nodes=[])
    cluster.node("n1", extended={"nvidia.com/gpu": 2})
    cluster.app("limited", 2, cpu=None, extended={"nvidia.com/gpu": 1})
    cluster.run().app("free", 2, "root.b", cpu=None, extended={"nvidia.com/gpu": 1})

    assert cluster.run().running() == {"limited": 1, "free": 1}


def test_a_zero_forbids_one_resource_and_no_other():
    cluster = Cluster(queue("a", resources={"max": {"vcore": 4, "nvidia.com/gpu": 0}}))
    cluster.app("gpu", 1, extended={"nvidia.com/gpu": 1})
    cluster.app("plain", 1, memory="100Gi")

    assert cluster.run().running() == {"plain": 1}
    assert cluster.condition("gpu-0")["message"].endswith("it cannot run until the limit is raised")


def test_a_lowered_limit_evicts_nothing_and_a_raised_one_is_used_and_shown():
    cluster = Cluster(queue("a", cpu=3))
    cluster.app("job", 6)
    cluster.run().configure(queue("a", cpu=1))
    cluster.run().finish("job-0")
    assert cluster.run().running() == {"job": 2}

    cluster.configure(queue("a", cpu=4))
    assert cluster.run(2).running() == {"job": 4}
    assert "limited to 4 vcore" in cluster.condition("job-5")["message"]


def test_maxapplications_delays_new_applications_but_not_the_pods_of_running_ones():
    cluster = Cluster(
        queue("top", queue("a", maxapplications=2), queue("b", maxapplications=2), maxapplications=2)
    )
    cluster.app("one", 1, "root.top.a")
    cluster.app("two", 1, "root.top.b")
    cluster.run().app("three", 1, "root.top.a")
    cluster.app("three", 1, "root.top.a", first=1, cpu=2)
    cluster.app("one", 1, "root.top.a", first=1)
    assert cluster.run().running() == {"one": 2, "two": 1}
    assert cluster.condition("three-0")["message"] == (
        "Queue root.top is limited to 2 running applications: 2 running"
    )

    cluster.finish("two-0")
    assert cluster.run().running() == {"one": 2, "three": 2}


def test_each_user_gets_the_wildcard_allowance_unless_named():
    cluster = Cluster(queue("a", limits=[limit(3, users=["sue"]), limit(1, users=["*"])]))
    for name in ("sue", "bob", "eve"):
        cluster.app(name, 5, annotations=user(name))

    assert cluster.run().running() == {"sue": 3, "bob": 1, "eve": 1}
    assert cluster.condition("bob-1")["message"].startswith("User bob in queue root.a is limited to 1 vcore")


def test_a_user_limit_counts_everything_below_its_queue():
    cluster = Cluster(queue("a"), queue("b"), root={"limits": [limit(apps=2, users=["sue"])]})
    for name, path in (("one", "root.a"), ("two", "root.b"), ("three", "root.b")):
        cluster.app(name, 1, path, annotations=user("sue"))
        cluster.run(1)

    assert cluster.running() == {"one": 1, "two": 1}


def test_members_share_the_first_configured_group_and_all_others_share_the_wildcard():
    limits = [limit(3, groups=["dev"]), limit(9, groups=["ops"]), limit(1, groups=["*"])]
    cluster = Cluster(queue("a", limits=limits))
    for name, *groups in (("sue", "ops", "dev"), ("bob", "dev"), ("eve", "qa"), ("tom",)):
        cluster.app(name, 2, annotations=user(name, *groups))
        cluster.run(1)

    assert cluster.running() == {"sue": 2, "bob": 1, "eve": 1}
    assert (cluster.stamp("sue-0", "group"), cluster.stamp("eve-0", "group")) == ("dev", "*")


def test_limits_work_on_a_queue_spelled_with_capitals():
    cluster = Cluster(queue("Etl", limits=[limit(1, users=["*"])]))
    cluster.app("job", 2, "root.etl")

    assert cluster.run().running() == {"job": 1}


def test_a_changed_group_limit_applies_to_what_already_runs():
    cluster = Cluster(queue("a", limits=[limit(4, groups=["dev"])]))
    cluster.app("sue", 3, annotations=user("sue", "dev"))
    cluster.run().configure(queue("a", limits=[limit(5, groups=["dev"])]))
    cluster.run().app("bob", 5, annotations=user("bob", "dev"))

    assert cluster.run().running() == {"sue": 3, "bob": 2}


def test_a_group_limit_added_later_counts_what_already_runs():
    cluster = Cluster(queue("a"))
    cluster.app("sue", 3, annotations=user("sue", "dev"))
    cluster.run().configure(queue("a", limits=[limit(4, groups=["dev"])]))
    cluster.run().app("bob", 5, annotations=user("bob", "dev"))

    assert cluster.run().running() == {"sue": 3, "bob": 1}
    assert cluster.restart().cores("root.a", "group", "dev") == 4


@pytest.mark.parametrize(("cores", "limit"), [(1, None), (1000, 1)])
def test_freeing_room_for_one_pod_does_not_try_all_that_wait(monkeypatch, cores, limit):
    cluster = Cluster(
        queue("top", *(queue(f"q{number:02}") for number in range(30)), cpu=limit), nodes=[cores]
    )
    for number in range(300):
        cluster.app(f"job{number:03}", 1, f"root.top.q{number % 30:02}")
    cluster.run(5)
    tried, check = [], Line.quota_blocker
    monkeypatch.setattr(Line, "quota_blocker", lambda line, batch: tried.append(batch) or check(line, batch))

    cluster.finish("job000-0")

    assert cluster.run().running() == {"job001": 1}
    assert len(tried) <= 2


class TestAutoscalerSignal:
    def test_only_as_many_pods_are_marked_as_the_quota_admits(self):
        cluster = Cluster(queue("a", cpu=3), nodes=[1])
        cluster.app("job", 5)

        assert cluster.run().marked() == ["job-1", "job-2"]
        assert cluster.reason("job-3") == "QuotaExceeded"
        assert cluster.condition("job-3")["message"].endswith(
            "1 in use and 2 set aside for pods that wait for a node"
        )

    def test_siblings_share_their_parents_headroom(self):
        cluster = Cluster(queue("top", queue("a"), queue("b"), cpu=4), nodes=[])
        cluster.app("a", 4, "root.top.a")
        cluster.app("b", 4, "root.top.b")

        assert cluster.run().marked() == ["a-0", "a-1", "b-0", "b-1"]

    def test_user_and_application_limits_count(self):
        cluster = Cluster(queue("a", maxapplications=2, limits=[limit(1, users=["*"])]), nodes=[])
        for name in ("ann", "bob", "eve"):
            cluster.app(name, 2, annotations=user(name))

        assert cluster.run().marked() == ["ann-0", "bob-0"]

    def test_a_mark_is_withdrawn_when_other_pods_take_the_quota_and_returns_when_they_end(self):
        cluster = Cluster(queue("a", cpu=4), nodes=[2])
        cluster.app("big", 1, cpu=4)
        assert cluster.run().marked() == ["big-0"]

        cluster.app("small", 1)
        assert (cluster.run().marked(), cluster.reason("big-0")) == ([], "QuotaExceeded")

        cluster.finish("small-0")
        assert cluster.run().marked() == ["big-0"]

    def test_marks_follow_the_limit(self):
        cluster = Cluster(queue("a", cpu=3), nodes=[])
        cluster.app("job", 5)
        cluster.run().configure(queue("a", cpu=1))
        assert cluster.run().marked() == ["job-0"]

        cluster.configure(queue("a", cpu=4))
        assert len(cluster.run().marked()) == 4

    def test_a_pod_of_higher_priority_takes_the_mark(self):
        cluster = Cluster(queue("a", cpu=2), nodes=[])
        cluster.app("low", 2)
        cluster.run().app("high", 1, priority=10)

        assert cluster.run().marked() == ["high-0", "low-0"]

    def test_a_large_pod_of_higher_priority_gets_the_quota_that_comes_free_bit_by_bit(self):
        cluster = Cluster(queue("a", cpu=4))
        cluster.app("old", 4)
        cluster.run().app("high", 1, cpu=2, priority=10, nodeSelector={"pool": "new"})
        cluster.app("low", 4, nodeSelector={"pool": "new"})
        for number in range(4):
            cluster.run().finish(f"old-{number}")

        assert cluster.run().marked() == cluster.restart().marked() == ["high-0", "low-0", "low-1"]

    def test_limits_that_take_turns_cause_no_storm_of_writes(self):
        cluster = Cluster(queue("top", queue("a", cpu=2), queue("b"), cpu=3))
        for number in range(200):
            cluster.app(f"job{number:03}", 1, "root.top.a")
        cluster.run().app("other", 2, "root.top.b")
        written = len(cluster.run(5).requests())
        cluster.finish("job000-0")

        assert cluster.run(2).running()["other"] == 2
        assert 20 <= len(cluster.requests()) - written <= 45
        assert cluster.run(10).condition("job199-0")["message"].startswith("Queue root.top is limited to 3")

    def test_a_daemon_sets_pod_asks_for_no_node(self):
        cluster = Cluster(queue("a"), nodes=[1, 8])
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        cluster.app("agent", 1, cpu=2, affinity={"nodeAffinity": required})
        cluster.patch("agent-0", {"metadata": {"ownerReferences": [{"kind": "DaemonSet"}]}})

        assert cluster.run().reason("agent-0") == "RequiredNodeUnavailable"

    def test_moving_totals_rewrite_no_condition(self):
        cluster = Cluster(queue("a", cpu=2))
        cluster.app("job", 50)
        written = len(cluster.run(5).requests())
        for _ in range(5):
            cluster.finish(*cluster.placed())
            cluster.run(5)

        assert len(cluster.requests()) - written == 10
