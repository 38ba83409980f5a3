import json

import pytest

from moorage.lab import manifests
from moorage.scheduler.gangs.spec import read_spec
from moorage.spark.driver import blueprint, pod_sets
from moorage.spark.settings import Settings
from tests.spark_driver.apps import DYNAMIC, K8S, PYTHON, SPOT, Y, a_placement, an_app, built, properties

OURS = {K8S + "scheduler.name": "yunikorn"}
DRIVER, EXECUTOR = (f"{K8S}{role}.annotation.{Y}" for role in ("driver", "executor"))
SMALL = {"cpu": "1", "memory": "1408Mi"}
NAMED = {"spec": {"schedulerName": "moorage"}}


def annotations(made):
    return made.head.body["metadata"].get("annotations", {})


def groups(made):
    """Return the task groups, once the scheduler has read them without complaint."""
    text = annotations(made)[Y + "task-groups"]
    assert read_spec(text, annotations(made)[Y + "schedulingPolicyParameters"]).problems == ()
    return json.loads(text)


@pytest.mark.parametrize(
    "app",
    [
        an_app(OURS),
        an_app(driver=NAMED, executor=NAMED),
        an_app(
            {
                K8S + "scheduler.name": "other",
                K8S + "driver.scheduler.name": "moorage",
                K8S + "executor.scheduler.name": "yunikorn",
            }
        ),
        an_app(OURS | {DRIVER + "app-id": "{{APP_ID}}"}),
        an_app(OURS | {DRIVER + "app-id": "etl", K8S + "executor.label.applicationId": "etl"}),
        an_app(OURS | DYNAMIC | {"spark.dynamicAllocation.minExecutors": "2"}),
    ],
)
def test_a_driver_starts_only_with_room_for_its_initial_executors(app):
    made = built(app)

    assert groups(made) == [
        {"name": "spark-driver", "minMember": 1, "minResource": SMALL},
        {"name": "spark-executor", "minMember": 2, "minResource": SMALL},
    ]
    assert annotations(made)[Y + "task-group-name"] == "spark-driver"
    assert properties(made)[EXECUTOR + "task-group-name"] == "spark-executor"
    assert made.warnings == ()


def test_a_gang_is_declared_under_a_canarys_name_once_that_is_given():
    app = an_app({K8S + "scheduler.name": "trial"})

    assert Y + "task-groups" not in annotations(built(app))
    assert groups(blueprint(app, 0, {}, Settings(scheduler_names=("trial",)))) == groups(built(an_app(OURS)))


def test_a_hold_is_as_large_as_its_member_with_pyspark_memory():
    app = an_app(OURS | {"spark.executor.pyspark.memory": "100m"}, **PYTHON)

    held = groups(built(app))[1]["minResource"]

    reserved = pod_sets(app)[1].template["spec"]["containers"][0]["resources"]["requests"]
    assert held == reserved == {"cpu": "1", "memory": "1533Mi"}


def test_a_hold_counts_sidecars_init_containers_and_devices():
    conf = {"spark.executor.resource.gpu.amount": "1", "spark.executor.resource.gpu.vendor": "nvidia.com"}
    spec = {
        "initContainers": [
            {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"memory": "100Mi"}}},
            {"name": "fetch", "resources": {"requests": {"cpu": 3}}},
        ],
        "containers": [
            {"name": "main"},
            {"name": "log", "resources": {"limits": {"cpu": 0.5, "memory": "28Mi"}}},
        ],
    }

    _, executors = groups(built(an_app(OURS | conf, executor={"spec": spec})))

    assert executors["minResource"] == {"cpu": "3", "memory": "1536Mi", "nvidia.com/gpu": "1"}


def test_holds_go_where_the_placed_pods_may_run():
    term = {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    }
    conf = OURS | {K8S + "node.selector.zone": "z", K8S + "executor.node.selector.pool": "mine"}
    app = an_app(conf, executor={"spec": {"affinity": affinity}})

    driver, executors = groups(built(app, a_placement(driver="a", executor="b")))

    assert (driver["nodeSelector"], driver["tolerations"]) == ({"zone": "z", "pool": "a"}, [SPOT])
    assert (executors["nodeSelector"], executors["tolerations"]) == ({"zone": "z", "pool": "b"}, [SPOT])
    assert ("affinity" in driver, executors["affinity"]) == (False, affinity)


