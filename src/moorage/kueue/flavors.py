"""The choice of a flavor for each pod set and resource group."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from moorage.kueue.catalog import Queue
from moorage.kueue.demand import Demand, SetDemand
from moorage.kueue.entries import Grant
from moorage.kueue.preemption import Victim
from moorage.kueue.quota import Amounts, Slot, View
from moorage.model.kueue import Admission, FlavorSpec, PodSetAssignment, ResourceFlavor, ResourceGroup
from moorage.model.objects import Toleration
from moorage.model.quantity import format_amount
from moorage.model.selectors import satisfies, tolerated

# Says from how many levels up these amounts would be borrowed after a preemption, if one would do.
Oracle = Callable[[Amounts], int | None]


class Refusal(NamedTuple):
    """Why a Workload waits. Only new circumstances alter the headline; the detail has the figures."""

    reason: str
    headline: str
    detail: str = ""

    @property
    def message(self) -> str:
        return f"{self.headline}: {self.detail}" if self.detail else self.headline


class Offer(NamedTuple):
    grant: Grant
    # Whether it fits only after a preemption.
    preempts: bool
    borrowing: int
    victims: Sequence[Victim] = ()


class _Miss(IntEnum):
    """Why a flavor will not do, the most hopeful first. The names are the condition's reasons."""

    WaitingForQuota = 0
    ExceedsMaxQuota = 1
    NoMatchingFlavor = 2


class _Choice(NamedTuple):
    flavor: str
    preempts: bool
    borrowing: int


def assign(
    queue: Queue, demand: Demand, flavors: Mapping[str, ResourceFlavor], oracle: Oracle | None = None
) -> Offer | Refusal:
    taken: dict[Slot, int] = {}
    assignments, choices = [], []
    for pod_set in demand:
        # `pods`, and what a set of no pods names, count only where the queue covers them.
        needs = {name: n for name, n in pod_set.amounts if name in queue.group_of or (n and name != "pods")}
        chosen: dict[str, str] = {}
        headline = f"couldn't assign flavors to pod set {pod_set.name}"
        for resource in needs:
            group = queue.group_of.get(resource)
            if group is None:
                return Refusal(
                    _Miss.NoMatchingFlavor.name, headline, f"resource {resource} unavailable in ClusterQueue"
                )
            if resource in chosen:
                continue
            part = {name: amount for name, amount in needs.items() if name in group.covered_resources}
            choice = _choose(queue, group, pod_set, part, taken, flavors, oracle)
            if isinstance(choice, list):
                return Refusal(min(choice)[0].name, headline, "; ".join(why for _, why in choice))
            choices.append(choice)
            for name, amount in part.items():
                chosen[name], slot = choice.flavor, Slot(choice.flavor, name)
                taken[slot] = taken.get(slot, 0) + amount
        usage = {name: format_amount(name, amount) for name, amount in needs.items()}
        assignments.append(PodSetAssignment(pod_set.name, chosen, dict(usage), pod_set.count))
    grant = Grant(Admission(queue.name, tuple(assignments)), taken)
    return Offer(
        grant, any(each.preempts for each in choices), max((each.borrowing for each in choices), default=0)
    )


def describe(queue: Queue, amounts: Amounts) -> str:
    return "; ".join(
        _figures(slot, amount, queue.node.available(slot, View.ALL)) for slot, amount in amounts.items()
    )


def _choose(
    queue: Queue,
    group: ResourceGroup,
    pod_set: SetDemand,
    needs: dict[str, int],
    taken: Amounts,
    flavors: Mapping[str, ResourceFlavor],
    oracle: Oracle | None,
) -> _Choice | list[tuple[_Miss, str]]:
    """Return the best flavor of a group, or else why each will not do."""
    policy, node = queue.spec.flavor_fungibility, queue.node
    found: list[_Choice] = []
    misses: list[tuple[_Miss, str]] = []
    for name in (each.name for each in group.flavors):
        if why := mismatch(name, flavors[name].spec, pod_set):
            misses.append((_Miss.NoMatchingFlavor, why))
            continue
        slots = {Slot(name, resource): amount for resource, amount in needs.items()}
        amounts = {slot: amount + taken.get(slot, 0) for slot, amount in slots.items()}
        if node.fits(amounts, View.ALL):
            choice = _Choice(name, False, node.borrowing(amounts, View.ALL))
        elif too_large := [slot for slot, amount in amounts.items() if amount > node.available(slot, None)]:
            for slot in too_large:
                figures = _figures(slot, amounts[slot], node.available(slot, None), "at most")
                misses.append((_Miss.ExceedsMaxQuota, f"insufficient quota for {figures}"))
            continue
        elif oracle is not None and (borrowing := oracle({**taken, **amounts})) is not None:
            choice = _Choice(name, True, borrowing)
        else:
            short = {
                slot: amount for slot, amount in amounts.items() if amount > node.available(slot, View.ALL)
            }
            misses.append((_Miss.WaitingForQuota, f"insufficient unused quota for {describe(queue, short)}"))
            continue
        goes_on = (choice.preempts and policy.when_can_preempt == "TryNextFlavor") or (
            choice.borrowing and policy.when_can_borrow == "TryNextFlavor"
        )
        found.append(choice)
        if not goes_on:
            break
    if not found:
        return misses or [(_Miss.NoMatchingFlavor, "its resource group has no flavors")]
    if policy.preference == "PreemptionOverBorrowing":
        return min(found, key=lambda each: (each.borrowing, each.preempts))
    return min(found, key=lambda each: (each.preempts, each.borrowing))


def mismatch(name: str, flavor: FlavorSpec, pod_set: SetDemand) -> str:
    """Only the flavor's own labels can contradict a pod: its nodes may have any others."""
    if flavor.topology_name:
        return f"flavor {name} is for topology-aware scheduling, which Moorage does not serve"
    for taint in flavor.node_taints:
        added = (
            Toleration(**{key: each[key] for key in Toleration.__struct_fields__ if key in each})
            for each in flavor.tolerations
        )
        if taint.effect != "PreferNoSchedule" and not tolerated(taint, (*pod_set.tolerations, *added)):
            return f"untolerated taint {taint.key} in flavor {name}"
    labels = flavor.node_labels
    selected = all(labels.get(key) == value for key, value in pod_set.node_selector if key in labels)
    terms = pod_set.affinity.node_selector_terms if pod_set.affinity else ()
    allowed = not terms or any(
        all(satisfies(labels.get(each.key), each) for each in term.match_expressions if each.key in labels)
        for term in terms
    )
    return "" if selected and allowed else f"flavor {name} doesn't match node affinity"


def _figures(slot: Slot, needed: int, room: int, what: str = "free") -> str:
    needs, has = (format_amount(slot.resource, amount) for amount in (needed, room))
    return f"{slot.resource} in flavor {slot.flavor} (needs {needs}, {has} {what})"
