"""What an eviction would harm. No cost forbids one; the cheapest victims simply go first."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from moorage.model.objects import DisruptionBudget, Requirement
from moorage.model.selectors import matches, requirements_of
from moorage.scheduler.books import Books
from moorage.scheduler.ledger import Charge, Stage, Tenure
from moorage.scheduler.pods import Labels, PodFacts

# A penalty is a sum of these, so each outweighs all the later ones.
BUDGET, GANG, OPTED_OUT, ORIGINATOR = HARMS = 8, 4, 2, 1
_CACHED_MATCHES = 20_000


class Shield(NamedTuple):
    """A disruption budget or a gang's group, which can do without only so many pods."""

    name: Hashable
    spare: int
    harm: int


class Victim(NamedTuple):
    key: str
    charge: Charge
    priority: int = 0
    # When it was bound. A hold is newer than any pod.
    since: float = float("inf")
    harms: int = 0
    shields: tuple[Shield, ...] = ()

    def penalty(self, spent: Mapping[Hashable, int]) -> int:
        """`spent` counts the victims already taken under each shield. A gang breaks only once."""
        penalty = self.harms
        for name, spare, harm in self.shields:
            left = spare - spent.get(name, 0)
            if left == 0 or (left < 0 and harm == BUDGET):
                penalty |= harm
        return penalty


class _Budget:
    __slots__ = ("allowed", "selector", "spenders")

    def __init__(self, selector: tuple[Requirement, ...], allowed: int, spenders: set[str]) -> None:
        self.selector = selector
        self.allowed = allowed
        # Our victims that its status may not count yet.
        self.spenders = spenders


class Costs:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._budgets: dict[str, dict[str, _Budget]] = {}
        self._matches: dict[tuple[str, Labels], list[str]] = {}
        self._protective_classes: set[str] = set()
        # The namespaces in which the penalty of any pod may have changed. None stands for all.
        self.changed: dict[str | None, None] = {}

    def set_budget(self, namespace: str, name: str, budget: DisruptionBudget | None) -> None:
        budgets, tasks = self._budgets.setdefault(namespace, {}), self._books.tasks
        old = budgets.pop(name, None)
        if budget is not None and budget.spec.selector is not None:
            spenders = {uid for uid in old.spenders if uid in tasks and tasks[uid].doomed} if old else set()
            budgets[name] = _Budget(
                requirements_of(budget.spec.selector), budget.status.disruptions_allowed, spenders
            )
        if old is None or name not in budgets or old.selector != budgets[name].selector:
            self._matches.clear()
        if _bite(old) != _bite(budgets.get(name)):
            self.changed[namespace] = None
        if not budgets:
            del self._budgets[namespace]

    def set_priority_class(self, name: str, preemptible: bool | None) -> None:
        if (name in self._protective_classes) != (preemptible is False):
            self._protective_classes ^= {name}
            self.changed[None] = None

    def spend(self, pod: PodFacts, *, doomed: bool) -> None:
        for _, budget in self._budgets_of(pod):
            before = _bite(budget)
            (budget.spenders.add if doomed else budget.spenders.discard)(pod.uid)
            if _bite(budget) != before:
                self.changed[pod.namespace] = None

    def victim(self, key: str) -> Victim | None:
        """Describe a running pod of ours, unless it is leaving or belongs to its node."""
        books = self._books
        task, charge = books.tasks.get(key), books.ledger.charges.get(key)
        if task is None or charge is None or charge.payer is None or charge.stage is not Stage.BOUND:
            return None
        if charge.tenure is not Tenure.ORDINARY or task.immune:
            return None
        pod, app = task.pod, books.apps.by_key[charge.payer.app]
        opted_out = (
            pod.priority_class in self._protective_classes if pod.preemptible is None else not pod.preemptible
        )
        shields = [
            Shield((pod.namespace, name), budget.allowed - len(budget.spenders), BUDGET)
            for name, budget in self._budgets_of(pod)
        ]
        gang = books.gangs.by_app.get(app.key)
        if gang is not None and (spare := gang.spare(group := gang.group_of(pod))) is not None:
            shields.append(Shield((gang.key, group), spare, GANG))
        harms = OPTED_OUT * opted_out + ORIGINATOR * (app.pods.first() == key)
        return Victim(key, charge, pod.priority, pod.bound_at or pod.created, harms, tuple(shields))

    def _budgets_of(self, pod: PodFacts) -> list[tuple[str, _Budget]]:
        budgets = self._budgets.get(pod.namespace)
        if not budgets:
            return []
        names = self._matches.get((pod.namespace, pod.labels))
        if names is None:
            if len(self._matches) > _CACHED_MATCHES:
                self._matches.clear()
            labels = dict(pod.labels)
            names = [name for name, budget in budgets.items() if matches(labels, budget.selector)]
            self._matches[pod.namespace, pod.labels] = names
        return [(name, budgets[name]) for name in names]


def _bite(budget: _Budget | None) -> tuple[Requirement, ...] | None:
    """Return the selector of a budget that allows nothing."""
    return budget.selector if budget is not None and budget.allowed <= len(budget.spenders) else None
