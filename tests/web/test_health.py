"""A damaged ledger is found in the background, reported and rebuilt."""

import pytest
from msgspec.structs import replace

from moorage.scheduler.accounts import AccountKey
from tests.scheduler.cluster import Cluster, queue
from tests.web.recordings import comparable, samples

HEALTH = "/ws/v1/scheduler/healthcheck"
ERRORS, CONSISTENCY, NEGATIVE = "Scheduling errors", "Consistency of data", "Negative resources"


def failing(site):
    reply = site.get(HEALTH)
    failed = {
        each["Name"]: each["DiagnosisMessage"] for each in reply["HealthChecks"] if not each["Succeeded"]
    }
    assert reply["Healthy"] == (not failed)
    return failed


def checks_and_drifts(site):
    found = samples(site.request("/metrics").text)
    return found["moorage_health_checks_total",], found["moorage_drifts_total",]


def lose_a_charge(books, uid):
    books.ledger.set(uid, None)


def keep_a_charge_for_no_pod(books, uid):
    books.ledger.set("phantom", books.ledger.charges[uid])


def move_a_charge(books, uid):
    books.ledger.set(uid, replace(books.ledger.charges[uid], node="n9"))


def make_a_total_negative(books, uid):
    books.ledger.account(AccountKey("queue", "", "root.a")).used["vcore"] = -1


def lose_an_account(books, uid):
    del books.ledger.accounts[AccountKey("queue", "", "root.a")]


def miscount_a_node(books, uid):
    books.ledger.node("n1").used["vcore"] = -1


def forget_a_pod_on_its_node(books, uid):
    del books.ledger.node("n1").keys[uid]


def spoil_the_free_room(books, uid):
    books.nodes.free["vcore"][books.nodes.rows["n1"]] = 0


@pytest.fixture
def cluster():
    cluster = Cluster(queue("a", cpu=3), nodes=[4])
    cluster.app("etl", 2)
    return cluster.run()


@pytest.mark.parametrize(
    ("damage", "seen_at_once", "named"),
    [
        (lose_a_charge, set(), "Pod default/etl-0"),
        (keep_a_charge_for_no_pod, {"Orphan allocation on node check"}, "phantom"),
        (move_a_charge, set(), "n9"),
        (make_a_total_negative, {NEGATIVE}, "queue root.a"),
        (lose_an_account, set(), "queue root.a"),
        (miscount_a_node, {NEGATIVE, CONSISTENCY}, "n1"),
        (forget_a_pod_on_its_node, {CONSISTENCY, "Orphan allocation on app check"}, "n1"),
        (spoil_the_free_room, {CONSISTENCY}, "n1"),
    ],
)
def test_damage_is_found_announced_counted_and_mended(serve, cluster, damage, seen_at_once, named):
    site = serve(cluster)
    true = cluster.entries(), site.get("queues"), comparable(site.get("nodes"))
    damage(cluster.books, cluster.get("etl-0")["metadata"]["uid"])
    assert set(failing(site)) == seen_at_once

    cluster.run(30)
    [notice] = cluster.notices("BooksRebuilt")
    assert named in notice
    assert named in failing(site)[ERRORS]
    assert checks_and_drifts(site) == (2, 1)
    assert (cluster.entries(), site.get("queues"), comparable(site.get("nodes"))) == true

    cluster.run(30)
    assert (failing(site), checks_and_drifts(site)) == ({}, (3, 1))


def test_a_pod_that_a_leak_kept_waiting_starts_after_the_rebuild(cluster):
    keep_a_charge_for_no_pod(cluster.books, cluster.get("etl-0")["metadata"]["uid"])
    cluster.app("next", 1)

    assert cluster.run(25).running() == {"etl": 2}
    assert cluster.run(10).running() == {"etl": 2, "next": 1}


def test_an_over_full_node_and_a_pod_whose_node_is_gone_are_healthy(serve, cluster):
    cluster.pod("foreign", scheduler="default-scheduler", node="n1", cpu=9)
    cluster.pod("orphan", queue="root.a", node="gone")

    site = serve(cluster.run(31))

    assert (failing(site), checks_and_drifts(site)) == ({}, (2, 0))


def test_with_the_check_turned_off_there_is_no_verdict(serve):
    site = serve(Cluster(queue("a"), settings={"health.checkInterval": "0s"}).run(100))

    assert (site.request(HEALTH).status, checks_and_drifts(site)) == (404, (0, 0))
