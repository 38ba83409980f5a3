"""Builders of valid manifests for Spark's API."""

from collections.abc import Mapping
from typing import Any

from moorage.model.commands import Json
from moorage.model.kueue import QUEUE_LABEL
from moorage.spark.api import API_VERSION


def application(
    name: str, conf: Mapping[str, str] = {}, *, queue: str = "", namespace: str = "default", **spec: Any
) -> Json:
    """Spark Pi. `queue` is a LocalQueue, and other keywords go into the spec as they are."""
    program = {
        "mainClass": "org.apache.spark.examples.SparkPi",
        "jars": "local:///opt/spark/examples/jars/spark-examples.jar",
    }
    return _resource("SparkApplication", name, namespace, queue, conf, program | spec)


def cluster(
    name: str,
    conf: Mapping[str, str] = {},
    *,
    workers: int | tuple[int, int, int] = 1,
    queue: str = "",
    namespace: str = "default",
    **spec: Any,
) -> Json:
    """`workers` is a fixed number, or the initial, least and greatest."""
    counts = workers if isinstance(workers, tuple) else (workers,) * 3
    config = dict(zip(("initWorkers", "minWorkers", "maxWorkers"), counts, strict=True))
    spec = {"clusterTolerations": {"instanceConfig": config}, **spec}
    return _resource("SparkCluster", name, namespace, queue, conf, spec)


def _resource(kind: str, name: str, namespace: str, queue: str, conf: Mapping[str, str], spec: Json) -> Json:
    common = {
        "runtimeVersions": {"sparkVersion": "4.3.0"},
        "sparkConf": {"spark.kubernetes.container.image": "apache/spark:{{SPARK_VERSION}}", **conf},
    }
    metadata = {"name": name, "namespace": namespace, "labels": {QUEUE_LABEL: queue} if queue else {}}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": common | spec}
