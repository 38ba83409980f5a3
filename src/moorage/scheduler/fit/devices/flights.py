"""What is written for the pods that have taken their room, and what is undone for those that have lost it."""

from msgspec import Struct

from moorage.model.containers import Backlog, Heap
from moorage.model.devices import FINALIZER, MAX_CONSUMERS, ResourceClaim
from moorage.model.effort import Effort
from moorage.scheduler.fit.devices.allotments import Allotment
from moorage.scheduler.fit.devices.claims import Claims, Key, key_of
from moorage.scheduler.fit.devices.inventory import Inventory, reaches
from moorage.scheduler.fit.devices.users import Users
from moorage.scheduler.nodes import NodeFacts

# A pod's condition may date from before the allocation, so the pod is first given time to use it.
IDLE_SECONDS = 2.0


class Flight(Struct):
    node: NodeFacts
    failure: str = ""


class Flights:
    def __init__(self, claims: Claims, users: Users, inventory: Inventory) -> None:
        self._claims = claims
        self._users = users
        self._inventory = inventory
        self.by_pod: dict[str, Flight] = {}
        # By claim, the pods whose reservations are to go.
        self._leaving: dict[Key, dict[str, None]] = {}
        self._idle: Heap[Key] = Heap()
        self._idle_since: dict[Key, float] = {}
        # Claims that may have something to be undone.
        self.review: Backlog[Key] = Backlog()

    def board(self, uid: str, node: NodeFacts) -> Flight:
        flight = self.by_pod.setdefault(uid, Flight(node))
        flight.node = node
        for key in self._users.by_uid[uid].claims:
            self._leaving.get(key, {}).pop(uid, None)
            self._idle_since.pop(key, None)
        return flight

    def abandon(self, uid: str) -> None:
        if self.by_pod.pop(uid, None) is not None:
            for key in self._users.by_uid[uid].claims:
                self._leaving.setdefault(key, {})[uid] = None
                self.review.add(key)

    def forget(self, uid: str) -> None:
        """The pod is bound or gone. Either way its reservations are now the claim controller's."""
        self.by_pod.pop(uid, None)
        for key in self._users.by_uid[uid].claims:
            self._leaving.get(key, {}).pop(uid, None)

    def refused(self, key: Key, why: str) -> None:
        for uid in self._users.of(key):
            if uid in self.by_pod and not self._claims.by_key[key].reserved_for(uid):
                self.by_pod[uid].failure = f"claim {key[1]} cannot be written: {why}"

    def secure(
        self, uid: str, claim: ResourceClaim, allotment: Allotment | None, effort: Effort
    ) -> bool | str:
        """Take the next step towards a claim that is allocated, and reserved for the pod."""
        meta, allocation, node = claim.metadata, claim.status.allocation, self.by_pod[uid].node
        if allocation is not None and not reaches(allocation.node_selector, node):
            return f"claim {meta.name} has been allocated devices that the node does not reach"
        if allocation is not None and claim.reserved_for(uid):
            self._claims.confirm(claim, effort)
            return not self._claims.may_lose(meta.uid)
        if not self._claims.writable(meta.uid):
            return False
        if allocation is not None:
            allotment, selector = None, allocation.node_selector
        elif allotment is None:
            return f"claim {meta.name} has changed"
        elif lost := self._lost(allotment, node):
            return f"device {lost} is no longer to be had"
        else:
            selector = allotment.selector
        if (room := MAX_CONSUMERS - len(claim.status.reserved_for)) <= 0:
            return f"claim {meta.name} has {MAX_CONSUMERS} users already"
        if effort.budget <= 0 or (allotment is not None and self._claims.inherited):
            return False
        if allotment is not None and FINALIZER not in meta.finalizers:
            self._claims.protect(claim, effort)
            return False
        # One write serves all the pods in flight that share the claim.
        users, reserved = self._users.of(key_of(claim)), {each.uid for each in claim.status.reserved_for}
        joining = [
            users[each].consumer
            for each in dict.fromkeys((uid, *users))
            if each in self.by_pod and each not in reserved and reaches(selector, self.by_pod[each].node)
        ]
        self._claims.reserve(claim, joining[:room], allotment, effort)
        return False

    def tend(self, effort: Effort) -> None:
        self.review.extend(self._idle.pop_until(effort.now))
        while self.review and effort.budget > 0 and effort.step():
            self._undo(self.review.take(), effort)

    def forget_the_gone(self) -> None:
        """Keep `review` in proportion to the claims while nobody tends it."""
        if len(self.review) > 2 * len(self._claims.by_key):
            for key in [key for key in self.review if key not in self._claims.by_key]:
                self.review.discard(key)

    def next_wakeup(self) -> float | None:
        return self._idle.first_rank() if self._idle else None

    def _lost(self, allotment: Allotment, node: NodeFacts) -> str:
        offered = {it.id: it for shelf in self._inventory.view(node).shelves for it in shelf.units}
        for (option, device), unit in zip(allotment.devices, allotment.units, strict=True):
            if offered.get(device) != unit or (device in self._claims.taken and not option.admin):
                return "/".join(device)
        return ""

    def _undo(self, key: Key, effort: Effort) -> None:
        claim = self._claims.by_key.get(key)
        if claim is not None and not self._claims.writable(claim.metadata.uid):
            return
        leaving, reserved = self._leaving.get(key, ()), claim.status.reserved_for if claim else ()
        staying = [each for each in reserved if each.uid not in leaving]
        if len(staying) == len(reserved):
            self._leaving.pop(key, None)
        elif claim is not None and len(reserved) > 1:
            # The claim controller frees the devices only on removing the last reservation itself.
            self._claims.unreserve(claim, staying or [reserved[0]], effort)
            return
        if claim is None or not self._is_in_the_way(claim):
            self._idle_since.pop(key, None)
            self._idle.discard(key)
        elif (due := self._idle_since.setdefault(key, effort.now) + IDLE_SECONDS) > effort.now:
            self._idle.set(key, due)
        else:
            self._claims.deallocate(claim, effort)

    def _is_in_the_way(self, claim: ResourceClaim) -> bool:
        """Whether nobody uses its devices, and they hold up its deletion or tie a pod to useless nodes."""
        users, status = self._users.of(key_of(claim)), claim.status
        if status.allocation is None or any(each.uid not in users for each in status.reserved_for):
            return False
        if any(uid in self.by_pod for uid in users):
            return False
        if claim.metadata.deletion_timestamp:
            return bool(status.reserved_for)
        return status.allocation.node_selector is not None and any(each.stuck for each in users.values())
