"""Real drivers and executors, under `moorage run scheduler kueue spark` on a real control plane."""

import json
import math
import re
import secrets
import signal

import msgspec
import pytest

from moorage.model.kinds import EVENT, POD
from moorage.model.kueue import WORKLOAD
from moorage.model.objects import Pod
from moorage.model.quantity import parse_resources
from moorage.model.request import effective_request
from moorage.spark.api import API_VERSION, APPLICATION
from tests.kueue_e2e.harness import conditions, flavors
from tests.spark_real import image
from tests.spark_real.cluster import (
    ACCOUNT,
    LOCAL_QUEUE,
    QUEUE,
    SPOT_LABELS,
    SPOT_TOLERATION,
    Team,
    running_cluster,
)

Y = "yunikorn.apache.org/"
MIB = 2**20
SETTINGS = {
    "spark.kubernetes.container.image": image.NAME,
    "spark.kubernetes.authenticate.driver.serviceAccountName": ACCOUNT,
    "spark.kubernetes.scheduler.name": "yunikorn",
    "spark.kubernetes.driver.label.queue": QUEUE,
    "spark.kubernetes.executor.label.queue": QUEUE,
    "spark.executor.instances": "1",
    "spark.ui.enabled": "false",
}


@pytest.fixture(scope="module")
def cluster(spark, tmp_path_factory):
    with running_cluster(spark, tmp_path_factory.mktemp) as running:
        yield running


@pytest.fixture
def team(cluster, tmp_path):
    team = Team(cluster, f"team-{secrets.token_hex(3)}", tmp_path)
    yield team
    try:
        team.print_logs()
    finally:
        team.leave()
    assert "Traceback" not in cluster.moorage.log.read_text()


def an_application(team, name, settings, **spec):
    labels = {"kueue.x-k8s.io/queue-name": LOCAL_QUEUE}
    return {
        "apiVersion": API_VERSION,
        "kind": APPLICATION.name,
        "metadata": {"name": name, "namespace": team.namespace, "labels": labels},
        "spec": {"runtimeVersions": {"sparkVersion": "4.3.0"}, "sparkConf": SETTINGS | settings, **spec},
    }


def states(team):
    (application,) = team.list(APPLICATION)
    history = application["status"]["stateTransitionHistory"]
    return [history[number]["currentStateSummary"] for number in sorted(history, key=int)]


def warnings(team):
    """All but the controller manager's about endpoints, which may not hold a loopback address."""
    return [
        each["note"]
        for each in team.list(EVENT)
        if each["type"] == "Warning" and not each["reason"].startswith("FailedToUpdateEndpoint")
    ]


def printed_pi(driver):
    return [float(each) for each in re.findall(r"Pi is roughly (\S+)", driver.log)]


def annotation(sandbox, name):
    return sandbox.pod["metadata"]["annotations"][name]


def request(pod):
    """Of a pod or a template."""
    amounts = effective_request(msgspec.convert({"metadata": {"name": ""}, "spec": pod["spec"]}, Pod))
    return {name: amount for name, amount in amounts.items() if name != "pods"}


def by_name(items):
    return {each["name"]: each for each in items}


def test_plain_spark_submit_with_yunikorns_labels_runs_in_its_queue(cluster, team):
    app_id = {
        f"spark.kubernetes.{role}.annotation.{Y}app-id": "{{APP_ID}}" for role in ("driver", "executor")
    }

    team.spark_submit(SETTINGS | app_id, "--name", "pi", "--class", "Pi", image.JAVA_PI)
    cluster.wait(lambda: team.ran("driver")[0].exit_code is not None)

    (driver,), (executor,) = team.ran("driver"), team.ran("executor")
    assert (driver.exit_code, printed_pi(driver)) == (0, [pytest.approx(math.pi)])
    assert [annotation(each, "moorage.io/queue") for each in (driver, executor)] == [QUEUE, QUEUE]
    assert "Finished task" in executor.log
    cluster.wait(lambda: not cluster.scheduler_books())


