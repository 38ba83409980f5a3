"""Pods and nodes as plain JSON says they are, read a second time and the slow, obvious way."""

import json
import re
from collections import Counter
from decimal import Decimal
from functools import cached_property, lru_cache
from math import ceil
from typing import NamedTuple

from msgspec import convert

from moorage.model.commands import Json

Amounts = Counter[str]

Y = "yunikorn.apache.org/"
SCHEDULER_NAMES = ("yunikorn", "moorage")
# Amounts are summed in these parts of a unit, and rounded up once.
_GRAIN = 1000
_UNITS = {"": Decimal(1), "n": Decimal("1e-9"), "u": Decimal("1e-6"), "m": Decimal("1e-3")}
_UNITS |= {letter: Decimal(1000) ** power for power, letter in enumerate("kMGTPE", 1)}
_UNITS |= {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)}


@lru_cache(maxsize=4096)
def _amount(resource: str, text: str) -> int:
    match = re.fullmatch(r"([-+.0-9]+(?:[eE][-+]?[0-9]{1,4})?)([a-zA-Z]*)", text)
    try:
        assert match is not None
        value = Decimal(match[1]) * _UNITS[match[2]] * (1000 if resource == "cpu" else 1)
    except (AssertionError, ArithmeticError, KeyError):
        raise ValueError(f"{resource}: {text[:40]!r} is not a quantity") from None
    return ceil(min(value, Decimal(2**63 - 1)) * _GRAIN)


def amounts(quantities: Json | None) -> Amounts:
    """Read a resource list under YuniKorn's names and units."""
    return _rounded(_fine(quantities))


