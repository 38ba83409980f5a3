"""The queues, cohorts, flavors and checks as they stand, and the quota tree that follows from them."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from moorage.kueue.quota import Node, Quota, Slot
from moorage.model.conditions import if_true
from moorage.model.kueue import (
    AdmissionCheck,
    ClusterQueue,
    ClusterQueueSpec,
    Cohort,
    CohortSpec,
    LocalQueue,
    Quantity,
    ResourceFlavor,
)
from moorage.model.quantity import QuantityError, parse_quantity, parse_resources
from moorage.model.words import plural

MAX_COHORT_DEPTH = 100
# Checks that Kueue's own process runs, and we do not.
UNSERVED_CHECKS = {
    "kueue.x-k8s.io/multikueue": "MultiKueue",
    "kueue.x-k8s.io/provisioning-request": "ProvisioningRequest checks",
}


class Problem(NamedTuple):
    """The reason and message of a condition."""

    reason: str
    message: str


class Queue:
    """A ClusterQueue's place in the tree. It lasts until any queue, cohort, flavor or check changes."""

    def __init__(self, name: str, spec: ClusterQueueSpec, node: Node) -> None:
        self.name = name
        self.spec = spec
        self.node = node
        self.group_of = {name: group for group in spec.resource_groups for name in group.covered_resources}
        self.flavors = [flavor.name for group in spec.resource_groups for flavor in group.flavors]
        self.checks = (
            spec.admission_checks_strategy.admission_checks if spec.admission_checks_strategy else ()
        )
        policies = spec.preemption
        self.preempts = (policies.within_cluster_queue, policies.reclaim_within_cohort) != ("Never", "Never")
        # Why it admits nothing.
        self.problem: Problem | None = None
        # Its spec or its cohort's cannot be read, so what it borrows is not known.
        self.faulty = False
        # All the queues under its root, itself included.
        self.peers: list[Queue] = [self]


class Catalog:
    def __init__(self) -> None:
        self.flavors: dict[str, ResourceFlavor] = {}
        self.cluster_queues: dict[str, ClusterQueue] = {}
        self.cohorts: dict[str, Cohort] = {}
        self.checks: dict[str, AdmissionCheck] = {}
        # By `namespace/name`.
        self.local_queues: dict[str, LocalQueue] = {}
        self.queues: dict[str, Queue] = {}
        self.cohort_nodes: dict[str, Node] = {}

    def rebuild(self) -> None:
        """Make a new tree, with no usage in it."""
        self.queues, self.cohort_nodes = {}, {}
        broken: dict[str, str] = {}
        trees: dict[Node, list[Queue]] = {}
        for name, obj in sorted(self.cluster_queues.items()):
            node, why = _node(name, obj.spec)
            queue = self.queues[name] = Queue(name, obj.spec, node)
            # Even with a faulty spec it joins its cohort, where what it runs still counts.
            detached = self._attach(node, obj.spec.cohort_name, broken)
            why = why or detached
            queue.faulty = bool(why)
            queue.problem = Problem("Unknown", why) if why else next(self._problems(obj, queue), None)
            queue.peers = trees.setdefault(node.lineage[-1], [])
            queue.peers.append(queue)
        # A cohort lends its quota even if no queue is under it.
        for name, cohort in sorted(self.cohorts.items()):
            if name not in self.cohort_nodes:
                self.cohort_nodes[name], broken[name] = _node(name, cohort.spec)
                self._attach(self.cohort_nodes[name], cohort.spec.parent_name, broken)
        for root in trees:
            root.pool()

    def unserved(self, queue: Queue) -> list[str]:
        """Say what a ClusterQueue asks for in vain, and what happens instead."""
        found = [
            f"topology-aware scheduling, so flavor {name} is passed over"
            for name in queue.flavors
            if name in self.flavors and self.flavors[name].spec.topology_name
        ]
        return found + unserved_policies(queue.spec)

    def _attach(self, node: Node, cohort: str, broken: dict[str, str]) -> str:
        """Hang a node under a cohort, which need not exist as an object. Say why that cannot be."""
        path: list[str] = []
        while cohort:
            if cohort in path or len(path) == MAX_COHORT_DEPTH:
                return f"cohort {cohort} is in a cycle, or more than {MAX_COHORT_DEPTH} levels up"
            path.append(cohort)
            cohort = self.cohorts[cohort].spec.parent_name if cohort in self.cohorts else ""
        for name in path:
            known = name in self.cohort_nodes
            if not known:
                spec = self.cohorts[name].spec if name in self.cohorts else CohortSpec()
                self.cohort_nodes[name], broken[name] = _node(name, spec)
            node.parent = self.cohort_nodes[name]
            node.parent.children.append(node)
            if known:
                break
            node = node.parent
        return next((f"in cohort {name}, {broken[name]}" for name in path if broken[name]), "")

    def _problems(self, obj: ClusterQueue, queue: Queue) -> Iterator[Problem]:
        if obj.metadata.deletion_timestamp:
            yield Problem("Terminating", "it is terminating")
        if obj.spec.stop_policy != "None":
            yield Problem("Stopped", "it is stopped")
        if missing := [name for name in queue.flavors if name not in self.flavors]:
            yield Problem("FlavorNotFound", _references("ResourceFlavor", missing))
        if missing := [rule.name for rule in queue.checks if rule.name not in self.checks]:
            yield Problem("AdmissionCheckNotFound", _references("AdmissionCheck", missing))
        for rule in queue.checks:
            check = self.checks[rule.name]
            if feature := unserved_check(check):
                yield Problem(
                    "AdmissionCheckInactive", f"AdmissionCheck {rule.name}: Moorage does not serve {feature}"
                )
            if not if_true(check.status.conditions, "Active"):
                yield Problem("AdmissionCheckInactive", f"it references inactive AdmissionCheck: {rule.name}")


