"""The quota tree's running totals against a plain recursive formula."""

from fractions import Fraction
from random import Random

import pytest

from moorage.kueue.quota import Node, Quota, Slot, View

CPU = Slot("default", "cpu")


def total(node):
    return node.quotas[CPU].nominal + sum(total(child) - kept(child) for child in node.children)


def kept(node):
    limit = node.quotas[CPU].lending_limit
    return 0 if limit is None else max(0, total(node) - limit)


def used(node, running):
    return running.get(node, 0) + sum(max(0, used(child, running) - kept(child)) for child in node.children)


def allowed(node, running):
    """Whether no node from here up is over what it may use."""
    limit = node.quotas[CPU].borrowing_limit if node.parent else 0
    within = limit is None or used(node, running) <= total(node) + limit
    return within and (node.parent is None or allowed(node.parent, running))


def most(leaf, running):
    return next(n for n in range(999) if not allowed(leaf, running | {leaf: running.get(leaf, 0) + n + 1}))


def a_tree(random):
    nodes = []
    for number in range(random.randint(1, 8)):
        limits = (random.choice([None, random.randint(0, 4)]) for _ in range(2))
        node = Node(str(number), {CPU: Quota(random.randint(0, 5), *limits)}, Fraction(random.randint(1, 3)))
        if nodes:
            node.parent = random.choice(nodes)
            node.parent.children.append(node)
        nodes.append(node)
    nodes[0].pool()
    return nodes


@pytest.mark.parametrize("seed", range(25))
def test_a_queue_may_take_exactly_what_breaks_no_limit_above_it(seed):
    random = Random(seed)
    nodes, running = a_tree(random), {}
    leaves = [node for node in nodes if not node.children]
    for _ in range(25):
        leaf = random.choice(leaves)
        room = most(leaf, running)
        assert (leaf.available(CPU, View.ALL), leaf.available(CPU, None)) == (room, most(leaf, {}))
        change = random.randint(-running.get(leaf, 0), room)
        running[leaf] = running.get(leaf, 0) + change
        leaf.add({CPU: abs(change)}, 1 if change > 0 else -1, [View.ALL])
        for node in nodes:
            over = max(0, used(node, running) - total(node))
            assert node.usage[View.ALL].get(CPU, 0) == used(node, running)
            assert node.share(View.ALL) == (
                over and Fraction(1000 * over, most(node.parent, {})) / node.weight
            )
