"""Trees of heaps that mirror the queues, so that the first of many is found by walking down one path."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, Protocol, TypeVar

from moorage.model.containers import Heap
from moorage.scheduler.ordering import Rank
from moorage.scheduler.queues import Queue


class InQueue(Hashable, Protocol):
    @property
    def parent(self) -> Queue: ...


L = TypeVar("L", bound=InQueue)


class Ranks(Generic[L]):
    """The ranks that several trees share. A change costs nothing for a tree that nobody is looking at."""

    def __init__(self, compute: Callable[[L | Queue], Rank]) -> None:
        self._compute = compute
        # Each rank, with the trees that hold it and have not been told since that it is out of date.
        self._known: dict[L | Queue, tuple[Rank, dict[Tree[L], None]]] = {}

    def lend(self, member: L | Queue, tree: "Tree[L]") -> Rank:
        known = self._known.get(member)
        if known is None:
            known = self._known[member] = (self._compute(member), {})
        known[1][tree] = None
        return known[0]

    def give_back(self, member: L | Queue, tree: "Tree[L]") -> None:
        if known := self._known.get(member):
            known[1].pop(tree, None)
            if not known[1]:
                del self._known[member]

    def expire(self, members: Iterable[L | Queue]) -> None:
        known = self._known
        for member in members:
            if member in known:
                for tree in known.pop(member)[1]:
                    tree.stale[member] = None

    def expire_queues(self) -> None:
        self.expire([each for each in self._known if isinstance(each, Queue)])


class Tree(Generic[L]):
    """A member with no sibling goes first whatever its rank, so it is not ranked until it has one."""

    __slots__ = ("_heaps", "_ranks", "_root", "stale")

    def __init__(self, root: Queue, ranks: Ranks[L]) -> None:
        self._root = root
        self._ranks = ranks
        self._heaps: dict[Queue, Heap[L | Queue]] = {}
        self.stale: dict[L | Queue, None] = {}

    def __bool__(self) -> bool:
        return bool(self._heaps)

    def leaves(self) -> list[L]:
        return [each for heap in self._heaps.values() for each in heap if not isinstance(each, Queue)]

    def add(self, leaf: L) -> None:
        member: L | Queue = leaf
        while (queue := member.parent) is not None:
            if heap := self._heaps.get(queue):
                for each in (*heap, member) if len(heap) == 1 else (member,):
                    heap.set(each, self._ranks.lend(each, self))
                return
            self._heaps[queue] = heap = Heap()
            heap.set(member, ())
            member = queue

    def remove(self, leaf: L) -> None:
        member: L | Queue = leaf
        while (queue := member.parent) is not None:
            self._heaps[queue].discard(member)
            self.stale.pop(member, None)
            self._ranks.give_back(member, self)
            if self._heaps[queue]:
                return
            del self._heaps[queue]
            member = queue

    def first(self) -> L:
        heaps, stale = self._heaps, self.stale
        while stale:
            member, _ = stale.popitem()
            assert member.parent is not None
            if len(heap := heaps[member.parent]) > 1:
                heap.set(member, self._ranks.lend(member, self))
        member = heaps[self._root].first()
        while isinstance(member, Queue):
            member = heaps[member].first()
        return member
