"""Traces small enough to work out by hand. The one node has 4 cores."""

import os
import subprocess
import sys

import pytest

from tests.simulate.conftest import BOTH_CONFIGS, EXAMPLE, a_queue, outcomes


def test_pods_that_each_need_the_node_take_turns(simulate):
    run = simulate.run(*simulate.trace("name,submit,duration,cpu\na,0,100,4\nb,10,50,4\nc,20,30,4\n"))

    # They start at 0, 100 and 150.
    assert run.total["wait"] == {"pods": 3, "mean": 73.333, "p50": 90, "p90": 130, "p99": 130, "max": 130}
    assert (run.seconds, run.total["resources"]["cpu"]["utilisation"]) == (180, 1)


def test_percentiles_are_by_nearest_rank(simulate):
    run = simulate.run(*simulate.trace("name,count,duration,cpu\na,100,1,4\n"))

    assert run.total["wait"] == {"pods": 100, "mean": 49.5, "p50": 49, "p90": 89, "p99": 98, "max": 99}


def test_a_parent_queue_sums_its_children_and_a_maximum_makes_pods_wait(simulate):
    pods = "name,count,duration,cpu,queue\na,4,60,1,root.team.a\nb,1,30,2,root.team.b\n"
    config = simulate.config({"name": "team", "queues": [a_queue("a", most=2), a_queue("b")]})

    run = simulate.run(*simulate.trace(pods), *config)

    # Of 4 cores for 120 s, `a` has 2 all the time and `b` 2 for 30 s.
    assert {
        path: (
            it["pods"],
            it["wait"]["max"],
            *map(it["resources"]["cpu"].get, ("utilisation", "peak", "max")),
        )
        for path, it in run.queues.items()
    } == {
        "root.team": (5, 60, 0.625, 4000, None),
        "root.team.a": (4, 60, 0.5, 2000, 2000),
        "root.team.b": (1, 0, 0.125, 2000, None),
    }


def test_a_victim_loses_its_work_and_runs_again_under_the_config_that_preempts(simulate):
    pods = "name,submit,duration,cpu,queue\nborrower,0,1000,4,root.a\nowner,100,100,4,root.b\n"
    configs = (
        *simulate.config(a_queue("a"), a_queue("b")),
        *simulate.config(a_queue("a"), a_queue("b", guaranteed=4)),
    )

    patient, preempting = simulate.report(*simulate.trace(pods), *configs)["runs"]

    assert ([it["wait"]["max"] for it in patient["queues"]], patient["seconds"]) == ([0, 900], 1100)
    assert patient["preemptions"] == []
    # After a delay of 30 s and a grace period of 30 s, the owner runs from 160 to 260.
    assert ([it["wait"]["max"] for it in preempting["queues"]], preempting["seconds"]) == ([100, 60], 1260)
    (victim,) = preempting["preemptions"]
    assert (victim["pod"], victim["at"], preempting["total"]["lost_seconds"]) == (
        "default/borrower",
        160,
        160,
    )


def test_a_victim_that_finishes_within_its_grace_period_does_not_run_again(simulate):
    pods = "name,submit,duration,cpu,queue\nborrower,0,140,4,root.a\nowner,100,100,4,root.b\n"

    run = simulate.run(*simulate.trace(pods), *simulate.config(a_queue("a"), a_queue("b", guaranteed=4)))

    assert (run.total["preemptions"], run.total["lost_seconds"], run.seconds) == (1, 0, 240)


def test_a_gang_starts_whole(simulate):
    run = simulate.run(*simulate.trace("name,submit,duration,cpu,gang_size\na,0,100,2,\ng,10,50,1,4\n"))

    assert (run.total["pods"], run.total["wait"]["mean"], run.seconds) == (5, 4 * 90 / 5, 150)


def test_the_report_warns_of_a_gang_that_ran_only_one_by_one(simulate):
    run = simulate.run(*simulate.trace("name,submit,duration,cpu,gang_size\nwhole,0,1,1,2\ntrain,5,1h,3,2\n"))

    assert run.warnings == [
        "Under no limits, some gangs (1) timed out and their pods started one by one: default/train."
    ]


def test_room_is_held_for_the_members_of_a_gang_that_come_later(simulate):
    pods = """name,count,submit,duration,cpu,application,gang_size
    driver,1,0,100,1,job,4
    other,1,5,10,1,other,
    executor,3,20,50,1,job,4"""

    run = simulate.run(*simulate.trace(pods))

    # Only `other` waits, until the executors end at 70.
    assert (run.total["wait"]["mean"], run.total["wait"]["max"]) == (13, 65)


