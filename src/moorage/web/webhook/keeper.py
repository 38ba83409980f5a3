"""Keeps the certificate fresh and the two configurations filled in. Every replica runs one."""

from collections.abc import Sequence

import msgspec

from moorage.model.commands import Command, Json
from moorage.model.events import Event
from moorage.web.webhook.hooks import Hook
from moorage.web.webhook.kept import Kept
from moorage.web.webhook.registration import MUTATING, NAME, VALIDATING, Configuration, Endpoint, entries
from moorage.web.webhook.sources import Source

Entries = tuple[Json, ...]


class _Registration:
    def __init__(self, kept: Kept) -> None:
        self.kept = kept
        self.sent: Entries = ()
        # What we last wrote, and what the API server made of it.
        self.stored: tuple[Entries, Entries] | None = None

    def holds(self, wanted: Entries) -> bool:
        found = self.kept.obj
        return isinstance(found, Configuration) and (
            found.webhooks == wanted or (wanted, found.webhooks) == self.stored
        )


class Keeper:
    def __init__(self, endpoint: Endpoint, source: Source, hooks: Sequence[Hook]) -> None:
        self._endpoint = endpoint
        self._source = source
        self._hooks = hooks
        self._registrations = {kind: _Registration(Kept(kind, "", NAME)) for kind in (MUTATING, VALIDATING)}
        self.watches = (*source.watches, *(each.kept.watch for each in self._registrations.values()))
        self.registered = False
        # It stays true, so that a change to the configurations does not take every replica out of service.
        self.was_registered = False

    def observe(self, event: Event, now: float) -> None:
        self._source.observe(event, now)
        for each in self._registrations.values():
            if isinstance(reply := each.kept.observe(event, now), Configuration):
                each.stored = each.sent, reply.webhooks

    def decide(self, now: float, budget: int) -> list[Command]:
        source = self._source
        trusted = source.authorities if self._is_registered() else b""
        commands = list(filter(None, [source.decide(now, budget > 0, trusted)]))
        for each in self._registrations.values():
            each.kept.due, wanted = None, self._wanted(each)
            lacking = source.authorities and not each.holds(wanted)
            if lacking and len(commands) < budget and each.kept.may_write(now):
                each.sent = wanted
                commands.append(each.kept.write({"webhooks": wanted}))
        self.registered = self._is_registered()
        self.was_registered |= self.registered
        if self.registered and trusted != source.authorities and not commands:
            # Another replica registered the new authority before this one saw the Secret.
            return self.decide(now, budget)
        return commands

    def next_wakeup(self) -> float | None:
        times = (self._source.due, *(each.kept.due for each in self._registrations.values()))
        return min(filter(None, times), default=None)

    def _wanted(self, registration: _Registration) -> Entries:
        found = registration.kept.obj
        bundle = self._source.bundle(found.authorities if isinstance(found, Configuration) else b"")
        made = entries(registration.kept.watch.kind, self._hooks, self._endpoint, bundle)
        # Selectors may hold tuples, which come back as lists.
        return msgspec.json.decode(msgspec.json.encode(made), type=Entries)

    def _is_registered(self) -> bool:
        held = (each.holds(self._wanted(each)) for each in self._registrations.values())
        return bool(self._source.authorities) and all(held)
