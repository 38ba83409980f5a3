"""Which flavor each pod set gets."""

import pytest

from moorage.lab import kueue_manifests as k
from tests.kueue.cluster import Cluster

TAINT = {"key": "spot", "value": "yes", "effect": "NoSchedule"}
TOLERATION = {"key": "spot", "operator": "Exists"}
NEXT, STOP = "TryNextFlavor", "MayStopSearch"


def two_flavors(one=(), two=()):
    queue = k.cluster_queue("q", k.group(one={"cpu": 2}, two={"cpu": 2}))
    return Cluster(k.flavor("one", **dict(one)), k.flavor("two", **dict(two)), queue)


def flavors(cluster, name="w"):
    return [each["flavors"]["cpu"] for each in cluster.assignments(name)]


def affinity(*terms):
    listed = [
        {"matchExpressions": [{"key": key, "operator": op, "values": [value]}]} for key, op, value in terms
    ]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}}


def test_flavors_fill_in_the_order_listed():
    cluster = two_flavors().fill("q", 3)
    assert [flavors(cluster, f"q{n}") for n in range(3)] == [["one"], ["one"], ["two"]]


@pytest.mark.parametrize(
    ("flavor", "tolerations", "chosen"),
    [
        ({"nodeTaints": [TAINT]}, [], "two"),
        ({"nodeTaints": [{**TAINT, "effect": "NoExecute"}]}, [], "two"),
        ({"nodeTaints": [{**TAINT, "effect": "PreferNoSchedule"}]}, [], "one"),
        ({"nodeTaints": [TAINT]}, [TOLERATION], "one"),
        ({"nodeTaints": [TAINT], "tolerations": [TOLERATION]}, [], "one"),
    ],
)
def test_a_hard_taint_must_be_tolerated_by_the_pod_or_the_flavor(flavor, tolerations, chosen):
    assert flavors(two_flavors(flavor).submit("w", "q", k.pod_set(tolerations=tolerations))) == [chosen]


@pytest.mark.parametrize(
    ("spec", "chosen"),
    [
        ({"nodeSelector": {"zone": "b"}}, "two"),
        ({"nodeSelector": {"rack": "9"}}, "one"),
        ({"nodeSelector": {"disk": "ssd"}}, "one"),
        ({"affinity": affinity(("zone", "NotIn", "a"))}, "two"),
        ({"affinity": affinity(("disk", "In", "ssd"))}, "one"),
        ({"affinity": affinity(("zone", "In", "b"), ("rack", "In", "9"))}, "one"),
    ],
)
def test_only_a_flavors_own_labels_can_contradict_a_pod(spec, chosen):
    cluster = two_flavors({"nodeLabels": {"zone": "a"}}, {"nodeLabels": {"zone": "b", "disk": "ssd"}})
    assert flavors(cluster.submit("w", "q", k.pod_set(**spec))) == [chosen]


def test_each_resource_group_gives_its_own_flavor():
    queue = k.cluster_queue("q", k.group(a100={"example.com/gpu": 1}), cpu=1)
    cluster = Cluster(k.flavor("a100"), queue).submit(
        "w", "q", k.pod_set(requests={"cpu": 1, "example.com/gpu": 1})
    )
    assert cluster.assignments("w")[0]["flavors"] == {"cpu": "default", "example.com/gpu": "a100"}


def test_the_resources_of_one_group_share_a_flavor():
    queue = k.cluster_queue("q", k.group(default={"cpu": 9, "memory": 1}, two={"cpu": 1, "memory": 9}))
    cluster = Cluster(k.flavor("two"), queue).submit("w", "q", k.pod_set(requests={"cpu": 2, "memory": 2}))
    assert cluster.reason("w") == "ExceedsMaxQuota"


def test_pod_sets_count_together_and_all_must_fit():
    cluster = two_flavors().submit("big", "q", k.pod_set("a", 2), k.pod_set("b", 2), k.pod_set("c"))
    cluster.submit("w", "q", k.pod_set("a"), k.pod_set("b", 2), k.pod_set("c"))
    assert (cluster.admitted(), flavors(cluster)) == (["w"], ["one", "two", "one"])


@pytest.mark.parametrize(
    ("first", "second", "policy", "chosen"),
    [
        ("borrow", "fit", {}, "one"),
        ("borrow", "fit", {"whenCanBorrow": NEXT}, "two"),
        ("borrow", "borrow", {"whenCanBorrow": NEXT}, "one"),
        ("preempt", "fit", {}, "two"),
        ("preempt", "fit", {"whenCanPreempt": STOP}, "one"),
        ("preempt", "borrow", {}, "two"),
        ("preempt", "preempt", {}, "one"),
        ("borrow", "preempt", {"whenCanBorrow": NEXT}, "one"),
        ("borrow", "preempt", {"whenCanBorrow": NEXT, "preference": "BorrowingOverPreemption"}, "one"),
        ("borrow", "preempt", {"whenCanBorrow": NEXT, "preference": "PreemptionOverBorrowing"}, "two"),
    ],
)
def test_fungibility_says_whether_to_borrow_preempt_or_look_further(first, second, policy, chosen):
    modes = {"one": first, "two": second}
    own = k.group(**{name: {"cpu": int(mode != "borrow")} for name, mode in modes.items()})
    lent = k.group(**{name: {"cpu": int(mode == "borrow")} for name, mode in modes.items()})
    queue = k.cluster_queue(
        "q", own, cohort="all", flavorFungibility=policy, preemption={"withinClusterQueue": "LowerPriority"}
    )
    cluster = Cluster(
        *(k.flavor(name, nodeLabels={"is": name}) for name in modes), k.cohort("all", lent), queue
    )
    for name in (name for name, mode in modes.items() if mode == "preempt"):
        cluster.submit(name, "q", k.pod_set(nodeSelector={"is": name}))

    evicted = cluster.submit("w", "q", priority=1).churn(1)

    assert (flavors(cluster), evicted) == ([chosen], [chosen] if modes[chosen] == "preempt" else [])
