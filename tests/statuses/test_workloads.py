"""Workloads are explained from the statuses that the real admission controller leaves in the simulator."""

import random

import msgspec
import pytest

from moorage.kueue.settings import PodsReady
from moorage.lab import kueue_manifests as k
from moorage.lab.sim.streams import decode
from moorage.model.kueue import Workload
from moorage.model.quantity import parse_quantity
from moorage.web.explain.prospects import rivals
from moorage.web.explain.workloads import explain_workload
from moorage.web.statuses.feeds import key_of
from moorage.web.statuses.kueue import Shadow
from moorage.web.statuses.source import QUEUEING
from tests.explain.asking import finding, findings
from tests.kueue.cluster import Cluster

LOWER = {"withinClusterQueue": "LowerPriority"}


def shadow_of(cluster):
    shadow = Shadow()
    for kind in QUEUEING:
        for obj in (decode(each, kind.struct) for each in cluster.store.objects(kind.name).values()):
            shadow.take(kind, key_of(obj.metadata.namespace, obj.metadata.name), obj)
    for (namespace, name), obj in cluster.store.objects("Workload").items():
        shadow.take_workload(f"{namespace}/{name}", decode(obj, Workload))
    return shadow


def why(cluster, name, unread=""):
    shadow = shadow_of(cluster)
    entry = shadow.workloads["default"][name]
    others = list(filter(None, rivals(shadow, entry)))
    return explain_workload(shadow, entry, others, unread, cluster.clock.now)


def test_a_full_queue_is_told_with_its_largest_users_and_what_would_make_room():
    cluster = Cluster(k.cluster_queue("q", cpu=10)).submit("large", "q", cpu=3).fill("q", 6)
    answer = why(cluster.submit("mine", "q", cpu=4), "mine")

    assert (answer.state, answer.reason) == ("Waiting", "WaitingForQuota")
    assert answer.summary == "It needs 4 cpu, and ClusterQueue q has 1 cpu in flavor default left"
    limit = finding(answer, "limit")
    assert limit.text == "ClusterQueue q uses 9 of a nominal 10 cpu in flavor default; 4 more is needed"
    assert limit.lines[0] == "3 cpu: Workload default/large, priority 0"
    assert limit.lines[5:] == ("2 cpu: 2 other Workloads", "The queue is in no cohort, so it cannot borrow")
    assert [limit.figures[each] for each in ("needed", "free", "used", "nominal")] == [
        4000,
        1000,
        9000,
        10000,
    ]
    assert answer.remedies == (
        "Wait for other Workloads to give up 3 cpu in flavor default",
        "Raise the nominalQuota of ClusterQueue q to 13 cpu in flavor default",
        "Ask for at most 1 cpu in all",
    )


def test_the_figures_count_every_pod_set_although_the_condition_names_only_the_first():
    cluster = Cluster(k.cluster_queue("q", cpu=4)).submit("full", "q", cpu=4)
    cluster.submit("spark", "q", k.pod_set("driver"), k.pod_set("executor", 2))

    assert "needs 1," in cluster.message("spark")
    assert finding(why(cluster, "spark"), "limit").figures["needed"] == 3000


def test_what_can_never_fit_is_not_told_to_wait():
    answer = why(Cluster(k.cluster_queue("q", cpu=2)).submit("huge", "q", cpu=5), "huge")

    assert answer.reason == "ExceedsMaxQuota"
    assert (
        answer.summary
        == "It needs 5 cpu, and ClusterQueue q can never have more than 2 cpu in flavor default"
    )
    assert not any(each.startswith("Wait") for each in answer.remedies)


def test_a_borrowing_limit_is_told_apart_from_an_empty_cohort():
    cluster = Cluster(
        k.cluster_queue("q", cpu=(2, 1, None), cohort="c"), k.cluster_queue("idle", cpu=9, cohort="c")
    )
    answer = why(cluster.submit("first", "q", cpu=3).submit("mine", "q", cpu=2), "mine")

    assert "The queue borrows 1, and its borrowingLimit is 1; cohort c has 8 left to lend" in (
        finding(answer, "limit").lines
    )
    assert answer.remedies[0] == "Wait for Workloads of ClusterQueue q to give up 2 cpu in flavor default"
    assert answer.remedies[2] == "Raise the borrowingLimit of ClusterQueue q to 3 cpu in flavor default"


