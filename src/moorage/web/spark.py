"""The Spark operator's metrics."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.spark.controller import Operator


class SparkMetrics(Collector):
    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def collect(self) -> Iterator[Metric]:
        meaning = "SparkApplications and SparkClusters in each state."
        family = GaugeMetricFamily("moorage_spark_resources", meaning, labels=("kind", "state"))
        for labels, count in sorted(self._operator.census().items()):
            family.add_metric(labels, count)
        yield family
