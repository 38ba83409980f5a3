"""The objects of a SparkApplication, as `spark-submit` would make them, from pure functions."""

from moorage.spark.driver.build import blueprint
from moorage.spark.driver.executors import dynamic_allocation
from moorage.spark.driver.identity import driver_name
from moorage.spark.driver.reservation import pod_sets
from moorage.spark.driver.templates import main_container

__all__ = ["blueprint", "driver_name", "dynamic_allocation", "main_container", "pod_sets"]
