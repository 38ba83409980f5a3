"""The driver's pod, but for its volumes."""

from moorage.model.commands import Json
from moorage.spark import names
from moorage.spark.blueprint import SpecError
from moorage.spark.driver import executors, identity
from moorage.spark.driver.application import Application
from moorage.spark.driver.checks import check_distinct, check_metadata, object_name, short_name, shown
from moorage.spark.driver.conf import K8S, Conf
from moorage.spark.driver.draft import Draft
from moorage.spark.driver.program import arguments, interpreters
from moorage.spark.driver.services import container_ports
from moorage.spark.driver.templates import scheduler_name

# The user of Spark's images. `spark-submit` gives the name of whoever runs it.
_USER = "spark"
_IMAGE = K8S + "container.image"


def spark_labels(app: Application) -> dict[str, str]:
    """Return the driver's labels that do not come from its template."""
    return identity.configured(app.conf, names.DRIVER, "label", app.id) | {
        names.VERSION: app.resource.spec.runtime_versions.spark_version,
        names.APP_ID: app.id,
        identity.SPARK_APP_NAME: identity.name_label(app.resource.metadata.name),
        names.ROLE: names.DRIVER,
    }


def begin(app: Application, labels: dict[str, str]) -> Draft:
    conf, draft = app.conf, Draft(app.driver.sized)
    metadata, spec, container = draft.pod["metadata"], draft.spec, draft.container
    metadata["labels"] = metadata.get("labels", {}) | labels
    if annotations := identity.configured(conf, names.DRIVER, "annotation", app.id):
        metadata["annotations"] = metadata.get("annotations", {}) | annotations

    image = conf.text(K8S + "driver.container.image") or conf.text(_IMAGE)
    if not image:
        raise SpecError(f"{_IMAGE} is missing from sparkConf; Spark does not take the image from a template")
    has_image = conf.values.get(K8S + "executor.container.image") or conf.values.get(_IMAGE)
    if not has_image and executors.are_pods(app.resource, conf):
        conf.warn(f"The executors have no image: set {_IMAGE}")
    policy = conf.choice(_IMAGE + ".pullPolicy", ("IfNotPresent", "Always", "Never"))
    _overwrite(container, "image", image, conf, f"Spark takes it from {_IMAGE}")
    _overwrite(container, "imagePullPolicy", policy, conf, f"Spark takes it from {_IMAGE}.pullPolicy")
    _overwrite(spec, "restartPolicy", "Never", conf, "restarts follow spec.applicationTolerations")
    if secrets := conf.items(_IMAGE + ".pullSecrets"):
        spec.setdefault("imagePullSecrets", []).extend({"name": name} for name in secrets)
    if scheduler := scheduler_name(conf, names.DRIVER, draft.pod):
        spec["schedulerName"] = object_name(scheduler, "the driver's scheduler name")

    draft.extend("ports", container_ports(conf))
    draft.set_env({"SPARK_USER": app.resource.spec.proxy_user or _USER, "SPARK_APPLICATION_ID": app.id})
    draft.set_env(conf.under(K8S + "driverEnv."))
    address = {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}
    draft.extend("env", [{"name": "SPARK_DRIVER_BIND_ADDRESS", "valueFrom": address}])
    _limit_privileges(draft, conf)
    return draft


def add_command(app: Application, draft: Draft) -> None:
    draft.extend("args", arguments(app.resource.spec, app.program))
    draft.set_env(interpreters(app.conf, app.program))


def check_pod(pod: Json) -> None:
    """Catch where the template and the settings collide, which neither shows alone."""
    check_metadata(pod["metadata"], "the driver")
    volumes = [volume["name"] for volume in pod["spec"]["volumes"]]
    for name in volumes:
        short_name(name, "the name of a volume of the driver")
    check_distinct(volumes, "in the driver's pod, the volume name")
    container = pod["spec"]["containers"][-1]
    check_distinct((each["mountPath"] for each in container["volumeMounts"]), "the driver's mount path")
    ports = container.get("ports", ())
    check_distinct((each["name"] for each in ports if each.get("name")), "the driver's port name")
    for name in (each["name"] for each in container["env"]):
        if not name or "=" in name or not (name.isascii() and name.isprintable()):
            raise SpecError(f"{shown(name)} cannot name an environment variable of the driver")


def _overwrite(holder: Json, field: str, value: str, conf: Conf, reason: str) -> None:
    if (holder.get(field) or value) != value:
        conf.warn(f"{field} in the driver's template is replaced by {shown(value)}: {reason}")
    holder[field] = value


def _limit_privileges(draft: Draft, conf: Conf) -> None:
    field = "allowPrivilegeEscalation"
    for key in (f"{K8S}securityContext.{field}", f"{K8S}driver.securityContext.{field}"):
        if key in conf.values:
            draft.container.setdefault("securityContext", {})[field] = conf.flag(key)
    for container in (*draft.spec.get("initContainers", ()), *draft.spec["containers"]):
        context = container.setdefault("securityContext", {})
        # The API server refuses `false` beside either of these.
        if not context.get("privileged") and "CAP_SYS_ADMIN" not in context.get("capabilities", {}).get(
            "add", ()
        ):
            context.setdefault(field, False)
