"""The routes that read a queue file: the config in force, and the check of a proposed one."""

import asyncio
import logging
import sys
from contextlib import suppress
from typing import Literal

import msgspec
from aiohttp import web

from moorage.scheduler.books import Books
from moorage.scheduler.config.encoding import MAX_BYTES, too_large
from moorage.scheduler.config.schema import Config
from moorage.web.config import Layouts, config_view, config_yaml, layouts
from moorage.web.replies import ReplyError, json_reply, text_reply

log = logging.getLogger(__name__)

MAX_CHECKS = 4
UPLOAD_SECONDS = 30.0
READING_SECONDS = 60.0
# A file this short, with no anchor to multiply it, is laid out in a few milliseconds.
_SHORT = 8192


class QueueFiles:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._checks = 0
        self._checking, self._laying_out = asyncio.Lock(), asyncio.Lock()
        self._last: tuple[str, Layouts] | None = None

    async def laid_out(self) -> Layouts | None:
        config = self._books.config
        return await self._layouts(config) if config else None

    async def in_force(self, request: web.Request) -> web.Response:
        config, file = self._books.config, await self.laid_out()
        if request.headers.get("Accept") == "application/json":
            response = json_reply(config_view(config, file.json if file else None))
        else:
            response = text_reply(config_yaml(config, file.yaml if file else ""), "application/x-yaml")
        response.headers.add("Vary", "Accept")
        return response

    async def validate(self, request: web.Request) -> web.Response:
        if self._checks >= MAX_CHECKS:
            raise ReplyError(503, f"{MAX_CHECKS} queue files are being checked already; try again")
        self._checks += 1
        try:
            content = await _body(request)
            if content is None:
                # An error status would make YuniKorn's admission controller admit the file.
                return json_reply({"allowed": False, "reason": str(too_large().finding)})
            async with self._checking:
                return json_reply(msgspec.Raw(await _read_apart("verdict", content)))
        finally:
            self._checks -= 1

    async def _layouts(self, config: Config) -> Layouts:
        text = config.text
        async with self._laying_out:
            if self._last is None or self._last[0] != text:
                if len(text) <= _SHORT and "&" not in text:
                    made = layouts(text)
                else:
                    made = msgspec.json.decode(await _read_apart("layouts", text.encode()), type=Layouts)
                self._last = text, made
            return self._last[1]


async def _body(request: web.Request) -> bytearray | None:
    """Return nothing as soon as it is known to be over the limit."""
    if (request.content_length or 0) > MAX_BYTES:
        return None
    content = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.content.iter_any():
                content += chunk
                if len(content) > MAX_BYTES:
                    return None
    except TimeoutError:
        raise ReplyError(408, f"The body did not arrive within {UPLOAD_SECONDS:g} s") from None
    except (web.RequestPayloadError, ConnectionError):
        raise ReplyError(400, "The body is cut short, or does not match its Content-Encoding") from None
    return content


async def _read_apart(task: Literal["verdict", "layouts"], content: bytes | bytearray) -> bytes:
    pipe = asyncio.subprocess.PIPE
    # -P keeps the working folder off the import path.
    command = (sys.executable, "-P", "-m", "moorage.web.reader", task)
    try:
        child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise ReplyError(503, f"Cannot start a process to read the queue file: {error.strerror}") from None
    try:
        async with asyncio.timeout(READING_SECONDS):
            answer, complaint = await child.communicate(content)
    except TimeoutError:
        raise ReplyError(503, f"Reading the queue file took more than {READING_SECONDS:g} s") from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode:
        log.warning("cannot read a queue file: %r", complaint[-500:])
        raise ReplyError(503, f"The process that read the queue file ended with status {child.returncode}")
    return answer
