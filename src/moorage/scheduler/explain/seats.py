"""The members of a gang that find no node."""

from collections import Counter

from msgspec.structs import replace

from moorage.model.advice import Advice, sized
from moorage.model.words import clause, counted, listed, sentence
from moorage.scheduler.cycle import Cycle
from moorage.scheduler.explain.misses import Misses
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.gangs.record import State
from moorage.scheduler.nodes import Room


def about_seats(cycle: Cycle, gang: Gang, free: Room, lead: str) -> Advice:
    waiting = gang.state is State.WAITING
    plan = (
        cycle.finder.pack(gang.needs.seats, free) if waiting else [gang.nodes[it.slot] for it in gang.seats]
    )
    unseated = [seat for seat, node in zip(gang.seats, plan, strict=True) if not node]
    if not unseated:
        return Advice()
    refusal = cycle.reasons.no_nodes(gang, plan)
    left = _without_plan(cycle, gang, plan, free) if waiting else free
    misses = Misses(cycle.books, cycle.finder, unseated[0].shape, left, for_gang=True)
    (finding,), for_one = misses.advice(refusal.nodes, lead)
    lacking = Counter((gang.group_at[seat.slot], seat.shape.resources) for seat in unseated)
    members = listed(f"{counted(count, 'member')} of {sized(size)}" for (_, size), count in lacking.items())
    groups = Counter(gang.group_at[seat.slot] for seat in unseated)
    remedies = [f"Add nodes, or free room, for {members}"]
    remedies += (
        for_one if len(unseated) == 1 else (f"To seat the next member, {clause(it)}" for it in for_one)
    )
    if waiting and all(
        name in gang.groups and n < gang.groups[name].min_member for name, n in groups.items()
    ):
        sizes = (f"{gang.groups[name].min_member - count} in group {name}" for name, count in groups.items())
        remedies.append(f"Submit it with a minMember of {listed(sizes)}")
    finding = replace(
        finding,
        text=sentence(
            f"{lead}the nodes have room for {refusal.with_room:,} of its gang's {refusal.members:,} members,"
            " and none for the next"
        ),
        figures=finding.figures
        | {"members": refusal.members, "withRoom": refusal.with_room, "lacking": dict(groups)},
    )
    return Advice((finding,), tuple(remedies))


def _without_plan(cycle: Cycle, gang: Gang, plan: list[str], free: Room) -> Room:
    left = {resource: column.copy() for resource, column in free.items()}
    for (shape, node), count in Counter(zip(gang.needs.seats, plan, strict=True)).items():
        for resource, amount in shape.resources if node else ():
            left[resource][cycle.books.nodes.rows[node]] -= count * amount
    return left
