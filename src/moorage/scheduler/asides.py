"""Room that is set aside without a pod in it: the decisions behind the ledger's other entries.

| Decision | For                         | Lasts across a restart through                    |
|----------|-----------------------------|---------------------------------------------------|
| wanted   | a waiter that lacks nodes   | nothing: it is planned again                      |
| claim    | a preemptor                 | `nominatedNodeName`, or the record of a gang      |
| hold     | a slot of a started gang    | the gang's record                                 |

A claim has a promise in the ledger for each of its seats. A decision ends when its waiter changes under it.
"""

from moorage.model.containers import Backlog
from moorage.scheduler.applications import Applications
from moorage.scheduler.gangs.gang import Gang
from moorage.scheduler.ledger import Charge, Stage
from moorage.scheduler.waiters import Claim, Hold, Waiter

_HELD, _PROMISED = "held/", "promised/"


class Asides:
    def __init__(self, unposted: Backlog[str]) -> None:
        self._unposted = unposted
        self.wanted: dict[str, Waiter] = {}
        self.claims: dict[str, Claim] = {}
        self.holds: dict[str, Hold] = {}
        self.holds_of_app: dict[str, dict[str, None]] = {}
        self._resumed: dict[str, tuple[str, ...]] = {}
        # Claims are the leader's to keep and to end, so a standby takes up none.
        self.standing_by = False

    def take_over(self) -> None:
        self.standing_by = False
        self._resumed.clear()

    def want(self, key: str, waiter: Waiter | None) -> None:
        if waiter is None:
            del self.wanted[key]
        else:
            self.wanted[key] = waiter
        self._unposted.add(key)

    def claim(self, key: str, claim: Claim | None) -> None:
        self._drop_claim(key)
        if claim is not None:
            self.claims[key] = claim
        self._unposted.add(key)

    def resume(self, key: str, nodes: tuple[str, ...]) -> None:
        """Take up a claim that an object shows, if it turns out to be a waiter."""
        if nodes:
            self._resumed[key] = nodes

    def concerns(self, key: str) -> bool:
        return key in self.wanted or key in self.claims or key in self._resumed

    def follow(self, key: str, waiter: Waiter | None, *, flying: bool) -> None:
        """Fit the decisions about a waiter to how it is now."""
        resumed, wanted = self._resumed.pop(key, ()), self.wanted.pop(key, None)
        if waiter is None:
            self._drop_claim(key)
            return
        stamp, seats = waiter.home.stamp, waiter.ask.needs.seats
        if resumed and not self.standing_by:
            self._drop_claim(key)
            self.claims[key] = Claim(stamp, (resumed + ("",) * len(seats))[: len(seats)])
        claim = self.claims.get(key)
        if claim is not None and (claim.stamp != stamp or len(claim.nodes) != len(seats)):
            self._drop_claim(key)
        elif claim is not None:
            for index, (shape, node) in enumerate(zip(seats, claim.nodes, strict=True)):
                promise = None if flying else Hold(Stage.PROMISED, stamp.app, shape, node, key, index)
                if promise != self.holds.get(promise_key := f"{_PROMISED}{index}/{key}"):
                    self._set_hold(promise_key, promise)
        elif wanted is not None and _terms(wanted) == _terms(waiter):
            self.wanted[key] = waiter

    def follow_gang(self, gang: Gang) -> None:
        slots, gang.changed_slots = gang.changed_slots, {}
        for slot in slots:
            hold = None
            if slot in gang.nodes and slot not in gang.taken:
                hold = Hold(
                    Stage.HELD, gang.app, gang.shapes[gang.group_at[slot]], gang.nodes[slot], gang.key, slot
                )
            self._set_hold(f"{_HELD}{slot}/{gang.key}", hold)
        self._unposted.add(gang.key)

    @staticmethod
    def is_hold_key(key: str) -> bool:
        return key.startswith((_HELD, _PROMISED))

    def charge(self, key: str, apps: Applications) -> Charge | None:
        """Work out the charge under a key that is no pod's."""
        if waiter := self.wanted.get(key):
            ask = waiter.ask
            return Charge(
                Stage.WANTED, waiter.home.stamp, ask.needs.resources, priority=ask.priority, pending=False
            )
        hold = self.holds.get(key)
        app = apps.by_key.get(hold.app) if hold else None
        if hold is None or app is None or app.home is None:
            return None
        return Charge(
            hold.stage,
            app.home.stamp,
            hold.shape.resources,
            hold.node,
            hold.shape.ports,
            marks=hold.shape.marks,
        )

    def _drop_claim(self, key: str) -> None:
        if claim := self.claims.pop(key, None):
            for index in range(len(claim.nodes)):
                self._set_hold(f"{_PROMISED}{index}/{key}", None)

    def _set_hold(self, key: str, hold: Hold | None) -> None:
        old = self.holds.pop(key, None)
        if old is not None:
            del self.holds_of_app[old.app][key]
            if not self.holds_of_app[old.app]:
                del self.holds_of_app[old.app]
        if hold is not None:
            self.holds[key] = hold
            self.holds_of_app.setdefault(hold.app, {})[key] = None
        if old or hold:
            self._unposted.add(key)


def _terms(waiter: Waiter) -> tuple[object, ...]:
    return waiter.home.stamp, waiter.ask.needs.resources, waiter.ask.priority