def test_a_higher_priority_goes_first(simulate):
    pods = "name,submit,duration,cpu,priority,queue\na,0,10,4,0,a\nb,1,100,4,0,b\nc,2,10,4,9,c\n"

    run = simulate.run(*simulate.trace(pods))

    assert [it["wait"]["max"] for it in run.queues.values()] == [0, 19, 8]


@pytest.mark.parametrize("holder", [{"users": ["ada"]}, {"groups": ["ml"]}])
def test_limits_apply_to_the_user_and_groups_of_a_row(simulate, holder):
    pods = (
        "name,count,duration,cpu,queue,user,groups\na,2,60,1,root.a,ada,ml|staff\nb,2,60,1,root.a,lin,staff\n"
    )
    limits = [{"limit": "one core", "maxresources": {"vcore": 1}, **holder}]

    run = simulate.run(*simulate.trace(pods), *simulate.config(a_queue("a", limits=limits)))

    assert (run.total["wait"]["mean"], run.seconds) == (15, 120)


def test_a_group_resolver_is_not_asked_and_stops_nobody(simulate):
    config = simulate.config(a_queue("a"), usergroupresolver={"type": "os"})

    run = simulate.run(*simulate.trace("name,duration,cpu,queue,user\na,1h,1,root.a,ada\n"), *config)

    assert (run.total["wait"]["max"], run.seconds) == (0, 3600)
    assert "Users whose pods state no groups (1) are in none" in run.warnings[-1]


def test_each_pod_that_never_ran_has_the_schedulers_reason(simulate):
    pods = """name,submit,duration,cpu,queue,gang_size,gang_style,gang_timeout
    keeper,0,forever,2,root.a,,,
    wide,1,10,5,root.a,,,
    capped,1,10,2,root.b,,,
    lost,1,10,1,root.c,,,
    gang,1,10,2,root.a,2,Hard,1m"""

    run = simulate.run(*simulate.trace(pods), *simulate.config(a_queue("a"), a_queue("b", most=1)))

    assert outcomes(run.unplaced) == {
        "wide": ("waits", "Unschedulable"),
        "capped": ("waits", "QuotaExceeded"),
        "lost": ("fails", "ApplicationRejected"),
        "gang-0": ("fails", "ResourceReservationTimeout"),
        "gang-1": ("fails", "ResourceReservationTimeout"),
    }
    assert (run.total["ran"], run.total["never_ran"]) == (1, 5)


def test_speed_shortens_the_gaps_and_not_the_runs(simulate):
    run = simulate.run(*simulate.trace("name,submit,duration,cpu\na,500,100,4\nb,700,100,4\n"), "--speed", 10)

    assert (run.total["wait"]["max"], run.seconds) == (80, 200)


ALIBABA_NODES = "sn,cpu_milli,memory_mib,gpu,model\nn,8000,4096,1,T4\n"
ALIBABA_PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
a,1000,64,1,500,,LS,Running,0,130,30
b,1000,64,1,500,T4|A10,BE,Pending,10,60,
c,1000,64,1,1000,V100,BE,Failed,10,20,10
"""


@pytest.mark.parametrize(("flags", "wait", "seconds"), [((), 90, 150), (("--share-gpus",), 0, 100)])
def test_alibabas_pods_run_from_scheduling_to_deletion_on_their_models(simulate, flags, wait, seconds):
    run = simulate.run(*simulate.trace(ALIBABA_PODS, ALIBABA_NODES), *flags)

    assert (run.queues["root.be"]["wait"]["max"], run.seconds) == (wait, seconds)
    assert outcomes(run.unplaced) == {"c": ("waits", "Unschedulable")}


def test_the_report_is_the_same_in_every_process(tmp_path):
    def made(seed):
        page = tmp_path / f"{seed}.html"
        command = [sys.executable, "-m", "moorage", "simulate", *EXAMPLE, *BOTH_CONFIGS, "--html", page]
        env = os.environ | {"PYTHONHASHSEED": seed}
        done = subprocess.run([*command, "-o", "json"], env=env, capture_output=True, check=True)
        return done.stdout, done.stderr, page.read_bytes()

    assert made("1") == made("2")


def test_the_alibaba_trace_uses_what_its_rows_add_up_to(simulate, data):
    nodes, pods = (
        data / f"alibaba-gpu-2023/openb_{it}.csv" for it in ("node_list_all_node", "pod_list_default")
    )
    rows = [line.split(",") for line in pods.read_text().splitlines()[1:]]
    core_seconds = sum(int(row[1]) * (int(row[9]) - int(row[10] or row[8])) for row in rows)

    report = simulate.report("--nodes", nodes, "--pods", pods)

    (run,) = report["runs"]
    assert (report["pods"], report["nodes"], run["total"]["ran"]) == (8152, 1523, 8152)
    assert run["total"]["resources"]["cpu"]["mean"] * run["seconds"] == pytest.approx(core_seconds)
