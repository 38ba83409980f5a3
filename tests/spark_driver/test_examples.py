import msgspec
import yaml

from moorage.model.kueue import WORKLOAD
from moorage.spark.api import SparkApplication
from moorage.spark.driver import pod_sets
from tests.fixtures import kueue_crds
from tests.spark_driver.apps import an_app, built


def examples(data):
    for file in sorted((data / "spark-examples").glob("*.yaml")):
        for manifest in yaml.safe_load_all(file.read_text()):
            if manifest and manifest["kind"] == "SparkApplication":
                manifest["metadata"]["namespace"] = "default"
                yield file.stem, msgspec.convert(manifest, SparkApplication)


def test_every_upstream_example_builds(data):
    warnings = {name: built(app).warnings for name, app in examples(data)}

    assert len(warnings) > 30
    # It asks for claims on demand, and gives no storage class.
    assert [name for name in warnings if warnings[name]] == ["pi-java25-with-executor-pvc-resize-plugin"]


def test_upstreams_workload_schema_takes_the_pod_sets(data, kube):
    twice = {
        "name": "main",
        "env": [{"name": "A"}] * 2,
        "ports": [{"containerPort": 1}, {"containerPort": 1, "protocol": "TCP"}],
        "resources": {"limits": {"cpu": 1.5}},
    }
    spec = {
        "containers": [twice],
        "imagePullSecrets": [{"name": "a"}] * 2,
        "hostAliases": [{"ip": "127.0.0.1"}] * 2,
    }
    lax = an_app(driver={"metadata": {"labels": {"a": "b"}}, "spec": spec})

    with kueue_crds(kube, data):
        for name, app in (*examples(data), ("lax", lax)):
            wanted = msgspec.to_builtins(pod_sets(app))
            workload = {"apiVersion": WORKLOAD.api_version, "kind": "Workload", "metadata": {"name": name}}
            path = WORKLOAD.path("default") + "?dryRun=All&fieldValidation=Strict"

            stored = kube.request("POST", path, workload | {"spec": {"podSets": wanted}})

            assert [each["name"] for each in stored["spec"]["podSets"]] == [each["name"] for each in wanted]
