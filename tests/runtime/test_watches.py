import time

import pytest

from moorage.lab import manifests
from moorage.lab.proxy import Hold, Refuse
from moorage.model.events import Deleted, Synced, Upserted, Watch
from moorage.model.kinds import CONFIG_MAP, EVENT, NODE, POD
from tests.runtime.harness import CRD, Puppet, config_maps, custom_kind, custom_object, install, soon

MAPS = Watch(CONFIG_MAP, "default")
LISTS = r"configmaps\?.*limit="
WATCHES = r"configmaps\?.*watch="


def watching(run, proxy, *names, **tuning):
    puppet = Puppet(MAPS)
    running = run(puppet, **tuning)
    puppet.wait_for(*names)
    soon(proxy.watches)
    return puppet, running


def test_a_list_in_pages_is_followed_by_a_watch_from_its_version(kube, proxy, run):
    config_maps(kube, *"abcde")
    puppet, _ = watching(run, proxy, *"abcde", page_size=2)

    kube.delete(CONFIG_MAP, "a")
    kube.patch(CONFIG_MAP, "b", {"data": {"k": "v"}})
    config_maps(kube, "f")

    puppet.wait_for(*"bcdef")
    assert puppet.objects["b"].data == {"k": "v"}
    lists = proxy.seen("GET", LISTS)
    assert len(lists) == 3
    assert not any("resourceVersion" in each.path for each in lists)
    assert [("allowWatchBookmarks=true" in each.path) for each in proxy.seen("GET", WATCHES)] == [True]


def test_a_page_is_delivered_before_the_next_is_fetched(kube, proxy, run):
    config_maps(kube, *"abc")
    held = proxy.inject(Hold(), "GET", "continue=")
    puppet = Puppet(MAPS)
    running = run(puppet, page_size=2)

    soon(lambda: held.hits)
    assert (sorted(puppet.objects), puppet.budgets, running.runner.ready) == (["a", "b"], [], False)

    proxy.release()
    soon(lambda: running.runner.ready and puppet.budgets)


def test_an_expired_continue_token_restarts_the_list_and_drops_what_has_gone(kube, proxy, run):
    config_maps(kube, *"abc")
    proxy.inject(Refuse(410), "GET", "continue=", times=1)
    first = proxy.inject(Hold(), "GET", r"limit=2$")
    puppet = Puppet(MAPS)
    run(puppet, page_size=2)
    soon(lambda: first.hits == 1)
    proxy.release()
    soon(lambda: first.hits == 2)
    assert sorted(puppet.objects) == ["a", "b"]

    kube.delete(CONFIG_MAP, "a")
    proxy.release()

    puppet.wait_for("b", "c")
    assert puppet.syncs == 1


def test_selectors_narrow_a_watch_and_an_object_that_leaves_them_reads_as_deleted(kube, run):
    kube.create(manifests.pod("in", labels={"team": "a"}))
    kube.create(manifests.pod("other-team", labels={"team": "b"}))
    kube.create(manifests.pod("bound", labels={"team": "a"}, node="n"))
    puppet = Puppet(Watch(POD, label_selector="team in (a, c)", field_selector="spec.nodeName="))
    run(puppet)
    puppet.wait_for("in")

    kube.bind("in", "n")

    puppet.wait_for()


def test_a_cut_watch_resumes_where_it_was_without_a_list(kube, proxy, run):
    puppet, running = watching(run, proxy)
    (first,) = config_maps(kube, "a")
    puppet.wait_for("a")

    proxy.cut_watches()
    config_maps(kube, "b")

    puppet.wait_for("a", "b")
    assert f"resourceVersion={first['metadata']['resourceVersion']}&" in proxy.seen("GET", WATCHES)[1].path
    assert not running.counters.relists


def test_a_silent_watch_is_given_up_and_nothing_is_missed(kube, proxy, run):
    config_maps(kube, "a")
    puppet, _ = watching(run, proxy, "a", watch_silence_seconds=0.7)

    soon(proxy.silence_watches)
    kube.delete(CONFIG_MAP, "a")
    config_maps(kube, "b")

    puppet.wait_for("b")


def test_a_bookmark_moves_the_version_on_and_a_quiet_watch_raises_no_alarm(kube, proxy, run, caplog):
    kube.create(manifests.pod("first"))
    puppet = Puppet(Watch(POD, label_selector="nobody"))
    run(puppet, watch_silence_seconds=5.1)
    soon(proxy.watches)

    unseen = kube.create(manifests.pod("unseen"))

    resumed = soon(lambda: proxy.seen("GET", "watch=")[1])
    version = int(resumed.path.partition("resourceVersion=")[2].partition("&")[0])
    assert version >= int(unseen["metadata"]["resourceVersion"])
    assert puppet.objects == {}
    assert not caplog.messages


TOO_LARGE = "Timeout: Too large resource version: 9, current: 1"


