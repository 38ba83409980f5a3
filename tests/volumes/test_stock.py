import random

import pytest

from moorage.model.objects import Requirement
from moorage.scheduler.fit.volumes.facts import AtLeast, Capacity
from moorage.scheduler.fit.volumes.reach import ANYWHERE, NOWHERE, Reach
from moorage.scheduler.fit.volumes.stock import Stock
from moorage.scheduler.ledger import Ledger
from moorage.scheduler.nodes import NodeFacts, NodeTable


def node(name, zone):
    return NodeFacts(name, {}, {"hostname": name, "zone": zone}, (), False)


def within(key, *values):
    return Requirement(key, "In", values)


@pytest.mark.parametrize("seed", range(5))
def test_what_is_mended_as_nodes_and_offers_change_equals_a_plain_search(seed):
    rng, nodes = random.Random(seed), NodeTable(Ledger())
    stock, offers, names = Stock(nodes), {}, [f"n{number}" for number in range(24)]

    def term():
        host, zone = within("hostname", *rng.sample(names, 2)), within("zone", rng.choice("abc"))
        return rng.choice(
            [(host,), (host,), (zone,), (zone, host), (Requirement("zone", "NotIn", ("a", "b")),)]
        )

    for _ in range(300):
        name = rng.choice(names)
        if rng.random() < 0.4:
            nodes.set(name, node(name, rng.choice("abc")) if rng.random() < 0.8 else None)
        elif name in offers:
            stock.remove(offers.pop(name))
        else:
            reach = rng.choices(
                [Reach((term(),)), Reach((term(), term())), ANYWHERE, NOWHERE], [20, 5, 1, 1]
            )[0]
            stock.add(offers.setdefault(name, Capacity(name, "", rng.randint(1, 5), reach)))
        demand = AtLeast(rng.choice([1, 3, 5]))
        fitting = sorted(filter(demand.accepts, offers.values()), key=lambda each: (each.size, each.name))
        best = [each and next((it for it in fitting if it.reach.covers(each)), None) for each in nodes.by_row]

        assert stock.mask(demand).tolist() == [each is not None for each in best]
        assert [each and stock.smallest(demand, each) for each in nodes.by_row] == best


def test_with_an_offer_on_each_node_taking_one_looks_at_no_other():
    class Counting:
        size, looks = 1, 0

        def accepts(self, offer):
            self.looks += 1
            return True

    nodes, demand = NodeTable(Ledger()), Counting()
    stock = Stock(nodes)
    offers = [
        Capacity(f"n{number}", "", 1, Reach(((within("hostname", f"n{number}"),),))) for number in range(500)
    ]
    for offer in offers:
        nodes.set(offer.name, node(offer.name, "a"))
        stock.add(offer)
    assert stock.mask(demand).sum() == 500
    demand.looks = 0

    stock.remove(stock.smallest(demand, nodes.facts["n7"]))
    nodes.set("n8", node("n8", "b"))

    assert (stock.mask(demand).sum(), demand.looks) == (499, 2)
