"""Creates an attempt's objects. Every name is one that a retry repeats, so any step can be taken again."""

from moorage.model.commands import Create, Json, Patch, Ref
from moorage.model.events import Result
from moorage.model.kinds import CONFIG_MAP
from moorage.model.objects import Metadata
from moorage.model.patches import with_metadata
from moorage.spark import names, stopping
from moorage.spark.blueprint import Blueprint, Piece, SpecError
from moorage.spark.case import Launch
from moorage.spark.forms import built
from moorage.spark.members import STATEFUL_SET
from moorage.spark.tickets import Ticket
from moorage.spark.turn import Errand, HeldError, RetryError, Turn, owner_reference

# A ResourceQuota or a missing service account refuses with 403, and may soon relent.
_TRIES_WHEN_FORBIDDEN = 3


def prepare(turn: Turn, ticket: Ticket | None) -> Launch:
    """Raises SpecError."""
    placement = ticket.placement if ticket else {}
    plan = built(turn.form.blueprint, turn.resource, turn.attempt, placement, turn.world.settings)
    if plan.warnings:
        turn.tell("SpecIgnored", "; ".join(plan.warnings))
    marks = {names.ATTEMPT: str(turn.attempt), names.GENERATION: str(turn.meta.generation)}
    marks |= {names.ADMISSION: str(ticket)} if ticket else {}
    marks |= {names.MAIN_CONTAINER: main} if (main := turn.form.main_container(turn.resource)) else {}

    def marked(piece: Piece) -> Piece:
        if piece is not plan.head and piece.kind != STATEFUL_SET:
            return piece
        given = (piece.body.get("metadata") or {}).get("annotations") or {}
        # A forged ticket in a template would pass for ours.
        annotations = {key: value for key, value in given.items() if key != names.ADMISSION} | marks
        return Piece(piece.kind, piece.name, with_metadata(piece.body, annotations=annotations))

    return Launch(Blueprint(marked(plan.head), plan.before, tuple(map(marked, plan.after))))


def begin(turn: Turn, launch: Launch) -> Errand[None]:
    """Create the head and what must precede it, all owned by the resource."""
    plan = launch.blueprint
    for piece in plan.before:
        launch.made[piece.kind.name, piece.name] = yield from _ensure(turn, piece, turn.owner(), afresh=True)
    yield from _clear_the_way(turn, plan)
    if turn.attempt:
        # No watch shows these, and an earlier attempt's autoscaler would scale this one's workers.
        others = (it for it in turn.form.stopped_with_it(turn.meta.name) if it[0] != STATEFUL_SET)
        yield from stopping.remove_owned(turn, others)
    case = turn.case
    if case.last_head == (turn.meta.uid, turn.attempt) or case.made.keys() - case.deleted.keys():
        # An earlier create has landed meanwhile. The next turn adopts or removes what it made.
        raise RetryError("")
    turn.notes.launch, turn.notes.head_name, turn.notes.stopped = launch, plan.head.name, False
    head = yield from _ensure(turn, plan.head, turn.owner())
    marks, turn.notes.head_read = head.annotations, True
    if names.ATTEMPT in marks and not is_plan_of(
        launch, marks.get(names.ADMISSION, ""), marks.get(names.GENERATION, "")
    ):
        # An earlier create has landed late. The next turn goes by what that one made.
        raise RetryError("")
    launch.head = head


def is_plan_of(launch: Launch, admission: str, generation: str) -> bool:
    """Whether a head with these annotations belongs with the rest of the launch."""
    marks = launch.blueprint.head.body["metadata"]["annotations"]
    return (marks.get(names.ADMISSION, ""), marks[names.GENERATION]) == (admission, generation)


def complete(turn: Turn, launch: Launch) -> Errand[None]:
    """Create the rest. A driver owns everything, so that all goes when it does."""
    assert launch.head is not None
    plan, owner = launch.blueprint, turn.owner()
    if plan.head.kind != STATEFUL_SET:
        owner = owner_reference(plan.head.kind, launch.head.name, launch.head.uid)
    for piece in (*plan.before, *plan.after):
        key = piece.kind.name, piece.name
        meta = launch.made.get(key) or (yield from _ensure(turn, piece, owner))
        if not _is_owned(meta, owner["uid"]):
            launch.made.pop(key, None)
            outcome = yield Patch(Ref.to(piece.kind, meta), {"metadata": {"ownerReferences": [owner]}})
            if outcome.reply is None:
                raise RetryError(outcome.message)
            meta = outcome.reply.metadata
        launch.made[key] = meta


