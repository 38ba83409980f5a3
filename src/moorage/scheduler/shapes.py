"""Shapes: what a pod needs from a node. Pods with equal needs share one, and with it all cached work."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from msgspec import Struct, msgpack

from moorage.model.objects import NodeAffinity, Pod, PodSpec, Toleration
from moorage.model.request import effective_request, request_inputs
from moorage.scheduler.marks import Marks
from moorage.scheduler.resources import Amounts, Resources, adjust, frozen, in_queue_terms
from moorage.scheduler.terms import REPELS, Term, Wishes

ANY_ADDRESS = "0.0.0.0"
_STEPS_IF_TIED = 4
_RECENT_PODS = 4096
_ANYWHERE = PodSpec()
_encode = msgpack.Encoder().encode


class Port(Struct, frozen=True, gc=False, order=True):
    protocol: str
    number: int
    address: str

    def clashes(self, other: "Port") -> bool:
        overlap = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return overlap and (self.protocol, self.number) == (other.protocol, other.number)


@dataclass(eq=False, slots=True, weakref_slot=True)
class Constraints:
    """The needs that depend on a Node object alone, not on what runs there."""

    node_selector: tuple[tuple[str, str], ...]
    affinity: NodeAffinity | None
    tolerations: tuple[Toleration, ...]


class Ties(Struct, frozen=True, cache_hash=True):
    """The needs that depend on other pods, or on objects such as volumes."""

    wishes: Wishes
    # The terms of other pods that select this one.
    selected_by: tuple[Term, ...]
    # Each with the number of its supply, and the families of marks that may stand in their way.
    needs: tuple[tuple[int, Hashable], ...] = ()
    supplied_by: tuple[Hashable, ...] = ()

    @property
    def eased_by(self) -> tuple[Hashable, ...]:
        """The families of the marks whose going may let it in."""
        wishes, repelling = self.wishes, (term for term in self.selected_by if term.weight == REPELS)
        own = (*(each.selector for each in wishes.repels), *(each.selector for each in wishes.spreads))
        return (*own, *repelling, *self.supplied_by)

    @property
    def moved_by(self) -> tuple[Hashable, ...]:
        """Those whose coming may, as well as their going."""
        return tuple(filter(None, (self.wishes.near, *(each.selector for each in self.wishes.spreads))))


@dataclass(eq=False, slots=True, weakref_slot=True)
class Shape:
    resources: Resources
    ports: tuple[Port, ...]
    constraints: Constraints
    marks: Marks = ()
    ties: Ties | None = None

    @property
    def tied(self) -> bool:
        return self.ties is not None

    @property
    def seats(self) -> tuple["Shape", ...]:
        return (self,)

    @property
    def effort(self) -> int:
        """The further steps that finding its nodes is worth."""
        return 0 if self.ties is None else _STEPS_IF_TIED


class Bundle(Struct, frozen=True, cache_hash=True):
    """The needs of several pods that must all be placed at once."""

    seats: tuple[Shape, ...]
    # Their sum.
    resources: Resources
    tied: bool

    @property
    def effort(self) -> int:
        return 10 + (len(self.seats) * _STEPS_IF_TIED if self.tied else len(self.seats) // 16)

    @staticmethod
    def of(seats: Iterable[Shape]) -> "Bundle":
        seats = tuple(seats)
        total: Amounts = {}
        for shape, count in Counter(seats).items():
            adjust(total, shape.resources, count)
        return Bundle(seats, frozen(total), any(shape.ties for shape in seats))


Needs = Shape | Bundle


class Shapes:
    """Hands out the one Shape for each set of needs, for as long as something uses it."""

    def __init__(self) -> None:
        self._constraints: WeakValueDictionary[object, Constraints] = WeakValueDictionary()
        self._shapes: WeakValueDictionary[object, Shape] = WeakValueDictionary()
        self._recent: WeakValueDictionary[bytes, Shape] = WeakValueDictionary()

    def of(self, pod: Pod) -> Shape:
        spec = pod.spec
        # Nothing more is asked about where a bound pod may go, so its constraints need not be kept.
        wants = _ANYWHERE if spec.node_name else spec
        # A job's pods are alike, and encoding one is several times quicker than reading it.
        text = _encode((request_inputs(pod), wants.node_selector, wants.affinity, wants.tolerations))
        shape = self._recent.get(text)
        if shape is None:
            if len(self._recent) >= _RECENT_PODS:
                self._recent.clear()
            resources = frozen(in_queue_terms(effective_request(pod)))
            shape = self._recent[text] = self.shape(resources, _host_ports(spec), self.constraints(wants))
        return shape

    def shape(
        self,
        resources: Resources,
        ports: tuple[Port, ...],
        constraints: Constraints,
        marks: Marks = (),
        ties: Ties | None = None,
    ) -> Shape:
        key = (resources, ports, constraints, marks, ties)
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._shapes[key] = Shape(*key)
        return shape

    def constraints(self, spec: PodSpec) -> Constraints:
        affinity = spec.affinity.node_affinity if spec.affinity else None
        key = (tuple(sorted(spec.node_selector.items())), affinity, spec.tolerations)
        constraints = self._constraints.get(key)
        if constraints is None:
            constraints = self._constraints[key] = Constraints(*key)
        return constraints


def _host_ports(spec: PodSpec) -> tuple[Port, ...]:
    sidecars = [each for each in spec.init_containers if each.restart_policy == "Always"]
    ports = {
        Port(port.protocol or "TCP", port.host_port, port.host_ip or ANY_ADDRESS)
        for container in (*spec.containers, *sidecars)
        for port in container.ports
        if port.host_port > 0
    }
    return tuple(sorted(ports))
