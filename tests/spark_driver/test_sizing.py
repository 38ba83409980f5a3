import pytest

from moorage.spark.blueprint import SpecError
from moorage.spark.driver import dynamic_allocation, pod_sets
from tests.spark_driver.apps import DYNAMIC, K8S, PYTHON, an_app, built, container

BOUNDS = "spark.dynamicAllocation."
OFF_HEAP = {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "64m"}
INITIAL = {"annotations": {"moorage.io/reserve-executors": "initial"}}


def resources(app):
    return {each.name: each.template["spec"]["containers"][-1]["resources"] for each in pod_sets(app)}


def counts(app):
    return {each.name: each.count for each in pod_sets(app)}


@pytest.mark.parametrize(
    ("conf", "spec", "driver", "executor"),
    [
        ({}, {}, 1408, 1408),
        ({"spark.driver.memory": "5g"}, {}, 5632, 1408),
        ({"spark.executor.memory": "2G"}, PYTHON, 1433, 2867),
        ({}, {"jars": "", "sparkRFiles": "local:///a.R"}, 1433, 1433),
        (OFF_HEAP | {"spark.executor.pyspark.memory": "100m"}, PYTHON, 1433, 1597),
        ({"spark.executor.pyspark.memory": "100m", "spark.memory.offHeap.size": "1g"}, {}, 1408, 1408),
        (OFF_HEAP | {"spark.memory.offHeap.size": "2097152", "spark.driver.memory": "512"}, {}, 896, 1410),
        ({"spark.driver.memoryOverhead": "100", "spark.driver.memoryOverheadFactor": "2"}, {}, 1124, 1408),
        (
            {K8S + "memoryOverheadFactor": "1", "spark.executor.memoryOverheadFactor": "0.5"},
            PYTHON,
            2048,
            1536,
        ),
        ({"spark.executor.minMemoryOverhead": "1g"}, {}, 1408, 2048),
        (
            {"spark.driver.memory": " 2GiB ", "spark.executor.memoryOverhead": "${spark.driver.memory}"},
            {},
            2432,
            3072,
        ),
    ],
)
def test_memory_is_the_heap_with_its_overheads(conf, spec, driver, executor):
    app = an_app(conf, **spec)

    assert resources(app) == {
        role: {"requests": {"cpu": "1", "memory": f"{size}Mi"}, "limits": {"memory": f"{size}Mi"}}
        for role, size in (("driver", driver), ("executor", executor))
    }
    assert container(built(app))["resources"] == resources(app)["driver"]


def test_cores_and_devices():
    conf = {
        "spark.driver.cores": "3",
        "spark.executor.cores": "4",
        K8S + "executor.request.cores": "500m",
        K8S + "executor.limit.cores": "2",
        "spark.executor.resource.gpu.amount": "2",
        "spark.executor.resource.gpu.vendor": "nvidia.com",
    }

    sizes = resources(an_app(conf))

    assert sizes["driver"]["requests"]["cpu"] == "3"
    assert sizes["executor"] == {
        "requests": {"cpu": "500m", "memory": "1408Mi"},
        "limits": {"cpu": "2", "memory": "1408Mi", "nvidia.com/gpu": "2"},
    }


def test_a_pod_set_is_the_template_with_sparks_size_and_selectors():
    conf = {
        K8S + "node.selector.b": "shared",
        K8S + "node.selector.c": "shared",
        K8S + "executor.node.selector.c": "own",
    }
    sidecar = {"name": "log", "resources": {"requests": {"cpu": 0.5}}}
    main = {"name": "main", "env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]}
    template = {"spec": {"nodeSelector": dict.fromkeys("abc", "template"), "containers": [main, sidecar]}}

    _, executor = pod_sets(an_app(conf, executor=template))

    size = {"requests": {"cpu": "1", "memory": "1408Mi"}, "limits": {"memory": "1408Mi"}}
    assert executor.template == {
        "spec": {
            "nodeSelector": {"a": "template", "b": "shared", "c": "own"},
            "containers": [
                {"name": "log", "resources": {"requests": {"cpu": "0.5"}}},
                {"name": "main", "env": [{"name": "A", "value": "2"}], "resources": size},
            ],
        }
    }


def test_pod_sets_do_not_follow_the_resources_labels_or_status():
    conf = {K8S + "driver.label.run": "{{APP_ID}}", K8S + "scheduler.name": "yunikorn"}
    status = {"currentAttemptSummary": {"attemptInfo": {"id": 4}}}

    assert pod_sets(an_app(conf, metadata={"labels": {"a": "b"}}, status=status)) == pod_sets(an_app(conf))


@pytest.mark.parametrize(
    ("app", "executors"),
    [
        (an_app(), 2),
        (an_app({"spark.executor.instances": "7", BOUNDS + "maxExecutors": "9"}), 7),
        (an_app({"spark.executor.instances": "7"}, metadata=INITIAL), 7),
        (an_app(DYNAMIC | {BOUNDS + "maxExecutors": "9"}), 9),
        (
            an_app(
                DYNAMIC | {BOUNDS + "minExecutors": "3", BOUNDS + "initialExecutors": "2"}, metadata=INITIAL
            ),
            3,
        ),
        (
            an_app(
                DYNAMIC | {BOUNDS + "initialExecutors": "4", BOUNDS + "maxExecutors": "9"}, metadata=INITIAL
            ),
            4,
        ),
        (
            an_app(
                DYNAMIC | {BOUNDS + "minExecutors": "3", "spark.executor.instances": "5"}, metadata=INITIAL
            ),
            5,
        ),
    ],
)
def test_how_many_executors_are_reserved(app, executors):
    assert counts(app) == {"driver": 1, "executor": executors}


@pytest.mark.parametrize(
    "app",
    [
        an_app({"spark.executor.instances": "0"}),
        an_app(DYNAMIC, metadata=INITIAL),
        an_app(DYNAMIC | {"spark.master": "spark://prod:7077"}),
        an_app({"spark.master": "local[*]"}),
        an_app({K8S + "driver.master": "local[10]"}),
        an_app(mainClass="org.apache.spark.deploy.history.HistoryServer"),
    ],
)
def test_without_executor_pods_only_the_driver_is_reserved(app):
    assert counts(app) == {"driver": 1}


@pytest.mark.parametrize("bound", [None, "2147483647"])
def test_unbounded_allocation_runs_but_cannot_be_queued(bound):
    app = an_app(DYNAMIC | {BOUNDS + "maxExecutors": bound})

    assert built(app).head.name == "pi-0-driver"
    with pytest.raises(
        SpecError, match=r"set spark\.dynamicAllocation\.maxExecutors, or .*reserve-executors=initial"
    ):
        pod_sets(app)


@pytest.mark.parametrize(
    ("value", "expected"), [(None, False), (" TRUE", True), ("false", False), ("maybe", False)]
)
def test_whether_allocation_is_dynamic(value, expected):
    assert dynamic_allocation(an_app({BOUNDS + "enabled": value})) is expected
