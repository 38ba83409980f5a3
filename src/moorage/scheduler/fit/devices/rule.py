"""The supply of devices: it files the objects, and says which pods each change concerns."""

from collections.abc import Collection, Iterable

from moorage.model.containers import Backlog
from moorage.model.devices import (
    DEVICE_CLASS,
    MAX_CONSUMERS,
    RESOURCE_CLAIM,
    RESOURCE_SLICE,
    DeviceClass,
    ResourceClaim,
    ResourceSlice,
)
from moorage.model.effort import Effort
from moorage.model.events import Deleted, Outcome, Result, Upserted, Watch
from moorage.model.objects import Pod
from moorage.scheduler.fit.devices.claims import PASSING, Claims, Key, key_of
from moorage.scheduler.fit.devices.flights import Flights
from moorage.scheduler.fit.devices.inventory import DeviceId, Inventory, read_slice
from moorage.scheduler.fit.devices.placing import DEVICES, SEATS, Need, Part, Placing, family_of
from moorage.scheduler.fit.devices.stock import Filter, Stocks
from moorage.scheduler.fit.devices.users import Users, claims_of, read_user
from moorage.scheduler.fit.devices.waiting import HinderedError, WaitingForDevices
from moorage.scheduler.fit.devices.wishes import Wish, classes_of, read_wish
from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.fit.supply import Grant, Resolution
from moorage.scheduler.nodes import Mask, NodeFacts, NodeTable
from moorage.scheduler.refusals import Unsupported


