"""Marks: what a charge puts on its node besides resources and ports, and the ledger's count of them.

A pod bears a mark for each selector that selects it, each affinity term that it exerts, and each volume or
device that it uses. The rules under `fit` give them their meaning.
"""

from collections.abc import Hashable

from moorage.model.containers import Tally

# A family, and one item of it.
Mark = tuple[Hashable, Hashable]
Marks = tuple[Mark, ...]


class Bearers:
    """How many charges bear one mark, by node."""

    __slots__ = ("all", "leaving", "promised")

    def __init__(self) -> None:
        self.all: Tally[str] = Tally()
        # Parts of those.
        self.promised: Tally[str] = Tally()
        self.leaving: Tally[str] = Tally()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bearers) and all(
            getattr(self, it) == getattr(other, it) for it in self.__slots__
        )


_NOBODY = Bearers()


class MarkBook:
    def __init__(self) -> None:
        self.families: dict[Hashable, dict[Hashable, Bearers]] = {}
        # By mark, the nodes on which its count has changed, and whether it fell on any.
        self.changed: dict[Mark, dict[str, bool]] = {}

    def bearers(self, mark: Mark) -> Bearers:
        family = self.families.get(mark[0])
        return family.get(mark[1], _NOBODY) if family else _NOBODY

    def count(self, mark: Mark, node: str, sign: int, *, promised: bool, leaving: bool) -> None:
        family = self.families.setdefault(mark[0], {})
        bearers = family.get(mark[1]) or family.setdefault(mark[1], Bearers())
        bearers.all.count(node, sign)
        if promised or leaving:
            (bearers.promised if promised else bearers.leaving).count(node, sign)
        changed = self.changed.setdefault(mark, {})
        changed[node] = sign < 0 or changed.get(node, False)
        if not bearers.all:
            del family[mark[1]]
            if not family:
                del self.families[mark[0]]
