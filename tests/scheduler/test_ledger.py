"""Whatever is set, in whatever order, every total is the plain sum of the charges that stand."""

from collections import Counter, defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from msgspec.structs import astuple, replace

from moorage.scheduler.ledger import Charge, Ledger, Stage, Tenure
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
TENURES = st.sampled_from(Tenure)
SET_ASIDE = st.sampled_from([Stage.PROMISED, Stage.HELD])
CHARGES = st.one_of(
    st.builds(Charge, st.just(Stage.WAITING), PAYERS, RESOURCES),
    st.builds(
        Charge, st.just(Stage.WANTED), PAYERS, RESOURCES, priority=st.integers(0, 2), pending=st.booleans()
    ),
    st.builds(Charge, SET_ASIDE, PAYERS, RESOURCES, NODES | st.just(""), PORTS),
    st.builds(Charge, st.sampled_from([Stage.IN_FLIGHT, Stage.BOUND]), PAYERS, RESOURCES, NODES, PORTS),
    st.builds(Charge, st.just(Stage.BOUND), st.none() | PAYERS, RESOURCES, NODES, PORTS, tenure=TENURES),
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


def check_parts(usage, charges):
    def part(*kinds):
        # Stages and tenures are both integers, so only identity tells them apart.
        return total(
            each for each in charges if any(kind is each.stage or kind is each.tenure for kind in kinds)
        )

    promised, leaving = part(Stage.PROMISED), part(Tenure.LEAVING, Tenure.EVICTED)
    assert (usage.used, usage.held, usage.promised) == (total(charges), part(Stage.HELD), promised)
    assert (usage.leaving, usage.evicted, usage.stuck) == (leaving, part(Tenure.EVICTED), part(Tenure.STUCK))
    assert usage.present("pods") == len(charges) - promised.get("pods", 0)
    assert usage.projected("pods") == len(charges) - leaving.get("pods", 0)


class LedgerMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.ledger = Ledger()
        self.charges = {}

    @rule(key=KEYS, charge=st.none() | CHARGES)
    def set(self, key, charge):
        before = {name: self.room_on(name) for name in ("n1", "n2")}
        self.ledger.set(key, charge)
        self.charges.pop(key, None)
        self.charges.update({key: charge} if charge else {})
        changed_nodes, _ = self.ledger.take_changes()
        for name in ("n1", "n2"):
            assert before[name] == self.room_on(name) or name in changed_nodes

    @rule(key=KEYS, tenure=TENURES)
    def land_or_change_tenure(self, key, tenure):
        """Only the stage or the tenure differs, which is where the ledger takes a short cut."""
        if (charge := self.charges.get(key)) and charge.node:
            self.set(key, replace(charge, stage=Stage.BOUND, tenure=tenure))

    def room_on(self, name):
        node = self.ledger.node(name)
        return [dict(part) for part in (node.used, node.held, node.promised, node.leaving, node.fixed)]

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
        accounts = {astuple(key): each for key, each in self.ledger.accounts.items()}
        accounts |= {("app", key, ""): each for key, each in self.ledger.apps.items()}
        assert set(accounts) == set(named)
        for key, account in accounts.items():
            kind = key[0]
            placed = [charge for charge in named[key] if charge.stage not in (Stage.WAITING, Stage.WANTED)]
            wanted = [charge for charge in named[key] if charge.stage is Stage.WANTED]
            waiting = [charge for charge in named[key] if charge not in placed and charge.pending]
            check_parts(account, placed)
            assert account.pending == (total(waiting) if kind in ("queue", "app") else {})
            assert account.planned() == total(placed + wanted)
            assert account.wanted(1) == total(charge for charge in wanted if charge.priority >= 1)
            running, wanting = (
                {charge.payer.app for charge in each if kind != "app"} for each in (placed, wanted)
            )
            assert (set(account.running), set(account.wanting)) == (running, wanting)
            assert account.hopeful == len(wanting - running)

    @invariant()
    def nodes_are_sums(self):
        assert set(self.ledger.nodes) == {charge.node for charge in self.charges.values()} - {""}
        for name, node in self.ledger.nodes.items():
            here = {key: charge for key, charge in self.charges.items() if charge.node == name}
            assert set(node.keys) == set(here)
            check_parts(node, here.values())
            assert node.fixed == total(
                each for each in here.values() if each.tenure in (Tenure.FIXED, Tenure.STUCK)
            )
            assert node.foreign == total(charge for charge in here.values() if charge.payer is None)
            assert node.ports == Counter(port for charge in here.values() for port in charge.ports)

    @invariant()
    def what_is_set_aside_without_a_node_is_a_sum(self):
        aside = (each for each in self.charges.values() if each.stage in (Stage.PROMISED, Stage.HELD))
        assert self.ledger.nodeless == total(charge for charge in aside if not charge.node)


TestLedger = LedgerMachine.TestCase
TestLedger.settings = settings(max_examples=60, stateful_step_count=30)