def unserved_policies(spec: ClusterQueueSpec) -> list[str]:
    found, scope = [], spec.admission_scope
    if scope is not None and scope.admission_mode == "UsageBasedAdmissionFairSharing":
        found.append("usage-based admission fair sharing, so the order is by priority and time")
    if spec.concurrent_admission_policy is not None:
        found.append("concurrent admission, so a Workload keeps its first flavors")
    return found


def unserved_check(check: AdmissionCheck) -> str:
    return UNSERVED_CHECKS.get(check.spec.controller_name, "") if check.spec else ""


def amount_of(resource: str, quantity: Quantity) -> int:
    return parse_resources({resource: str(quantity)})[resource]


def _node(name: str, spec: ClusterQueueSpec | CohortSpec) -> tuple[Node, str]:
    """A faulty spec that no webhook refused gives a node with no quota, and says why."""
    try:
        weight = parse_quantity(str(spec.fair_sharing.weight), 10**9) if spec.fair_sharing else 10**9
        return Node(name, _quotas(spec), Fraction(weight, 10**9)), ""
    except ValueError as error:
        return Node(name, {}, Fraction(1)), f"its spec is invalid: {error}"


def _quotas(spec: ClusterQueueSpec | CohortSpec) -> dict[Slot, Quota]:
    quotas: dict[Slot, Quota] = {}
    covered = [name for group in spec.resource_groups for name in group.covered_resources]
    flavors = [flavor.name for group in spec.resource_groups for flavor in group.flavors]
    if len(set(covered)) < len(covered) or len(set(flavors)) < len(flavors):
        raise ValueError("a resource or a flavor is listed twice")
    for group in spec.resource_groups:
        for flavor in group.flavors:
            if sorted(each.name for each in flavor.resources) != sorted(group.covered_resources):
                raise ValueError(f"the resources of flavor {flavor.name} are not those that its group covers")
            for each in flavor.resources:
                try:
                    limits = (each.borrowing_limit, each.lending_limit)
                    borrowing, lending = (
                        None if limit is None else amount_of(each.name, limit) for limit in limits
                    )
                    quotas[Slot(flavor.name, each.name)] = Quota(
                        amount_of(each.name, each.nominal_quota), borrowing, lending
                    )
                except QuantityError as error:
                    raise ValueError(f"{each.name} in flavor {flavor.name}: {error}") from None
    return quotas


def _references(kind: str, missing: list[str]) -> str:
    return f"it references missing {plural(len(missing), kind)}: {', '.join(missing)}"
