"""The packer against brute force, on small seeded cases."""

from collections import Counter
from random import Random

import pytest

from moorage.model.objects import PodSpec
from moorage.scheduler.fit.finder import NodeFinder
from moorage.scheduler.fit.judge import Judge
from moorage.scheduler.ledger import Charge, Ledger, Stage
from moorage.scheduler.nodes import NodeFacts, NodeTable
from moorage.scheduler.resources import frozen
from moorage.scheduler.shapes import Port, Shapes

PORTS = [
    Port("TCP", 80, "0.0.0.0"),
    Port("TCP", 80, "10.0.0.1"),
    Port("TCP", 80, "10.0.0.2"),
    Port("UDP", 80, "0.0.0.0"),
]

# In this case the driver wants the same host port as its executors.
PORT_RIVALS = 2309


class Case:
    """Two to four nodes, some with a host port in use, and a shape for each count."""

    def __init__(self, seed, counts, port_chance=0.2):
        random, ledger, shapes = Random(seed), Ledger(), Shapes()
        self.table = NodeTable(ledger)
        self.table.set_policy({"vcore": 1, "memory": 1}, pack=random.random() < 0.5)
        self.in_use = {}
        for name in "abcd"[: random.randint(2, 4)]:
            self.in_use[name] = (random.choice(PORTS),) * (random.random() < port_chance)
            ledger.set(name, Charge(Stage.BOUND, None, (("vcore", 1),), name, self.in_use[name]))
            room = {
                "vcore": random.randint(2, 11),
                "memory": random.randint(2, 10),
                "pods": random.randint(2, 6),
            }
            self.table.set(name, NodeFacts(name, room, {"zone": random.choice("xy")}, (), False))
        self.seats = []
        for count in counts(random):
            sizes = {"vcore": random.randint(1, 4), "memory": random.randint(1, 4), "pods": 1}
            selector = {"zone": random.choice("xy")} if random.random() < 0.25 else {}
            ports = (random.choice(PORTS),) * (random.random() < port_chance)
            constraints = shapes.constraints(PodSpec(node_selector=selector))
            self.seats += [shapes.shape(frozen(sizes), ports, constraints)] * count

    def pack(self):
        return NodeFinder(self.table, Judge(Ledger(), self.table, ())).pack(self.seats, self.table.free)

    def is_valid(self, plan):
        for name, node in self.table.facts.items():
            used, ports = Counter(vcore=1), list(self.in_use[name])
            for shape in (shape for shape, where in zip(self.seats, plan, strict=False) if where == name):
                if not set(shape.constraints.node_selector) <= node.labels.items():
                    return False
                if any(port.clashes(other) for port in shape.ports for other in ports):
                    return False
                used.update(dict(shape.resources))
                ports += shape.ports
            if not used <= Counter(node.capacity):
                return False
        return True

    def can_be_packed(self, plan=()):
        if len(plan) == len(self.seats):
            return True
        # Equal seats are tried in one order only.
        least = plan[-1] if plan and self.seats[len(plan)] is self.seats[len(plan) - 1] else ""
        longer = ((*plan, name) for name in self.table.facts if name >= least)
        return any(self.is_valid(each) and self.can_be_packed(each) for each in longer)


def one_shape(random):
    return [random.randint(1, 8)]


def a_driver_and_executors(random):
    return [1, random.randint(1, 6)]


def several_groups(random):
    return [random.randint(1, 3) for _ in range(random.randint(2, 4))]


@pytest.mark.parametrize("counts", [one_shape, a_driver_and_executors, several_groups])
def test_a_plan_overfills_no_node_breaks_no_constraint_and_changes_nothing(counts):
    for seed in range(100):
        case = Case(seed, counts)
        free = {resource: column.tolist() for resource, column in case.table.free.items()}
        plan = case.pack()

        assert len(plan) == len(case.seats), seed
        assert case.is_valid(plan), seed
        assert {resource: column.tolist() for resource, column in case.table.free.items()} == free, seed


@pytest.mark.parametrize("port_chance", [0, 0.5])
@pytest.mark.parametrize("counts", [one_shape, a_driver_and_executors])
def test_a_packing_is_found_whenever_there_is_one(counts, port_chance):
    cases = {seed: Case(seed, counts, port_chance) for seed in (*range(200), PORT_RIVALS)}
    unpacked = {seed: case for seed, case in cases.items() if not all(case.pack())}

    assert 30 < len(unpacked) < 170
    assert [seed for seed, case in unpacked.items() if case.can_be_packed()] == []
