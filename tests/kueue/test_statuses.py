"""Statuses, finalizers and Events, and what is not served."""

import pytest

from moorage.lab import kueue_manifests as k
from moorage.lab.sim.network import Fate
from moorage.model.kueue import IN_USE
from tests.kueue.cluster import Cluster


def test_queues_count_their_workloads_and_usage():
    cluster = Cluster(k.cluster_queue("q", cpu=1, cohort="all"), k.cohort("all", cpu=1)).fill("q", 3)
    for kind, more in (("ClusterQueue", {"borrowed": "1"}), ("LocalQueue", {})):
        usage = [{"name": "default", "resources": [{"name": "cpu", "total": "2", **more}]}]
        counts = {"pendingWorkloads": 1, "reservingWorkloads": 2, "admittedWorkloads": 2}
        assert cluster.status("q", kind) == {
            "conditions": [cluster.condition("q", "Active", kind)],
            "flavorsReservation": usage,
            "flavorsUsage": usage,
            **counts,
        }
        assert cluster.reason("q", "Active", kind) == "Ready"
    status = cluster.finish("q0").delete("q1").delete("q2").run().status("q", "ClusterQueue")
    assert ([status[key] for key in counts], status["flavorsUsage"][0]["resources"][0]["total"]) == (
        [0, 0, 0],
        "0",
    )


def test_an_inactive_queue_says_why():
    rules = {"admissionChecks": [{"name": "x"}]}
    cluster = Cluster(
        k.cluster_queue("a", k.group(spot={"cpu": 1})),
        k.cluster_queue("b", admissionChecksStrategy=rules),
        k.local_queue("c"),
    ).run()
    assert [cluster.reason(name, "Active", "ClusterQueue") for name in "ab"] == [
        "FlavorNotFound",
        "AdmissionCheckNotFound",
    ]
    assert [cluster.reason(name, "Active", "LocalQueue") for name in "ac"] == [
        "ClusterQueueIsInactive",
        "ClusterQueueDoesNotExist",
    ]


def test_a_queue_and_its_flavor_and_check_stay_for_as_long_as_they_are_in_use():
    rules = {"admissionChecks": [{"name": "x", "onFlavors": ["spot"]}]}
    cluster = Cluster(k.admission_check("x"), k.cluster_queue("q", cpu=2, admissionChecksStrategy=rules))
    cluster.set_condition("x", "Active", kind="AdmissionCheck").submit("w", "q")
    guarded = {"ResourceFlavor": "default", "AdmissionCheck": "x", "ClusterQueue": "q"}
    for kind, name in guarded.items():
        assert cluster.delete(name, kind).run().get(name, kind)["metadata"]["finalizers"] == [IN_USE]
    assert (cluster.submit("late", "q").admitted(), cluster.reason("q", "Active", "ClusterQueue")) == (
        ["w"],
        "Terminating",
    )
    cluster.finish("w").run()
    assert [kind for kind in guarded if cluster.store.objects(kind)] == []


def test_each_step_is_told_in_one_event():
    cluster = Cluster(k.cluster_queue("q", cpu=1)).fill("q", 2).run(9).finish("q0").run()
    assert cluster.notices("QuotaReserved") == [
        f"Quota reserved in ClusterQueue q, wait time since queued was {n}s" for n in (0, 10)
    ]
    assert (len(cluster.notices("Admitted")), len(cluster.notices("Pending"))) == (2, 1)


@pytest.mark.parametrize(
    ("pod_set", "annotations", "named", "admitted"),
    [
        (k.pod_set() | {"topologyRequest": {"required": "rack"}}, {}, "topology-aware", []),
        (k.pod_set() | {"topologyRequest": {"podSetGroupName": "g"}}, {}, "pod set groups", ["w"]),
        (k.pod_set(count=3) | {"minCount": 1}, {}, "partial admission", []),
        (k.pod_set(count=2) | {"minCount": 1}, {}, "partial admission", ["w"]),
        (k.pod_set(), {"kueue.x-k8s.io/elastic-job": "true"}, "elastic", ["w"]),
        (k.pod_set(resourceClaims=[{"name": "gpu"}]), {}, "resource claims", ["w"]),
    ],
)
def test_a_workload_that_asks_for_what_is_not_served_says_so(pod_set, annotations, named, admitted):
    workload = k.workload("w", "q", pod_set)
    workload["metadata"]["annotations"] = annotations
    cluster = Cluster(k.cluster_queue("q", cpu=2), workload).run()
    assert named in cluster.message("w", "FullyServed")
    assert cluster.admitted() == admitted


def test_a_flavor_with_a_topology_is_passed_over_and_its_queue_says_so():
    cluster = Cluster(
        k.flavor("racks", topologyName="t"),
        k.cluster_queue("q", k.group(racks={"cpu": 1}, default={"cpu": 1})),
    )
    assert cluster.submit("w", "q").assignments("w")[0]["flavors"] == {"cpu": "default"}
    assert "flavor racks is passed over" in cluster.message("q", "FullyServed", "ClusterQueue")


@pytest.mark.parametrize("controller", ["multikueue", "provisioning-request"])
def test_a_check_that_kueue_itself_runs_is_inactive_and_stops_its_queue(controller):
    queue = k.cluster_queue("q", cpu=1, admissionChecksStrategy={"admissionChecks": [{"name": "x"}]})
    cluster = Cluster(k.admission_check("x", f"kueue.x-k8s.io/{controller}"), queue).submit("w", "q")
    assert cluster.reason("x", "Active", "AdmissionCheck") == "NotServed"
    assert "Moorage does not serve" in cluster.message("w")


def test_queue_statuses_yield_to_a_backlog_of_reservations_but_are_not_starved():
    cluster = Cluster(k.cluster_queue("q", cpu=999)).run(2)
    cluster.network.fate = lambda request: Fate(
        answered=1 if request.target.kind.name == "Workload" else 0.002
    )
    cluster.commands.clear()
    cluster.add(*(k.workload(f"w{n}", "q") for n in range(500))).run(6.5)
    assert sum(each.target.kind.name == "ClusterQueue" for each in cluster.requests()) == 1
    assert cluster.run(4).status("q", "ClusterQueue")["admittedWorkloads"] == 500
