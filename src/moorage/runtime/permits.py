"""The check that a write may still go out, made at the last moment."""

from collections.abc import Callable

from aiohttp import BytesPayload
from aiohttp.abc import AbstractStreamWriter

Permit = Callable[[], bool]


class GuardedBody(BytesPayload):
    """aiohttp holds the headers back until the body is written, so stopping here sends nothing at all."""

    def __init__(self, body: bytes, permit: Permit) -> None:
        super().__init__(body)
        self._permit = permit
        self.withheld = False

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        self.withheld = not self._permit()
        if self.withheld:
            raise ConnectionAbortedError
        await super().write_with_length(writer, content_length)
