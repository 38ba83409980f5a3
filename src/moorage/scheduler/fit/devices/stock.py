"""For each list of selectors that a waiting pod uses: its verdict on every device, and a count by node."""

from collections.abc import Container, Iterable

import numpy as np

from moorage.model.containers import Backlog
from moorage.model.objects import NodeSelector
from moorage.scheduler.fit.devices.inventory import DeviceId, Inventory, Shelf, Unit
from moorage.scheduler.fit.devices.selectors import Allowance, Selector, Verdict
from moorage.scheduler.nodes import Column

# A class's expressions, and then a request's.
Filter = tuple[str, ...]

# What nobody uses is kept for a while, as the next pod is likely to be like the last.
_MAX_IDLE = 16
# What each character of a selector takes from the allowance.
_COMPILING = 10
# The rows of a stock's counts.
FREE, SELECTED, FAILING = range(3)


class Stock:
    def __init__(
        self, key: Filter, compiled: dict[str, Selector], inventory: Inventory, taken: Container[DeviceId]
    ) -> None:
        self._key = key
        self._compiled = compiled
        # As many as have been compiled so far.
        self.selectors: list[Selector] = []
        self._inventory = inventory
        self._taken = taken
        self.users: dict[str, None] = {}
        # Slices that have yet to be judged, and whether there has been a time when none had.
        self.unread: Backlog[str] = Backlog()
        self.unread.extend(inventory.shelves)
        self.primed = False
        # By slice. Those with nothing selected and no error are left out.
        self.verdicts: dict[str, tuple[Verdict, ...]] = {}
        self.error = ""
        self._uncounted: dict[str, None] = {}
        self._counted: dict[str, tuple[str | NodeSelector | None, tuple[int, int, int]]] = {}
        self._counts: Column = np.zeros((3, 0), np.int64)
        self._facts_version = -1

    def forget(self, name: str) -> None:
        """A slice has changed or gone."""
        self.recount(name)
        self.verdicts.pop(name, None)
        if name in self._inventory.shelves:
            self.unread.add(name)
        else:
            self.unread.discard(name)

    def recount(self, name: str) -> None:
        if name in self.verdicts:
            self._uncounted[name] = None

    def read(self, allowance: Allowance) -> bool:
        """Judge slices for as long as the allowance lasts. Return whether all are done."""
        for expression in self._key[len(self.selectors) :]:
            if expression not in self._compiled:
                if allowance.left <= 0:
                    return False
                allowance.left -= _COMPILING * len(expression)
                self._compiled[expression] = Selector(expression)
            self.selectors.append(self._compiled[expression])
        while self.unread:
            shelf = self._inventory.shelves[next(iter(self.unread))]
            if allowance.left <= 0 or not self._judge_shelf(shelf, allowance):
                return False
            self.unread.take()
            allowance.left -= 2 + 2 * len(shelf.units) * len(self.selectors)
        self.primed = True
        return True

    def counts(self) -> Column:
        """Upper bounds, since they leave out neither old generations nor the choices of pods in flight."""
        nodes = self._inventory.nodes
        if self._facts_version != nodes.facts_version:
            self._facts_version = nodes.facts_version
            self._counts = np.zeros((3, len(nodes.present)), np.int64)
            for reach, amounts in self._counted.values():
                self._add(reach, amounts, 1)
        for name in self._uncounted:
            if name in self._counted:
                self._add(*self._counted.pop(name), -1)
            if name in self.verdicts:
                shelf = self._inventory.shelves[name]
                self._counted[name] = shelf.reach, self._count(shelf)
                self._add(*self._counted[name], 1)
        self._uncounted.clear()
        return self._counts

    def _judge_shelf(self, shelf: Shelf, allowance: Allowance) -> bool:
        verdicts = []
        for unit in shelf.units:
            if (verdict := self._judge(unit, allowance)) is None:
                return False
            verdicts.append(verdict)
        if any(verdicts):
            self.verdicts[shelf.name] = tuple(verdicts)
            self.error = next((each for each in verdicts if isinstance(each, str)), self.error)
            self.recount(shelf.name)
        return True

    def _judge(self, unit: Unit, allowance: Allowance) -> Verdict | None:
        for selector in self.selectors:
            if (verdict := selector.judge(unit, allowance)) is not True:
                return verdict
        return True

    def _count(self, shelf: Shelf) -> tuple[int, int, int]:
        verdicts = self.verdicts[shelf.name]
        selected = [unit for unit, it in zip(shelf.units, verdicts, strict=True) if it is True and unit.plain]
        free = sum(unit.id not in self._taken for unit in selected)
        return free, len(selected), sum(isinstance(each, str) for each in verdicts)

    def _add(self, reach: str | NodeSelector | None, amounts: tuple[int, int, int], sign: int) -> None:
        if not isinstance(reach, str):
            self._counts += sign * np.outer(amounts, self._inventory.mask(reach))
        elif (row := self._inventory.nodes.rows.get(reach)) is not None:
            for index, amount in enumerate(amounts):
                if amount:
                    self._counts[index, row] += sign * amount


class Stocks:
    def __init__(self, inventory: Inventory, taken: Container[DeviceId]) -> None:
        self._inventory = inventory
        self._taken = taken
        self.allowance = Allowance()
        self._stocks: dict[Filter, Stock] = {}
        self._selectors: dict[str, Selector] = {}
        self._idle: Backlog[Filter] = Backlog()
        self._used_by: dict[str, tuple[Filter, ...]] = {}
        # Those that somebody found unfinished.
        self.behind: Backlog[Filter] = Backlog()

    def get(self, key: Filter) -> Stock:
        if key not in self._stocks:
            self._stocks[key] = Stock(key, self._selectors, self._inventory, self._taken)
            self._idle.add(key)
        return self._stocks[key]

    def current(self, key: Filter) -> Stock:
        """Return a stock that is as up to date as the allowance permits."""
        stock = self.get(key)
        if not stock.read(self.allowance):
            self.behind.add(key)
        return stock

    def use(self, uid: str, keys: Iterable[Filter]) -> None:
        for key in self._used_by.pop(uid, ()):
            del self._stocks[key].users[uid]
            if not self._stocks[key].users:
                self._idle.add(key)
        if used := tuple(dict.fromkeys(keys)):
            self._used_by[uid] = used
        for key in used:
            self.get(key).users[uid] = None
            self._idle.discard(key)

    def slice_changed(self, name: str) -> None:
        for stock in self._stocks.values():
            stock.forget(name)

    def device_changed(self, device: DeviceId) -> None:
        for name in self._inventory.holding(device) if self._stocks else ():
            for stock in self._stocks.values():
                stock.recount(name)

    def work(self) -> list[Stock]:
        """Start a decision's allowance. Return the stocks that were behind and have caught up."""
        if len(self._idle) > 2 * _MAX_IDLE:
            while len(self._idle) > _MAX_IDLE:
                key = self._idle.take()
                del self._stocks[key]
                self.behind.discard(key)
            for expression in self._selectors.keys() - {each for key in self._stocks for each in key}:
                del self._selectors[expression]
        self.allowance.renew()
        done = []
        while self.behind and self.allowance.left > 0:
            key = self.behind.take()
            if self._stocks[key].read(self.allowance):
                done.append(self._stocks[key])
            elif self._stocks[key].users:
                self.behind.add(key)
        # A slow selector must leave something for the pods that do not use it.
        self.allowance.renew()
        return done
