"""Which config is in force, and what people are told."""

import gzip

import pytest

from moorage.model.events import Synced
from moorage.scheduler.config.configmaps import CONFIGS, DEFAULTS
from moorage.scheduler.config.queuefile import BUILT_IN
from moorage.scheduler.config.saved import SAVED
from moorage.scheduler.config.source import ConfigSource
from tests.config.builders import queue, queue_file
from tests.config.following import BROKEN, ONE, TWO, Following, configmap, saved


def test_there_is_no_config_until_every_watch_has_synced():
    source = ConfigSource("ns")
    for watch in source.watches:
        assert (source.decide(0, 1), source.synced, source.config) == ([], False, None)
        source.observe(Synced(watch), 0)
    source.decide(0, 1)
    assert (source.synced, source.config.text) == (True, BUILT_IN)


def test_the_maps_merge_key_by_key_and_binary_data_wins():
    defaults = configmap(
        {"queues.yaml": BROKEN, "service.clusterId": "east", "kubernetes.qps": "1"}, DEFAULTS
    )
    configs = configmap(
        {"queues.yaml": ONE, "queues.yaml.GZ": gzip.compress(TWO.encode()), "kubernetes.qps": "2"}
    )
    run = Following(configs, defaults)
    assert run.queues == ["root.two"]
    assert run.source.config.extra == {"service.clusterId": "east", "kubernetes.qps": "2"}


def test_an_empty_queue_file_hides_the_default_one_and_gives_the_built_in_one():
    run = Following(configmap({"queues.yaml": ONE}, DEFAULTS), configmap({"queues.yaml": ""}))
    assert run.source.config.text == BUILT_IN
    run.delete(CONFIGS)
    assert run.queues == ["root.one"]


def test_a_utf16_file_that_kubectl_filed_as_binary_data_is_read():
    assert Following(configmap({"queues.yaml": ONE.encode("utf-16")})).queues == ["root.one"]


def test_the_policy_group_names_the_queue_file():
    run = Following(configmap({"service.policyGroup": "b", "queues.yaml.gz": b"junk", "b.yaml": TWO}))
    assert run.queues == ["root.two"]


@pytest.mark.parametrize("stray", [{"queues.yml": ONE}, {"kubernetes.qps": b"5"}])
def test_a_key_that_was_meant_to_be_read_is_not_passed_over_in_silence(stray):
    run = Following(configmap(stray))
    assert run.reasons == ["ConfigLoaded", "ConfigWarning"]
    assert run.notices[1].message.startswith(next(iter(stray)))


def test_a_change_that_changes_nothing_keeps_the_config_object_and_says_nothing():
    run = Following(configmap({"queues.yaml": ONE}))
    config = run.source.config
    for values in ({"queues.yaml": ONE}, {"queues.yaml.gz": gzip.compress(ONE.encode()), "old.yaml": TWO}):
        run.put(values)
        assert run.source.config is config
        assert run.notices == []


def test_a_change_of_settings_keeps_the_partition_object():
    run = Following(configmap({"queues.yaml": ONE}))
    partition = run.source.config.partition
    run.put({"queues.yaml": TWO, "kubernetes.qps": "bad"})
    run.put({"queues.yaml": ONE, "kubernetes.qps": "5", "kubernetes.burst": "6"})
    assert run.source.config.partition is partition
    assert (run.source.config.settings.qps, run.source.config.settings.burst) == (5, 6)
    assert run.reasons == ["ConfigLoaded"]


@pytest.mark.parametrize(
    ("values", "clue"),
    [
        ({"queues.yaml": BROKEN}, "queues.yaml line 6, queue root.a.b: "),
        ({"queues.yaml": "# all commented out"}, "is empty"),
        ({"queues.yaml": TWO, "kubernetes.burst": "many"}, "kubernetes.burst: "),
        ({"queues.yaml.gz": gzip.compress(TWO.encode())[:-4]}, "corrupt"),
        ({"queues.yaml.gz": b""}, "corrupt"),
        ({"queues.yaml.gz": gzip.compress(b" " * 2**20) * 17}, "16 MiB"),
        ({"queues.yaml": TWO} | {f"{key}.gz": gzip.compress(b" " * 2**20) * 9 for key in "ab"}, "16 MiB"),
        ({"queues.yaml.zip": b"PK"}, "cannot be read"),
        ({"service.policyGroup": "b", "b.yaml": TWO}, "until the scheduler restarts"),
    ],
)
def test_a_bad_reload_keeps_the_last_good_config_and_says_why_once(values, clue):
    run = Following(configmap({"queues.yaml": ONE}))
    config = run.source.config
    run.put(values)
    (notice,) = run.notices
    assert run.source.config is config
    assert clue in run.source.problem
    assert notice.message.endswith(run.source.problem)
    assert (notice.warning, notice.target.name, notice.target.uid) == (True, CONFIGS, f"uid-{CONFIGS}")

    run.put(values)
    assert run.notices == []
    run.put({"queues.yaml": ONE})
    assert (run.source.problem, run.reasons) == ("", ["ConfigLoaded"])
    assert run.source.config is config


