import json
import os
import shlex
import subprocess
import sys

import pytest

from moorage.cli.main import main
from moorage.lab.chaos.results import summarise
from moorage.lab.chaos.run import oracles_of, run
from moorage.lab.chaos.scenarios import SCENARIOS
from moorage.scheduler.refusals import NoConfig
from tests.chaos import mutants


def chaos(*arguments, **environment):
    command = [sys.executable, "-m", "moorage", "chaos", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


BATCHES = [(name, range(40)) for name in SCENARIOS if name != "everything"]
BATCHES += [("everything", range(first, first + 100)) for first in (0, 100, 200)]


@pytest.mark.parametrize(("scenario", "seeds"), BATCHES, ids=str)
def test_a_fixed_batch_of_seeds_is_clean_and_every_fault_of_the_scenario_fires(scenario, seeds):
    summary = summarise((run(seed, scenario) for seed in seeds), oracles_of(scenario))

    assert summary.failures == []
    assert set(summary.faults) - {"kubelet-rejection"} == {*SCENARIOS[scenario], "eviction"}


def test_an_older_declarer_may_be_relabelled_into_a_gang_that_runs():
    assert run(2495, "everything").failures == []


@pytest.mark.parametrize("seed", [1537, 9314])
def test_a_gang_follows_the_clock_that_a_dead_leader_started_in_a_late_write(seed):
    assert run(seed, "everything").failures == []


@pytest.mark.parametrize("seed", [824, 4335])
def test_an_eviction_is_not_judged_by_what_was_decided_after_it(seed):
    assert run(seed, "everything").failures == []


@pytest.mark.parametrize("seed", [6728, 8071])
def test_a_gang_is_not_started_by_a_record_from_another_application(seed):
    assert run(seed, "everything").failures == []


def test_two_askers_do_not_keep_ending_each_others_right_to_a_victim():
    assert run(2008, "everything").failures == []


def test_a_pod_may_use_the_quota_that_another_namespace_brings_to_its_queue():
    assert run(13841, "everything").failures == []


def test_a_driver_that_was_never_recorded_and_went_before_the_takeover_is_made_again():
    assert run(238, "spark").failures == []


def test_an_attempt_is_not_stopped_for_a_deactivation_that_was_undone_during_its_turn():
    assert run(605, "spark").failures == []


def test_a_gang_that_goes_back_to_waiting_needs_room_for_the_member_whose_hold_it_gave_up():
    assert run(2430, "constraints").failures == []


def test_a_victim_whose_own_usage_falls_is_heard_again():
    assert run(8760, "kueue").failures == []


def test_a_borrower_may_wait_for_quota_that_a_strict_head_claims():
    assert run(2531, "kueue").failures == []


def test_with_no_good_queue_file_ever_every_waiting_pod_must_say_so(monkeypatch):
    def failed():
        return {verdict.oracle for seed in range(10) for verdict in run(seed, "everything").failures}

    monkeypatch.setattr("moorage.lab.chaos.generate.queue_file", lambda *_: "partitions: 5")
    assert failed() == set()

    monkeypatch.setattr(NoConfig, "reason", "ApplicationRejected")
    assert "marks" in failed()


def test_a_seed_replays_exactly_in_another_process_whatever_the_hash_seed_and_jobs():
    first = chaos("--seed", "7", "--runs", "40", "--jobs", "1", "-o", "json", PYTHONHASHSEED="1")
    again = chaos("--seed", "7", "--runs", "40", "--jobs", "2", "-o", "json", PYTHONHASHSEED="2")

    assert (first.returncode, first.stdout) == (0, again.stdout)
    assert json.loads(first.stdout)["runs"] == 40
    assert run(7, "everything").digest != run(8, "everything").digest


def test_a_failure_gives_its_oracle_its_objects_history_and_a_command_that_replays_it(monkeypatch, capsys):
    def report(*arguments):
        monkeypatch.setattr(sys, "argv", list(arguments))
        with pytest.raises(SystemExit, match="1"):
            main()
        return capsys.readouterr().out

    mutants.a_refused_bind_keeps_its_room(monkeypatch)

    batch = json.loads(
        report("moorage", "chaos", "--scenario", "refused-binds", "--runs", "15", "-o", "json")
    )
    failure = next(each for each in batch["failures"] if each["failures"][0]["oracle"] == "O3")
    text = report(*shlex.split(failure["replay"]))

    pod = failure["failures"][0]["violations"][0]["objects"][0]
    assert f"Seed {failure['seed']} failed" in text
    assert f"O3: {pod} is still in flight" in text
    assert f"{pod}: heard bind to" in text
    assert all(line in text for line in failure["trace"])


@pytest.mark.parametrize("arguments", [["--scenario", "calm"], ["--runs", "0"], ["--scheduler-command", "x"]])
def test_bad_usage_is_one_line(arguments):
    done = chaos(*arguments)

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
