"""What a pod says about its application, queue and user, in YuniKorn's labels and annotations."""

import json
from functools import lru_cache

from msgspec import Struct

from moorage.model.objects import Metadata

PREFIX = "yunikorn.apache.org/"
APP_ID = PREFIX + "app-id"
QUEUE = PREFIX + "queue"
USER_INFO = PREFIX + "user.info"
USER_NAME = PREFIX + "username"
ALLOW_PREEMPTION = PREFIX + "allow-preemption"

NOBODY = "nobody"
_UNIQUE = "-uniqueautogen"
_MAX_GENERATED = 63


class Submission(Struct, frozen=True, gc=False, cache_hash=True):
    """Everything about a pod that placement rules and ACLs may look at."""

    namespace: str
    queue: str
    user: str
    # As the pod gave them.
    stated_groups: tuple[str, ...]

    @property
    def groups(self) -> tuple[str, ...]:
        return self.stated_groups or (self.user,)


def stated_app_id(meta: Metadata) -> str:
    """Return the id the pod asks for, or an empty string."""
    app_id = next(filter(None, _app_ids(meta)), "")
    return f"{app_id.removesuffix(_UNIQUE)}-{meta.uid}" if app_id.endswith(_UNIQUE) else app_id


def generated_app_id(namespace: str, uid: str, *, unique: bool) -> str:
    return (f"{namespace[:26]}-{uid}" if unique else f"yunikorn-{namespace}-autogen")[:_MAX_GENERATED]


def app_id_label(namespace: str, *, unique: bool) -> str:
    """Return the generated id of a pod that has no UID yet, or nothing if it is too long for a label."""
    label = f"{namespace[:26]}{_UNIQUE}" if unique else f"yunikorn-{namespace}-autogen"
    return label if len(label) <= _MAX_GENERATED else ""


def read_submission(meta: Metadata) -> Submission:
    queue = next(filter(None, _queues(meta)), "")
    return _submission(meta.namespace, queue, meta.annotations.get(USER_INFO), meta.labels.get(USER_NAME))


def doubts(meta: Metadata) -> list[str]:
    """Say where the pod's metadata may not do what its author meant."""
    found = []
    # Spark puts its own id on every pod, so that one differing is no conflict.
    for what, values in (("application ids", _app_ids(meta)[:-1]), ("queues", _queues(meta))):
        if len({*filter(None, values)}) > 1:
            given = list(dict.fromkeys(filter(None, values)))
            found.append(f"The pod names conflicting {what} {given}; {given[0]!r} is used")
    info = meta.annotations.get(USER_INFO)
    if info and read_user_info(info) is None:
        found.append(f'{USER_INFO} is not like {{"user": "sue", "groups": ["dev"]}}; the user is {NOBODY}')
    return found


def _app_ids(meta: Metadata) -> tuple[str | None, ...]:
    label = meta.labels.get
    return label(APP_ID), meta.annotations.get(APP_ID), label("applicationId"), label("spark-app-selector")


def _queues(meta: Metadata) -> tuple[str | None, ...]:
    return meta.labels.get(QUEUE), meta.annotations.get(QUEUE), meta.labels.get("queue")


@lru_cache(maxsize=16384)
def _submission(namespace: str, queue: str, info: str | None, user_label: str | None) -> Submission:
    user, groups = (read_user_info(info) or (NOBODY, ())) if info else (user_label or NOBODY, ())
    return Submission(namespace, queue, user, groups)


@lru_cache(maxsize=4096)
def read_user_info(text: str) -> tuple[str, tuple[str, ...]] | None:
    try:
        fields = {key.lower(): value for key, value in json.loads(text).items()}
        user, groups = fields.get("user"), fields.get("groups") or []
        if not isinstance(user, str) or not isinstance(groups, list):
            return None
        # Joining refuses what is not text, and encoding a lone surrogate, which no write could carry.
        "".join([user, *groups]).encode()
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    return (user, tuple(groups)) if user else None
