"""What a gang has and lacks, group by group, and what its timeout will do."""

from collections import Counter

from moorage.model.advice import sized
from moorage.model.commands import Json
from moorage.model.explanations import Finding, Topic
from moorage.model.words import counted, span
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import State, slots_of

_MEMBERS = {"placed": "placed", "waiting": "waiting", "notCreated": "not created yet"}
# These are for members that are counted above.
_HOLDS = {"held": "room is held for", "heldWithoutNode": "a node is still sought for"}


def about_gang(gang: Gang, now: float) -> Finding:
    unfilled = Counter(gang.group_at[slot] for slot in slots_of(gang.open) if slot not in gang.taken)
    groups: list[Json] = []
    lines = []
    for name, group in gang.groups.items():
        waiting = len(gang.waiting[name])
        counts = {
            "placed": gang.present.get(name, 0),
            "waiting": waiting,
            "notCreated": max(0, unfilled[name] - waiting),
            "held": len(gang.placed[name]),
            "heldWithoutNode": len(gang.nodeless[name]),
        }
        groups.append(
            {"name": name, "minMember": group.min_member, "resource": dict(group.resources)} | counts
        )
        have = ", ".join(f"{counts[key]:,} {words}" for key, words in _MEMBERS.items() if counts[key])
        holds = "".join(f"; {words} {counts[key]:,}" for key, words in _HOLDS.items() if counts[key])
        needs = f"{counted(group.min_member, 'member')} of {sized(group.resources)}"
        lines.append(f"Group {name} needs {needs}: {have or 'none left'}{holds}")
    figures = {"state": gang.state.name.title(), "groups": groups, "deadline": gang.deadline}
    return Finding(Topic.GANG, _state(gang), (*lines, *_timeout(gang, now)), figures)


def _state(gang: Gang) -> str:
    match gang.state:
        case State.WAITING:
            total = sized(gang.needs.resources)
            return f"The gang needs room for {counted(len(gang.seats), 'member')} at once: {total}"
        case State.STARTED if not gang.seats:
            return "The gang has started, and every member has its room"
        case State.STARTED:
            return f"The gang has started, and holds room for {counted(len(gang.seats), 'more member')}"
        case State.COMPLETED:
            return "The gang is complete, and further pods are placed one by one"
        case State.SOFT:
            return "The gang timed out, and its pods are placed one by one"
    return "The gang timed out, and its waiting pods are failed"


def _timeout(gang: Gang, now: float) -> list[str]:
    if gang.state > State.STARTED or (gang.state is State.STARTED and not gang.seats):
        return []
    effect = "its waiting pods are failed" if gang.spec.hard else "its pods are placed one by one"
    if gang.deadline is None:
        return [f"Unless it starts within {span(gang.spec.timeout_seconds)} of reserving room, {effect}"]
    if gang.state is State.STARTED:
        return [f"Holds that are still unused in {span(gang.deadline - now)} are given up"]
    return [f"Unless it starts within {span(gang.deadline - now)}, {effect}"]