def test_a_refusal_goes_on_the_configmap_that_caused_it():
    run = Following(configmap({"queues.yaml": BROKEN}, DEFAULTS), configmap({}))
    assert [notice.target.name for notice in run.notices] == [DEFAULTS]


def test_warnings_are_told_once_and_a_flood_is_summed_up():
    text = queue_file(*(queue(f"q{number}", max={"cpu": 1}) for number in range(15)))
    run = Following(configmap({"queues.yaml": text}))
    assert run.reasons == ["ConfigLoaded"] + ["ConfigWarning"] * 11
    assert "5 more warnings" in run.notices[-1].message
    run.put({"queues.yaml": text, "kubernetes.qps": "5"})
    assert run.reasons == ["ConfigLoaded"]


def test_a_restart_only_setting_keeps_its_first_value_and_the_rest_applies():
    run = Following(configmap({"queues.yaml": ONE, "service.clusterId": "east"}))
    run.put({"queues.yaml": TWO, "service.clusterId": "west"})
    assert (run.queues, run.source.config.settings.cluster_id) == (["root.two"], "east")
    assert run.notices[-1].warning
    assert run.notices[-1].message.startswith("service.clusterId: ")


def test_turning_hot_refresh_off_is_the_last_change_that_applies():
    run = Following(configmap({"queues.yaml": ONE}))
    run.put({"queues.yaml": TWO, "service.enableConfigHotRefresh": "false"})
    run.put({"queues.yaml": ONE, "service.enableConfigHotRefresh": "true"})
    assert (run.queues, run.reasons) == (["root.two"], ["ConfigIgnored"])


def test_a_start_under_a_broken_config_uses_the_saved_one():
    good = {"queues.yaml": ONE, "kubernetes.qps": "5"}
    run = Following(configmap({"queues.yaml": BROKEN}), saved(good))
    assert run.source.config == Following(configmap(good)).source.config
    assert (run.reasons, run.writes) == (["ConfigRefused"], [])
    assert "root.a.b" in run.source.problem


def test_a_good_config_wins_over_the_saved_one():
    assert Following(configmap({"queues.yaml": TWO}), saved({"queues.yaml": ONE})).queues == ["root.two"]


def test_with_nothing_saved_a_broken_start_waits_for_a_fix_or_a_saved_config():
    run = Following(configmap({"queues.yaml": BROKEN}))
    assert (run.source.synced, run.source.config, run.writes) == (True, None, [])
    assert "nothing is scheduled" in run.notices[0].message
    run.take(run.upserted(saved({"queues.yaml": ONE})))
    assert (run.queues, run.reasons) == (["root.one"], ["ConfigRestored"])


def test_the_saved_settings_do_not_keep_a_fix_out():
    old = saved({"queues.yaml": ONE, "service.enableConfigHotRefresh": "false"})
    run = Following(configmap({"service.policyGroup": "b", "b.yaml": BROKEN}), old)
    run.put({"service.policyGroup": "b", "b.yaml": TWO})
    assert (run.queues, run.source.problem) == (["root.two"], "")


@pytest.mark.parametrize(
    "damage",
    [
        {"version": "2"},
        {"queues.yaml.gz": b"junk"},
        {"queues.yaml.gz": gzip.compress(BROKEN.encode())},
        {"settings.json.gz": gzip.compress(b"[1]")},
    ],
)
def test_a_damaged_saved_config_is_not_used_and_is_replaced_later(damage):
    good = saved({"queues.yaml": ONE})
    run = Following(
        configmap({"queues.yaml": BROKEN}), configmap(good.data | good.binary_data | damage, SAVED)
    )
    assert run.source.config is None
    assert f"{SAVED} cannot be used" in run.notices[0].message
    run.put({"queues.yaml": ONE})
    assert len(run.writes) == 1


def long_file(prefix):
    return queue_file(*(queue(f"{prefix}{number}", max={"vcore": 1}) for number in range(1000)))


def read_to_the_end(run):
    for _ in range(20):
        if run.notices:
            return
        assert (run.queues, run.source.next_wakeup()) == (["root.one"], 0)
        run.take()


def test_a_long_file_is_read_in_slices_while_the_old_one_stays_in_force():
    run = Following(configmap({"queues.yaml": ONE}))

    run.put({"queues.yaml": long_file("a")})
    assert run.queues == ["root.one"]
    read_to_the_end(run)

    assert (len(run.queues), run.reasons) == (1000, ["ConfigLoaded"])


def test_a_file_that_is_replaced_while_it_is_read_never_comes_into_force():
    run = Following(configmap({"queues.yaml": ONE}))

    run.put({"queues.yaml": long_file("a")})
    run.put({"queues.yaml": long_file("b")})
    read_to_the_end(run)

    assert run.queues[0] == "root.b0"
