"""The feeds of one process, and what they have shown."""

import asyncio
from functools import partial
from typing import Self

from moorage.model.kinds import Kind
from moorage.model.kueue import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, RESOURCE_FLAVOR, WORKLOAD
from moorage.model.objects import Object
from moorage.runtime.client import ApiClient
from moorage.web.statuses import spark
from moorage.web.statuses.feeds import IDLE_SECONDS, Feed, Sink
from moorage.web.statuses.kueue import Shadow

QUEUEING = (CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, RESOURCE_FLAVOR)


class Statuses:
    """An async context manager. It asks the API server for nothing until it is consulted."""

    def __init__(self, client: ApiClient, idle_seconds: float = IDLE_SECONDS) -> None:
        self.client = client
        self.kueue = Shadow()
        # By kind and `namespace/name`.
        self.spark: dict[tuple[str, str], spark.SparkFacts] = {}
        sinks: dict[Kind, Sink] = {
            WORKLOAD: self.kueue.take_workload,
            **{kind: partial(self.kueue.take, kind) for kind in QUEUEING},
            **{kind: partial(self._take_spark, kind.name) for kind in spark.KINDS},
        }
        self._feeds = {kind: Feed(client, kind, sink, idle_seconds) for kind, sink in sinks.items()}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(feed.close() for feed in self._feeds.values()))

    async def consult(self, *kinds: Kind) -> list[Feed]:
        feeds = [self._feeds[kind] for kind in kinds]
        await asyncio.gather(*(feed.consult() for feed in feeds))
        return feeds

    def _take_spark(self, kind: str, key: str, obj: Object | None) -> None:
        if obj is None:
            self.spark.pop((kind, key), None)
        else:
            self.spark[kind, key] = spark.read_facts(kind, obj)
