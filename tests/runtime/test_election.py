"""Elections on a real API server, with the Lease's times cut short."""

import asyncio
import secrets
import time

import pytest

from moorage.lab import manifests
from moorage.lab.proxy import Hold, LoseReply, Refuse
from moorage.model.commands import Create, Notify, Ref
from moorage.model.events import Result, Upserted, Watch
from moorage.model.kinds import CONFIG_MAP, LEASE, POD
from moorage.runtime.client import ApiClient, WithheldError
from moorage.runtime.credentials import load_credentials
from moorage.runtime.election import DeposedError
from tests.runtime.harness import Puppet, soon

SHORT = {
    "lease_seconds": 2,
    "lease_renew_seconds": 0.2,
    "lease_request_seconds": 1,
    "lease_send_seconds": 1,
    "lease_margin_seconds": 0.2,
}


@pytest.fixture
def lease(kube):
    return f"test-{secrets.token_hex(4)}"


def holder(kube, lease):
    return kube.get(LEASE, lease)["spec"].get("holderIdentity")


def create(name):
    return Create(Ref(CONFIG_MAP, "default", name), {})


def leading(run, lease, **options):
    puppet = Puppet(Watch(POD))
    running = run(puppet, lease=lease, **options)
    soon(lambda: puppet.budgets)
    return puppet, running


def standing_by(run, lease, watch=None, **options):
    puppet = Puppet(watch or Watch(POD))
    running = run(puppet, lease=lease, **options)
    soon(lambda: "stand by" in puppet.history)
    return puppet, running


def known_at_first_decision(puppet):
    soon(lambda: puppet.budgets)
    before = puppet.history[: puppet.history.index("decide")]
    return {each.obj.metadata.name for each in before if isinstance(each, Upserted)}


def test_a_first_leader_lists_only_once(run, lease, proxy):
    leading(run, lease)

    assert len(proxy.seen("GET", r"/pods\?limit")) == 1


def test_a_standby_whose_watch_is_behind_lists_again_before_it_decides(run, lease, plane, proxy, kube):
    _, leader = leading(run, lease, kubeconfig=plane.kubeconfig)
    puppet, _ = standing_by(run, lease)
    soon(lambda: proxy.silence_watches("pods"))
    kube.create(manifests.pod("unseen"))
    assert not puppet.budgets

    leader.stop()

    assert known_at_first_decision(puppet) == {"unseen"}


@pytest.mark.parametrize("labels", [{"mine": "yes"}, {}], ids=["by an event", "by a bookmark"])
def test_a_large_busy_kind_catches_up_without_a_list(run, lease, plane, proxy, kube, labels):
    kube.create_many(manifests.pod(f"old-{number}", labels={"mine": "yes"}) for number in range(3))
    _, leader = leading(run, lease, kubeconfig=plane.kubeconfig)
    watch = Watch(POD, label_selector="mine")
    puppet, standby = standing_by(run, lease, watch, relist_limit=1, catch_up_seconds=20)
    proxy.delay_watches("pods", 0.3)
    peek = proxy.inject(Hold(), "GET", r"resourceVersion=0", times=1)
    kube.create(manifests.pod("late", labels={"mine": "yes"}))

    leader.stop()
    soon(lambda: peek.hits)
    kube.create(manifests.pod("churn", labels=labels))
    proxy.release()
    while not puppet.budgets:
        kube.create(manifests.pod(f"churn-{secrets.token_hex(4)}", labels=labels))
        time.sleep(0.1)

    assert "late" in known_at_first_decision(puppet)
    assert not standby.counters.relists


def test_a_large_quiet_kind_still_catches_up(run, lease, plane, proxy, kube):
    kube.create_many(manifests.pod(f"old-{number}") for number in range(3))
    _, leader = leading(run, lease, kubeconfig=plane.kubeconfig)
    puppet, _ = standing_by(run, lease, relist_limit=1)
    soon(lambda: proxy.silence_watches("pods"))
    kube.create(manifests.pod("unseen"))

    leader.stop()

    assert "unseen" in known_at_first_decision(puppet)


def test_a_leader_that_cannot_renew_sends_nothing_and_carries_on_once_it_can(run, lease, proxy, kube):
    puppet, leader = leading(run, lease, **SHORT)
    proxy.inject(Refuse(503), path="/leases")
    soon(lambda: not leader.election.may_send())

    leader.tell(create("later"), Notify(Ref(CONFIG_MAP, "default", "later"), "Said", "something"))
    refused = len(proxy.seen("PATCH"))
    soon(lambda: len(proxy.seen("PATCH")) > refused + 1)
    assert not proxy.seen("POST", "configmaps|events")

    proxy.heal()
    assert puppet.answers(1)[0].result is Result.SUCCEEDED


def test_a_cut_off_leader_is_replaced_and_never_decides_again(run, lease, plane, proxy, kube):
    old, leader = leading(run, lease, **SHORT)
    new, standby = standing_by(run, lease, kubeconfig=plane.kubeconfig, **SHORT)
    proxy.inject(Refuse(503), path="/leases")

    soon(lambda: new.budgets)
    assert not leader.election.may_send()
    decisions = len(old.budgets)
    leader.tell(create("stale"))
    proxy.heal()

    assert isinstance(leader.error(), DeposedError)
    assert len(old.budgets) == decisions
    assert holder(kube, lease) == standby.election.candidate.identity


def test_lost_replies_and_edits_of_the_lease_depose_nobody(run, lease, proxy, kube):
    taking = proxy.inject(LoseReply(), "POST", "/leases", times=1)
    _, leader = leading(run, lease, **SHORT)
    renewing = proxy.inject(LoseReply(), "PATCH", "/leases", times=1)
    soon(lambda: renewing.hits)
    kube.patch(LEASE, lease, {"metadata": {"labels": {"edited": "yes"}}})

    soon(lambda: {409, 200} <= {each.status for each in proxy.seen("PATCH", "/leases")[1:]})

    assert taking.hits
    assert leader.ask(create("still-leading")).result is Result.SUCCEEDED


def test_a_lease_is_renewed_while_every_write_slot_is_taken(run, lease, proxy):
    _, leader = leading(run, lease, writes_in_flight=1, **SHORT)
    held = proxy.inject(Hold(), "POST", "/configmaps")
    leader.tell(create("slow"))
    soon(lambda: held.hits)

    renewals = len(proxy.seen("PATCH", "/leases"))
    soon(lambda: len(proxy.seen("PATCH", "/leases")) > renewals + 2)
    proxy.release()


def test_the_times_written_in_a_lease_are_not_believed(run, lease, kube):
    spec = {
        "holderIdentity": "another",
        "leaseDurationSeconds": 1,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    }
    kube.create({"apiVersion": LEASE.api_version, "kind": "Lease", "metadata": {"name": lease}, "spec": spec})
    began = time.monotonic()

    _, leader = leading(run, lease)

    assert leader.election.won_at - began >= 1


def test_deleting_the_lease_deposes_its_holder(run, lease, kube):
    _, leader = leading(run, lease)

    kube.delete(LEASE, lease)

    assert "has been deleted" in str(leader.error())


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_a_permit_that_ends_while_a_write_waits_for_its_connection_stops_it(proxy, method):
    answers = iter([True, False])

    async def send():
        async with ApiClient(load_credentials(proxy.kubeconfig)) as client:
            with pytest.raises(WithheldError):
                await client.call(method, CONFIG_MAP.path("default", "x"), {}, permit=lambda: next(answers))
            await client.call("GET", "/version")

    asyncio.run(send())

    assert [each.path for each in proxy.requests] == ["/version"]
