"""What other pods, volumes and devices have against one node, and what would lift it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from moorage.model.objects import Requirement
from moorage.model.words import listed
from moorage.scheduler.books import Books
from moorage.scheduler.fit import pod_affinity, spread
from moorage.scheduler.fit.volumes.needs import SOLE, Need
from moorage.scheduler.marks import Mark
from moorage.scheduler.nodes import NodeFacts
from moorage.scheduler.shapes import Shape, Ties
from moorage.scheduler.terms import REPELS, Selector

_HOSTNAME = "kubernetes.io/hostname"
_PODS_NAMED = 3


class Fault(NamedTuple):
    # Follows the node's name.
    text: str
    # Empty if nothing that is done to the node, or to the pod's rules, would do.
    fix: str


class Entanglements:
    def __init__(self, books: Books, shape: Shape, ties: Ties) -> None:
        self._books, self._shape, self._ties = books, shape, ties
        self._scene = books.judge.scene()
        # Each ReadWriteOncePod claim that another pod has, with the mark of that.
        claims = (key for _, need in ties.needs if isinstance(need, Need) for key in need.sole)
        marks = {key[1]: ((SOLE, key), None) for key in claims}
        self._taken = {name: mark for name, mark in marks.items() if self._scene.anywhere(mark)}

    @property
    def new_node_helps(self) -> bool:
        """A new node has no pod to be near, though its zone may, and a claim in use stays so."""
        wishes = self._ties.wishes
        if self._taken or not wishes.near_keys:
            return not self._taken
        if self._scene.anywhere((wishes.near, None)):
            return _HOSTNAME not in wishes.near_keys
        return (wishes.near, None) in self._shape.marks

    def faults(self, node: NodeFacts, row: int) -> Iterator[Fault]:
        yield from self._near(node, row)
        yield from self._apart(node)
        yield from self._spread(node, row)
        yield from self._supplies(node, row)

    def _near(self, node: NodeFacts, row: int) -> Iterator[Fault]:
        wishes, domains = self._ties.wishes, self._books.judge.domains
        if not wishes.near_keys or pod_affinity.required(domains, self._shape, self._ties, self._scene)[row]:
            return
        drop = "make the pod's affinity to other pods a preference"
        if missing := [key for key in wishes.near_keys if key not in node.labels]:
            yield Fault(f"lacks the label {listed(missing)} that the pod's affinity goes by", drop)
        elif wishes.near is None:
            yield Fault("cannot meet an affinity term that has no labelSelector", drop)
        else:
            wanted = _selected(wishes.near)
            text = f"has no pod {wanted} in its {listed(wishes.near_keys)}, as the pod's affinity requires"
            yield Fault(text, f"start a pod {wanted} on {node.name}")

    def _apart(self, node: NodeFacts) -> Iterator[Fault]:
        own = (((it.selector, None), it.key, "the pod's") for it in self._ties.wishes.repels)
        theirs = (((it, None), it.key, "their") for it in self._ties.selected_by if it.weight == REPELS)
        facts = self._books.nodes.facts
        for mark, key, whose in (*own, *theirs):
            if key not in node.labels:
                continue
            places = (facts[name] for name in self._scene.nodes_with(mark) if name in facts)
            if pods := self._bearers(
                mark, [it.name for it in places if it.labels.get(key) == node.labels[key]]
            ):
                yield Fault(f"shares its {key} with {pods} (against {whose} anti-affinity)", f"end {pods}")

    def _spread(self, node: NodeFacts, row: int) -> Iterator[Fault]:
        books, spreads = self._books, self._ties.wishes.spreads
        relax = "set the pod's topology spread to ScheduleAnyway"
        if missing := [each.key for each in spreads if each.key not in node.labels]:
            yield Fault(f"lacks the label {listed(dict.fromkeys(missing))} that the pod spreads over", relax)
            return
        rules = spread.allowed(
            books.nodes, books.judge.domains, self._shape.constraints, spreads, self._scene
        )
        # With its labels in place, any other verdict only repeats that of the node's selector or taints.
        for why in dict.fromkeys(why for why, mask in rules if not mask[row] and "maxSkew" in why):
            yield Fault(f"would be {why}", relax)

    def _supplies(self, node: NodeFacts, row: int) -> Iterator[Fault]:
        for claim, mark in self._taken.items():
            pods = self._bearers(mark, list(self._scene.nodes_with(mark)))
            yield Fault(f"cannot have the ReadWriteOncePod claim {claim} before {pods} ends", f"end {pods}")
        for index, need in self._ties.needs:
            supply, is_volume = self._books.supplies[index], isinstance(need, Need)
            why: object = next((why for why, mask in supply.masks(need) if not mask[row]), None)
            if why is None and not (is_volume and self._taken):
                why = supply.assign(need, node, self._scene)
            if isinstance(why, str):
                yield Fault(f"is among the nodes {'' if is_volume else 'that '}{why}", "")

    def _bearers(self, mark: Mark, nodes: list[str]) -> str:
        """Name the first few pods on these nodes that bear a mark."""
        ledger, tasks = self._books.ledger, self._books.tasks
        keys = (key for node in nodes for key in ledger.node(node).keys if mark in ledger.charges[key].marks)
        first = list(islice(keys, _PODS_NAMED))
        names = [
            f"pod {tasks[key].pod.namespace}/{tasks[key].pod.name}" if key in tasks else "a pod to come"
            for key in first
        ]
        more = sum(self._scene.count(mark, node) for node in nodes) - len(first)
        names += [f"{more:,} more"] * (more > 0)
        return listed(dict.fromkeys(names)) if names else ""


def _selected(selector: Selector) -> str:
    labels = _spelled(each for clause in selector.clauses for each in clause.requirements)
    spaces = selector.clauses[0].namespaces
    by_labels = any(clause.namespace_requirements is not None for clause in selector.clauses)
    where = "of a namespace that it selects" if by_labels else f"of namespace {' or '.join(spaces)}"
    return f"{where} with {labels}" if labels else where


def _spelled(requirements: Iterable[Requirement]) -> str:
    """As `kubectl get --selector` takes them."""
    words = []
    for each in requirements:
        if each.operator == "In" and len(each.values) == 1:
            words.append(f"{each.key}={each.values[0]}")
        elif each.values:
            words.append(f"{each.key} {each.operator.lower()} ({','.join(each.values)})")
        else:
            words.append(each.key if each.operator == "Exists" else f"!{each.key}")
    return ",".join(dict.fromkeys(words))
