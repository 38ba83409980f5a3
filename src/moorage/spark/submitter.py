"""Whom a resource's pods are charged to: the `user.info` that the webhook wrote on it."""

from moorage.model.commands import Json
from moorage.model.identity import APP_ID, USER_INFO, stated_app_id
from moorage.model.objects import Metadata
from moorage.model.paths import Path, with_value
from moorage.spark import names
from moorage.spark.api import SparkCluster
from moorage.spark.driver.conf import K8S

_ROLES = (names.DRIVER, names.EXECUTOR)
_TEMPLATES: tuple[Path, ...] = (
    *(("spec", f"{role}Spec", "podTemplateSpec") for role in _ROLES),
    *(("spec", f"{role}Spec", "statefulSetSpec", "template") for role in (names.MASTER, names.WORKER)),
)


def user_setting(role: str) -> str:
    return f"{K8S}{role}.annotation.{USER_INFO}"


# Every place in a spec from which a user, or a scheduler's name, reaches a pod. The first that is set wins.
USER_PLACES: tuple[Path, ...] = (
    ("spec", "sparkConf", user_setting(names.DRIVER)),
    *((*each, "metadata", "annotations", USER_INFO) for each in _TEMPLATES),
    ("spec", "sparkConf", user_setting(names.EXECUTOR)),
)
SCHEDULER_PLACES: tuple[Path, ...] = (
    *(("spec", "sparkConf", f"{K8S}{role}scheduler.name") for role in ("", "driver.", "executor.")),
    *((*each, "spec", "schedulerName") for each in _TEMPLATES),
)


def with_submitter(template: Json, cluster: SparkCluster) -> Json:
    """An application has one user, so the cluster must not share its namespace's with other people's pods."""
    user = cluster.metadata.annotations.get(USER_INFO)
    if not user:
        return template
    given = template["metadata"]
    added = {USER_INFO: user}
    if not stated_app_id(Metadata(labels=given["labels"], annotations=given.get("annotations") or {})):
        added[APP_ID] = f"spark-cluster-{cluster.metadata.name}"
    charged: Json = with_value(
        template, ("metadata", "annotations"), (given.get("annotations") or {}) | added
    )
    return charged
