"""What a pod asks about other pods: its affinity terms and spread constraints, in a form to share."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TypeVar

from msgspec import Struct

from moorage.model.objects import PodAffinity, PodAffinityTerm, PodSpec, Requirement, SpreadConstraint
from moorage.model.selectors import matches, requirements_of

T = TypeVar("T")

# The weight of a required anti-affinity term. Any other weight is a preference.
REPELS = 0
# What a running pod's required affinity adds to the score of the pods that it selects.
_REQUIRED_AFFINITY_WEIGHT = 1


class Clause(Struct, frozen=True, gc=False):
    requirements: tuple[Requirement, ...]
    namespaces: tuple[str, ...]
    # It also selects in each namespace whose labels meet these.
    namespace_requirements: tuple[Requirement, ...] | None = None


class Selector(Struct, frozen=True, gc=False, cache_hash=True):
    """The pods that meet all its clauses."""

    clauses: tuple[Clause, ...]
    # Affinity counts a pod until it is gone, and spread only until it is deleted.
    terminating: bool = True

    def selects(self, namespace: str, labels: Mapping[str, str], namespace_labels: Mapping[str, str]) -> bool:
        for clause in self.clauses:
            others = clause.namespace_requirements
            if namespace not in clause.namespaces and (
                others is None or not matches(namespace_labels, others)
            ):
                return False
        return all(matches(labels, clause.requirements) for clause in self.clauses)


class Term(Struct, frozen=True, gc=False, cache_hash=True):
    selector: Selector
    key: str
    weight: int = REPELS


class Spread(Struct, frozen=True, gc=False):
    # None if it counts no pod, as with no selector or an empty one.
    selector: Selector | None
    key: str
    max_skew: int
    min_domains: int
    counts_itself: bool
    honours_affinity: bool
    honours_taints: bool


class Wishes(Struct, frozen=True, gc=False, cache_hash=True):
    # Required affinity: the topology keys, and the pods that meet all the terms, or None if none can.
    near_keys: tuple[str, ...] = ()
    near: Selector | None = None
    repels: tuple[Term, ...] = ()
    prefers: tuple[Term, ...] = ()
    spreads: tuple[Spread, ...] = ()
    soft_spreads: tuple[Spread, ...] = ()
    # The terms that bear on the pods that they select, once this one has a node.
    exerts: tuple[Term, ...] = ()

    def selectors(self) -> Iterator[Selector]:
        own = (self.near, *(each.selector for each in (*self.spreads, *self.soft_spreads)))
        yield from dict.fromkeys((*filter(None, own), *(each.selector for each in self.exerts)))


NO_WISHES = Wishes()


def read_wishes(
    spec: PodSpec, namespace: str, labels: Mapping[str, str], *, raw: bool = False
) -> Wishes | None:
    """A `raw` spec has not met the API server, which merges label keys into an affinity's selector."""
    affinity, constraints = spec.affinity, spec.topology_spread_constraints
    if not constraints and (affinity is None or not (affinity.pod_affinity or affinity.pod_anti_affinity)):
        return None
    near = (affinity and affinity.pod_affinity) or PodAffinity()
    apart = (affinity and affinity.pod_anti_affinity) or PodAffinity()

    def terms(weighted: list[tuple[PodAffinityTerm, int]]) -> tuple[Term, ...]:
        clauses = (
            (_clause(term, namespace, labels if raw else {}), term, weight) for term, weight in weighted
        )
        return tuple(
            _shared(Term(_shared(Selector((clause,))), term.topology_key, weight))
            for clause, term, weight in clauses
            if clause is not None
        )

    required = terms([(each, _REQUIRED_AFFINITY_WEIGHT) for each in near.required])
    all_of = Selector(tuple(dict.fromkeys(each.selector.clauses[0] for each in required)))
    repels = terms([(each, REPELS) for each in apart.required])
    liked = (
        (sign, each) for sign, side in ((1, near), (-1, apart)) for each in side.preferred if each.weight
    )
    prefers = terms([(each.pod_affinity_term, sign * each.weight) for sign, each in liked])
    soft = [each.when_unsatisfiable == "ScheduleAnyway" for each in constraints]
    spreads = [_spread(each, namespace, labels) for each in constraints]
    wishes = Wishes(
        tuple(dict.fromkeys(each.topology_key for each in near.required)),
        _shared(all_of) if required and len(required) == len(near.required) else None,
        repels,
        prefers,
        tuple(each for each, is_soft in zip(spreads, soft, strict=True) if not is_soft),
        tuple(each for each, is_soft in zip(spreads, soft, strict=True) if is_soft),
        (*repels, *prefers, *required),
    )
    return None if wishes == NO_WISHES else _shared(wishes)


def _clause(term: PodAffinityTerm, namespace: str, labels: Mapping[str, str]) -> Clause | None:
    if term.label_selector is None:
        return None
    requirements = (
        *requirements_of(term.label_selector),
        *_own_values(term.match_label_keys, "In", labels),
        *_own_values(term.mismatch_label_keys, "NotIn", labels),
    )
    if term.namespace_selector is None:
        return Clause(requirements, term.namespaces or (namespace,))
    return Clause(requirements, term.namespaces, requirements_of(term.namespace_selector))


def _spread(constraint: SpreadConstraint, namespace: str, labels: Mapping[str, str]) -> Spread:
    selector, counts_itself = None, False
    if constraint.label_selector is not None:
        own = _own_values(constraint.match_label_keys, "In", labels)
        requirements = tuple(dict.fromkeys((*requirements_of(constraint.label_selector), *own)))
        counts_itself = matches(labels, requirements)
        if requirements:
            selector = _shared(Selector((Clause(requirements, (namespace,)),), terminating=False))
    return Spread(
        selector,
        constraint.topology_key,
        constraint.max_skew,
        constraint.min_domains or 1,
        counts_itself,
        honours_affinity=constraint.node_affinity_policy != "Ignore",
        honours_taints=constraint.node_taints_policy == "Honor",
    )


def _own_values(keys: tuple[str, ...], operator: str, labels: Mapping[str, str]) -> list[Requirement]:
    return [Requirement(key, operator, (labels[key],)) for key in keys if key in labels]


def _shared(value: T) -> T:
    """Equal values that are one object compare at once."""
    shared: T = _first_seen(value)
    return shared


_first_seen = lru_cache(maxsize=8192)(lambda value: value)
