"""Which selectors select which pods.

A selector is in force while any pod or task group declares it, bound or not. So the pods of one Deployment
share its marks and its counts, and a pod that no selector selects has neither.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from moorage.model.containers import Tally
from moorage.model.objects import Requirement
from moorage.scheduler.marks import Marks
from moorage.scheduler.terms import Selector, Term, Wishes

K = TypeVar("K")
V = TypeVar("V")

# Selectors can name any label. The index that was built longest ago makes way.
_MAX_INDEXES = 32


class Subject(Protocol):
    """A pod, or the members of a task group that do not exist yet."""

    @property
    def namespace(self) -> str: ...
    @property
    def labels(self) -> tuple[tuple[str, str], ...]: ...
    @property
    def wishes(self) -> Wishes | None: ...
    @property
    def deadline(self) -> int: ...


class Selections:
    def __init__(self, subjects: Callable[[], Iterable[tuple[str, Subject]]]) -> None:
        self._subjects = subjects
        self.in_force: Tally[Selector] = Tally()
        self._terms: dict[Selector, Tally[Term]] = {}
        # The selectors by a label that they demand, or under None if they demand none.
        self._by_anchor: dict[tuple[str, str] | None, dict[Selector, None]] = {}
        self._anchors: dict[Selector, list[tuple[str, str] | None]] = {}
        self._demands: Tally[Requirement] = Tally()
        # The subjects' keys by label, for the labels that selectors have been anchored on.
        self._indexes: dict[str, dict[str, dict[str, None]]] = {}
        self._namespaces: dict[str, dict[str, str]] = {}
        self._changed: dict[Selector, list[tuple[str, str] | None]] = {}
        self._relabelled: dict[str, None] = {}
        # While either holds anything, `take_stale` has news.
        self.backlogs = self._changed, self._relabelled

    def set_namespace(self, name: str, labels: dict[str, str] | None) -> None:
        before = self._namespaces.pop(name, None)
        if labels is not None:
            self._namespaces[name] = labels
        if labels != before and self.in_force:
            self._relabelled[name] = None

    def follow(self, key: str, old: Subject | None, new: Subject | None) -> None:
        if self._indexes and (old and old.labels) != (new and new.labels):
            self._unindex(key, old)
            for name, value in new.labels if new else ():
                if name in self._indexes:
                    self._indexes[name].setdefault(value, {})[key] = None
        before, after = old.wishes if old else None, new.wishes if new else None
        if before is not after:
            self._count(after, 1)
            self._count(before, -1)

    def take_stale(self) -> Iterator[str]:
        """Yield at least every subject whose marks or terms are out of date."""
        changed, namespaces = dict(self._changed), dict(self._relabelled)
        for backlog in self.backlogs:
            backlog.clear()
        loose = []
        for selector, anchors in changed.items():
            loose += [selector] if anchors == [None] else []
            for name, value in filter(None, anchors):
                yield from list(self._index(name).get(value, ()))
        for key, subject in self._subjects() if loose or namespaces else ():
            if subject.namespace in namespaces or any(self._selects(each, subject) for each in loose):
                yield key

    def of(self, subject: Subject) -> tuple[Marks, tuple[Term, ...]]:
        """Return the marks that it bears, and the terms of others that select it."""
        anchored = (each for label in (*subject.labels, None) for each in self._by_anchor.get(label, ()))
        selectors = [each for each in anchored if self._selects(each, subject)]
        exerted = subject.wishes.exerts if subject.wishes else ()
        terms = tuple(term for each in selectors for term in self._terms.get(each, ()))
        return tuple((each, None) for each in (*selectors, *exerted)), terms

    def _selects(self, selector: Selector, subject: Subject) -> bool:
        if subject.deadline and not selector.terminating:
            return False
        namespace = subject.namespace
        return selector.selects(namespace, dict(subject.labels), self._namespaces.get(namespace, {}))

    def _count(self, wishes: Wishes | None, step: int) -> None:
        if wishes is None:
            return
        flipped = [each for each in wishes.selectors() if self.in_force.count(each, step)]
        for selector in flipped:
            demands = [it for each in selector.clauses for it in each.requirements if it.operator == "In"]
            for demand in demands:
                self._demands.count(demand, step)
            if step > 0:
                self._anchors[selector] = self._narrowest(demands)
            self._changed[selector] = self._anchors[selector]
            for anchor in self._anchors[selector]:
                _file(self._by_anchor, anchor, selector, step)
        for term in wishes.exerts:
            terms = self._terms.setdefault(term.selector, Tally())
            if terms.count(term, step):
                self._changed[term.selector] = self._anchors[term.selector]
            if not terms:
                del self._terms[term.selector]
        for selector in flipped if step < 0 else ():
            del self._anchors[selector]

    def _narrowest(self, demands: list[Requirement]) -> list[tuple[str, str] | None]:
        """Return labels of which every selected pod has one.

        A label that many selectors demand, such as a role, is one that many pods have. Among equals the last
        wins, since that is where `matchLabelKeys` go.
        """
        best = min(reversed(demands), key=self._demands.__getitem__, default=None)
        return [(best.key, value) for value in dict.fromkeys(best.values)] if best else [None]

    def _index(self, name: str) -> dict[str, dict[str, None]]:
        if name not in self._indexes:
            if len(self._indexes) >= _MAX_INDEXES:
                del self._indexes[next(iter(self._indexes))]
            index = self._indexes[name] = {}
            for key, subject in self._subjects():
                for label in subject.labels:
                    if label[0] == name:
                        index.setdefault(label[1], {})[key] = None
        return self._indexes[name]

    def _unindex(self, key: str, subject: Subject | None) -> None:
        for name, value in subject.labels if subject else ():
            if name in self._indexes:
                _file(self._indexes[name], value, key, -1)


def _file(table: dict[K, dict[V, None]], key: K, value: V, step: int) -> None:
    if step > 0:
        table.setdefault(key, {})[value] = None
        return
    del table[key][value]
    if not table[key]:
        del table[key]
