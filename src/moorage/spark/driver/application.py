"""A SparkApplication, read once: its settings with the operator's defaults, its program and its roles."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from msgspec import Struct

from moorage.model.identity import USER_INFO
from moorage.spark import names
from moorage.spark.api import SparkApplication
from moorage.spark.blueprint import SpecError
from moorage.spark.driver import executors, identity
from moorage.spark.driver.checks import label_value, object_name
from moorage.spark.driver.conf import K8S, Conf
from moorage.spark.driver.program import Program, read_program
from moorage.spark.driver.refusals import excluded_steps, screen
from moorage.spark.driver.sizing import OVERHEAD_FACTOR, default_factor
from moorage.spark.driver.templates import Role, read_role
from moorage.spark.settings import Settings

_ON_BY_DEFAULT = (
    "spark.authenticate",
    "spark.io.encryption.enabled",
    K8S + "driver.annotateExitException",
    K8S + "executor.useDriverPodIP",
)
_IMAGES = tuple(f"{K8S}{role}container.image" for role in ("", "driver.", "executor."))


class Application(Struct, frozen=True):
    resource: SparkApplication
    attempt: int
    id: str
    pod_name: str
    conf: Conf
    program: Program
    driver: Role
    executor: Role
    counts: executors.Counts
    excluded: frozenset[str]


def read(app: SparkApplication, attempt: int, settings: Settings) -> Application:
    conf = Conf(app.spec.spark_conf)
    screen(app.spec, conf)
    label_value(app.metadata.name, "metadata.name, which labels the pods,")
    label_value(app.spec.runtime_versions.spark_version, "spec.runtimeVersions.sparkVersion")
    identifier = object_name(identity.app_id(app, attempt), identity.APP_ID)
    label_value(identifier, identity.APP_ID)
    pod_name = object_name(identity.driver_name(app, attempt), identity.POD_NAME)
    program = read_program(app.spec, conf)

    _add_defaults(app, conf, program)
    conf.values |= {identity.APP_ID: identifier, identity.POD_NAME: pod_name}
    conf.values["spark.app.submitTime"] = str(_submit_millis(app))
    conf.force("spark.app.name", app.metadata.name, "an application has the name of its resource")
    conf.force(K8S + "namespace", app.metadata.namespace, "an application stays in its resource's namespace")
    conf.force("spark.submit.deployMode", "cluster", "the driver runs in a pod")
    conf.force(K8S + "submitInDriver", "true", "the driver runs in a pod")
    conf.force(K8S + "resource.type", program.language, "it follows from the main resource")
    for owner in ("driver", "driver.service", "executor"):
        for label, value in ((names.OPERATOR, settings.operator_name), (names.APP_NAME, app.metadata.name)):
            conf.force(f"{K8S}{owner}.label.{label}", value, "the operator finds its objects by this label")

    driver, executor = (
        read_role(app, conf, role, program.language) for role in (names.DRIVER, names.EXECUTOR)
    )
    if user := app.metadata.annotations.get(USER_INFO):
        _charge_to(user, conf, executor)
    counts, excluded = executors.count(app, conf), excluded_steps(conf)
    return Application(app, attempt, identifier, pod_name, conf, program, driver, executor, counts, excluded)


@contextmanager
def bounded_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise SpecError(
            "a pod template, Service, Ingress or route in the spec is nested too deeply"
        ) from None


def _charge_to(user: str, conf: Conf, executor: Role) -> None:
    """Executors that name no user are left so: the webhook gives them their driver's."""
    reason = f"the pods are charged to the resource's {USER_INFO}"
    driver_key, executor_key = (
        f"{K8S}{role}.annotation.{USER_INFO}" for role in (names.DRIVER, names.EXECUTOR)
    )
    conf.force(driver_key, user, reason)
    if executor_key in conf.values or USER_INFO in executor.sized["metadata"].get("annotations", {}):
        conf.force(executor_key, user, reason)


def _add_defaults(app: SparkApplication, conf: Conf, program: Program) -> None:
    values = conf.values
    for key in _IMAGES:
        if key in values:
            values[key] = values[key].replace("{{SPARK_VERSION}}", app.spec.runtime_versions.spark_version)
    # Only the scheme matters: a driver in a pod finds the API server by its own means.
    scheme = values.get("spark.master.url.prefix", "k8s://")
    values.setdefault("spark.master", f"{scheme}https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT")
    for key in _ON_BY_DEFAULT:
        values.setdefault(key, "true")
    # Without it the driver would size the executors of a Python or R program as a JVM's.
    values.setdefault(OVERHEAD_FACTOR, str(default_factor(program.language)))
    restarts = app.spec.application_tolerations.restart_config.restart_policy != "Never"
    if not restarts and not executors.dynamic_allocation(app):
        values.setdefault(K8S + "executor.deleteOnTermination", "false")


def _submit_millis(app: SparkApplication) -> int:
    state = app.status.current_state
    try:
        moment: datetime | None = datetime.fromisoformat(state.last_transition_time if state else "")
    except ValueError:
        moment = app.metadata.creation_timestamp
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000) if moment else 0
