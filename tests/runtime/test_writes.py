import socket
import time
from itertools import pairwise

import pytest
import yaml

from moorage.lab import manifests
from moorage.lab.proxy import DelayReply, Hold, LoseReply, LoseRequest, Refuse
from moorage.model.commands import Bind, Create, Delete, Patch, Read, Ref
from moorage.model.events import Result
from moorage.model.kinds import CONFIG_MAP, POD, Kind
from tests.runtime.harness import Puppet, config_maps, custom_kind, custom_object, install, ref, soon

NAMESPACE = Ref(Kind("Namespace", "v1", "namespaces"), "", "default")
READY = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
WIDGET = custom_kind("Widget")


def reads(count):
    return [Read(NAMESPACE) for _ in range(count)]


def test_a_bind_places_the_pod_and_stamps_it_in_one_write(kube, run):
    pod = kube.create(manifests.pod("p"))
    running = run(Puppet())

    outcome = running.ask(Bind(ref(POD, pod), "n1", {"moorage.io/queue": "root.a"}))

    assert (outcome.result, outcome.status, outcome.reply) == (Result.SUCCEEDED, 201, None)
    bound = kube.get(POD, "p")
    assert bound["spec"]["nodeName"] == "n1"
    assert bound["metadata"]["annotations"] == {"moorage.io/queue": "root.a"}
    assert running.counters.outcomes == {("bind", "succeeded"): 1}


def test_create_patch_and_read_answer_with_the_object(run):
    running = run(Puppet())
    target = Ref(CONFIG_MAP, "default", "m")

    made = running.ask(Create(target, {"metadata": {"labels": {"a": "b"}}, "data": {"x": "1"}})).reply
    patched = running.ask(Patch(Ref.to(CONFIG_MAP, made.metadata), {"data": {"x": None, "y": "2"}})).reply

    assert (made.metadata.labels, made.data, patched.data) == ({"a": "b"}, {"x": "1"}, {"y": "2"})
    assert running.ask(Read(target)).reply == patched
    again = running.ask(Create(target, {}))
    assert (again.result, again.status, again.message) == (
        Result.REFUSED,
        409,
        'configmaps "m" already exists',
    )


