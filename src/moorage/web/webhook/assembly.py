"""One replica of the webhook: rule sets, the keeper and the server, joined."""

from collections.abc import Iterator, Sequence

from aiohttp import web
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from moorage.model.commands import Command
from moorage.model.controller import Controller
from moorage.model.events import Event
from moorage.web.families import gauges
from moorage.web.webhook.hooks import RuleSet
from moorage.web.webhook.keeper import Keeper
from moorage.web.webhook.registration import Endpoint, spared
from moorage.web.webhook.server import Reviews
from moorage.web.webhook.sources import Source


class _Latch:
    """The runner calls `decide` only once the watches have synced."""

    def __init__(self, controllers: Sequence[Controller]) -> None:
        self.watches = tuple(watch for each in controllers for watch in each.watches)
        self.synced = False

    def observe(self, event: Event, now: float) -> None:
        pass

    def decide(self, now: float, budget: int) -> list[Command]:
        self.synced = True
        return []

    def next_wakeup(self) -> float | None:
        return None


class Webhook(Collector):
    def __init__(self, endpoint: Endpoint, source: Source, rule_sets: Sequence[RuleSet]) -> None:
        hooks = [hook for each in rule_sets for hook in each.hooks]
        readers = [controller for each in rule_sets for controller in each.controllers]
        self.source = source
        self._latch = latch = _Latch(readers)
        self._keeper = Keeper(endpoint, source, hooks)
        self._reviews = Reviews(hooks, lambda: latch.synced, spared(endpoint.namespace))
        # Nothing is registered before it can be answered.
        self._keeper.watches += latch.watches
        self.controllers: list[Controller] = [*readers, latch, self._keeper]

    def app(self) -> web.Application:
        return self._reviews.app()

    def ready(self) -> bool:
        return self._latch.synced and self._keeper.was_registered

    def collect(self) -> Iterator[Metric]:
        yield from self._reviews.collect()
        rows = [((), float(self._keeper.registered))]
        yield from gauges("moorage_webhook_registered", "1 if both configurations are as wanted.", (), rows)
        rows = [((), self.source.expires_at)] if self.source.expires_at else []
        name = "moorage_webhook_certificate_expiry_timestamp_seconds"
        yield from gauges(name, "When the certificate that is served expires.", (), rows)
