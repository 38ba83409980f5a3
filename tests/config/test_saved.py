"""How the last good config is written."""

import gzip

import pytest

from moorage.model.backoff import backoff_seconds
from moorage.model.commands import Create, Patch, Ref
from moorage.model.events import Outcome, Result, Synced
from moorage.model.kinds import CONFIG_MAP
from moorage.scheduler.config.saved import SAVED
from tests.config.following import BROKEN, ONE, TWO, Following, configmap, saved, written_by


def text_in(write):
    return gzip.decompress(written_by(write).binary_data["queues.yaml.gz"]).decode()


def test_version_1_of_the_stored_format_stays_readable():
    stored = {
        "version": "1",
        "queues.yaml.gz": gzip.compress(ONE.encode()),
        "settings.json.gz": gzip.compress(b'{"kubernetes.qps": "5"}'),
    }
    run = Following(configmap({"queues.yaml": BROKEN}), configmap(stored, SAVED))
    assert (run.queues, run.source.config.settings.qps, run.writes) == (["root.one"], 5, [])


def test_the_config_is_saved_once_and_again_if_the_copy_is_deleted():
    run = Following(configmap({"queues.yaml": ONE}))
    (create,) = run.writes
    assert (type(create), create.target) == (Create, Ref(CONFIG_MAP, "ns", SAVED))
    run.complete(create)
    assert (run.writes, run.source.next_wakeup()) == ([], None)
    run.delete(SAVED)
    assert run.writes == [create]


def test_an_old_copy_is_patched_on_condition_that_it_is_the_version_seen():
    old = saved({"queues.yaml": ONE})
    (patch,) = Following(configmap({"queues.yaml": TWO}), old).writes
    assert (type(patch), patch.target, text_in(patch)) == (Patch, Ref.to(CONFIG_MAP, old.metadata), TWO)


def test_a_write_waits_for_budget_without_asking_for_a_wakeup():
    run = Following(configmap({"queues.yaml": ONE}), budget=0)
    assert (run.queues, run.writes, run.source.next_wakeup()) == (["root.one"], [], None)
    run.budget = 1
    run.take()
    assert len(run.writes) == 1


@pytest.mark.parametrize("watch_first", [False, True])
def test_the_next_write_waits_for_both_the_outcome_and_the_watch(watch_first):
    run = Following(configmap({"queues.yaml": ONE}))
    (create,) = run.writes
    run.put({"queues.yaml": TWO})
    assert run.writes == []
    events = [Outcome(create, Result.SUCCEEDED, 201), run.upserted(written_by(create))]
    run.take(events.pop(watch_first))
    assert run.writes == []
    run.take(*events)
    assert [text_in(write) for write in run.writes] == [TWO]


def test_a_copy_that_was_deleted_before_the_watch_showed_it_is_made_again_after_a_relist():
    run = Following(configmap({"queues.yaml": ONE}))
    (create,) = run.writes
    run.take(Outcome(create, Result.SUCCEEDED, 201))
    run.take(Synced(run.watch(SAVED)))
    assert run.writes == [create]


@pytest.mark.parametrize(
    ("result", "status"), [(Result.REFUSED, 403), (Result.REFUSED, 409), (Result.UNKNOWN, 0)]
)
def test_failures_back_off_from_1_to_10_seconds_and_are_told_once(result, status):
    run = Following(configmap({"queues.yaml": ONE}))
    waits, notices = [], []
    for _ in range(6):
        run.take(Outcome(run.writes[0], result, status, "no way"))
        assert run.writes == []
        notices += run.notices
        waits.append(run.wake())
    assert waits == [1, 2, 4, 8, 10, 10]
    assert [(notice.reason, notice.warning) for notice in notices] == [("ConfigNotSaved", True)]
    assert notices[0].message.endswith("no way")


def test_backoff_stays_at_10_seconds_for_ever():
    assert backoff_seconds(10**9) == 10


def test_a_stale_write_is_retried_as_soon_as_the_fresh_version_is_seen():
    run = Following(configmap({"queues.yaml": TWO}), saved({"queues.yaml": ONE}))
    run.take(Outcome(run.writes[0], Result.REFUSED, 409))
    fresh = saved({"queues.yaml": ONE})
    run.take(run.upserted(fresh))
    assert [write.target.resource_version for write in run.writes] == [fresh.metadata.resource_version]


def test_a_write_of_unknown_result_that_lands_late_is_put_right():
    run = Following(configmap({"queues.yaml": TWO}), saved({"queues.yaml": ONE}))
    (late,) = run.writes
    run.take(Outcome(late, Result.UNKNOWN))
    run.put({"queues.yaml": ONE})
    assert (run.writes, run.source.next_wakeup()) == ([], None)
    run.take(run.upserted(written_by(late)))
    assert [text_in(write) for write in run.writes] == [ONE]