def _rounded(fine: Amounts) -> Amounts:
    return Counter({name: (amount + _GRAIN - 1) // _GRAIN for name, amount in fine.items()})


def _fine(quantities: Json | None) -> Amounts:
    found = (quantities or {}).items()
    return Counter({"vcore" if name == "cpu" else name: _amount(name, str(text)) for name, text in found})


class NodeTruth:
    def __init__(self, obj: Json) -> None:
        spec = obj.get("spec") or {}
        self.name: str = obj["metadata"]["name"]
        self.uid: str = obj["metadata"].get("uid", "")
        self.labels: dict[str, str] = obj["metadata"].get("labels") or {}
        self.capacity = amounts((obj.get("status") or {}).get("allocatable"))
        cordon = [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]
        self.taints: list[Json] = [
            *(spec.get("taints") or ()),
            *(cordon if spec.get("unschedulable") else ()),
        ]

    def __str__(self) -> str:
        return f"Node {self.name}"


class Serving(NamedTuple):
    """How a Moorage was started."""

    names: tuple[str, ...] = SCHEDULER_NAMES
    dry_run: bool = False


USUAL = Serving()


class PodTruth:
    def __init__(self, obj: Json, *, under_moorage: bool = True, serving: Serving = USUAL) -> None:
        """YuniKorn answers to its own name only, and knows nothing of stamps."""
        meta = obj["metadata"]
        self.under_moorage = under_moorage
        self.obj = obj
        self.spec: Json = obj["spec"]
        self.status: Json = obj.get("status") or {}
        self.uid: str = meta["uid"]
        self.namespace: str = meta.get("namespace", "default")
        self.name: str = meta["name"]
        self.labels: dict[str, str] = meta.get("labels") or {}
        self.annotations: dict[str, str] = meta.get("annotations") or {}
        self.node: str = self.spec.get("nodeName") or ""
        self.owner_kind: str = (meta.get("ownerReferences") or [{}])[0].get("kind", "")
        named = self.spec.get("schedulerName") in (serving.names if under_moorage else ("yunikorn",))
        # To Moorage, a signal pod or a placeholder belongs to no application.
        self.stand_in = self._stand_in() if named and under_moorage else ""
        if serving.dry_run and self.stand_in == "placeholder":
            self.stand_in = ""
        self.ours = named and not self.stand_in
        self.ended = self.status.get("phase") in ("Succeeded", "Failed")
        self.terminating = bool(meta.get("deletionTimestamp"))
        # It takes room.
        self.running = bool(self.node) and not self.ended
        self.waiting = self.ours and not (
            self.node or self.ended or self.terminating or self.spec.get("schedulingGates")
        )

    def __str__(self) -> str:
        return f"Pod {self.namespace}/{self.name}"

    def stamp(self, key: str) -> str:
        return self.annotations.get(f"moorage.io/{key}", "") if self.node and self.under_moorage else ""

    def condition(self, name: str = "PodScheduled") -> Json:
        return next((each for each in self.status.get("conditions") or () if each["type"] == name), {})

    @property
    def age(self) -> tuple[str, bool, str]:
        return self.obj["metadata"].get("creationTimestamp", ""), self.owner_kind == "Pod", self.name

    @property
    def reason(self) -> str:
        return str(self.condition().get("reason", ""))

    @cached_property
    def app(self) -> tuple[str, str]:
        """Its namespace and its application's id."""
        labels = self.labels
        stated = (
            self.stamp("application")
            or labels.get(Y + "app-id")
            or self.annotations.get(Y + "app-id")
            or labels.get("applicationId")
            or labels.get("spark-app-selector")
            or f"yunikorn-{self.namespace}-autogen"[:63]
        )
        return self.namespace, re.sub("-uniqueautogen$", f"-{self.uid}", stated)

    @property
    def asked_queue(self) -> str:
        return (
            self.labels.get(Y + "queue") or self.annotations.get(Y + "queue") or self.labels.get("queue", "")
        )

    @cached_property
    def submitter(self) -> tuple[str, list[str]]:
        """The user and the groups that the pod gives."""
        if text := self.annotations.get(Y + "user.info"):
            try:
                info = {key.lower(): value for key, value in json.loads(text).items()}
                user, groups = convert((info["user"], info.get("groups") or []), tuple[str, list[str]])
            except (AttributeError, KeyError, RecursionError, ValueError):
                user, groups = "", []
        else:
            user, groups = self.labels.get(Y + "username", ""), []
        return (user, groups or [user]) if user else ("nobody", ["nobody"])

    @cached_property
    def request(self) -> Amounts:
        """Play the pod's start-up through, and take the most it ever holds."""
        peak: Amounts = Counter()
        held: Amounts = Counter()
        for container in self.spec.get("initContainers") or ():
            if container.get("restartPolicy") == "Always":
                held += self._size(container)
            else:
                peak |= held + _fine(_requests(container))
        for container in self.spec.get("containers") or ():
            held += self._size(container)
        peak |= held
        for name, amount in _fine(_requests(self.spec)).items():
            if name in ("vcore", "memory") or name.startswith("hugepages-"):
                peak[name] = amount
        return _rounded(peak + _fine(self.spec.get("overhead"))) + Counter(pods=1)

    @cached_property
    def ports(self) -> list[tuple[str, int, str]]:
        sidecars = [each for each in self.spec.get("initContainers") or () if each.get("restartPolicy")]
        return [
            (port.get("protocol", "TCP"), port["hostPort"], port.get("hostIP") or "0.0.0.0")
            for container in [*(self.spec.get("containers") or ()), *sidecars]
            for port in container.get("ports") or ()
            if port.get("hostPort")
        ]

    def _stand_in(self) -> str:
        if self.name.startswith("moorage-signal-") and "moorage.io/signal" in self.labels:
            return "signal"
        marks = [self.annotations.get(f"{scope}{Y}placeholder") for scope in ("internal.", "")]
        return "placeholder" * (
            self.name.startswith("tg-") and "true" in [*marks, self.labels.get("placeholder")]
        )

    def _size(self, container: Json) -> Amounts:
        statuses = [
            *(self.status.get("containerStatuses") or ()),
            *(self.status.get("initContainerStatuses") or ()),
        ]
        status: Json = next((each for each in statuses if each.get("name") == container.get("name")), {})
        actual = _fine(status.get("allocatedResources")) | _fine(_requests(status))
        if "resources" in status and self.condition("PodResizePending").get("reason") == "Infeasible":
            return actual
        return actual | _fine(_requests(container))


def _requests(holder: Json) -> Json | None:
    requests: Json | None = (holder.get("resources") or {}).get("requests")
    return requests
