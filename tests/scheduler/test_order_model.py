"""Heaps, cohorts and waitlists give the same binds as sorting everything again for every pod."""

from dataclasses import dataclass
from random import Random

import pytest

from tests.scheduler.cluster import Cluster, queue

NODE_PODS = 1000


@dataclass
class Pod:
    name: str
    app: str
    queue: str
    cores: int
    priority: int
    created: int
    node: str = ""


@dataclass
class Leaf:
    name: str
    most: int | None
    guaranteed: int | None
    policy: str
    by_priority: bool
    offset: int
    apps: int

    @staticmethod
    def random(random, name):
        choices = ((None, 4, 6), (None, 1, 3), ("fifo", "fair"), (True, True, False), (0, 0, 3), (0, 0, 2))
        return Leaf(name, *map(random.choice, choices))

    def config(self):
        properties = {
            "application.sort.policy": self.policy,
            "application.sort.priority": "enabled" if self.by_priority else "disabled",
            "priority.offset": str(self.offset),
        }
        return queue(
            self.name,
            cpu=self.most,
            guaranteed=self.guaranteed,
            maxapplications=self.apps,
            properties=properties,
        )


def cores(pods):
    return sum(pod.cores for pod in pods)


def rank(pod, pods, leaf, nodes):
    running = [each for each in pods if each.queue == pod.queue and each.node]
    waiting = [each for each in pods if each.queue == pod.queue and not each.node]
    whole = leaf.guaranteed or leaf.most or sum(nodes.values())
    share = max(cores(running) / whole, len(running) / (NODE_PODS * len(nodes)))
    of_queue = (-max(each.priority for each in waiting) - leaf.offset, share, -cores(waiting), leaf.name)

    own = [each for each in running if each.app == pod.app]
    usage = sorted([cores(own) / (leaf.guaranteed or 0.001), len(own)], reverse=True)
    submitted = min(each.created for each in pods if each.app == pod.app)
    priority = -max(each.priority for each in waiting if each.app == pod.app)
    policy = usage if leaf.policy == "fair" else submitted
    of_app = (priority, policy) if leaf.by_priority else (policy, priority)
    return of_queue, of_app, submitted, pod.app, -pod.priority, pod.created, pod.name


def node_for(pod, pods, leaf, nodes):
    running = [each for each in pods if each.queue == pod.queue and each.node]
    apps = {each.app for each in running} | {pod.app}
    newcomer = all(each.app != pod.app for each in running)
    if (leaf.most and cores(running) + pod.cores > leaf.most) or (newcomer and 0 < leaf.apps < len(apps)):
        return None
    used = {name: cores(each for each in pods if each.node == name) for name in nodes}
    fitting = [name for name in nodes if used[name] + pod.cores <= nodes[name]]
    return min(fitting, key=lambda name: (used[name] / nodes[name], name), default=None)


def schedule(pods, leaves, nodes):
    while True:
        waiting = [pod for pod in pods if not pod.node]
        for pod in sorted(waiting, key=lambda each: rank(each, pods, leaves[each.queue], nodes)):
            if node := node_for(pod, pods, leaves[pod.queue], nodes):
                pod.node = node
                yield pod.name
                break
        else:
            return


@pytest.mark.parametrize("seed", range(60))
def test_pods_bind_in_the_order_and_on_the_nodes_that_a_naive_scheduler_picks(monkeypatch, seed):
    # The naive scheduler lets large pods starve.
    monkeypatch.setattr("moorage.scheduler.reservations.reserver.AHEAD_SECONDS", 1000)
    random = Random(seed)
    leaves = {name: Leaf.random(random, name) for name in "abc"[: random.randint(1, 3)]}
    nodes = {"n1": random.randint(2, 6), "n2": random.randint(2, 6)}
    homes = {f"app{number}": random.choice(list(leaves)) for number in range(5)}
    cluster = Cluster(*(leaf.config() for leaf in leaves.values()), nodes=nodes.values()).run(1)
    pods = []
    for second in range(14):
        for number in range(random.randint(0, 4)):
            app = random.choice(list(homes))
            size, priority = random.choice((1, 1, 2)), random.choice((0, 0, 5, 9))
            pods.append(Pod(f"p{second}-{number}", app, homes[app], size, priority, second))
            cluster.pod(pods[-1].name, app=app, queue=homes[app], cpu=size, priority=priority)
        for pod in [pod for pod in pods if random.random() < (0.35 if pod.node else 0.03)]:
            pods.remove(pod)
            cluster.delete(pod.name)
        if random.random() < 0.15:
            leaves["a"] = Leaf.random(random, "a")
            cluster.configure(*(leaf.config() for leaf in leaves.values()))
        cluster.commands.clear()

        assert cluster.run(1).bind_order() == list(schedule(pods, leaves, nodes))
        assert cluster.placed() == {pod.name: pod.node for pod in pods if pod.node}
