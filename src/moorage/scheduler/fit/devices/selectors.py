"""Runs a selector on devices, once for each combination of the values that it reads."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from moorage.scheduler.fit.devices.expressions import PREFIX, SECTIONS, InvalidError, UnservedError, prepare
from moorage.scheduler.fit.devices.functions import FUNCTIONS, quantity, semver
from moorage.scheduler.fit.devices.inventory import Unit, Value

# Whether the device is selected, or the error.
Verdict = bool | str

# Work is counted in units of about a microsecond: for one device, and for one decision.
_FUEL = 30_000
_ALLOWANCE = 50_000
_CALL = 20
_MAX_VERDICTS = 10_000
_TOO_COSTLY = "it takes too long"


class Allowance:
    """How much more evaluation one decision may do."""

    def __init__(self) -> None:
        self.left = _ALLOWANCE

    def renew(self) -> None:
        self.left = _ALLOWANCE


class Selector:
    def __init__(self, expression: str) -> None:
        # Why it cannot be run at all, if so.
        self.invalid = self.unserved = ""
        self._verdicts: dict[Hashable, Verdict] = {}
        self._sections: dict[str, dict[str, dict[str, object]]] = {}
        self._spent = self._largest = 0
        self._failure = ""
        try:
            self._compile(expression)
        except UnservedError as error:
            self.unserved = str(error)
        except InvalidError as error:
            self.invalid = str(error)

    def judge(self, unit: Unit, allowance: Allowance) -> Verdict | None:
        """Return None if it takes an evaluation, and the allowance is used up."""
        if self.invalid or self.unserved:
            return False
        reads = self._source.reads
        values = unit.values.items() if reads is None else map(unit.values.get, reads)
        key = (unit.id.driver, *values)
        if (verdict := self._verdicts.get(key)) is None:
            if allowance.left <= 0:
                return None
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts.clear()
            verdict = self._verdicts[key] = self._evaluate(unit)
            allowance.left -= self._spent
        return verdict

    def _compile(self, expression: str) -> None:
        self._source = prepare(expression)
        # It brings a command line with it, which takes a third of a second to import.
        import cel

        try:
            self._program = cel.compile(self._source.text)
        except ValueError:
            raise InvalidError("it cannot be parsed") from None
        self._context = cel.Context()
        own = {section: partial(self._domain, section) for section in SECTIONS} | {"tick": self._tick}
        for name, function in (FUNCTIONS | own).items():
            if PREFIX + name in self._source.text:
                self._context.add_function(PREFIX + name, partial(self._call, name, function))

    def _evaluate(self, unit: Unit) -> Verdict:
        self._spent, self._largest, self._failure = 2 * _CALL + self._source.tokens, 0, ""
        self._sections = {section: {} for section in SECTIONS}
        try:
            for (section, domain, name), value in unit.values.items():
                if self._source.reads is None or (section, domain, name) in self._source.reads:
                    self._sections[section].setdefault(domain, {})[name] = _in_cel(value)
            self._context.add_variable("device", {"driver": unit.id.driver, **self._sections})
            result = self._program.execute(self._context)
        except KeyError as error:
            result, self._failure = None, f"no such key: {error.args[0]}"
        except Exception as error:
            # The library raises a different built-in type for each kind of error.
            result, self._failure = None, self._failure or str(error).partition(". ")[0]
        if self._spent > _FUEL:
            return _TOO_COSTLY
        if isinstance(result, bool):
            return result
        return self._failure[:100] or "it gives no boolean"

    def _call(self, name: str, function: Callable[..., object], *arguments: Any) -> list[object]:
        self._spent += _CALL + sum(len(each) for each in arguments if isinstance(each, str)) // 4
        if self._spent > _FUEL:
            return []
        try:
            return [function(*arguments)]
        except (ValueError, ArithmeticError) as error:
            self._failure = f"{name}: {error}"
        except TypeError:
            self._failure = f"{name} does not take arguments of these types"
        return []

    def _domain(self, section: str, domain: str) -> dict[str, object]:
        return self._sections[section].get(domain, {})

    def _tick(self, item: object) -> bool:
        """Pay for one turn of a macro. Large items cost more, so that a value cannot grow without end."""
        self._largest = max(self._largest, len(repr(item)))
        self._spent += self._source.tokens * (1 + self._largest // 128)
        if self._spent > _FUEL:
            raise ValueError(_TOO_COSTLY)
        return True


def _in_cel(value: Value) -> object:
    kind, plain = value
    if kind == "quantity":
        return quantity(str(plain))
    return semver(str(plain)) if kind == "version" else plain
