from itertools import count

from moorage.lab import manifests
from moorage.lab.manifests import task_group
from moorage.model.kinds import DISRUPTION_BUDGET, POD, PRIORITY_CLASS
from tests.e2e.harness import becomes, condition
from tests.fixtures import eventually
from tests.scheduler.cluster import Y, queue

SOON = {"preemption.delay": "1ms"}


def test_a_large_pod_starts_under_a_stream_of_small_ones(cluster, start):
    cluster.configure(queue("a"))
    cluster.node("n1", cpu=4)
    numbers = count()
    for _ in range(4):
        cluster.pod(f"small-{next(numbers)}")
    scheduler = start()
    becomes(cluster.tally, {"n1": 4})
    cluster.pod("large", cpu=4)
    reserved = []

    def replace_the_oldest_small_pod():
        """Its successor waits already, so the node is never empty by chance."""
        running = [name for name, state in cluster.states().items() if state == "n1"]
        reserved.append(scheduler.get("node/n1")["isReserved"])
        if running != ["large"] and (len(running) == 4 or reserved[-1]):
            cluster.pod(f"small-{next(numbers)}")
            cluster.finish(*sorted(running, key=lambda name: (len(name), name))[:1])
        return running == ["large"]

    eventually(replace_the_oldest_small_pod, timeout=20, interval=0.2)

    assert any(reserved)
    becomes(lambda: cluster.tally("small").keys(), {"Unschedulable"})
    assert not scheduler.get("node/n1")["isReserved"]


def test_a_guarantee_takes_the_least_harmful_victim_once_even_across_a_kill(cluster, kube, plane, start):
    cluster.configure(queue("a"), queue("b", guaranteed=2, properties=SOON))
    cluster.node("n1", cpu=4)
    cluster.add(PRIORITY_CLASS, "spared", "", {"annotations": {Y + "allow-preemption": "false"}}, value=0)
    cluster.add(PRIORITY_CLASS, "polite", "", value=0, preemptionPolicy="Never")
    cluster.add(DISRUPTION_BUDGET, "db", spec={"minAvailable": 1, "selector": {"matchLabels": {"db": "yes"}}})
    # Were it not for the class and the budget, any other pod would go before the first of its application.
    victim = cluster.pod("batch-0", app="batch")
    cluster.pod("batch-1", app="batch", priorityClassName="spared")
    cluster.app("batch", 2, first=2, labels={"db": "yes"})
    first = start()
    becomes(cluster.tally, {"n1": 4})

    cluster.pod("polite", queue="root.b", priorityClassName="polite")
    becomes(lambda: cluster.state("polite"), "Unschedulable")
    asker = cluster.pod("urgent", queue="root.b")
    becomes(cluster.terminating, {"batch-0"})

    why = "Preempted by Moorage to make room for pod default/urgent, "
    why += "whose queue root.b is under its guarantee"
    target = condition(cluster.pods()["batch-0"], "DisruptionTarget")
    assert (target["status"], target["reason"], target["message"]) == ("True", "PreemptionByScheduler", why)
    assert cluster.pods()["batch-0"]["metadata"]["deletionGracePeriodSeconds"] == 30
    assert cluster.event(victim, "Preempted") == ("Normal", why)
    assert "Preempting 1 pod to" in cluster.event(asker, "Preempting")[1]
    assert cluster.pods()["urgent"]["status"]["nominatedNodeName"] == "n1"
    assert "moorage_preemptions_total 1.0" in first.text("/metrics")

    first.kill()
    cluster.pod("rival", priorityClassName="system-cluster-critical")
    second = start()

    becomes(lambda: cluster.state("rival"), "Unschedulable")
    assert (cluster.state("urgent"), second.holds("urgent")) == ("WaitingForPodsToLeave", ["n1"])
    assert second.cores("root.a", "preemptingResource") == 1
    assert second.audit(plane) == ([], {"passed"})
    assert cluster.terminating() == {"batch-0"}

    cluster.finish("batch-0")
    becomes(cluster.tally, {"n1": 4, "Unschedulable": 2})
    assert (cluster.state("urgent"), cluster.terminating()) == ("n1", set())


def test_a_gang_preempts_for_its_future_members_too_and_keeps_the_room_across_a_kill(cluster, plane, start):
    cluster.configure(queue("a"), queue("b", guaranteed=3, properties=SOON))
    cluster.node("n1", cpu=4)
    cluster.app("batch", 4)
    first = start()
    becomes(cluster.tally, {"n1": 4})
    cluster.driver("etl", task_group("executors", 2), queue="root.b")
    becomes(cluster.terminating, {"batch-1", "batch-2", "batch-3"})

    first.kill()
    cluster.finish("batch-1", "batch-2")
    cluster.app("batch", 2, first=4)
    second = start()

    becomes(lambda: cluster.tally("batch"), {"n1": 2, "Unschedulable": 2})
    assert (cluster.state("etl"), second.holds("etl")) == ("WaitingForPodsToLeave", ["n1"] * 3)
    cluster.finish("batch-3")
    becomes(lambda: (cluster.state("etl"), second.holds("etl")), ("n1", ["n1"] * 2))
    assert (cluster.tally("batch"), cluster.signals()) == ({"n1": 1, "Unschedulable": 2}, [])


def test_a_daemonset_pod_clears_its_node_and_a_lowered_max_sheds_just_the_excess(cluster, kube, start):
    def configure(cores):
        limited = queue("a", cpu=cores, properties={"quota.preemption.delay": "1s"})
        cluster.configure(limited, queue("system"), preemption={"quotapreemptionenabled": True})

    configure(6)
    cluster.node("n1", cpu=6)
    cluster.app("batch", 6)
    scheduler = start()
    becomes(cluster.tally, {"n1": 6})

    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    agent = manifests.pod("agent", queue="root.system", affinity={"nodeAffinity": required})
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}
    agent["metadata"]["ownerReferences"] = [owner]
    kube.create(agent)
    (victim,) = eventually(cluster.terminating)
    assert "belongs to a DaemonSet" in cluster.event(kube.get(POD, victim), "Preempted")[1]
    cluster.finish(victim)
    becomes(lambda: cluster.state("agent"), "n1")

    configure(3)
    becomes(lambda: len(cluster.terminating()), 2)
    victims = cluster.terminating()
    assert "queue root.a is over its maximum" in cluster.event(kube.get(POD, min(victims)), "Preempted")[1]
    cluster.finish(*victims)
    becomes(lambda: scheduler.cores("root.a"), 3)
    assert ("batch-0" in cluster.pods(), cluster.terminating()) == (True, set())