@pytest.mark.parametrize("in_stream", [True, False], ids=["in-stream", "as-status"])
@pytest.mark.parametrize(("code", "message"), [(410, "too old"), (504, TOO_LARGE)], ids=["old", "large"])
def test_a_version_the_server_cannot_serve_brings_a_relist(kube, proxy, run, in_stream, code, message):
    _, reused, _ = config_maps(kube, "gone", "reused", "same")
    puppet, running = watching(run, proxy, "gone", "reused", "same")
    proxy.silence_watches()
    kube.delete(CONFIG_MAP, "gone")
    kube.delete(CONFIG_MAP, "reused")
    config_maps(kube, "reused")
    puppet.history.clear()

    if in_stream:
        proxy.expire_watches("configmaps", code, message)
    else:
        proxy.inject(Refuse(code, message), "GET", WATCHES, times=1)
        proxy.cut_watches()

    soon(lambda: puppet.syncs == 2)
    events = [event for event in puppet.history if event != "decide"]
    assert [type(event) for event in events] == [Deleted, Upserted, Deleted, Synced]
    assert (events[0].uid, events[2].name) == (reused["metadata"]["uid"], "gone")
    assert running.counters.relists == {"ConfigMap": 1}


def test_an_optional_kind_reads_as_empty_whenever_its_crd_is_absent(kube, run, caplog):
    gadget = custom_kind("Gadget")
    puppet = Puppet(Watch(gadget, optional=True))
    running = run(puppet, absent_seconds=0.05)
    soon(lambda: running.runner.ready and puppet.budgets)
    assert not caplog.messages

    install(kube, gadget)
    custom_object(kube, gadget, "one")
    puppet.wait_for("one")

    kube.delete(CRD, "gadgets.test.moorage.io")
    puppet.wait_for()


def test_a_required_kind_that_is_absent_keeps_the_runner_unready_and_says_so(run, caplog):
    running = run(Puppet(Watch(custom_kind("Missing"))))

    soon(lambda: "cannot list missings, will retry: HTTP 404" in caplog.text)
    assert not running.runner.ready


def test_a_forbidden_list_is_logged_once_and_retried_until_it_is_allowed(proxy, run, caplog):
    refusal = proxy.inject(Refuse(403, "configmaps is forbidden"), "GET")
    running = run(Puppet(MAPS))

    soon(lambda: refusal.hits >= 5)
    assert caplog.messages == [
        "cannot list configmaps in default, will retry: HTTP 403: configmaps is forbidden; "
        "grant `list` and `watch` on them"
    ]
    assert (running.runner.ready, running.runner.healthy) == (False, True)

    proxy.heal()
    soon(lambda: running.runner.ready)


def test_a_reply_that_is_not_a_list_never_reads_as_an_empty_cluster(kube, proxy, run):
    config_maps(kube, "a")
    proxy.inject(Refuse(200), "GET", LISTS, times=2)

    puppet, _ = watching(run, proxy, "a")

    assert puppet.syncs == 1


def test_a_list_waits_as_long_as_the_server_asks(proxy, run):
    proxy.inject(Refuse(429, retry_after=3600), "GET", LISTS, times=1)

    watching(run, proxy, max_retry_after_seconds=0.3)

    first, second = proxy.seen("GET", LISTS)
    assert second.at - first.at >= 0.29


def test_an_unreadable_object_is_reported_and_absent_until_it_can_be_read(kube, proxy, run, caplog):
    _, bad, _ = config_maps(kube, "a", "bad", "c")
    proxy.corrupt("bad")
    puppet, running = watching(run, proxy, "a", "c")

    (event,) = soon(lambda: kube.list(EVENT, fields=f"regarding.uid={bad['metadata']['uid']}"))
    assert (event["type"], event["reason"]) == ("Warning", "Unreadable")
    assert "metadata.labels" in event["note"]
    assert "ConfigMap default/bad: Unreadable" in caplog.text

    proxy.heal()
    kube.patch(CONFIG_MAP, "bad", {"data": {"v": "1"}})
    puppet.wait_for("a", "bad", "c")

    proxy.corrupt("bad")
    kube.patch(CONFIG_MAP, "bad", {"data": {"v": "2"}})
    config_maps(kube, "d")
    puppet.wait_for("a", "c", "d")
    assert (running.counters.unreadable, running.counters.relists) == ({"ConfigMap": 2}, {})


def test_an_object_without_a_readable_name_is_not_left_stale(kube, proxy, run):
    config_maps(kube, "bad")
    puppet, _ = watching(run, proxy, "bad")

    proxy.corrupt("bad", lambda obj: obj.update(metadata=7))
    kube.patch(CONFIG_MAP, "bad", {"data": {"v": "1"}})
    config_maps(kube, "next")

    puppet.wait_for("next")


def test_a_line_of_several_megabytes_arrives_whole(kube, proxy, run):
    puppet, _ = watching(run, proxy)
    # The API server writes each of these as six bytes.
    text = "<" * 1_000_000

    kube.create(manifests.config_map("large", {"text": text}))
    config_maps(kube, "next")

    puppet.wait_for("large", "next")
    assert puppet.objects["large"].data == {"text": text}


def test_one_kind_can_lag_behind_another(kube, proxy, run):
    puppet = Puppet(MAPS, Watch(NODE))
    run(puppet)
    soon(lambda: proxy.watches() == 2)
    proxy.delay_watches("nodes", 0.3)
    before = time.monotonic()

    kube.create(manifests.node("late"))
    config_maps(kube, "prompt")

    puppet.wait_for("late", "prompt")
    assert time.monotonic() - before >= 0.29
