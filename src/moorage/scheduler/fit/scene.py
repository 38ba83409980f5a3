"""The marks on the nodes, as they are or as they would be. It changes nothing real."""

from collections.abc import Hashable, Iterator

from moorage.model.containers import Tally
from moorage.scheduler.ledger import Ledger
from moorage.scheduler.marks import Mark, Marks
from moorage.scheduler.nodes import Column


class Scene:
    def __init__(self, ledger: Ledger, *, promised: bool = True, leaving: bool = True) -> None:
        """Say whether the room promised to preemptors counts, and the pods that are leaving."""
        self._ledger = ledger
        self.promised = promised
        self._leaving = leaving
        # By family, item and node, and by node and mark.
        self._more: dict[Hashable, dict[Hashable, Tally[str]]] = {}
        self._more_on: dict[str, dict[Mark, None]] = {}
        # The part of those that concerns promises.
        self._of_promises: list[tuple[str, Marks, int]] = []
        # For those who keep counts of their own: each mark's additions in order, and the counts so far.
        self.log: dict[Mark, list[tuple[str, int]]] = {}
        self.views: dict[object, tuple[int, int, Column]] = {}

    def copy(self, *, promised: bool | None = None) -> "Scene":
        other = Scene(
            self._ledger, promised=self.promised if promised is None else promised, leaving=self._leaving
        )
        for family, items in self._more.items():
            other._more[family] = {item: Tally(nodes) for item, nodes in items.items()}
        other._more_on = {node: dict(marks) for node, marks in self._more_on.items()}
        if other.promised:
            other._of_promises = list(self._of_promises)
        else:
            for node, marks, sign in self._of_promises:
                other.add(node, marks, -sign)
        return other

    def add_promise(self, node: str, marks: Marks, sign: int) -> None:
        """Take a promise away or put it back, so that a view without promises does not lack it twice."""
        if self.promised:
            self.add(node, marks, sign)
            self._of_promises.append((node, marks, sign))

    def add(self, node: str, marks: Marks, sign: int = 1) -> None:
        for mark in marks:
            self._more.setdefault(mark[0], {}).setdefault(mark[1], Tally()).count(node, sign)
            self._more_on.setdefault(node, {})[mark] = None
            self.log.setdefault(mark, []).append((node, sign))

    def count(self, mark: Mark, node: str) -> int:
        return self._ledger.marks.bearers(mark).all.get(node, 0) + sum(
            sign * nodes.get(node, 0) for sign, nodes in self._corrections(mark)
        )

    def marks_on(self, node: str) -> list[Mark]:
        marks = {**self._ledger.node(node).marks, **self._more_on.get(node, {})}
        return [mark for mark in marks if self.count(mark, node) > 0]

    def nodes_with(self, mark: Mark) -> Iterator[str]:
        more = self._more.get(mark[0], {}).get(mark[1], ())
        for node in dict.fromkeys((*self._ledger.marks.bearers(mark).all, *more)):
            if self.count(mark, node) > 0:
                yield node

    def anywhere(self, mark: Mark) -> bool:
        if mark[0] not in self._ledger.marks.families and mark[0] not in self._more:
            return False
        return next(self.nodes_with(mark), None) is not None

    def find(self, family: Hashable) -> Iterator[tuple[Hashable, str]]:
        """Yield each item of a family with each node that has it."""
        for item in {**self._ledger.marks.families.get(family, {}), **self._more.get(family, {})}:
            yield from ((item, node) for node in self.nodes_with((family, item)))

    def differences(self, mark: Mark) -> Iterator[tuple[str, int]]:
        """Yield how the count on each node differs from the ledger's."""
        return ((node, sign * n) for sign, nodes in self._corrections(mark) for node, n in nodes.items())

    def differs(self, mark: Mark) -> bool:
        return next(self._corrections(mark), None) is not None

    def has_promises(self, mark: Mark) -> bool:
        return self.promised and bool(self._ledger.marks.bearers(mark).promised)

    def _corrections(self, mark: Mark) -> Iterator[tuple[int, Tally[str]]]:
        bearers = self._ledger.marks.bearers(mark)
        if not self.promised and bearers.promised:
            yield -1, bearers.promised
        if not self._leaving and bearers.leaving:
            yield -1, bearers.leaving
        if mark[0] in self._more and (more := self._more[mark[0]].get(mark[1])):
            yield 1, more
