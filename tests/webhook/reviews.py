"""Manifests, and the scheduler's admission rules on plain values."""

import json
from copy import deepcopy

import msgspec

from moorage.lab import manifests
from moorage.model.admission import Request, Requester, Type
from moorage.model.events import Upserted
from moorage.model.identity import USER_INFO
from moorage.scheduler.admitting.surroundings import Surroundings

BOB = '{"user": "bob", "groups": ["ops"]}'
SUE = Requester("sue", ("dev", "system:authenticated"))
OWN = "moorage"


def workload(kind="Deployment", api_version="apps/v1", user="", namespace="default", **options):
    labels = {"app": "web"}
    pod = manifests.pod(
        "", namespace="", labels=labels, annotations={USER_INFO: user} if user else {}, **options
    )
    spec = {"template": {"metadata": pod["metadata"], "spec": pod["spec"]}}
    if api_version != "batch/v1":
        pod["spec"]["restartPolicy"] = "Always"
        spec["selector"] = labels if api_version == "v1" else {"matchLabels": labels}
    if kind == "CronJob":
        spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "web", "namespace": namespace},
        "spec": spec,
    }


def template_of(obj):
    return obj["spec"].get("jobTemplate", obj)["spec"]["template"]


def user_of(obj):
    return json.loads(obj["metadata"].get("annotations", {}).get(USER_INFO, "null"))


def surroundings(*objects, names=(), **settings):
    """Settings go by the last part of their keys."""
    around = Surroundings(OWN, names)
    section = {
        key: "filtering" if "Namespaces" in key or "AppId" in key else "accessControl" for key in settings
    }
    data = {f"admissionController.{section[key]}.{key}": value for key, value in settings.items()}
    for each in (manifests.config_map("yunikorn-defaults", data), *objects):
        watch = next(it for it in around.watches if it.kind.name == each["kind"])
        around.observe(Upserted(watch, msgspec.convert(each, watch.kind.struct)), 0)
    return around


def ask(rule, new, old=None, by=SUE):
    before, namespace = deepcopy(new), new["metadata"].get("namespace", "default")
    operation = "UPDATE" if old else "CREATE"
    verdict = rule(
        Request("1", Type(kind=new["kind"]), operation, namespace, user_info=by, object=new, old_object=old)
    )
    assert new == before, "the patch is worked out from the original"
    return verdict
