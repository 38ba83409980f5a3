"""`sparkConf`, read as Spark reads it."""

import math
import re

from moorage.spark.blueprint import SpecError
from moorage.spark.driver.checks import shown

K8S = "spark.kubernetes."
DRIVER_AUTH = K8S + "authenticate.driver."
INT_MAX = 2**31 - 1
MIB = 2**20

_INTEGER = re.compile(r"[+-]?[0-9]{1,10}")
_DECIMAL = re.compile(r"\+?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_SIZE = re.compile(r"([0-9]{1,19})(b|[kmgtp]i?b?)?")
_REFERENCE = re.compile(r"\$\{(?:(\w+):)?([^\s${}]+)\}")
_MAX_REFERENCES = 20
_MAX_RESOLVED = 16384


class Conf:
    """The settings of one build, and what the user should be told about them."""

    def __init__(self, values: dict[str, str]) -> None:
        self.values = dict(values)
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def force(self, key: str, value: str, reason: str) -> None:
        if self.values.get(key, value) != value:
            self.warn(f"{key} is replaced by {shown(value)}: {reason}")
        self.values[key] = value

    def under(self, prefix: str) -> dict[str, str]:
        """Return the settings that begin with `prefix`, without it, in order of name."""
        # Most prefixes match nothing, and one search of all the names is far quicker than a loop.
        if prefix not in "".join(self.values):
            return {}
        return under(self.values, prefix)

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key)
        if value is None:
            return default
        return (self._resolved(key, value) if "${" in value else value).strip()

    def items(self, key: str, default: str = "") -> list[str]:
        return split(self.text(key, default))

    def flag(self, key: str, default: bool = False) -> bool:
        if key not in self.values:
            return default
        return self.choice(key, ("true", "false"), lower=True) == "true"

    def choice(self, key: str, allowed: tuple[str, ...], *, lower: bool = False) -> str:
        """The first one allowed is the default."""
        text = self.text(key, allowed[0])
        text = text.lower() if lower else text
        if text not in allowed:
            raise self._bad(key, f"one of {', '.join(map(repr, allowed))}")
        return text

    def integer(self, key: str, default: int, least: int = 0, most: int = INT_MAX) -> int:
        if key not in self.values:
            return default
        text = self.text(key)
        if not _INTEGER.fullmatch(text) or not least <= int(text) <= most:
            raise self._bad(key, f"a whole number from {least} to {most}")
        return int(text)

    def factor(self, key: str, default: float) -> float:
        if key not in self.values:
            return default
        text = self.text(key)
        if len(text) > 40 or not _DECIMAL.fullmatch(text) or not math.isfinite(float(text)):
            raise self._bad(key, "a number that is not negative, such as 0.2")
        return float(text)

    def mebibytes(self, key: str, default: int, bare_unit: int = MIB) -> int:
        if key not in self.values:
            return default
        match = _SIZE.fullmatch(self.text(key).lower())
        if match is None:
            raise self._bad(key, "a whole number with a unit, such as 1536m or 2g")
        unit: int = 1024 ** "bkmgtp".index(match[2][0]) if match[2] else bare_unit
        return int(match[1]) * unit // MIB

    def _resolved(self, key: str, value: str) -> str:
        """Replace each `${other.setting}`. One that names no setting stays as it is."""
        for _ in range(_MAX_REFERENCES):
            if len(value) > _MAX_RESOLVED:
                raise SpecError(f"{key} has references, and comes to more than {_MAX_RESOLVED} characters")
            known = (
                each
                for each in _REFERENCE.finditer(value)
                if each[1] in ("env", "system") or each[2] in self.values
            )
            match = next(known, None)
            if match is None:
                return value
            if match[1]:
                raise SpecError(
                    f"{key} refers to {shown(match[0])}, but the operator's environment is not open to "
                    "applications: write the value itself"
                )
            value = value[: match.start()] + self.values[match[2]] + value[match.end() :]
        raise SpecError(f"{key} refers to itself, or to {_MAX_REFERENCES} or more other settings")

    def _bad(self, key: str, expected: str) -> SpecError:
        return SpecError(f"{key} is {shown(self.values[key])}, but must be {expected}")


def under(values: dict[str, str], prefix: str) -> dict[str, str]:
    return {key[len(prefix) :]: values[key] for key in sorted(values) if key.startswith(prefix)}


def split(text: str) -> list[str]:
    return [item for part in text.split(",") if (item := part.strip())]