def test_python_pi_is_admitted_runs_as_a_gang_in_exactly_the_room_reserved_and_succeeds(cluster, team):
    settings = {"spark.executor.instances": "2", "spark.executor.pyspark.memory": "700m"}
    before = team.version(WORKLOAD)

    cluster.apply(an_application(team, "pi", settings, pyFiles=image.PYTHON_PI, driverArgs=["2"]))
    cluster.wait(lambda: states(team)[-1] == "ResourceReleased")

    started = ["Submitted", "DriverRequested", "DriverStarted", "DriverReady", "RunningHealthy"]
    assert states(team) == [*started, "Succeeded", "ResourceReleased"]
    (driver,), executors = team.ran("driver"), team.ran("executor")
    assert printed_pi(driver) == [pytest.approx(math.pi, abs=0.1)]

    workload = team.life(WORKLOAD, since=before)[-1]
    assert conditions(workload)["PodsReady"].startswith("True/")
    assert flavors(workload) == [{"cpu": "spot", "memory": "spot"}] * 2

    pod_sets = by_name(workload["spec"]["podSets"])
    groups = by_name(json.loads(annotation(driver, f"{Y}task-groups")))
    gang = json.loads(annotation(driver, "moorage.io/gang"))["gang"]
    # Python has an overhead of 40%, and executors have PySpark's memory on top.
    for role, members, mebibytes in (("driver", [driver], 1433), ("executor", executors, 1433 + 700)):
        size = {"cpu": 1000, "memory": mebibytes * MIB}
        assert (pod_sets[role]["count"], request(pod_sets[role]["template"])) == (len(members), size)
        for member in members:
            spec, group = member.pod["spec"], groups[annotation(member, f"{Y}task-group-name")]
            assert request(member.pod) == size
            assert (group["minMember"], parse_resources(group["minResource"])) == (len(members), size)
            assert spec["nodeSelector"] == group["nodeSelector"] == SPOT_LABELS
            assert SPOT_TOLERATION in spec["tolerations"]
            assert (spec["nodeName"], annotation(member, "moorage.io/queue")) == ("spot", QUEUE)
            assert json.loads(annotation(member, "moorage.io/gang"))["gang"] == gang
    assert len(executors) == 2
    assert warnings(team) == []


def test_deleting_an_application_mid_run_leaves_every_queue_at_zero(cluster, team):
    # The executor then has to find its driver through the Service.
    settings = {"spark.kubernetes.executor.useDriverPodIP": "false"}
    program = {"mainClass": "Pi", "jars": image.JAVA_PI, "driverArgs": ["forever"]}
    cluster.apply(an_application(team, "endless", settings, **program))
    cluster.wait(lambda: team.ran("driver")[0].exit_code or "never ends" in team.ran("executor")[0].log)
    (driver,), (executor,) = team.ran("driver"), team.ran("executor")
    assert driver.running
    assert executor.running
    both = {"vcore": 2000, "memory": 2 * 1408 * MIB, "pods": 2}
    charged = {(queue, "allocatedResource"): both for queue in ("root", QUEUE)}
    cluster.wait(lambda: cluster.scheduler_books() == charged)
    cluster.wait(lambda: cluster.kueue_books()["spot", "flavorsUsage", "spot", "cpu"] == "2")

    cluster.kubectl("delete", "sparkapplication", "endless", "--namespace", team.namespace, "--wait=false")

    def nothing_is_left():
        assert [each for kind in (APPLICATION, WORKLOAD, POD) for each in team.list(kind)] == []
        assert cluster.scheduler_books() == {}
        assert cluster.kueue_books() == {}
        return True

    cluster.wait(nothing_is_left)
    # A deletion by force would have killed it outright.
    assert driver.exit_code == 128 + signal.SIGTERM
