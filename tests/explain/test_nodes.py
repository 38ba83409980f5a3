import pytest

from moorage.lab import manifests
from moorage.scheduler.explain import explainer
from tests.explain.asking import finding, why, why_app
from tests.scheduler.cluster import Cluster, queue

TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}


def waits(cluster, name="pod", **fields):
    cluster.run().pod(name, app=name, queue="root.a", **fields)
    return why(cluster.run(), name)


def test_each_rule_has_its_count_and_the_nearest_miss_is_the_node_that_lacks_least():
    cluster = Cluster(queue("a"), nodes=[4, 4, 2])
    cluster.node("tainted", taints=[TAINT])
    cluster.node("cordoned", unschedulable=True)
    cluster.pod("on-n1", node="n1", cpu=3, scheduler="other")
    cluster.pod("on-n2", node="n2", cpu="1500m", scheduler="other")

    answer = waits(cluster, cpu=3)

    assert answer.summary == cluster.condition("pod")["message"]
    assert finding(answer, "nodes").lines == (
        "1 cordoned",
        "1 with a taint the pod does not tolerate",
        "3 without 3 vcore free",
        "The nearest miss is n2, which has 2500m of the 3 vcore needed",
    )
    assert finding(answer, "nodes").figures["nearest"]["short"] == {"vcore": 500}
    assert answer.remedies == (
        "Free 500m vcore on n2",
        "Uncordon cordoned",
        "Tolerate gpu=yes:NoSchedule",
        "Ask for at most 2500m vcore",
        "Add a node that the pod may use, with room for 3 vcore",
    )


def test_a_remedy_lists_all_that_keeps_the_pod_off_a_node_and_then_it_runs():
    cluster = Cluster(queue("a"), nodes=[])
    cluster.node("n1", taints=[TAINT], unschedulable=True)

    answer = waits(cluster, nodeSelector={"disk": "ssd"})

    assert answer.remedies[0] == "Uncordon n1, tolerate gpu=yes:NoSchedule and label n1 with disk=ssd"
    cluster.patch("n1", {"metadata": {"labels": {"disk": "ssd"}}, "spec": {"unschedulable": False}}, "Node")
    assert why(cluster.run(), "pod").remedies[0] == "Tolerate gpu=yes:NoSchedule"
    assert waits(cluster, "again", nodeSelector={"disk": "ssd"}, tolerations=[TAINT]).state == "Running"


def test_an_overfull_node_must_lose_more_than_the_pod_asks():
    cluster = Cluster(queue("a"), nodes=[2])
    cluster.pod("squatter", node="n1", cpu=3, scheduler="other")

    assert waits(cluster).remedies[0] == "Free 2 vcore on n1"


@pytest.mark.parametrize(
    ("asks", "problem"),
    [
        ({"cpu": 16}, "can never offer more than 8 vcore"),
        ({"extended": {"nvidia.com/gpu": 1}}, "has no nvidia.com/gpu"),
    ],
)
def test_when_every_node_is_too_small_nobody_is_told_to_free_room(asks, problem):
    answer = waits(Cluster(queue("a"), nodes=[2, 8, 4]), **asks)

    assert finding(answer, "nodes").figures["nearest"]["problems"] == [problem]
    assert not any(each.startswith("Free") for each in answer.remedies)


def test_nobody_is_told_to_tolerate_a_dead_node_or_to_move_one_to_another_zone():
    cluster = Cluster(queue("a"), nodes=[])
    ailments = [{"key": "node.kubernetes.io/not-ready", "effect": it} for it in ("NoSchedule", "NoExecute")]
    cluster.node("n1", labels={"zone": "east"}, taints=ailments)

    answer = waits(cluster, nodeSelector={"zone": "west"})

    assert answer.remedies[0] == "Make n1 Ready again and select zone=east instead"


def pinned(node):
    field = {"key": "metadata.name", "operator": "In", "values": [node]}
    terms = {"nodeSelectorTerms": [{"matchFields": [field]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def test_a_node_outside_both_the_selector_and_the_affinity_needs_both_changes():
    answer = waits(Cluster(queue("a"), nodes=[4]), nodeSelector={"disk": "ssd"}, affinity=pinned("n2"))

    assert answer.remedies[0] == "Label n1 with disk=ssd and widen the node affinity to n1"


@pytest.mark.parametrize(
    ("node", "remedy"),
    [("full", "End 1 pod on full"), ("gone", "Bring back node gone, which is not in the cluster")],
)
def test_a_daemon_sets_pod_hears_only_of_its_own_node(node, remedy):
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.node("full", pods=1)
    cluster.pod("squatter", node="full", scheduler="other", priority=9)
    pod = manifests.pod("agent", queue="root.a", affinity=pinned(node))
    pod["metadata"]["ownerReferences"] = [
        {"kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}
    ]
    cluster.run().apply(pod)

    assert why(cluster.run(), "agent").remedies == (remedy,)


def test_a_cluster_without_nodes_says_so():
    assert finding(waits(Cluster(queue("a"), nodes=[])), "nodes").text == "There are no nodes"


def test_a_gang_says_what_it_lacks_and_the_size_that_it_is_told_then_starts():
    cluster = Cluster(queue("a"), nodes=[2, 2])
    cluster.driver("etl", 5, timeout=300, style="Hard")

    answer = why(cluster.run(), "etl-driver")

    assert finding(answer, "nodes").figures["lacking"] == {"executors": 2}
    assert finding(answer, "gang").text == "The gang needs room for 6 members at once: 6 vcore"
    assert finding(answer, "gang").lines[:2] == (
        "Group driver needs 1 member of 1 vcore: 1 waiting",
        "Group executors needs 5 members of 1 vcore: 5 not created yet",
    )
    assert answer.remedies == (
        "Add nodes, or free room, for 2 members of 1 vcore",
        "Submit it with a minMember of 3 in group executors",
    )
    cluster.delete("etl-driver")
    cluster.driver("smaller", 3)
    assert why(cluster.run(), "smaller-driver").state == "Running"


def test_a_started_gang_shows_its_holds_and_when_they_end():
    cluster = Cluster(queue("a"), nodes=[4])
    cluster.driver("etl", 3, timeout=300)
    cluster.run().executors("etl", 1)

    answer = why_app(cluster.run(60), "etl")

    gang = finding(answer, "gang")
    assert gang.text == "The gang has started, and holds room for 2 more members"
    assert gang.lines[1].endswith("1 placed, 2 not created yet; room is held for 2")
    assert gang.lines[2] == "Holds that are still unused in 4 min 0 s are given up"


def test_a_gang_over_quota_is_measured_whole():
    cluster = Cluster(queue("a", cpu=4))
    cluster.app("first", 2)
    cluster.run().gang("gang", 3)

    answer = why(cluster.run(), "gang-1")

    assert finding(answer, "limit").text == answer.summary == cluster.condition("gang-1")["message"]
    assert "Raise the limit of queue root.a to 5 vcore" in answer.remedies


@pytest.mark.parametrize(("most", "lines"), [(10, 4), (2, 3)], ids=["too many ways", "too many pods"])
def test_an_application_counts_the_waiting_pods_that_it_does_not_explain(monkeypatch, most, lines):
    monkeypatch.setattr(explainer, "_MAX_SORTED", most)
    cluster = Cluster(queue("a"), nodes=[1])
    for cpu in range(2, 7):
        cluster.app("job", 1, first=cpu, cpu=cpu)

    told = finding(why_app(cluster.run(), "job"), "status").lines

    assert (len(told), told[-1]) == (lines, f"{6 - lines} more waiting pods, not looked into")
