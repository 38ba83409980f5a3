from collections import Counter

import msgspec
import pytest
from rich.console import Console

from moorage.lab import board, demo, kueue_manifests, manifests
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.model.kueue import ClusterQueue
from moorage.scheduler.config.manifests import check_file


def names(objects):
    return {obj["metadata"]["name"] for obj in objects}


@pytest.fixture
def workload(kube):
    kube.ensure(manifests.namespace(demo.SCHEDULER_NAMESPACE))
    yield demo.Demo(kube, nodes=8, seed=1)
    demo.remove(kube)


@pytest.mark.parametrize("nodes", [1, 8, 5000])
def test_the_demo_queues_are_valid_at_any_size(nodes):
    report = check_file(demo.queues_yaml(nodes).encode())

    assert not report.errors
    assert not report.warnings


def test_jobs_that_never_finish_do_not_pile_up(kube, workload):
    workload.install()

    for _ in range(80):
        workload.step()

    queues = Counter(job["spec"]["template"]["metadata"]["labels"]["queue"] for job in kube.list(demo.JOB))
    assert queues == {team.queue: 3 for team in demo.TEAMS}


def test_a_config_that_the_user_made_is_neither_replaced_nor_removed(kube, workload):
    kube.create(manifests.config_map("yunikorn-defaults", {"mine": "yes"}, namespace="yunikorn"))

    workload.install()
    demo.remove(kube)

    assert kube.get(CONFIG_MAP, "yunikorn-defaults", "yunikorn")["data"] == {"mine": "yes"}


def test_asking_for_fewer_nodes_removes_ours_with_their_pods_and_no_others(kube):
    demo.set_nodes(kube, 3)
    kube.create(manifests.node("mine"))
    kube.create_many(manifests.pod(f"on-{node}", node=node) for node in ("sim-1", "sim-3", "mine"))

    demo.set_nodes(kube, 2)

    assert names(kube.list(NODE)) == {"sim-1", "sim-2", "mine"}
    assert names(kube.list(POD)) == {"on-sim-1", "on-mine"}


def test_the_table_shows_each_queue_against_its_nearest_maximum():
    root = board.read(b"""{
        "queuename": "root", "maxResource": {"vcore": 8000}, "allocatedResource": {"vcore": 2500, "pods": 2},
        "children": [{"queuename": "root.[red]", "runningApps": 1, "guaranteedResource": {"vcore": 1000},
                      "allocatedResource": {"vcore": 2500, "pods": 2}, "pendingResource": {"pods": 3}}]
    }""")
    console = Console(width=80, color_system=None)

    with console.capture() as screen:
        console.print(board.table(root, ascii_only=True))

    assert " ".join(screen.get().splitlines()[-1].split()) == "[red] 1 2 3 2500m 1 - #####..........."
    assert board.line(root) == "root.[red] 2 running, 3 waiting"


def test_held_room_is_not_shown_as_running_pods():
    root = board.read(b'{"queuename": "root", "allocatedResource": {"pods": 5}, "heldResource": {"pods": 4}}')

    assert board.line(root) == "root 1 running, 0 waiting"


def test_the_board_shows_a_cluster_queues_cores_by_flavor():
    quotas = kueue_manifests.group(spot={"cpu": 4}, fixed={"cpu": 2})
    usage = [{"name": "spot", "resources": [{"name": "cpu", "total": "5500m", "borrowed": "1500m"}]}]
    busy = kueue_manifests.cluster_queue("busy", quotas, cohort="all")
    busy["status"] = {"admittedWorkloads": 2, "pendingWorkloads": 1, "flavorsReservation": usage}
    queues = msgspec.convert([busy, kueue_manifests.cluster_queue("new")], list[ClusterQueue])
    console = Console(width=80, color_system=None)

    with console.capture() as screen:
        console.print(board.cluster_queue_table(queues))

    rows = [" ".join(row.split()) for row in screen.get().splitlines()[-2:]]
    assert rows == ["busy all 2 1 5500m+0 4+2 1500m+0", "new - 0 0 0 0 0"]
