"""Two `moorage run` processes on a real API server. Order and outcome are asserted, never speed."""

import json
import signal
import time
from datetime import datetime

import pytest

from moorage.cli.components import Part
from moorage.cli.errors import UsageError
from moorage.cli.failover import Leadership, check_advertised
from moorage.lab import kueue_manifests, spark_manifests
from moorage.lab.controlplane import free_port
from moorage.lab.proxy import Hold, LoseRequest, Refuse
from moorage.model.kinds import POD
from moorage.model.kueue import WORKLOAD
from moorage.runtime.client import ApiClient
from moorage.runtime.credentials import load_credentials
from moorage.runtime.tuning import Tuning
from moorage.spark.blueprint import NETWORK_POLICY, SERVICE
from moorage.web.failover import FORWARDED
from tests.e2e.harness import becomes
from tests.failover.harness import ENDLESS, LEASES, SHORT
from tests.fixtures import eventually, kueue_crds, spark_crds

QUEUES = "/ws/v1/partition/default/queues"


def pair(stage, proxies, **changes):
    """Return a leader and its standby, which cannot take the Lease until its proxy is healed."""
    first, second = proxies
    # Both start at once, and a stall of this machine deposes nobody.
    second.inject(Refuse(409), "POST", "/leases")
    second.inject(Refuse(409), "PATCH", "/leases")
    leader, standby = (stage.start("scheduler", via=proxy, **changes) for proxy in (first, second))
    leader.wait_until_ready()
    standby.wait_until_ready()
    eventually(lambda: standby.ask(QUEUES).status == 200)
    return leader, standby


def writes(proxy):
    """All but those to the Lease."""
    return [each.path for each in proxy.requests if each.method != "GET" and "/leases" not in each.path]


def bound(cluster):
    return {name for name, state in cluster.states().items() if state == "n1"}


def test_the_default_times_stop_a_leader_before_a_standby_starts_and_that_before_the_lease_ends():
    times = Tuning()
    taken_after = times.lease_seconds - times.lease_margin_seconds

    assert times.lease_renew_seconds + times.lease_request_seconds < times.lease_send_seconds
    assert times.lease_send_seconds < taken_after < times.lease_seconds == 15
    assert times.handover_seconds + times.handover_flush_seconds < 2


def test_a_standby_asks_the_leader_and_after_sigterm_catches_up_before_it_decides(stage, cluster, proxies):
    first, second = proxies
    first.inject(Refuse(403), "POST", "/next/binding")
    cluster.pod("next", cpu=2)
    leader, standby = pair(stage, proxies, tuning=ENDLESS)
    # From here on, the standby's own books show an empty queue, which `next` would fit.
    eventually(lambda: second.silence_watches("pods"))
    cluster.app("first", 2)
    becomes(lambda: bound(cluster), {"first-0", "first-1"})

    assert standby.cores() == 2
    assert standby.ask("/ws/v1/partition/default/queue/root.none").status == 404
    assert standby.ask("/ws/v1/validate-conf", method="POST", body="partitions: 3").json["allowed"] is False
    assert "does not hold Lease" in standby.ask(QUEUES, headers={FORWARDED: "1"}).message
    with standby.open("/ws/v1/events/stream") as stream:
        cluster.node("n2", cpu="1m")
        assert any(json.loads(line).get("objectID") == "n2" for line in stream)
    assert (leader.leads(), standby.leads()) == ({"scheduler"}, set())
    assert "yunikorn_queue_resource" in leader.ask("/metrics").text
    assert "yunikorn_" not in standby.ask("/metrics").text + standby.ask("/ws/v1/metrics").text
    assert writes(second) == []

    second.heal()
    leader.signal(signal.SIGTERM)
    cluster.pod("later", queue="root.b")

    assert leader.exit_status() == 0
    cluster.pod("last", queue="root.b")
    becomes(lambda: bound(cluster), {"first-0", "first-1", "later", "last"})
    assert not second.seen("POST", "/next/binding")
    assert (standby.leads(), standby.cores()) == ({"scheduler"}, 2)


def test_a_write_that_gets_no_answer_does_not_keep_the_lease_from_the_standby(stage, cluster, proxies):
    first, second = proxies
    leader, standby = pair(stage, proxies, tuning=ENDLESS | {"drain_seconds": 3600, "request_seconds": 3600})
    held = first.inject(Hold(), "POST", "/binding")
    cluster.pod("slow")
    eventually(lambda: held.hits)

    second.heal()
    leader.signal(signal.SIGTERM)

    becomes(lambda: bound(cluster), {"slow"})
    assert leader.process.poll() is None
    assert first.release() == [409]
    assert (leader.exit_status(), standby.cores()) == (0, 1)


