"""Finds an attempt's driver or master, and stops pods."""

from collections.abc import Iterable

from moorage.model.commands import Ref
from moorage.model.kinds import Kind
from moorage.spark import states
from moorage.spark.case import Next
from moorage.spark.members import Member, read_member
from moorage.spark.turn import POLL_SECONDS, Errand, Turn


def is_current(turn: Turn, member: Member) -> bool:
    """Whether it was made for this resource's present attempt."""
    if member.made_for != turn.meta.uid:
        return False
    if member.attempt is not None:
        return member.attempt == turn.attempt
    # Another operator made it. If it is older than our wait for a new one, it is an earlier attempt's.
    if turn.summary in states.AWAITING_DRIVER:
        return member.created >= int(turn.since)
    # Clocks differ, so from here on its age counts only against one that is already being deleted.
    return not member.terminating or member.created >= int(states.awaited_since(turn.status))


def known_head(turn: Turn) -> Member | None:
    heads = (each for each in turn.case.made.values() if each.role == turn.form.head_role)
    head = next((each for each in heads if is_current(turn, each)), None)
    if head is not None:
        turn.notes.head_name, turn.notes.head_seen = head.ref.name, True
    turn.notes.head_seen |= turn.case.last_head == (turn.meta.uid, turn.attempt)
    return head


def read_head(turn: Turn, name: str = "") -> Errand[Member | None]:
    """Ask the API server, since the watch may lag. It may be an earlier attempt's."""
    kind = turn.form.head_kind
    found = yield from turn.read(
        kind, name or turn.notes.head_name or turn.form.head_name(turn.resource, turn.attempt)
    )
    member = found and read_member(kind, found, turn.form.kind, turn.meta.name)
    return member if member and member.made_for == turn.meta.uid else None


def stop_strays(turn: Turn) -> Errand[None]:
    """A create that we had given up on can land after its attempt has ended."""
    yield from remove(turn, [each for each in turn.case.made.values() if not is_current(turn, each)])


def stop(turn: Turn, since: float | None = None) -> Errand[Next | None]:
    """Stop all its pods, and return None once they are gone. The garbage collector takes the children."""
    case, grace = turn.case, turn.form.timeouts(turn.resource).force_termination_grace_period_millis
    deadline = (turn.since if since is None else since) + grace / 1000
    overdue = turn.now >= deadline
    unseen = (
        None if case.made or turn.notes.stopped else (yield from read_head(turn, turn.notes.earlier_head))
    )
    yield from remove(turn, [unseen] if unseen else list(case.made.values()), force=overdue)
    if unseen:
        # The watch may never show it, nor then its end.
        case.deleted.pop(unseen.ref.uid, None)
    if not overdue and (unseen or case.made):
        return Next(at=min(deadline, turn.now + POLL_SECONDS) if unseen else deadline)
    if not turn.notes.stopped:
        yield from remove_owned(turn, turn.form.stopped_with_it(turn.meta.name))
        turn.notes.stopped, turn.notes.earlier_head = True, ""
    return Next(at=deadline) if case.children and not overdue else None


def remove(turn: Turn, members: list[Member], *, force: bool = False) -> Errand[None]:
    deleted = turn.case.deleted
    for member in members:
        sent = deleted.get(member.ref.uid)
        if not sent and (force or (sent is None and not member.terminating)):
            yield from turn.delete(member.ref, 0 if force else None)
            deleted[member.ref.uid] = force


def remove_owned(turn: Turn, objects: Iterable[tuple[Kind, str]]) -> Errand[None]:
    """Delete objects that no watch of ours shows, if they are the resource's."""
    for kind, name in objects:
        found = yield from turn.read(kind, name)
        if found and any(each.uid == turn.meta.uid for each in found.metadata.owner_references):
            yield from turn.delete(Ref(kind, turn.meta.namespace, name, found.metadata.uid))
