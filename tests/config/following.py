"""Feeds a ConfigSource events and outcomes by hand."""

import base64
from itertools import count

from moorage.model.commands import Notify
from moorage.model.events import Deleted, Outcome, Result, Synced, Upserted
from moorage.model.objects import ConfigMap, Metadata
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.saved import SAVED
from moorage.scheduler.config.source import ConfigSource
from tests.config.builders import queue, queue_file

ONE, TWO = queue_file(queue("one")), queue_file(queue("two"))
BROKEN = queue_file(queue("a.b"))

_versions = count(1)


def configmap(values, name=CONFIGS):
    """Text goes under data and bytes under binaryData."""
    return ConfigMap(
        Metadata(name, "ns", f"uid-{name}", str(next(_versions))),
        {key: value for key, value in values.items() if isinstance(value, str)},
        {key: value for key, value in values.items() if isinstance(value, bytes)},
    )


def written_by(write):
    binary = {key: base64.b64decode(value) for key, value in write.body["binaryData"].items()}
    return configmap(write.body["data"] | binary, SAVED)


def saved(values):
    """The ConfigMap that a scheduler leaves behind after loading these values."""
    return written_by(Following(configmap(values)).writes[0])


class Following:
    """A synced source. `notices` and `writes` are what its latest `decide` returned."""

    def __init__(self, *maps, budget=1):
        self.source = ConfigSource("ns")
        self.now = 100.0
        self.budget = budget
        self.take(*map(self.upserted, maps), *map(Synced, self.source.watches))

    @property
    def queues(self):
        return self.source.config and list(self.source.config.partition.queues)[1:]

    @property
    def reasons(self):
        return [notice.reason for notice in self.notices]

    def watch(self, name):
        return next(watch for watch in self.source.watches if watch.field_selector == f"metadata.name={name}")

    def upserted(self, obj):
        return Upserted(self.watch(obj.metadata.name), obj)

    def take(self, *events):
        for event in events:
            self.source.observe(event, self.now)
        commands = self.source.decide(self.now, self.budget)
        self.notices = [command for command in commands if isinstance(command, Notify)]
        self.writes = [command for command in commands if not isinstance(command, Notify)]

    def put(self, values, name=CONFIGS):
        self.take(self.upserted(configmap(values, name)))

    def delete(self, name):
        self.take(Deleted(self.watch(name), "ns", name, f"uid-{name}"))

    def complete(self, write):
        self.take(Outcome(write, Result.SUCCEEDED, 200), self.upserted(written_by(write)))

    def wake(self):
        """Sleep until the next wake-up, and return how long that was."""
        before, self.now = self.now, self.source.next_wakeup()
        self.take()
        return self.now - before
