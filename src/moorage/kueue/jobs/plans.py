"""What to do next about one job: the value that the rules return and the controller carries out."""

from msgspec import Struct

from moorage.model.commands import Create, Delete, Notify, Patch, Ref

NOT_SERVED = "NotServed"
CANNOT_COMPOSE = "ErrWorkloadCompose"


class Step(Struct, frozen=True):
    write: Create | Patch | Delete
    # Sent once the write has succeeded.
    notice: Notify | None = None


class Premise(Struct, frozen=True):
    """That an object is at the version in `target`, or is absent if that has none.

    A write's preconditions guard only its own object. What it assumes of another is read first.
    """

    target: Ref

    @staticmethod
    def absent(target: Ref) -> "Premise":
        return Premise(Ref(target.kind, target.namespace, target.name, target.uid))


class Plan(Struct, frozen=True):
    # Each is to another object, and they may land in any order.
    steps: tuple[Step, ...] = ()
    premises: tuple[Premise, ...] = ()
    # Each is sent once for as long as it stays in the plan.
    warnings: tuple[Notify, ...] = ()


class BlockedError(Exception):
    """Nothing can be done for a job until someone changes something."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def do(
    write: Create | Patch | Delete | None, notice: Notify | None = None, *premises: Premise
) -> Plan | None:
    return None if write is None else Plan((Step(write, notice),), premises)


def warning(target: Ref, reason: str, message: str) -> Notify:
    # Without a version, it equals the warning about the object's next one.
    return Notify(Ref(target.kind, target.namespace, target.name, target.uid), reason, message, warning=True)
