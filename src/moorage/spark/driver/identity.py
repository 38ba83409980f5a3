"""An attempt's id, and the names and labels that follow from it."""

import re
from hashlib import sha256

from moorage.model.syntax import is_service_name
from moorage.spark import names
from moorage.spark.api import SparkApplication
from moorage.spark.blueprint import SpecError
from moorage.spark.driver.conf import K8S, Conf

APP_ID = "spark.app.id"
POD_NAME = K8S + "driver.pod.name"
SPARK_APP_NAME = "spark-app-name"

# With `-driver-svc` and some room to spare, an id must fit the 63 characters of a Service's name.
_MAX_ID = 46
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_SET_BY_SPARK = {
    names.DRIVER: (names.APP_ID, names.ROLE, names.VERSION, SPARK_APP_NAME),
    names.EXECUTOR: (names.APP_ID, names.ROLE, "spark-exec-id", "spark-exec-resourceprofile-id"),
}


def app_id(app: SparkApplication, attempt: int) -> str:
    if given := app.spec.spark_conf.get(APP_ID, "").strip():
        return given
    meta = app.metadata
    plain = f"{meta.name}-{attempt}"
    if len(plain) <= _MAX_ID:
        return plain
    number = int.from_bytes(sha256(f"{meta.namespace}/{meta.name}/{attempt}".encode()).digest())
    digits = ""
    while number:
        number, digit = divmod(number, 36)
        digits = _DIGITS[digit] + digits
    # No name may have a dash after a dot.
    return f"{plain[:9].removesuffix('.')}-{digits[:36]}"


def driver_name(app: SparkApplication, attempt: int) -> str:
    return app.spec.spark_conf.get(POD_NAME, "").strip() or f"{app_id(app, attempt)}-driver"


def service_name(identifier: str) -> str:
    """A pod's name may be longer than a Service's, have dots, or begin with a digit."""
    plain = f"{identifier}-driver-svc"
    if is_service_name(plain):
        return plain
    return f"spark-{sha256(identifier.encode()).hexdigest()[:16]}-driver-svc"


def name_label(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())[:63].strip("-")


def configured(conf: Conf, role: str, what: str, identifier: str) -> dict[str, str]:
    """Return a role's `label` or `annotation` settings, for the driver or for the first executor."""
    found = conf.under(f"{K8S}{role}.{what}.")
    for key in _SET_BY_SPARK[role] if what == "label" else ():
        if key in found:
            raise SpecError(f"{K8S}{role}.label.{key} cannot be set: Spark keeps that label for itself")
    executor = "1" if role == names.EXECUTOR else ""
    return {
        key: value.replace("{{APP_ID}}", identifier).replace("{{EXECUTOR_ID}}", executor)
        for key, value in found.items()
    }
