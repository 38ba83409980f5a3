"""Reads the few objects that one question is about.

Each read is a list within one namespace, so it needs no permission that a watch does not.
"""

from collections.abc import Callable
from contextlib import aclosing
from typing import NamedTuple

from moorage.model.kinds import Kind
from moorage.model.objects import Object
from moorage.model.syntax import is_dns_label, is_dns_name
from moorage.runtime.client import ApiClient, ApiError, Query
from moorage.runtime.decoding import Reader
from moorage.web.explain.pods import POD, SeenPod
from moorage.web.statuses.feeds import why_unread

MAX_PODS = 5000


class Pods(NamedTuple):
    pods: list[SeenPod]
    # False if the reading stopped at `MAX_PODS`.
    whole: bool = True


class Reading:
    """A kind that cannot be read has no objects, and `problems` says why."""

    def __init__(self, client: ApiClient, namespace: str) -> None:
        assert is_dns_label(namespace)
        self._client = client
        self._namespace = namespace
        # By the kind's name. A missing CRD is no problem: there are then no such objects.
        self.problems: dict[str, str] = {}

    async def named(self, kind: Kind, name: str) -> Object | None:
        if not is_dns_name(name):
            return None
        found, _ = await self._list(kind, {"fieldSelector": f"metadata.name={name}"}, lambda _: True)
        return found[0] if found else None

    async def pods(self, selector: str, keep: Callable[[Object], bool] = lambda _: True) -> Pods:
        found, whole = await self._list(POD, {"labelSelector": selector}, keep)
        return Pods([each for each in found if isinstance(each, SeenPod)], whole)

    async def _list(
        self, kind: Kind, query: Query, keep: Callable[[Object], bool]
    ) -> tuple[list[Object], bool]:
        found: list[Object] = []
        seen = 0
        try:
            listing = self._client.pages(kind.path(self._namespace), Reader(kind.struct).page, query)
            async with aclosing(listing) as pages:
                async for page in pages:
                    for item in page.items or ():
                        seen += 1
                        if not isinstance(item, Object):
                            self.problems[kind.name] = (
                                f"{kind.name} {item.metadata.name} is malformed: {item.error}"
                            )
                        elif keep(item):
                            found.append(item)
                    if seen >= MAX_PODS and page.metadata.next:
                        return found, False
        except ApiError as error:
            if error.status != 404:
                self.problems[kind.name] = why_unread(kind, error)
        return found, True