class Devices:
    def __init__(self, nodes: NodeTable) -> None:
        kinds = (DEVICE_CLASS, RESOURCE_SLICE, RESOURCE_CLAIM)
        self.watches = tuple(Watch(kind, optional=True) for kind in kinds)
        self.stale: Backlog[str] = Backlog()
        self.version = 0
        self._classes: dict[str, DeviceClass] = {}
        self._inventory = Inventory(nodes)
        self._claims = Claims(self._device_changed)
        self._stocks = Stocks(self._inventory, self._claims.taken)
        self._users = Users()
        self._flights = Flights(self._claims, self._users, self._inventory)
        self._placing = Placing(self._inventory, self._stocks, self._claims, self._flights.by_pod)
        self.pods: Collection[str] = self._users.by_uid
        # By class, the claims that name it and have no allocation.
        self._askers: dict[str, dict[Key, None]] = {}
        # Pods in flight that wait for the fences of a new process.
        self._held_up: Backlog[str] = Backlog()

    def observe(self, event: Upserted | Deleted | Outcome, now: float) -> None:
        if isinstance(event, Outcome):
            self._answered(event, now)
            return
        obj = event.obj if isinstance(event, Upserted) else None
        where = event.obj.metadata if isinstance(event, Upserted) else event
        if event.watch.kind == RESOURCE_CLAIM:
            self._set_claim((where.namespace, where.name), obj if isinstance(obj, ResourceClaim) else None)
        elif event.watch.kind == DEVICE_CLASS:
            self._set_class(where.name, obj if isinstance(obj, DeviceClass) else None)
        elif self._inventory.set(where.name, read_slice(obj) if isinstance(obj, ResourceSlice) else None):
            self._stocks.slice_changed(where.name)
            self._eased()

    def follow(self, uid: str, pod: Pod | None) -> None:
        waits = pod is not None and pod.spec.resource_claims and not pod.spec.node_name
        if not waits and uid not in self._users.by_uid:
            return
        old, new = self._users.by_uid.get(uid), read_user(pod) if pod is not None and waits else None
        if new == old:
            return
        if new is None:
            self._flights.forget(uid)
            self._stocks.use(uid, ())
            self._held_up.discard(uid)
        keys = {**(old.claims if old else {}), **(new.claims if new else {})}
        shared = [len(self._users.of(key)) > 1 for key in keys]
        self._users.set(uid, new)
        self.stale.add(uid)
        for key, before in zip(keys, shared, strict=True):
            self._flights.review.add(key)
            if before != (len(self._users.of(key)) > 1):
                self.stale.extend(self._users.of(key))

    def resolve(self, uid: str) -> Resolution:
        if uid not in self._users.by_uid:
            return Resolution()
        try:
            claims = claims_of(self._users.by_uid[uid], self._claims.by_key)
            need = tuple(self._part(uid, claim) for claim in claims)
            filters = [option.filter for part in need if part.wish for option in part.wish.options()]
            self._stocks.use(uid, filters)
            for each in filters:
                self._check(each)
        except HinderedError as error:
            return Resolution(hindrance=error.refusal)
        families = [family_of(part.shared) for part in need if part.shared]
        eased_by = (*([DEVICES] if filters else []), *([SEATS] if families else []), *families)
        return Resolution(need=need or None, eased_by=eased_by)

    def masks(self, need: Need) -> Iterable[tuple[str, Mask]]:
        return self._placing.masks(need)

    def assign(self, need: Need, node: NodeFacts, scene: Scene) -> Grant | str:
        return self._placing.assign(need, node, scene)

    def advance(self, uid: str, grant: Grant, node: NodeFacts, effort: Effort) -> bool | str:
        if uid not in self._users.by_uid:
            return True
        if failure := self._flights.board(uid, node).failure:
            return failure
        try:
            claims = list(claims_of(self._users.by_uid[uid], self._claims.by_key))
            wishes = [self._wish(claim) for claim in claims]
        except HinderedError as error:
            return error.refusal.headline()
        allotments = dict(enumerate(grant.choice or ()))
        done = True
        for index, claim in enumerate(claims):
            allotment = allotments.get(index)
            fitting = allotment if allotment and allotment.wish == wishes[index] else None
            if isinstance(step := self._flights.secure(uid, claim, fitting, effort), str):
                return step
            done = done and step
        if not done and effort.budget <= 0:
            self.stale.add(uid)
        if not done and self._claims.inherited:
            self._held_up.add(uid)
        return done

    def abandon(self, uid: str) -> None:
        self._flights.abandon(uid)

    def tend(self, effort: Effort) -> None:
        self._take_stock()
        for uid in self._claims.tend(effort):
            if claim := self._claims.by_uid.get(uid):
                self._touch(key_of(claim))
        if not self._claims.inherited:
            self.stale.extend(self._held_up)
            self._held_up.clear()
        self._flights.tend(effort)

    def stand_by(self) -> bool:
        self._take_stock()
        self._flights.forget_the_gone()
        return bool(self._stocks.behind)

    def next_wakeup(self) -> float | None:
        if self._stocks.behind:
            return 0.0
        times = (self._claims.pacing.next_wakeup(), self._flights.next_wakeup())
        return min((time for time in times if time is not None), default=None)

    def _take_stock(self) -> None:
        for stock in self._stocks.work():
            self.stale.extend(stock.users)
            self._eased()

    def _wish(self, claim: ResourceClaim) -> Wish | None:
        return read_wish(claim, self._classes) if claim.status.allocation is None else None

    def _part(self, uid: str, claim: ResourceClaim) -> Part:
        shared = claim.metadata.uid if len(self._users.of(key_of(claim))) > 1 else ""
        if (allocation := claim.status.allocation) is None:
            return Part(self._wish(claim), shared=shared)
        if any(each.binding_conditions for each in allocation.devices.results):
            raise HinderedError(Unsupported(("a device's binding conditions",)))
        joins = not claim.reserved_for(uid)
        if joins and len(claim.status.reserved_for) >= MAX_CONSUMERS:
            why = f"claim {claim.metadata.name} has {MAX_CONSUMERS} users, the most that it can"
            raise HinderedError(WaitingForDevices(why, "one of them ends"))
        return Part(None, allocation.node_selector, shared, joins)

    def _check(self, key: Filter) -> None:
        stock = self._stocks.current(key)
        for text, selector in zip(key, stock.selectors, strict=False):
            if selector.unserved:
                raise HinderedError(Unsupported((f"a device selector with {selector.unserved}",)))
            if selector.invalid:
                why = f"the selector {text[:60]!r} cannot be run: {selector.invalid}"
                raise HinderedError(WaitingForDevices(why, "its claim or class changes"))
        if not stock.primed:
            raise HinderedError(WaitingForDevices("its selectors are being evaluated", "that is done"))

    def _set_class(self, name: str, new: DeviceClass | None) -> None:
        self._classes.pop(name, None)
        if new is not None:
            self._classes[name] = new
        for key in self._askers.get(name, ()):
            self._touch(key)

    def _set_claim(self, key: Key, new: ResourceClaim | None) -> None:
        old = self._claims.set(key, new)
        for name in dict.fromkeys(classes_of(old)) if old and old.status.allocation is None else ():
            del self._askers[name][key]
            if not self._askers[name]:
                del self._askers[name]
        for name in classes_of(new) if new and new.status.allocation is None else ():
            self._askers.setdefault(name, {})[key] = None
        # A place in `reservedFor` may have come free.
        if (
            old
            and new
            and self._users.of(key)
            and set(old.status.reserved_for) - set(new.status.reserved_for)
        ):
            self.version += 1
        self._touch(key)

    def _answered(self, outcome: Outcome, now: float) -> None:
        self._claims.answered(outcome, now)
        claim = self._claims.by_uid.get(outcome.command.target.uid)
        if claim is not None and outcome.result is Result.REFUSED and outcome.status not in PASSING:
            self._flights.refused(key_of(claim), outcome.message or f"status {outcome.status}")
            self._touch(key_of(claim))

    def _touch(self, key: Key) -> None:
        self.stale.extend(self._users.of(key))
        self._flights.review.add(key)

    def _device_changed(self, device: DeviceId, taken: bool) -> None:
        self._stocks.device_changed(device)
        if not taken:
            self._eased()

    def _eased(self) -> None:
        self.version += 1
        self._placing.defeats.clear()
