"""Sends new pods to the scheduler with their application and user, and keeps the user from changing."""

import msgspec

from moorage.model import identity
from moorage.model.admission import Request, Verdict
from moorage.model.commands import Json
from moorage.model.identity import ALLOW_PREEMPTION, APP_ID, PREFIX, QUEUE, USER_INFO
from moorage.model.objects import Metadata, OwnerReference
from moorage.model.paths import dig
from moorage.scheduler import stamps
from moorage.scheduler.admitting import users
from moorage.scheduler.admitting.surroundings import SCHEDULER_NAME, Scope, Surroundings
from moorage.scheduler.gangs.facts import read_stand_in

OWN_LABEL, OWN_VALUE = "app.kubernetes.io/name", "moorage"
_IGNORE = PREFIX + "ignore-application"
_BOUND_TO = "authentication.kubernetes.io/pod-uid"


def new_pod(around: Surroundings, request: Request, driver: Json | None = None) -> Verdict:
    """`driver` is the pod that `driver_of` named, if it could be read."""
    pod = request.object or {}
    meta, spec, scope = _metadata(pod), pod["spec"], _scope(around, request, pod)
    stated, inherited = meta.annotations.get(USER_INFO), _inherited(request, driver)
    checked = (scope.processed or not around.is_canary) and stated != inherited
    if checked and (refusal := users.forgery(around, request.user_info, stated)):
        return Verdict(refusal)
    if not scope.processed or is_exempt(around, request.namespace, meta, spec.get("schedulerName")):
        return Verdict()
    labels, annotations = dict(meta.labels), dict(meta.annotations)
    if spec.get("schedulerName") not in around.scheduler_names:
        spec = spec | {"schedulerName": SCHEDULER_NAME}
    if spec.get("nodeName") and not users.is_external(around, request.user_info):
        # A copy of a running pod. Its stamps would be believed, or the chart's policy would refuse it.
        annotations = {key: value for key, value in annotations.items() if key not in stamps.KEYS}
    if around.adds_users and not stated:
        annotations[USER_INFO] = inherited or users.user_info(request.user_info)
    if scope.labelled:
        labels = _identity_labels(around, request.namespace, meta) | labels
        if annotations.get(ALLOW_PREEMPTION) not in ("true", "false"):
            allowed = around.allows_preemption(spec.get("priorityClassName", ""))
            annotations[ALLOW_PREEMPTION] = "true" if allowed else "false"
    else:
        annotations[_IGNORE] = "true"
    added = {name: found for name, found in (("labels", labels), ("annotations", annotations)) if found}
    changed = pod | {"metadata": pod["metadata"] | added, "spec": spec}
    return Verdict(changed=changed, warnings=tuple(identity.doubts(meta)))


def edited_pod(around: Surroundings, request: Request) -> Verdict:
    old, new = (
        dig(each, "metadata", "annotations", USER_INFO) for each in (request.old_object, request.object)
    )
    if (old or "") != (new or "") and _scope(around, request, request.object).processed:
        return Verdict(f"a pod's {USER_INFO} cannot be added, changed or removed")
    return Verdict()


def driver_of(around: Surroundings, request: Request) -> OwnerReference | None:
    """Name the Spark driver that seems to be creating this pod, whose user it would then inherit."""
    by_account = request.user_info.username.startswith(f"{users.SERVICE_ACCOUNT}{request.namespace}:")
    is_executor = dig(request.object, "metadata", "labels", "spark-role") == "executor"
    if not (by_account and is_executor) or around.settings.bypass_auth:
        return None
    return next((each for each in _metadata(request.object).owner_references if each.kind == "Pod"), None)


def is_exempt(around: Surroundings, namespace: str, meta: Metadata, scheduler: object) -> bool:
    """A scheduler cannot place its own pods, and a signal pod belongs to no application.

    Anyone can set a label, so none spares a pod that a queue will pay for. It could then name any user.
    """
    own = namespace == around.namespace and meta.labels.get(OWN_LABEL) == OWN_VALUE
    yunikorns = meta.labels.get("app") == "yunikorn" and scheduler not in around.scheduler_names
    stand_in = read_stand_in(meta)
    return own or yunikorns or (stand_in is not None and stand_in.signal)


def _metadata(pod: Json | None) -> Metadata:
    return msgspec.convert(dig(pod, "metadata"), Metadata)


def _scope(around: Surroundings, request: Request, pod: Json | None) -> Scope:
    return around.scope(request.namespace, [dig(pod, "spec", "schedulerName")])


def _inherited(request: Request, driver: Json | None) -> str | None:
    """Many drivers may share an account, so a token that is bound to a pod must be bound to this one."""
    if driver is None:
        return None
    meta, requester = _metadata(driver), request.user_info
    account = driver["spec"].get("serviceAccountName") or "default"
    if (
        requester.username == f"{users.SERVICE_ACCOUNT}{request.namespace}:{account}"
        and meta.uid in requester.extra.get(_BOUND_TO, (meta.uid,))
        and any(each.uid == meta.uid for each in _metadata(request.object).owner_references)
    ):
        return meta.annotations.get(USER_INFO)
    return None


def _identity_labels(around: Surroundings, namespace: str, meta: Metadata) -> dict[str, str]:
    """The pod's own labels win over these, since its owner's selector may depend on them."""
    app_id = meta.labels.get(APP_ID, "")
    if not identity.stated_app_id(meta):
        app_id = identity.app_id_label(namespace, unique=around.settings.unique_app_ids)
    wanted = {APP_ID: app_id, "applicationId": app_id, "queue": meta.labels.get(QUEUE, "")}
    return {key: value for key, value in wanted.items() if value}
