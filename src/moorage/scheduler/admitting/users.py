"""Who may say whose a pod is."""

import json

from moorage.model.admission import Requester
from moorage.model.identity import USER_INFO, read_user_info
from moorage.scheduler.admitting.surroundings import Surroundings
from moorage.scheduler.config.filters import matches_any
from moorage.scheduler.config.findings import shown

SERVICE_ACCOUNT = "system:serviceaccount:"


def user_info(requester: Requester) -> str:
    return json.dumps({"user": requester.username, "groups": requester.groups}, separators=(",", ":"))


def is_controller(around: Surroundings, requester: Requester) -> bool:
    spark = f"{SERVICE_ACCOUNT}{around.namespace}:moorage-spark"
    name = requester.username
    return name in filter(None, (spark, around.own_user)) or matches_any(around.settings.system_users, name)


def is_external(around: Surroundings, requester: Requester) -> bool:
    settings = around.settings
    return matches_any(settings.external_users, requester.username) or any(
        matches_any(settings.external_groups, group) for group in requester.groups
    )


def forgery(around: Surroundings, requester: Requester, stated: object) -> str:
    """Say why the requester may not state this `user.info`, if so. Anyone may state the truth."""
    settings = around.settings
    if settings.bypass_auth or not stated:
        return ""
    read = read_user_info(stated) if isinstance(stated, str) else None
    if read is None:
        return f'{USER_INFO} must be like {{"user": "sue", "groups": ["dev"]}}'
    truthful = (read[0], set(read[1])) == (requester.username, set(requester.groups))
    if (
        truthful
        or is_external(around, requester)
        or (settings.trust_controllers and is_controller(around, requester))
    ):
        return ""
    return (
        f"{shown(requester.username)} may not set {USER_INFO}: leave it out, or have this user "
        "or one of its groups listed in admissionController.accessControl.externalUsers or externalGroups"
    )
