"""What the differential test leaves out: ranking, and room that is set aside."""

from itertools import count

import pytest

from moorage.lab.manifests import spread, task_group
from tests.affinity.zones import DB, HOST, WEB, apart, near
from tests.e2e.harness import becomes
from tests.fixtures import eventually
from tests.scheduler.cluster import queue

ON_N1 = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}
LIKES_N1 = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": ON_N1}]}


@pytest.mark.parametrize(
    ("wish", "other_node"),
    [
        ({"affinity": {"nodeAffinity": LIKES_N1}}, {}),
        ({"affinity": near(HOST, DB, weight=1)}, {}),
        ({"affinity": apart(HOST, WEB, weight=1)}, {}),
        ({"topologySpreadConstraints": [spread(HOST, WEB, whenUnsatisfiable="ScheduleAnyway")]}, {}),
        ({}, {"taints": [{"key": "spare", "effect": "PreferNoSchedule"}]}),
    ],
)
def test_a_preference_outranks_the_emptier_node(cluster, start, wish, other_node):
    cluster.configure(queue("a"))
    cluster.node("n1")
    cluster.node("n2", **other_node)
    cluster.pod("db", node="n1", cpu=2, labels=DB)
    cluster.pod("web", node="n2", labels=WEB)
    start()

    cluster.pod("picky", **wish)

    becomes(lambda: cluster.state("picky"), "n1")


def test_holds_repel_each_other_and_outsiders_and_then_seat_their_members(cluster, start):
    member = {"labels": DB, "affinity": apart(HOST, DB)}
    cluster.configure(queue("a"))
    cluster.node("n1")
    cluster.driver("etl", task_group("executors", 2, **member))
    start()
    becomes(lambda: cluster.state("etl"), "Unschedulable")

    cluster.node("n2")
    becomes(lambda: cluster.state("etl") in ("n1", "n2"), True)
    cluster.pod("outsider", labels=DB)
    becomes(lambda: cluster.state("outsider"), "Unschedulable")

    cluster.app("etl", 2, annotations={"yunikorn.apache.org/task-group-name": "executors"}, **member)
    becomes(lambda: cluster.tally("etl-"), {"n1": 1, "n2": 1})


def test_the_victim_is_the_pod_that_repels_the_preemptor(cluster, start):
    cluster.configure(queue("a"), queue("b", guaranteed=2, properties={"preemption.delay": "1ms"}))
    cluster.node("n1")
    cluster.pod("db", labels=DB)
    cluster.pod("newer")
    start()
    becomes(cluster.tally, {"n1": 2})

    cluster.pod("asker", queue="root.b", affinity=apart(HOST, DB))
    becomes(lambda: list(cluster.terminating()), ["db"])

    cluster.finish("db")
    becomes(lambda: (cluster.state("asker"), cluster.state("newer")), ("n1", "n1"))


def test_a_large_pod_reserves_the_node_that_it_may_use_though_another_is_emptier(cluster, start):
    cluster.configure(queue("a"))
    cluster.node("n1")
    cluster.node("n2")
    cluster.pod("db", node="n2", cpu=None, labels=DB)
    small = {"nodeSelector": {HOST: "n1"}}
    cluster.app("small", 4, **small)
    scheduler = start()
    becomes(lambda: cluster.tally("small"), {"n1": 4})
    cluster.pod("large", cpu=4, affinity=apart(HOST, DB))
    numbers, reserved = count(4), set()

    def replace_a_small_pod():
        running = [name for name, state in cluster.states().items() if state == "n1"]
        reserved.update(node for node in ("n1", "n2") if scheduler.get(f"node/{node}")["isReserved"])
        if running != ["large"] and (len(running) == 4 or reserved):
            cluster.app("small", 1, first=next(numbers), **small)
            cluster.finish(*running[:1] if "large" not in running else ())
        return running == ["large"]

    eventually(replace_a_small_pod, timeout=30, interval=0.2)

    assert reserved == {"n1"}
