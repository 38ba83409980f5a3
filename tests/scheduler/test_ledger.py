"""Whatever is set, in whatever order, every total is the plain sum of the charges that stand."""

from collections import Counter, defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from moorage.scheduler.ledger import Charge, Ledger, Stage
from moorage.scheduler.shapes import Port
from moorage.scheduler.stamps import Stamp

KEYS = st.sampled_from("abcdef")
PAYERS = st.builds(
    Stamp,
    st.sampled_from(["root.a", "root.b.x", "root.b.y"]),
    st.sampled_from(["ns/one", "ns/two"]),
    st.sampled_from(["ann", "bob"]),
    st.sampled_from(["", "dev"]),
    st.just("root"),
)
RESOURCES = st.dictionaries(st.sampled_from(["vcore", "memory"]), st.sampled_from([1, 7, 2**63 - 1])).map(
    lambda amounts: tuple(sorted({**amounts, "pods": 1}.items()))
)
PORTS = st.sampled_from([(), (Port("TCP", 80, "0.0.0.0"),)])
NODES = st.sampled_from(["n1", "n2"])
CHARGES = st.one_of(
    st.builds(Charge, st.just(Stage.WAITING), PAYERS, RESOURCES),
    st.builds(Charge, st.just(Stage.WANTED), PAYERS, RESOURCES, priority=st.integers(0, 2)),
    st.builds(Charge, st.sampled_from([Stage.IN_FLIGHT, Stage.BOUND]), PAYERS, RESOURCES, NODES, PORTS),
    st.builds(Charge, st.just(Stage.BOUND), st.none(), RESOURCES, NODES, PORTS),
)


def accounts_of(payer):
    yield "app", payer.app, ""
    names = payer.queue.split(".")
    for path in (".".join(names[: depth + 1]) for depth in range(len(names))):
        yield from [("queue", "", path), ("user", payer.user, path)] + [("group", "dev", path)] * bool(
            payer.group
        )


def total(charges):
    return dict(sum((Counter(dict(charge.resources)) for charge in charges), Counter()))


class LedgerMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.ledger = Ledger()
        self.charges = {}

    @rule(key=KEYS, charge=st.none() | CHARGES)
    def set(self, key, charge):
        before = {name: dict(node.used) for name, node in self.ledger.nodes.items()}
        self.ledger.set(key, charge)
        self.charges.pop(key, None)
        self.charges.update({key: charge} if charge else {})
        changed_nodes, _ = self.ledger.take_changes()
        for name in ("n1", "n2"):
            assert before.get(name, {}) == self.ledger.node(name).used or name in changed_nodes

    @rule()
    def rebuild_in_reverse(self):
        other = Ledger()
        for key in reversed(self.charges):
            other.set(key, self.charges[key])
        self.ledger.adopt(other)

    @invariant()
    def accounts_are_sums(self):
        named = defaultdict(list)
        for charge in self.charges.values():
            for key in accounts_of(charge.payer) if charge.payer else ():
                named[key].append(charge)
        assert self.ledger.charges == self.charges
        assert set(self.ledger.accounts) == set(named)
        for key, account in self.ledger.accounts.items():
            placed = [charge for charge in named[key] if charge.node]
            wanted = [charge for charge in named[key] if charge.stage is Stage.WANTED]
            waiting = [charge for charge in named[key] if not charge.node and key.kind in ("queue", "app")]
            assert (account.used, account.pending) == (total(placed), total(waiting))
            assert account.planned() == total(placed + wanted)
            assert account.wanted(1) == total(charge for charge in wanted if charge.priority >= 1)
            assert set(account.running) == {charge.payer.app for charge in placed}
            assert set(account.planned_apps) == {charge.payer.app for charge in placed + wanted}

    @invariant()
    def nodes_are_sums(self):
        assert set(self.ledger.nodes) == {charge.node for charge in self.charges.values()} - {""}
        for name, node in self.ledger.nodes.items():
            here = {key: charge for key, charge in self.charges.items() if charge.node == name}
            assert set(node.keys) == set(here)
            assert node.used == total(here.values())
            assert node.foreign == total(charge for charge in here.values() if charge.payer is None)
            assert node.ports == Counter(port for charge in here.values() for port in charge.ports)


TestLedger = LedgerMachine.TestCase
TestLedger.settings = settings(max_examples=60, stateful_step_count=30)
