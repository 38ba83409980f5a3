"""What a pod's metadata says about gangs."""

from msgspec import Struct

from moorage.model.identity import PREFIX, stated_app_id
from moorage.model.objects import Metadata
from moorage.scheduler.gangs.record import RECORD, Record, read_record
from moorage.scheduler.gangs.spec import PARAMETERS, TASK_GROUP_NAME, TASK_GROUPS, GangSpec, read_spec

SIGNAL_LABEL = "moorage.io/signal"
SIGNAL_PREFIX = "moorage-signal-"
_PLACEHOLDER_ANNOTATIONS = (f"internal.{PREFIX}placeholder", f"{PREFIX}placeholder")


class GangFacts(Struct, frozen=True, gc=False):
    spec: GangSpec | None
    group: str
    record: Record | None


class StandIn(Struct, frozen=True, gc=False):
    """One of our signal pods, or else a placeholder that YuniKorn left."""

    signal: bool
    # Of a placeholder.
    app: str = ""
    group: str = ""
    # A signal pod that has ended.
    spent: bool = False


def read_gang(meta: Metadata) -> GangFacts | None:
    get = meta.annotations.get
    groups, group, record = get(TASK_GROUPS), get(TASK_GROUP_NAME), get(RECORD)
    if not (groups or group or record):
        return None
    return GangFacts(
        read_spec(groups, get(PARAMETERS, "")) if groups else None,
        group or "",
        read_record(record, meta.uid) if record else None,
    )


def read_stand_in(meta: Metadata) -> StandIn | None:
    """These get deleted, so a pod must be named like one as well as marked."""
    if meta.name.startswith(SIGNAL_PREFIX) and SIGNAL_LABEL in meta.labels:
        return StandIn(signal=True)
    if meta.name.startswith("tg-"):
        marks = (*map(meta.annotations.get, _PLACEHOLDER_ANNOTATIONS), meta.labels.get("placeholder"))
        if "true" in marks:
            app = f"{meta.namespace}/{stated_app_id(meta)}"
            return StandIn(False, app, meta.annotations.get(TASK_GROUP_NAME, ""))
    return None
