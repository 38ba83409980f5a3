"""Admission checks."""

import pytest

from moorage.lab import kueue_manifests as k
from moorage.lab.sim.store import timestamp
from tests.kueue.cluster import Cluster


def checked(*rules):
    queue = k.cluster_queue("q", k.group(default={"cpu": 1}, spot={"cpu": 1}))
    return require(Cluster(k.flavor("spot"), queue), *rules)


def require(cluster, *rules):
    listed = [{"name": rule} if isinstance(rule, str) else rule for rule in rules]
    for rule in listed:
        cluster.add(k.admission_check(rule["name"])).set_condition(
            rule["name"], "Active", kind="AdmissionCheck"
        )
    return cluster.patch(
        "q", {"spec": {"admissionChecksStrategy": {"admissionChecks": listed}}}, "ClusterQueue"
    ).run()


def states(cluster, name="w"):
    return {each["name"]: each["state"] for each in cluster.status(name).get("admissionChecks", ())}


def answer(cluster, check, state, **fields):
    change = {"state": state, "lastTransitionTime": timestamp(cluster.clock.now), **fields}
    checks = [
        each | change if each["name"] == check else each for each in cluster.status("w")["admissionChecks"]
    ]
    return cluster.patch("w", {"status": {"admissionChecks": checks}}).run()


def test_quota_is_reserved_first_and_admission_waits_for_every_check():
    cluster, updates = checked("x", "y").submit("w", "q"), [{"name": "main", "labels": {"paid": "yes"}}]
    assert (cluster.having("QuotaReserved"), states(cluster)) == (["w"], {"x": "Pending", "y": "Pending"})
    assert (
        answer(cluster, "x", "Ready", podSetUpdates=updates).reason("w", "Admitted")
        == "UnsatisfiedAdmissionChecks"
    )
    assert answer(cluster, "y", "Ready").admitted() == ["w"]
    assert cluster.status("w")["admissionChecks"][0]["podSetUpdates"] == updates


def test_retry_evicts_and_requeues_after_the_delay_that_the_check_asks_for():
    cluster = answer(checked("x").submit("w", "q"), "x", "Retry", requeueAfterSeconds=30)
    assert (cluster.evicted(), cluster.reason("w", "Evicted")) == (["w"], "AdmissionCheck")
    assert cluster.release().run(25).restart().having("QuotaReserved") == []
    assert cluster.reason("w", "Admitted") == "NoReservation"
    assert cluster.run(4).having("QuotaReserved") == ["w"]
    assert (states(cluster), cluster.status("w")["admissionChecks"][0]["retryCount"]) == ({"x": "Pending"}, 1)


def test_a_retried_workload_goes_to_the_back_of_the_line():
    cluster = answer(checked("x").submit("w", "q").fill("q", 2), "x", "Retry").release().run()
    assert cluster.having("QuotaReserved") == ["q0", "q1"]


def test_a_rejection_deactivates_and_reactivation_starts_the_checks_afresh():
    cluster = answer(checked("x").submit("w", "q"), "x", "Rejected", message="no budget")
    assert (cluster.get("w")["spec"]["active"], cluster.reason("w", "Evicted")) == (
        False,
        "DeactivatedDueToAdmissionCheck",
    )
    assert "x (no budget)" in cluster.notices("AdmissionCheckRejected")[0]
    cluster.release().run().patch("w", {"spec": {"active": True}}).run()
    assert (cluster.having("QuotaReserved"), states(cluster)) == (["w"], {"x": "Pending"})


def test_a_rejection_that_comes_while_it_is_deactivated_does_not_stick_for_good():
    cluster = checked("x").submit("w", "q").patch("w", {"spec": {"active": False}}).run().release()
    answer(cluster, "x", "Rejected")
    for _ in range(2):
        cluster.patch("w", {"spec": {"active": True}}).run()
    assert cluster.having("QuotaReserved") == ["w"]


def test_a_check_on_flavors_applies_only_to_workloads_that_get_them():
    cluster = checked({"name": "x", "onFlavors": ["spot"]}).fill("q", 2)
    assert (cluster.admitted(), states(cluster, "q1")) == (["q0"], {"x": "Pending"})


def test_a_check_added_later_evicts_nothing_until_it_says_so():
    cluster = require(checked().submit("w", "q"), "x")
    assert (cluster.admitted(), cluster.evicted(), states(cluster)) == (["w"], [], {"x": "Pending"})
    assert answer(cluster, "x", "Retry").evicted() == ["w"]


def test_removing_the_last_unready_check_admits():
    assert require(checked("x").submit("w", "q")).admitted() == ["w"]


def test_an_inactive_check_stops_its_queue():
    cluster = checked("x").set_condition("x", "Active", False, kind="AdmissionCheck").run().submit("w", "q")
    assert (cluster.reason("q", "Active", "ClusterQueue"), cluster.having("QuotaReserved")) == (
        "AdmissionCheckInactive",
        [],
    )


@pytest.mark.parametrize("kind", ["ClusterQueue", "LocalQueue"])
def test_holding_or_deleting_a_queue_cancels_a_reservation_that_is_not_yet_admitted(kind):
    cluster = checked("x").submit("w", "q").patch("q", {"spec": {"stopPolicy": "Hold"}}, kind).run()
    assert (cluster.reason("w"), "admission" in cluster.status("w")) == ("Suspended", False)
    assert cluster.patch("q", {"spec": {"stopPolicy": "None"}}, kind).run().having("QuotaReserved") == ["w"]
    assert cluster.delete("q", kind).run().reason("w") == "Misconfigured"


@pytest.mark.parametrize(("since", "delay"), [("9999-12-31T23:59:59Z", 30), ("0001-01-01T00:00:00Z", -30)])
def test_a_retry_at_the_end_of_the_calendar_stops_no_other_workload(since, delay):
    cluster = checked("x").submit("w", "q")
    answer(cluster, "x", "Retry", lastTransitionTime=since, requeueAfterSeconds=delay)
    assert cluster.evicted() == ["w"]
    assert "other" in cluster.release().submit("other", "q").having("QuotaReserved")