@pytest.mark.parametrize(
    ("millis", "seconds"),
    [(300_000, 900), (1_000_001, 1001), (0, 86_400), (-1, 86_400), (2**63 - 1, 9223372036854776)],
)
def test_the_gang_outlasts_the_drivers_start_timeout(millis, seconds):
    tolerations = {"applicationTimeoutConfig": {"driverStartTimeoutMillis": millis}}

    parameters = annotations(built(an_app(OURS, applicationTolerations=tolerations)))[
        Y + "schedulingPolicyParameters"
    ]

    assert parameters == f"gangSchedulingStyle=Hard placeholderTimeoutInSeconds={seconds}"


@pytest.mark.parametrize("role", [DRIVER, EXECUTOR])
def test_the_users_parameters_are_kept(role):
    made = built(an_app(OURS | {role + "schedulingPolicyParameters": "gangSchedulingStyle=Soft"}))

    assert annotations(made)[Y + "schedulingPolicyParameters"] == "gangSchedulingStyle=Soft"


@pytest.mark.parametrize(
    ("app", "warning"),
    [
        (an_app(), ""),
        (an_app({K8S + "scheduler.name": "volcano"}, driver=NAMED, executor=NAMED), ""),
        (an_app(OURS, metadata={"annotations": {"moorage.io/gang-scheduling": "false"}}), ""),
        (an_app(OURS | DYNAMIC), ""),
        (an_app(OURS | {K8S + "driver.master": "local[2]"}), ""),
        (an_app(driver=NAMED), "different schedulers"),
        (an_app(OURS | {DRIVER + "app-id": "mine"}), "app-id"),
        (an_app(OURS | {role + "app-id": "a{{EXECUTOR_ID}}" for role in (DRIVER, EXECUTOR)}), "app-id"),
        (an_app(OURS | {role + "app-id": "a-uniqueautogen" for role in (DRIVER, EXECUTOR)}), "app-id"),
    ],
)
def test_when_no_gang_is_declared(app, warning):
    made = built(app)

    assert not any("task-group" in key for key in (*annotations(made), *properties(made)))
    assert [warning in each for each in made.warnings] == ([True] if warning else [])


def test_a_gang_has_at_most_5000_members():
    made = built(an_app(OURS | {"spark.executor.instances": "5000"}))

    assert [each["minMember"] for each in groups(made)] == [1, 4999]
    assert made.warnings == ("The gang holds room for 4999 of 5000 executors, which is its limit",)


@pytest.mark.parametrize(
    ("memory", "warnings"),
    [
        ("1533Mi", ()),
        ("1433Mi", ("Task group 'work' is too small: the executor requests memory 1533Mi, not 1433Mi",)),
        ("lots", ()),
    ],
)
def test_the_users_task_groups_are_kept_and_a_small_one_is_pointed_out(memory, warnings):
    declared = json.dumps([{"name": "work", "minMember": 2, "minResource": {"cpu": 1, "memory": memory}}])
    conf = OURS | {"spark.executor.pyspark.memory": "100m", EXECUTOR + "task-group-name": "work"}

    made = built(an_app(conf, driver={"metadata": {"annotations": {Y + "task-groups": declared}}}, **PYTHON))

    assert (annotations(made), made.warnings) == ({Y + "task-groups": declared}, warnings)


def test_a_group_has_the_labels_that_its_rules_name_but_none_that_marks_an_executor_of_the_application():
    selects = {"spark-role": "executor", "team": "etl", "spark-app-selector": "any"}
    rules = {"affinity": manifests.affinity(apart=[manifests.term("kubernetes.io/hostname", selects)])}
    conf = {K8S + "executor.label.team": "etl", K8S + "executor.label.other": "x"}

    driver, executors = groups(built(an_app(OURS | conf, executor={"spec": rules})))

    assert (driver.get("labels"), executors["labels"]) == (None, {"spark-role": "executor", "team": "etl"})