def test_a_strategic_patch_merges_conditions_by_type(kube, run):
    kube.create(manifests.pod("p"))
    pod = kube.patch(POD, "p", READY, subresource="status")
    body = {"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}}

    reply = run(Puppet()).ask(Patch(ref(POD, pod), body, "status", strategic=True)).reply

    assert sorted(each.type for each in reply.status.conditions) == ["PodScheduled", "Ready"]


def test_a_delete_carries_its_grace_period(kube, run):
    pod = kube.create(manifests.pod("p", node="n1"))

    assert run(Puppet()).ask(Delete(ref(POD, pod), grace_seconds=77)).result is Result.SUCCEEDED

    assert kube.get(POD, "p")["metadata"]["deletionGracePeriodSeconds"] == 77


LABEL = {"metadata": {"labels": {"a": "b"}}}
WRITES = {
    "bind": (POD, 409, lambda target: Bind(target, "n1", {})),
    "patch": (POD, 422, lambda target: Patch(target, LABEL)),
    "strategic": (POD, 422, lambda target: Patch(target, LABEL, strategic=True)),
    "status": (POD, 422, lambda target: Patch(target, READY, "status")),
    "strategic-status": (POD, 422, lambda target: Patch(target, READY, "status", strategic=True)),
    "delete": (POD, 409, Delete),
    "custom-patch": (WIDGET, 422, lambda target: Patch(target, LABEL)),
    "custom-status": (WIDGET, 409, lambda target: Patch(target, READY, "status")),
    "custom-delete": (WIDGET, 409, Delete),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_wrong_uid_or_stale_version_stops_a_write(kube, run, caplog, write):
    kind, wrong_uid_status, command = WRITES[write]
    if kind is WIDGET:
        install(kube, WIDGET)
    old = kube.create(manifests.pod(write)) if kind is POD else custom_object(kube, kind, write)
    obj = kube.patch(kind, write, {"metadata": {"annotations": {"moved": "on"}}})
    other = "00000000-0000-0000-0000-000000000000"
    running = run(Puppet())

    stale = running.ask(command(ref(kind, old)))
    replaced = running.ask(command(ref(kind, obj, uid=other, resource_version="")))

    assert (stale.result, stale.status) == (Result.REFUSED, 409)
    assert (replaced.result, replaced.status) == (Result.REFUSED, wrong_uid_status)
    assert kube.get(kind, write) == obj
    assert not caplog.messages
    assert running.ask(command(ref(kind, obj, resource_version=""))).result is Result.SUCCEEDED


@pytest.mark.parametrize(
    ("fault", "result", "status", "applied"),
    [
        (Refuse(403), Result.REFUSED, 403, False),
        (Refuse(429), Result.REFUSED, 429, False),
        (Refuse(307), Result.REFUSED, 307, False),
        (Refuse(408), Result.UNKNOWN, 408, False),
        (Refuse(500), Result.UNKNOWN, 500, False),
        (Refuse(503, retry_after=1), Result.UNKNOWN, 503, False),
        (LoseRequest(), Result.UNKNOWN, 0, False),
        (LoseReply(), Result.UNKNOWN, 0, True),
        (DelayReply(60), Result.UNKNOWN, 0, True),
    ],
    ids=str,
)
def test_a_failed_bind_is_classified_and_sent_only_once(kube, proxy, run, fault, result, status, applied):
    pod = kube.create(manifests.pod("p"))
    proxy.inject(fault, "POST", "/binding$")
    puppet = Puppet(todo=[Bind(ref(POD, pod), "n1", {})])
    running = run(puppet, request_seconds=1 if isinstance(fault, DelayReply) else 30)

    puppet.answers(1)
    running.stop()

    assert [(each.result, each.status) for each in puppet.outcomes] == [(result, status)]
    assert len(proxy.seen("POST")) == 1
    soon(lambda: ("nodeName" in kube.get(POD, "p")["spec"]) == applied)


def test_a_delete_whose_reply_is_lost_on_a_reused_connection_is_not_repeated(kube, proxy, run):
    (doomed,) = config_maps(kube, "doomed")
    proxy.inject(LoseReply(), "DELETE", times=1)
    running = run(Puppet())
    running.ask(Read(NAMESPACE))

    outcome = running.ask(Delete(ref(CONFIG_MAP, doomed)))

    assert outcome.result is Result.UNKNOWN
    assert [each.status for each in proxy.seen("DELETE")] == [200]


def test_a_bind_that_arrives_late_is_fenced_off_by_a_later_write(kube, proxy, run):
    pod = kube.create(manifests.pod("p"))
    proxy.inject(Hold(hang_up=True), "POST", "/binding$")
    running = run(Puppet())

    assert running.ask(Bind(ref(POD, pod), "n1", {})).result is Result.UNKNOWN
    assert running.ask(Patch(ref(POD, pod), LABEL)).result is Result.SUCCEEDED

    assert proxy.release() == [409]


@pytest.mark.parametrize(("refusals", "result"), [(1, Result.SUCCEEDED), (2, Result.REFUSED)])
def test_a_401_is_retried_once(proxy, run, refusals, result):
    proxy.inject(Refuse(401), times=refusals)

    assert run(Puppet()).ask(Read(NAMESPACE)).result is result
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("name", ["", "..", "a/b", "a%2Fb"])
def test_a_name_that_would_address_something_else_is_refused_unsent(proxy, run, name):
    outcome = run(Puppet()).ask(Delete(Ref(CONFIG_MAP, "default", name)))

    assert (outcome.result, proxy.requests) == (Result.REFUSED, [])


def test_odd_characters_in_a_name_stay_part_of_the_name(kube, run):
    config_maps(kube, "a")

    assert run(Puppet()).ask(Delete(Ref(CONFIG_MAP, "default", "a?x=é #"))).status == 404


def test_writes_in_flight_are_bounded_and_none_waits_in_a_queue(proxy, run):
    held = proxy.inject(Hold(), times=8)
    puppet = Puppet(todo=reads(50))
    requests = list(puppet.todo)
    run(puppet, writes_in_flight=8)

    soon(lambda: held.hits == 8)
    assert len(puppet.todo) == 42
    proxy.release()

    assert sorted(id(each.command) for each in puppet.answers(50)) == sorted(map(id, requests))
    assert proxy.peak_in_flight == 8


def test_the_rate_limit_caps_the_budget_and_follows_the_setting(proxy, run):
    rate = [(20, 3)]
    puppet = Puppet(todo=reads(9))
    # The first request arrives only after a handshake, during which the budget already refills.
    began = time.monotonic()
    running = run(puppet, rate=lambda: rate[0])

    puppet.answers(9)
    assert max(puppet.budgets) == 3
    assert proxy.requests[-1].at - began >= 0.29

    rate[0] = (0, 0)
    running.ask(Read(NAMESPACE))
    assert max(puppet.budgets) == 64


def test_retry_after_withholds_the_budget_up_to_a_cap(proxy, run):
    proxy.inject(Refuse(429, retry_after=3600), times=1)
    puppet = Puppet(todo=reads(2))
    run(puppet, writes_in_flight=1, max_retry_after_seconds=0.3)

    assert [each.result for each in puppet.answers(2)] == [Result.REFUSED, Result.SUCCEEDED]
    assert proxy.requests[1].at - proxy.requests[0].at >= 0.3
    assert 0 in puppet.budgets


def test_a_server_that_cannot_be_reached_is_probed_one_request_at_a_time(plane, run, tmp_path, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = yaml.safe_load(plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{closed.getsockname()[1]}"
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        puppet = Puppet(todo=reads(1000))
        running = run(puppet, kubeconfig=tmp_path / "config", writes_in_flight=4)

        outcomes = puppet.answers(8)

        assert {(each.result, each.status) for each in outcomes} == {(Result.REFUSED, 0)}
        assert set(puppet.budgets[1:]) == {0, 1}
        assert running.runner.healthy
        (line,) = caplog.messages
        assert "cannot reach https://127.0.0.1" in line
        assert "Connection refused" in line


def test_a_run_of_lost_replies_backs_off_until_one_gets_through(proxy, run):
    proxy.inject(Refuse(502), times=8)
    puppet = Puppet(todo=reads(20))
    run(puppet, writes_in_flight=1)

    assert [each.result for each in puppet.answers(20)] == [Result.UNKNOWN] * 8 + [Result.SUCCEEDED] * 12
    gaps = [later.at - earlier.at for earlier, later in pairwise(proxy.requests)]
    assert gaps[7] >= 0.05
