import json
import subprocess

from tests.e2e.harness import MOORAGE, becomes
from tests.fixtures import eventually
from tests.scheduler.cluster import queue, user


def ask(scheduler, name):
    answer = json.loads(scheduler.text(f"/moorage/v1/explain/default/{name}"))
    return answer | {each["topic"]: each for each in answer["findings"]}


def test_each_way_of_waiting_is_explained_with_the_line_that_its_condition_has(cluster, start):
    cluster.configure(queue("a", cpu=2), queue("b"), queue("sure", guaranteed=1))
    cluster.node("n1", cpu=4)
    cluster.node("n2", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    cluster.app("nightly", 2, annotations=user("ann"))
    cluster.app("filler", 2, queue="root.b")
    scheduler = start()
    becomes(cluster.tally, {"n1": 4})
    cluster.pod("over")
    cluster.pod("wide", queue="root.b", cpu=2)
    cluster.pod("owed", queue="root.sure")
    cluster.gang("gang", 3, pods=1, queue="root.b")
    becomes(cluster.tally, {"n1": 4, "QuotaExceeded": 1, "Unschedulable": 3})

    over, wide, gang = (ask(scheduler, name) for name in ("over", "wide", "gang-0"))

    assert (over["summary"], wide["summary"]) == (cluster.message("over"), cluster.message("wide"))
    assert over["limit"]["lines"] == ["2 vcore: application default/nightly of user ann"]
    assert wide["nodes"]["figures"]["nearest"]["node"] == "n1"
    assert "Tolerate gpu:NoSchedule" in wide["remedies"]
    assert gang["gang"]["lines"][0].endswith("1 waiting, 2 not created yet")
    assert {wide["line"]["figures"]["place"], gang["line"]["figures"]["place"]} == {1, 2}
    eventually(lambda: ask(scheduler, "owed")["preemption"]["figures"].get("victims") == 1)

    command = [*MOORAGE, "explain", "default/over", "--url", scheduler.url]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Raise the limit of queue root.a to 3 vcore" in printed
    cluster.configure(queue("a", cpu=3), queue("b"), queue("sure", guaranteed=1))
    cluster.node("n3", cpu=8)
    becomes(lambda: cluster.state("over"), "n3")