def test_after_kill_9_the_standby_waits_out_the_leaders_time_and_then_takes_over(stage, cluster, proxies):
    _, second = proxies
    leader, standby = pair(stage, proxies, tuning=SHORT)
    cluster.app("job", 3)
    becomes(lambda: len(bound(cluster)), 2)

    leader.kill()
    refused = standby.ask(QUEUES)
    last = stage.lease()
    second.heal()
    cluster.pod("later", queue="root.b")

    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    assert "This replica stands by" in refused.message
    eventually(lambda: "later" in bound(cluster))
    taken = stage.lease()
    waited = datetime.fromisoformat(taken["acquireTime"]) - datetime.fromisoformat(last["renewTime"])
    assert waited.total_seconds() > SHORT["lease_send_seconds"]
    assert taken["leaseTransitions"] == last["leaseTransitions"] + 1
    assert (standby.cores(), len(bound(cluster))) == (2, 3)


def test_a_replica_that_is_restarted_in_place_does_not_wait_for_its_old_lease(stage, cluster):
    address = f"127.0.0.1:{free_port()}"
    old = stage.start("scheduler", listen=address, tuning=ENDLESS).wait_until_ready()
    becomes(old.leads, {"scheduler"})
    old.kill()
    cluster.pod("later")

    stage.start("scheduler", listen=address, tuning=ENDLESS)

    becomes(lambda: bound(cluster), {"later"})


@pytest.mark.parametrize("fate", ["frozen", "cut off"])
def test_a_lost_leader_overshoots_by_its_writes_in_flight_which_are_charged(stage, cluster, proxies, fate):
    first, second = proxies
    leader, standby = pair(stage, proxies, tuning=SHORT)
    held = first.inject(Hold(), "POST", "/binding")
    cluster.app("old", 2)
    becomes(lambda: held.hits, 2)

    if fate == "frozen":
        leader.signal(signal.SIGSTOP)
        # Its port still accepts the question, and the standby must give up on it.
        assert standby.ask(QUEUES).status == 503
    else:
        # Only its Lease is out of reach, so nothing but its own check holds it back.
        first.inject(LoseRequest(), path="/leases")
        becomes(leader.leads, set())
    # The worst case: the next leader gives the room away, and has not yet fenced the old binds off.
    second.heal()
    second.inject(Refuse(403), path="/pods/(old-.|bait)/")
    becomes(standby.leads, {"scheduler"})
    cluster.pod("bait", queue="root.b")
    cluster.app("new", 4)
    becomes(lambda: len(bound(cluster)), 2)
    sent = writes(first)

    assert first.release() == [201, 201]
    becomes(standby.cores, 4)
    first.heal()
    leader.signal(signal.SIGCONT)

    assert leader.exit_status() == 1
    assert "is now held by" in leader.log
    assert writes(first) == sent
    assert len(first.seen("POST", "/binding")) == 2
    newer = bound(cluster) - {"old-0", "old-1"}
    # The queue takes no more until it is under its limit again.
    cluster.finish("old-0", "old-1")
    becomes(standby.cores, 2)
    assert bound(cluster) == newer
    cluster.finish(*newer)
    becomes(lambda: len(bound(cluster)), 2)


def test_each_component_has_its_own_lease_and_fails_over_by_itself(stage, cluster, kube):
    def admitted(name):
        return "admission" in kube.get(WORKLOAD, name).get("status", {})

    with kueue_crds(kube), spark_crds(kube):
        one = stage.start("kueue", "spark").wait_until_ready()
        becomes(one.leads, {"kueue", "spark"})
        two = stage.start("scheduler", "kueue", "spark")
        make = kueue_manifests
        kube.create_many([make.flavor(), make.cluster_queue("q", cpu=2), make.local_queue("q")])
        kube.create(make.workload("first", "q", cpu=1))
        eventually(lambda: admitted("first"))
        becomes(two.wait_until_ready().leads, {"scheduler"})
        scheduler, kueue, spark = map(stage.lease, LEASES)
        assert scheduler["holderIdentity"] != kueue["holderIdentity"] == spark["holderIdentity"]
        assert {each["leaseDurationSeconds"] for each in (scheduler, kueue, spark)} == {15}

        one.signal(signal.SIGTERM)
        assert one.exit_status() == 0
        assert one.log.count("released Lease") == 2
        kube.create(make.workload("large", "q", cpu=2))
        kube.create(make.workload("second", "q", cpu=1))
        kube.create(spark_manifests.application("pi", {"spark.kubernetes.scheduler.name": "yunikorn"}))

        eventually(lambda: admitted("second") and kube.get(POD, "pi-0-driver"))
        assert not admitted("large")
        assert two.leads() == {"scheduler", "kueue", "spark"}
        assert {stage.lease(name)["holderIdentity"] for name in LEASES} == {scheduler["holderIdentity"]}
        two.kill()
        for kind in (SERVICE, NETWORK_POLICY):
            kube.delete_many(kind, kube.list(kind, "default", labels="spark.operator/name"))


