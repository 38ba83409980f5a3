"""Answers a controller's lookups. The resolvers block, so each lookup has a thread."""

import asyncio
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from moorage.model.commands import Command
from moorage.model.events import Event
from moorage.model.lookups import Answer, Inquirer, Lookup
from moorage.runtime.groups.errors import OutageError, UserError

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 10.0
# A call into the name service cannot be cancelled, so those that hang are counted.
MAX_THREADS = 16

Ask = Callable[[Lookup], tuple[str, ...]]


def ask_resolver(ldap_dir: Path | None, lookup: Lookup) -> tuple[str, ...]:
    if lookup.resolver == "os":
        from moorage.runtime.groups import system

        return system.groups_of(lookup.user)
    if ldap_dir is None:
        raise OutageError("the scheduler was started without --ldap-dir")
    from moorage.runtime.groups import ldap

    return ldap.groups_of(ldap_dir, lookup.user)


class Resolving:
    """The runner drives this in the controller's place."""

    def __init__(self, controller: Inquirer, ask: Ask, deadline_seconds: float = DEADLINE_SECONDS) -> None:
        self.watches = controller.watches
        # By `answered`, `refused` and `failed`.
        self.results: Counter[str] = Counter()
        self._controller = controller
        self._ask = ask
        self._deadline_seconds = deadline_seconds
        self._threads = threading.BoundedSemaphore(MAX_THREADS)
        self._news = asyncio.Event()
        self._due: float | None = None
        self._outage = ""

    def observe(self, event: Event, now: float) -> None:
        self._controller.observe(event, now)

    def decide(self, now: float, budget: int) -> list[Command]:
        commands = self._controller.decide(now, budget)
        self._follow()
        return commands

    def stand_by(self, now: float) -> bool:
        unfinished = self._controller.stand_by(now)
        self._follow()
        return unfinished

    def next_wakeup(self) -> float | None:
        return self._controller.next_wakeup()

    async def accompany(self, rouse: Callable[[], None]) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self._news.clear()
                self._due, now = self._controller.next_lookup(), time.time()
                if self._due is not None and self._due <= now:
                    for lookup in self._controller.lookups(now):
                        group.create_task(self._answer(lookup, rouse), name="look up groups")
                    rouse()
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._due and self._due - now):
                        await self._news.wait()

    def _follow(self) -> None:
        if self._controller.next_lookup() != self._due:
            self._news.set()

    async def _answer(self, lookup: Lookup, rouse: Callable[[], None]) -> None:
        try:
            async with asyncio.timeout(self._deadline_seconds):
                answer = Answer(lookup, await self._in_thread(lookup))
        except TimeoutError:
            answer = Answer(lookup, problem=f"no answer came in {self._deadline_seconds:g} s", outage=True)
        except (OutageError, UserError) as error:
            answer = Answer(lookup, problem=str(error), outage=isinstance(error, OutageError))
        except Exception as error:
            # A library's message could quote the password, and a garbled reply must not end the scheduler.
            answer = Answer(lookup, problem=f"the lookup ended in {type(error).__name__}", outage=True)
        self._report(answer)
        self._controller.looked_up(answer, time.time())
        self._follow()
        rouse()

    def _in_thread(self, lookup: Lookup) -> asyncio.Future[tuple[str, ...]]:
        """An executor's threads would be waited for at exit."""
        if not self._threads.acquire(blocking=False):
            raise OutageError(f"{MAX_THREADS} earlier lookups still hang")
        result: Future[tuple[str, ...]] = Future()
        result.set_running_or_notify_cancel()

        def work() -> None:
            try:
                result.set_result(self._ask(lookup))
            except Exception as error:
                result.set_exception(error)
            finally:
                self._threads.release()

        threading.Thread(target=work, name="look up groups", daemon=True).start()
        return asyncio.wrap_future(result)

    def _report(self, answer: Answer) -> None:
        self.results["failed" if answer.outage else "refused" if answer.problem else "answered"] += 1
        before, self._outage = self._outage, answer.problem if answer.outage else ""
        resolver = answer.lookup.resolver
        if self._outage and self._outage != before:
            message = "the %s group resolver is out, so new applications wait: %s"
            log.warning(message, resolver, self._outage, extra={"reason": "GroupResolverOut"})
        elif before and not self._outage:
            log.info("the %s group resolver is back", resolver)
