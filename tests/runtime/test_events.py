import json
import logging
import uuid
from itertools import pairwise

import pytest

from moorage.lab.proxy import Hold, LoseReply, Refuse
from moorage.model.commands import Bind, Notify, Patch, Ref
from moorage.model.kinds import EVENT, NODE, POD
from moorage.runtime.logs import configure_logging
from tests.runtime.harness import Puppet, soon


@pytest.fixture
def pod():
    return Ref(POD, "default", "p", str(uuid.uuid4()))


def events(kube, target):
    return kube.list(EVENT, fields=f"regarding.uid={target.uid}")


def test_a_notice_becomes_an_event(kube, run, pod, caplog):
    run(Puppet(todo=[Notify(pod, "Scheduled", "on n1")]))

    (event,) = soon(lambda: events(kube, pod))
    assert (event["type"], event["reason"], event["note"]) == ("Normal", "Scheduled", "on n1")
    assert (event["reportingController"], event["action"]) == ("moorage", "Scheduled")
    assert event["regarding"] == {
        "apiVersion": "v1",
        "kind": "Pod",
        "namespace": "default",
        "name": "p",
        "uid": pod.uid,
    }
    assert not caplog.messages


def test_a_cluster_scoped_target_with_a_long_name_and_note_still_gets_its_event(kube, run):
    node = Ref(NODE, "", "N:" + "n" * 251, str(uuid.uuid4()))
    run(Puppet(todo=[Notify(node, "R" * 200, "\ud800" + "é" * 2000)]))

    (event,) = soon(lambda: events(kube, node))
    assert event["note"] == "?" + "é" * 510 + "..."


def test_repeats_join_a_series_which_outlives_its_event(kube, run, pod):
    notice = Notify(pod, "Waiting", "no room")
    running = run(Puppet(todo=[notice] * 3), event_series_seconds=0.05)
    soon(lambda: events(kube, pod)[0]["series"]["count"] == 3)

    running.tell(notice, notice)
    soon(lambda: [each["series"]["count"] for each in events(kube, pod)] == [5])

    kube.delete_many(EVENT, events(kube, pod))
    running.tell(notice)
    soon(lambda: [each["series"]["count"] for each in events(kube, pod)] == [6])
    soon(lambda: running.counters.events_sent == 3)


def test_a_full_buffer_sheds_normal_events_and_sends_warnings_first(proxy, run, pod):
    todo = [Notify(pod, "R", f"w{i}", warning=True) for i in range(2)]
    todo += [Notify(pod, "R", f"n{i}") for i in range(10)]
    todo += [Notify(pod, "R", "w2", warning=True)]
    running = run(Puppet(todo=todo), event_buffer=4)

    soon(lambda: running.counters.events_sent == 4)
    assert [json.loads(each.body)["note"] for each in proxy.requests] == ["w0", "w1", "w2", "n9"]
    assert running.counters.events_shed == 9


@pytest.mark.parametrize("binds", [True, False])
def test_events_only_trickle_while_any_write_is_in_flight(proxy, run, pod, binds):
    proxy.inject(Hold(), "POST" if binds else "PATCH", "/pods/")
    write = Bind(pod, "n1", {}) if binds else Patch(pod, {}, "status")
    todo = [write, *(Notify(pod, "R", str(i)) for i in range(50))]
    running = run(Puppet(todo=todo), event_trickle_seconds=0.2)

    soon(lambda: running.counters.events_sent >= 3)
    times = [each.at for each in proxy.seen("POST", "/events$")]
    assert min(later - earlier for earlier, later in pairwise(times)) >= 0.19

    proxy.release()
    soon(lambda: running.counters.events_sent == 50)


def test_a_lost_reply_does_not_make_a_second_event(kube, proxy, run, pod):
    proxy.inject(LoseReply(), "POST", times=1)
    running = run(Puppet(todo=[Notify(pod, "R", "once")]))

    soon(lambda: running.counters.events_sent)
    assert len(events(kube, pod)) == 1


def test_a_forbidden_event_is_shed_and_the_next_goes_out(kube, proxy, run, pod, caplog):
    proxy.inject(Refuse(403), "POST", times=1)
    running = run(Puppet(todo=[Notify(pod, "R", "first"), Notify(pod, "R", "second")]))

    assert [each["note"] for each in soon(lambda: events(kube, pod))] == ["second"]
    assert running.counters.events_shed == 1
    assert "cannot record an Event for Pod default/p: HTTP 403" in caplog.text


def test_stopping_sends_the_warnings_and_sheds_the_rest(kube, proxy, run, pod):
    held = proxy.inject(Hold(), "POST", times=1)
    todo = [Notify(pod, "R", "normal"), *(Notify(pod, "R", f"w{i}", warning=True) for i in range(3))]
    running = run(Puppet(todo=todo), flush_seconds=20)
    soon(lambda: held.hits)

    running.signal()
    soon(lambda: running.counters.events_shed)
    proxy.release()
    running.stop()

    assert sorted(each["note"] for each in events(kube, pod)) == ["w0", "w1", "w2"]


def test_a_flood_of_warnings_is_summed_up_and_hides_no_other_reason(run, pod, caplog):
    flood = [Notify(pod, "Flood", str(i), warning=True) for i in range(1000)]
    run(
        Puppet(todo=[*flood, Notify(pod, "Rare", "look", warning=True)]),
        log_window_seconds=0.1,
        event_buffer=1,
    )

    soon(lambda: len(caplog.messages) == 12)
    assert caplog.messages[9:] == [
        "Pod default/p: Flood: 9",
        "Pod default/p: Rare: look",
        "990 more like this: Pod default/p: Flood: 999",
    ]


def test_text_in_a_log_line_cannot_forge_another_or_drive_the_terminal(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logging(logging.root.level)

    logging.getLogger("moorage").warning("queue %s", "a\nERROR \x1b[2Jb")

    assert capsys.readouterr().err.endswith("Z WARNING queue a\\nERROR \\x1b[2Jb\n")