def test_a_stuck_loop_fails_its_probe_and_loses_its_lease(stage, cluster, proxies, tmp_path):
    stuck = tmp_path / "stuck"
    leader, standby = pair(stage, proxies, tuning=SHORT, hang_while=str(stuck))

    stuck.touch()
    cluster.pod("later")
    eventually(stuck.read_text)
    proxies[1].heal()

    becomes(lambda: bound(cluster), {"later"})
    with pytest.raises(TimeoutError):
        leader.ask("/healthz", timeout=0.3)
    assert standby.ask("/healthz").status == 200
    # It wakes in the middle of a decision, and the bind that comes of it must stay home.
    stuck.unlink()
    assert leader.exit_status() == 1
    assert not proxies[0].seen("POST", "/binding")


def test_an_outage_of_the_api_server_fails_no_probe_and_changes_no_leader(stage, cluster, plane):
    tuning = SHORT | {"lease_seconds": 4, "lease_request_seconds": 10, "stuck_seconds": 2}
    leader = stage.start("scheduler", tuning=tuning | {"max_backoff_seconds": 0.2}).wait_until_ready()
    becomes(leader.leads, {"scheduler"})
    standby = stage.start("scheduler", tuning=tuning).wait_until_ready()
    holder = stage.lease()["holderIdentity"]

    plane.stop_api_server()
    try:
        # With the restart, this outlasts both the Lease and the time after which a loop counts as stuck.
        until = time.monotonic() + tuning["stuck_seconds"] + 0.2
        eventually(lambda: not leader.leads() and time.monotonic() > until)
        for replica in (leader, standby):
            assert [replica.ask(path).status for path in ("/healthz", "/readyz")] == [200, 200]
        assert leader.ask(QUEUES).status == 200
    finally:
        plane.start_api_server()
    cluster.pod("later")

    becomes(lambda: bound(cluster), {"later"})
    assert stage.lease()["holderIdentity"] == holder
    assert "cannot renew Lease" in leader.log


def test_a_replica_with_no_right_to_the_lease_says_what_to_grant_and_decides_nothing(stage, cluster, proxies):
    cluster.pod("waiting")

    replica = stage.start("scheduler", via=proxies[0], values={"dryRun": True}).wait_until_ready()

    # It gets ready even if its first try for the Lease timed out.
    eventually(lambda: "grant the permissions in docs/failover.md" in replica.log)
    assert "names no leader" in replica.ask(QUEUES).message
    assert (replica.leads(), writes(proxies[0])) == (set(), [])


@pytest.mark.parametrize("host", ["", "0.0.0.0", "::", "pod:9080", "a b", "fe80::1%eth0"])
def test_an_address_that_no_replica_could_ask_is_refused(host):
    with pytest.raises(UsageError, match="one IP address or host name, with no port"):
        check_advertised(host)


@pytest.mark.parametrize(
    ("listens", "advertised", "address", "warned"),
    [
        ("127.0.0.2", None, "127.0.0.2:9", False),
        ("0.0.0.0", "127.0.0.3", "127.0.0.3:9", False),
        ("::", "::1", "[::1]:9", False),
        ("0.0.0.0", None, "127.0.0.1:9", True),
    ],
)
def test_the_lease_names_the_advertised_address_or_else_the_listening_one(
    plane, caplog, listens, advertised, address, warned
):
    part = Part({"controller": "yunikorn"}, None, None, lease="moorage-scheduler")
    leadership = Leadership(ApiClient(load_credentials(plane.kubeconfig)), "x", {"scheduler": part}, False)

    leadership.announce(listens, 9, advertised)

    assert leadership.elections()["controller"].candidate.address == address
    assert ("without --advertise-address" in caplog.text) == warned
