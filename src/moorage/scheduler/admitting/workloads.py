"""Writes the submitter onto objects whose pods a controller creates, and guards what is written there."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from moorage.model.admission import Request, Verdict
from moorage.model.identity import USER_INFO, stated_app_id
from moorage.model.objects import Metadata
from moorage.model.paths import Path, dig, with_value
from moorage.scheduler.admitting import users
from moorage.scheduler.admitting.pods import is_exempt
from moorage.scheduler.admitting.surroundings import Scope, Surroundings
from moorage.scheduler.config.findings import shown

_INSTANTIATE = "cronjob.kubernetes.io/instantiate"


class Carrier(NamedTuple):
    """Where one kind of object says whose its pods are."""

    # The metadata that bears `user.info`.
    metadata: Path
    # Where it may name its pods' scheduler.
    schedulers: tuple[Path, ...]
    # Where else a `user.info` would reach its pods.
    others: tuple[Path, ...] = ()

    @property
    def home(self) -> Path:
        return (*self.metadata, "annotations", USER_INFO)

    @property
    def is_template(self) -> bool:
        return len(self.metadata) > 1


def template_at(*path: str) -> Carrier:
    return Carrier((*path, "metadata"), ((*path, "spec", "schedulerName"),))


def review(around: Surroundings, carrier: Carrier, request: Request) -> Verdict:
    obj, old, requester = request.object, request.old_object, request.user_info
    scope = around.scope(request.namespace, [_at(obj, path) for path in carrier.schedulers])
    # Moorage's own operator is trusted in every namespace, so what it is given is checked in every one.
    checked = scope.processed or not (carrier.is_template or around.is_canary)
    # A Deployment knows its ReplicaSets by their templates, and would make them again for ever.
    copied = request.kind.kind == "ReplicaSet" and users.is_controller(around, requester)
    if not checked or copied or around.settings.bypass_auth:
        return Verdict()
    before = _at(old, carrier.home)
    stated = dict(_statements(carrier, obj))
    for path, value in stated.items():
        if value not in (before, _at(old, path)) and (refusal := users.forgery(around, requester, value)):
            if old is None and around.adds_users and _is_run_by_hand(around, request):
                warning = f"This run is charged to {shown(requester.username)}, not to the CronJob's user"
                return Verdict(changed=with_value(obj, path, users.user_info(requester)), warnings=(warning,))
            return Verdict(f"{'.'.join(map(str, path[:-1]))}: {refusal}")
    if carrier.home in stated:
        return Verdict()
    if old is None and _is_given_a_user(around, carrier, request, scope):
        user = next(iter(stated.values()), users.user_info(requester))
    else:
        # A replacement from the manifest leaves it out. Adding a new one would restart the pods.
        user = before
    return Verdict(changed=with_value(obj, carrier.home, user)) if user else Verdict()


def _is_run_by_hand(around: Surroundings, request: Request) -> bool:
    """`kubectl create job --from` and its like copy a CronJob's template, and cannot leave its user out."""
    meta = msgspec.convert(dig(request.object, "metadata"), Metadata)
    copied = _INSTANTIATE in meta.annotations or any(each.kind == "CronJob" for each in meta.owner_references)
    return request.kind.kind == "Job" and copied and not users.is_controller(around, request.user_info)


def _is_given_a_user(around: Surroundings, carrier: Carrier, request: Request, scope: Scope) -> bool:
    if not (scope.processed and around.adds_users):
        return False
    if not carrier.is_template:
        return True
    meta = msgspec.convert(dig(request.object, *carrier.metadata, default={}), Metadata)
    has_template = dig(request.object, *carrier.metadata[:-1]) is not None
    scheduler = _at(request.object, carrier.schedulers[0])
    wanted = has_template and (scope.labelled or bool(stated_app_id(meta)))
    return wanted and not is_exempt(around, request.namespace, meta, scheduler)


def _statements(carrier: Carrier, obj: Any) -> Iterator[tuple[Path, Any]]:
    for path in (carrier.home, *carrier.others):
        if value := _at(obj, path):
            yield path, value


def _at(obj: Any, path: Path) -> Any:
    """A custom resource is held to its schema only after the webhook has seen it."""
    with suppress(AttributeError):
        return dig(obj, *path)
    return None
