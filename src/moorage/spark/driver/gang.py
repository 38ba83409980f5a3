"""Task groups for a driver and its initial executors, so that no driver starts without room for them."""

import json

from moorage.model.commands import Json
from moorage.model.identity import PREFIX
from moorage.model.kueue import PodTemplate
from moorage.model.quantity import format_amount, parse_resources
from moorage.model.request import Amounts
from moorage.model.templates import read_template, template_request
from moorage.spark import names
from moorage.spark.blueprint import SpecError
from moorage.spark.driver.application import Application
from moorage.spark.driver.checks import shown
from moorage.spark.driver.conf import K8S
from moorage.spark.driver.templates import scheduler_name

_TASK_GROUPS = PREFIX + "task-groups"
_GROUP_NAME = PREFIX + "task-group-name"
_PARAMETERS = PREFIX + "schedulingPolicyParameters"
_APP_ID = PREFIX + "app-id"

_SCHEDULERS = ("yunikorn", "moorage")
_PLACEMENT = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
_MAX_MEMBERS = 5000
_LEAST_TIMEOUT_SECONDS, _NO_TIMEOUT_SECONDS = 900, 86_400


def add_gang(
    app: Application, driver: PodTemplate, executor: PodTemplate, scheduler_names: tuple[str, ...]
) -> None:
    """Both pods are as the scheduler will see them. Annotates `driver`, and the executors by a setting."""
    conf = app.conf
    wanted = app.resource.metadata.annotations.get(names.GANG, "true")
    if wanted not in ("true", "false"):
        raise SpecError(f"the annotation {names.GANG} is {shown(wanted)}, but must be true or false")
    pods = {names.DRIVER: driver, names.EXECUTOR: executor}
    ours = [scheduler_name(conf, role, pod) in _SCHEDULERS + scheduler_names for role, pod in pods.items()]
    if not any(ours):
        return
    if declared := _annotation(driver, _TASK_GROUPS) or _annotation(executor, _TASK_GROUPS):
        for role, pod in pods.items():
            _compare(app, role, pod, declared)
        return
    if wanted == "false" or not app.counts.initial:
        return
    if not all(ours):
        conf.warn("No gang is declared, because the driver and the executors have different schedulers")
        return
    if _application(driver) != _application(executor) or _application(driver).endswith("-uniqueautogen"):
        conf.warn(f"No gang is declared, because the driver and the executors differ in {_APP_ID}")
        return

    executors = min(app.counts.initial, _MAX_MEMBERS - 1)
    if executors < app.counts.initial:
        conf.warn(
            f"The gang holds room for {executors} of {app.counts.initial} executors, which is its limit"
        )
    for role, pod in pods.items():
        if _annotation(pod, _GROUP_NAME) not in ("", f"spark-{role}"):
            conf.warn(
                f"The {role}'s {_GROUP_NAME} is replaced by spark-{role}, because {_TASK_GROUPS} is not set"
            )
    groups = [_group(names.DRIVER, driver, 1), _group(names.EXECUTOR, executor, executors)]
    annotations = driver["metadata"].setdefault("annotations", {})
    annotations[_TASK_GROUPS] = json.dumps(groups, separators=(",", ":"), sort_keys=True)
    annotations[_GROUP_NAME] = f"spark-{names.DRIVER}"
    # The scheduler reads the parameters beside the task groups.
    annotations.setdefault(_PARAMETERS, _annotation(executor, _PARAMETERS) or _parameters(app))
    conf.values[f"{K8S}executor.annotation.{_GROUP_NAME}"] = f"spark-{names.EXECUTOR}"


def _annotation(pod: PodTemplate, key: str) -> str:
    value: str = pod["metadata"].get("annotations", {}).get(key, "")
    return value


def _application(pod: PodTemplate) -> str:
    """Return the id of the pod's application, by the scheduler's precedence."""
    labels: dict[str, str] = pod["metadata"]["labels"]
    return (
        labels.get(_APP_ID)
        or _annotation(pod, _APP_ID)
        or labels.get("applicationId")
        or labels[names.APP_ID]
    )


def _request(pod: PodTemplate) -> Amounts:
    amounts = template_request(read_template(pod), {}, lambda _: {})
    return {name: amount for name, amount in amounts.items() if name != "pods"}


def _group(role: str, pod: PodTemplate, members: int) -> Json:
    resources = {name: format_amount(name, amount) for name, amount in _request(pod).items()}
    placement = {field: pod["spec"][field] for field in _PLACEMENT if pod["spec"].get(field)}
    return {
        "name": f"spark-{role}",
        "minMember": members,
        "minResource": resources,
        **placement,
        **_labels(role, pod),
    }


def _labels(role: str, pod: PodTemplate) -> Json:
    """Return those that its own affinity and spread name, so that its holds bear on each other as it would.

    Signal pods get them too, and with Spark's id or the operator's labels they would pass for executors.
    """
    rules = json.dumps([pod["spec"].get("affinity"), pod["spec"].get("topologySpreadConstraints")])
    labels = {
        key: value
        for key, value in (pod["metadata"]["labels"] | {names.ROLE: role}).items()
        if json.dumps(key) in rules and key != names.APP_ID and not key.startswith("spark.operator/")
    }
    return {"labels": labels} if labels else {}


def _parameters(app: Application) -> str:
    """A Soft gang that timed out would let its driver start alone. The operator's timeout strikes first."""
    millis = app.resource.spec.application_tolerations.application_timeout_config.driver_start_timeout_millis
    seconds = max(_LEAST_TIMEOUT_SECONDS, -(-millis // 1000)) if millis > 0 else _NO_TIMEOUT_SECONDS
    return f"gangSchedulingStyle=Hard placeholderTimeoutInSeconds={seconds}"


def _compare(app: Application, role: str, pod: PodTemplate, declared: str) -> None:
    name = _annotation(pod, _GROUP_NAME)
    try:
        group = next(each for each in json.loads(declared) if each["name"] == name)
        room = parse_resources({key: str(amount) for key, amount in group["minResource"].items()})
    except (ValueError, TypeError, LookupError, AttributeError, StopIteration, RecursionError):
        # The scheduler says what is wrong with task groups, on the pod.
        return
    short = [
        f"{resource} {format_amount(resource, amount)}, not {format_amount(resource, room.get(resource, 0))}"
        for resource, amount in sorted(_request(pod).items())
        if amount > room.get(resource, 0)
    ]
    if short:
        app.conf.warn(f"Task group {shown(name)} is too small: the {role} requests {'; '.join(short)}")
