"""Small random clusters, judged by brute force with no code of the scheduler's."""

import random
from itertools import combinations
from typing import NamedTuple

import pytest

from tests.preemption.scene import DELAY, OPT_OUT, Scene
from tests.scheduler.cluster import queue

# Each queue's path below the root, itself first.
PATHS = {"a": "a", "b": "b", "c": "cp", "d": "dp", "e": "ep"}
CPU, MEMORY = 0, 1


class Pod(NamedTuple):
    name: str
    leaf: str
    size: tuple[int, int]
    priority: int
    node: str = ""


class World:
    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.nodes = {f"n{n}": (pick.randint(4, 8), pick.randint(6, 12)) for n in range(pick.randint(1, 3))}
        self.pods = []
        for node in self.nodes:
            for _ in range(8):
                pod = self.a_pod(f"pod-{len(self.pods)}", 3, pick.choice([0, 0, 0, 1, 2]), node)
                if self.fits(pod, node, self.pods):
                    self.pods.append(pod)
        self.asker = asker = self.a_pod("asker", 5, pick.choice([0, 1, 2, 2]))
        self.guarantees = {name: {} for name in "abcdep"}
        for name, guarantee in self.guarantees.items():
            for resource, chance in ((CPU, 0.6), (MEMORY, 0.2)):
                used = self.used(name, resource, self.pods)
                if name == asker.leaf and (resource == CPU or pick.random() < chance):
                    guarantee[resource] = max(
                        1, used + asker.size[resource] + pick.choice([-1, 0, 0, 0, 1, 2])
                    )
                elif name == "p" and pick.random() < chance:
                    children = sum(self.guarantees[child].get(resource, 0) for child in "cde")
                    guarantee[resource] = max(1, children, used + pick.randint(-4, 4))
                elif name != "p" and pick.random() < chance:
                    guarantee[resource] = max(1, used - pick.randint(-1, 5))
        least = max(self.guarantees["p"].get(CPU, 1), sum(self.guarantees[n].get(CPU, 0) for n in "cde"))
        self.most = max(least, self.used("p", CPU, self.pods) + pick.choice([0, 1, 100, 100]))

    def a_pod(self, name, largest, priority, node=""):
        size = self.random.randint(1, largest), self.random.randint(1, largest)
        return Pod(name, self.random.choice("abcde"), size, priority, node)

    def used(self, name, resource, pods):
        return sum(pod.size[resource] for pod in pods if name in PATHS[pod.leaf])

    def fits(self, pod, node, others):
        here = [pod, *(each for each in others if each.node == node)]
        return all(sum(each.size[r] for each in here) <= self.nodes[node][r] for r in (CPU, MEMORY))

    def within_quota(self, others):
        return self.used("p", CPU, [self.asker, *others]) <= self.most

    def suffice(self, victims, node):
        left = [pod for pod in self.pods if pod not in victims]
        return self.fits(self.asker, node, left) and self.within_quota(left)

    def may_take(self, victim):
        asker = self.asker
        own = [name for name in PATHS[asker.leaf] if name not in PATHS[victim.leaf]]
        room = [
            self.used(name, resource, [asker, *self.pods]) <= amount
            for name in own
            for resource, amount in self.guarantees[name].items()
        ]
        fenced_out = "p" in own and not self.within_quota(self.pods)
        return room and all(room) and victim.priority <= asker.priority and not fenced_out

    def lawful(self, victims, *, strictly):
        """Unless `strictly`, a queue may sink further under one guarantee while it stays above another."""
        left = [pod for pod in self.pods if pod not in victims]
        for name in {name for pod in victims for name in PATHS[pod.leaf]} - set(PATHS[self.asker.leaf]):
            guarantee = self.guarantees[name]
            under = [r for r, amount in guarantee.items() if self.used(name, r, left) < amount]
            crossed = any(self.used(name, r, self.pods) >= guarantee[r] for r in under)
            if under and (strictly or crossed or len(under) == len(guarantee)):
                return False
        return all(map(self.may_take, victims))

    def has_a_way(self):
        for node in self.nodes:
            here = [pod for pod in self.pods if pod.node == node]
            for count in range(len(here) + 1):
                for victims in combinations(here, count):
                    if self.suffice(victims, node) and self.lawful(victims, strictly=True):
                        return True
        return False

    def play(self):
        """Return the victims, and the node that the asker gets."""

        def configured(name, *children, **resources):
            amounts = self.guarantees[name].items()
            guaranteed = dict(("vcore", n) if r == CPU else ("memory", f"{n}Gi") for r, n in amounts)
            return queue(name, *children, resources={"guaranteed": guaranteed, **resources})

        parent = configured("p", *map(configured, "cde"), max={"vcore": self.most})
        scene = Scene(configured("a"), configured("b"), parent, nodes=[]).kubelets(1)
        for name, (cpu, memory) in self.nodes.items():
            scene.node(name, cpu=cpu, memory=f"{memory}Gi")
        for pod in (*self.pods, self.asker):
            fields = {"cpu": pod.size[CPU], "memory": f"{pod.size[MEMORY]}Gi", "priority": pod.priority}
            annotations = OPT_OUT if self.random.random() < 0.2 else {}
            scene.pod(pod.name, pod.leaf, app=pod.leaf, node=pod.node, annotations=annotations, **fields)
        assert scene.run(DELAY + 5).books.config is not None
        return [pod for pod in self.pods if pod.name in scene.victims()], scene.placed().get("asker")


def judge(seed):
    """Return how many victims the seed cost, or None if a lawful set was missed."""
    world = World(seed)
    victims, node = world.play()
    if node is None:
        assert victims == [], seed
        return None if world.has_a_way() else 0
    assert world.suffice(victims, node), seed
    assert world.lawful(victims, strictly=False), seed
    assert not any(world.suffice(set(victims) - {each}, node) for each in victims), seed
    return len(victims)


@pytest.mark.parametrize("first", [0, 50])
def test_victims_are_lawful_and_minimal_and_a_lawful_set_on_one_node_is_found(first):
    counts = {seed: judge(seed) for seed in range(first, first + 50)}

    assert [seed for seed, count in counts.items() if count is None] == []
    assert {0, 1, 2} <= set(counts.values())
