"""Rules that look at other pods, volumes and devices. A remedy is carried out where it can be."""

import pytest

from moorage.lab import manifests, storage_manifests
from moorage.lab.storage_manifests import HOSTNAME
from tests.devices.cluster import ONE, DeviceCluster
from tests.explain.asking import finding, why
from tests.explain.test_nodes import waits
from tests.scheduler.cluster import Cluster, queue
from tests.volumes.site import ONE_POD, Site

DB, WEB = {"role": "db"}, {"role": "web"}
NEW_NODE = "Add a node that the pod may use, with room for 1 vcore"


@pytest.fixture
def cluster():
    cluster = Cluster(queue("a"), nodes=[])
    cluster.node("n1", labels={"zone": "east"})
    cluster.node("n2", cpu=1, labels={"zone": "east"})
    return cluster


def problems(answer):
    return finding(answer, "nodes").figures["nearest"]["problems"]


def apart_from(labels):
    return manifests.affinity(apart=[manifests.term("zone", labels)])


@pytest.mark.parametrize(
    ("its", "theirs", "whose"),
    [({"affinity": apart_from(DB)}, {}, "the pod's"), ({}, {"affinity": apart_from(WEB)}, "their")],
)
def test_anti_affinity_names_the_pod_in_the_way_wherever_in_the_zone_it_is(cluster, its, theirs, whose):
    cluster.pod("db", node="n2", labels=DB, scheduler="other", **theirs)

    answer = waits(cluster, labels=WEB, **its)

    assert problems(answer) == [f"shares its zone with pod default/db (against {whose} anti-affinity)"]
    assert answer.remedies == ("End pod default/db", NEW_NODE)
    cluster.delete("db")
    assert why(cluster.run(), "pod").state == "Running"


def test_only_the_first_few_pods_in_the_way_are_named(cluster):
    cluster.app("db", 5, cpu="100m", node="n1", labels=DB, scheduler="other")

    remedy = waits(cluster, affinity=apart_from(DB)).remedies[0]

    assert (remedy.count("pod default/db-"), remedy[-11:]) == (3, " and 2 more")


def test_a_pod_that_must_be_near_one_that_does_not_exist_is_not_told_to_add_a_node(cluster):
    answer = waits(cluster, affinity=manifests.affinity(near=[manifests.term(HOSTNAME, DB)]))

    node = finding(answer, "nodes").figures["nearest"]["node"]
    assert answer.remedies == (f"Start a pod of namespace default with role=db on {node}",)
    cluster.pod("db", cpu=None, node=node, labels=DB, scheduler="other")
    assert why(cluster.run(), "pod").state == "Running"


@pytest.mark.parametrize(("key", "helps"), [(HOSTNAME, False), ("zone", True)])
def test_a_new_node_helps_a_pod_to_share_a_zone_but_not_a_host(cluster, key, helps):
    cluster.pod("db", cpu=4, node="n1", labels=DB, scheduler="other")
    cluster.pod("filler", node="n2", scheduler="other")

    answer = waits(cluster, affinity=manifests.affinity(near=[manifests.term(key, DB)]))

    assert (NEW_NODE in answer.remedies) == helps


@pytest.mark.parametrize(
    ("key", "problem"),
    [
        ("rack", "lacks the label rack that the pod spreads over"),
        ("zone", "would be past the pod's maxSkew over zone"),
    ],
)
def test_a_spread_that_cannot_be_kept_is_told_to_relax_and_then_runs(cluster, key, problem):
    cluster.pod("web", node="n1", labels=WEB, scheduler="other")

    answer = waits(cluster, labels=WEB, topologySpreadConstraints=[manifests.spread(key, WEB, minDomains=2)])

    assert problems(answer) == [problem]
    assert answer.remedies[0] == "Set the pod's topology spread to ScheduleAnyway"
    relaxed = manifests.spread(key, WEB, whenUnsatisfiable="ScheduleAnyway")
    assert waits(cluster, "again", labels=WEB, topologySpreadConstraints=[relaxed]).state == "Running"


def test_a_node_that_is_not_selected_is_not_also_said_to_lack_a_label_that_it_has(cluster):
    answer = waits(
        cluster, nodeSelector={"disk": "ssd"}, topologySpreadConstraints=[manifests.spread("zone", WEB)]
    )

    assert problems(answer) == ["lacks the label disk=ssd"]


def test_a_claim_for_one_pod_names_that_pod_and_no_new_node_helps():
    site = Site()
    site.add(storage_manifests.claim("data", "made", modes=ONE_POD))
    site.user("first", "data")
    site.run().user("second", "data")

    assert why(site.run(), "second").remedies == ("End pod default/first",)


def test_a_claim_that_does_not_exist_is_to_be_created(cluster):
    (remedy,) = waits(cluster, volumes=storage_manifests.mounts("data")).remedies

    assert remedy.startswith("Create volume claim data")


def test_a_lack_of_devices_reads_as_a_sentence():
    cluster = DeviceCluster([1])
    cluster.app("job", 2, **ONE)

    assert problems(why(cluster.run(), "job-1")) == [
        "is among the nodes that lack the free devices that the pod's claims need"
    ]