def restore(turn: Turn, launch: Launch) -> Errand[None]:
    """Create the StatefulSets that are missing."""
    for piece in (launch.blueprint.head, *launch.blueprint.after):
        if piece.kind == STATEFUL_SET:
            yield from _ensure(turn, piece, turn.owner())


def _clear_the_way(turn: Turn, plan: Blueprint) -> Errand[None]:
    """A driver starts once its last ConfigMap exists, even if that was an earlier driver's of its name."""
    if not plan.after or (last := plan.after[-1]).kind != CONFIG_MAP:
        return
    found = yield from turn.read(last.kind, last.name)
    if found is not None and _is_leftover(turn, found.metadata):
        if found.metadata.deletion_timestamp:
            raise _awaiting_cleanup(last)
        yield from turn.delete(Ref.to(last.kind, found.metadata))


def _ensure(
    turn: Turn, piece: Piece, owner: Json, *, afresh: bool = False, again: bool = False
) -> Errand[Metadata]:
    """Create it, or find that we have. Only what an earlier attempt left is replaced."""
    target = Ref(piece.kind, turn.meta.namespace, piece.name)
    if piece.kind.name == turn.form.head_kind.name and turn.is_overtaken:
        raise RetryError("")
    outcome = yield Create(target, with_metadata(piece.body, ownerReferences=[owner]))
    if outcome.reply is not None:
        return outcome.reply.metadata
    if outcome.result is Result.REFUSED and outcome.status in (0, 401, 429):
        raise RetryError(outcome.message)
    # Admission runs before the check for the name, so any refusal can hide that an earlier create landed.
    try:
        found = yield from turn.read(piece.kind, piece.name)
    except RetryError:
        if outcome.status != 403:
            raise
        found = None
    if found is None:
        raise _failure(turn, piece, outcome.status, outcome.message)
    meta, what = found.metadata, f"{piece.kind.name} {piece.name}"
    ours = _is_owned(meta, owner["uid"]) or _is_owned(meta, turn.meta.uid)
    if ours and not afresh and not meta.deletion_timestamp and _is_of_attempt(meta, turn.attempt):
        return meta
    if not ours and not _is_leftover(turn, meta):
        raise SpecError(f"{what} already exists, and does not belong to this {turn.form.kind.name}")
    if meta.deletion_timestamp:
        raise _awaiting_cleanup(piece)
    if again:
        raise RetryError(f"{what} comes back when it is deleted")
    yield from turn.delete(Ref.to(piece.kind, meta))
    return (yield from _ensure(turn, piece, owner, afresh=afresh, again=True))


def _failure(turn: Turn, piece: Piece, status: int, message: str) -> Exception:
    what = f"{piece.kind.name} {piece.name}"
    if status == 404 and "." in piece.kind.api_version and not message.startswith("namespaces "):
        crd = f"{piece.kind.plural}.{piece.kind.api_version.partition('/')[0]}"
        return SpecError(f"{what} cannot be created, because the CRD {crd} is not installed")
    turn.notes.refusals += status == 403
    if status in (400, 404, 413, 415, 422) or (
        status == 403 and turn.notes.refusals >= _TRIES_WHEN_FORBIDDEN
    ):
        return SpecError(f"{what} cannot be created: {message}")
    return RetryError(message)


def _awaiting_cleanup(piece: Piece) -> HeldError:
    return HeldError(
        "WaitingForCleanup", f"It waits for the old {piece.kind.name} {piece.name} to go", poll=True
    )


def _is_leftover(turn: Turn, meta: Metadata) -> bool:
    return bool(meta.owner_references) and meta.labels.get(turn.form.label) == turn.meta.name


def _is_owned(meta: Metadata, uid: str) -> bool:
    return any(each.uid == uid for each in meta.owner_references)


def _is_of_attempt(meta: Metadata, attempt: int) -> bool:
    return meta.annotations.get(names.ATTEMPT, str(attempt)) == str(attempt)