def test_each_flavor_is_accounted_for_and_the_remedy_is_for_the_nearest():
    tainted = k.flavor("gpu", nodeTaints=[{"key": "gpu", "effect": "NoSchedule"}])
    group = k.group(default={"cpu": 1}, gpu={"cpu": 50}, spot={"cpu": 3})
    answer = why(Cluster(tainted, k.flavor("spot"), k.cluster_queue("q", group)).submit("w", "q", cpu=4), "w")

    *short, unsuited = findings(answer, "limit")
    assert [each.figures["flavor"] for each in short] == ["default", "spot"]
    assert unsuited.lines == ("Pod set main: untolerated taint gpu in flavor gpu",)
    assert answer.remedies[0] == "Raise the nominalQuota of ClusterQueue q to 4 cpu in flavor spot"


def test_a_resource_that_the_queue_does_not_cover_is_named():
    cluster = Cluster(k.cluster_queue("q", cpu=2)).submit("w", "q", k.pod_set(requests={"memory": "1Gi"}))

    assert why(cluster, "w").summary == "ClusterQueue q has no quota for memory"


def test_a_request_has_the_defaults_of_a_limit_range_that_only_the_controller_reads():
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "3"}}]}
    metadata = {"name": "defaults", "namespace": "default"}
    cluster = Cluster(k.cluster_queue("q", cpu=2))
    cluster.add({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": limits})

    assert why(cluster.submit("w", "q", k.pod_set(requests={})), "w").summary.startswith("It needs 3 cpu,")


def test_one_that_fits_behind_a_blocked_head_is_told_its_place_and_the_priority_that_passes():
    cluster = Cluster(k.cluster_queue("q", cpu=3, queueingStrategy="StrictFIFO")).submit("runs", "q", cpu=2)
    cluster.submit("head", "q", cpu=3, priority=5).submit("mine", "q").submit("last", "q")
    answer = why(cluster, "mine")

    assert answer.summary == "It waits behind others in StrictFIFO ClusterQueue q"
    line = finding(answer, "line")
    assert (line.figures["place"], line.figures["waiting"]) == (2, 3)
    assert line.lines == ("Ahead: Workload default/head, priority 5",)
    assert "Give it a priority above 5" in answer.remedies
    assert "mine" in cluster.patch("mine", {"spec": {"priority": 6}}).run().admitted()


@pytest.mark.parametrize(
    ("policy", "victim_in", "priority", "remedy", "change"),
    [
        ({}, "q", 9, "set preemption.withinClusterQueue to LowerPriority", {"preemption": LOWER}),
        (
            {},
            "other",
            0,
            "set preemption.reclaimWithinCohort to Any",
            {"preemption": {"reclaimWithinCohort": "Any"}},
        ),
        (LOWER, "q", 0, "Give it a priority above 4", {"priority": 5}),
    ],
)
def test_a_change_that_lets_it_preempt_is_offered_and_works(policy, victim_in, priority, remedy, change):
    cluster = Cluster(
        k.cluster_queue("q", cpu=2, cohort="c", preemption=policy),
        k.cluster_queue("other", cpu=0, cohort="c"),
    )
    cluster.submit("victim", victim_in, cpu=2, priority=4).submit("mine", "q", priority=priority)
    before = why(cluster, "mine")

    assert not finding(before, "preemption").figures["helps"]
    (offered,) = [each for each in before.remedies if "evict" in each]
    assert offered.endswith(f"{remedy}, which would evict 1 Workload")

    target = ("mine", "Workload") if "priority" in change else ("q", "ClusterQueue")
    after = why(cluster.patch(target[0], {"spec": change}, target[1]).run(), "mine")
    assert after.reason == "WaitingForPreemptedWorkloads"
    assert finding(after, "preemption").lines == ("Workload default/victim, priority 4",)
    assert after.remedies == ("Wait: it is admitted once the preempted Workloads have stopped",)
    assert why(cluster, "victim").reason == "Preempted"
    assert why(cluster.release().run(), "mine").state == "Running"


@pytest.mark.parametrize("seed", range(40))
def test_raising_the_quota_as_advised_admits_the_workload(seed):
    dice = random.Random(seed)

    def quota():
        nominal = dice.randint(0, 6)
        return nominal, dice.choice([None, 0, 2]), dice.choice([None, dice.randint(0, nominal)])

    cohorts = k.cohort("inner", cpu=quota(), parent="top"), k.cohort("top", cpu=dice.randint(0, 2))
    queues = [k.cluster_queue(name, cpu=quota(), cohort=dice.choice(["inner", "top"])) for name in "abc"]
    cluster = Cluster(*cohorts, *queues)
    for number in range(12):
        if (
            f"w{number}"
            not in cluster.submit(f"w{number}", dice.choice("abc"), cpu=dice.randint(1, 3)).admitted()
        ):
            cluster.delete(f"w{number}")

    def set_nominal(name, amount):
        groups = cluster.get(name, "ClusterQueue")["spec"]["resourceGroups"]
        groups = msgspec.json.decode(msgspec.json.encode(groups))
        groups[0]["flavors"][0]["resources"][0]["nominalQuota"] = amount
        cluster.patch(name, {"spec": {"resourceGroups": groups}}, "ClusterQueue").run()

    # A quota lowered below what runs leaves a debt.
    set_nominal(dice.choice("abc"), "0")
    answer = why(cluster.submit("mine", "a", cpu=25), "mine")
    (advised,) = [each.split(" to ")[1].split()[0] for each in answer.remedies if "nominalQuota" in each]
    assert parse_quantity(advised) > 0
    set_nominal("a", advised)

    assert "mine" in cluster.admitted()


@pytest.mark.parametrize(
    ("queue", "spec", "summary", "remedy"),
    [
        ("qq", {}, "Namespace default has no LocalQueue qq", "Set its spec.queueName to one of: lost, q"),
        ("lost", {}, "LocalQueue lost points to ClusterQueue gone,", "Create ClusterQueue gone"),
        ("q", {"stopPolicy": "Hold"}, "ClusterQueue q is stopped", "Set the stopPolicy of ClusterQueue q"),
        (
            "q",
            {"namespaceSelector": {"matchLabels": {"a": "b"}}},
            "Workload namespace",
            "Make the namespaceSel",
        ),
        (
            "q",
            {"resourceGroups": [k.group(odd={"cpu": 1})]},
            "ClusterQueue q is inactive",
            "Mend ClusterQueue q",
        ),
    ],
)
def test_a_queue_that_cannot_take_it_is_named_with_the_fix(queue, spec, summary, remedy):
    cluster = Cluster(k.cluster_queue("q", cpu=1, **spec), k.local_queue("lost", "gone"))
    answer = why(cluster.submit("w", queue), "w")

    assert answer.summary.startswith(summary)
    assert answer.remedies[0].startswith(remedy)


def test_open_admission_checks_are_listed():
    checks = {"admissionChecks": [{"name": "budget"}]}
    cluster = Cluster(
        k.admission_check("budget"), k.cluster_queue("q", cpu=1, admissionChecksStrategy=checks)
    )
    answer = why(cluster.set_condition("budget", "Active", kind="AdmissionCheck").submit("w", "q"), "w")

    assert answer.summary == "It has quota, and waits for admission checks: budget is Pending"
    assert answer.findings[0].figures == {"checks": {"budget": "Pending"}}


def test_a_backoff_says_how_long_is_left():
    cluster = Cluster(k.cluster_queue("q", cpu=1), pods_ready=PodsReady(timeout_seconds=10))
    answer = why(cluster.submit("w", "q").run(10).release().run(19), "w")

    assert (answer.reason, answer.remedies) == ("Backoff", ("Wait: it is queued again in 40 s",))


def test_one_that_waits_for_the_pods_of_another_names_it():
    cluster = Cluster(k.cluster_queue("q", cpu=9), pods_ready=PodsReady(block_admission=True))
    answer = why(cluster.submit("slow", "q").submit("w", "q"), "w")

    assert answer.reason == "WaitingForPodsReady"
    assert answer.findings[0].lines == ("Workload default/slow, priority 0",)


def test_deactivated_finished_and_unseen_workloads_say_so():
    cluster = Cluster(k.cluster_queue("q", cpu=1)).submit("off", "q", active=False).submit("done", "q")
    cluster.finish("done").run().add(k.workload("new", "q"))

    assert why(cluster, "off").remedies == ("Set its spec.active to true, to queue it again",)
    assert (why(cluster, "done").state, why(cluster, "done").reason) == ("Ended", "Succeeded")
    assert why(cluster, "new").remedies == ("See that `moorage run kueue`, or Kueue, is running",)


def test_no_part_of_a_template_or_an_annotation_is_kept():
    workload = k.workload("w", "q")
    workload["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["env"] = [{"value": "hunter2"}]
    workload["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    (entry,) = shadow_of(Cluster(k.cluster_queue("q", cpu=0)).add(workload).run()).entries()

    assert dict(entry.demand[0].amounts) == {"cpu": 1000, "pods": 1}
    assert "hunter2" not in repr(vars(entry))


def test_with_too_many_possible_victims_preemption_is_said_not_to_be_tried(monkeypatch):
    monkeypatch.setattr("moorage.web.explain.prospects._MAX_CANDIDATES", 2)
    cluster = Cluster(k.cluster_queue("q", cpu=3, preemption=LOWER)).fill("q", 3).submit("w", "q")

    assert finding(why(cluster, "w"), "preemption").figures["helps"] is None
