"""What every process serves of the dashboard: its files, and which components there are to show."""

import hashlib
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from moorage.runtime.runner import Runner
from moorage.web.replies import ReplyError, json_reply
from moorage.web.unsupported import unsupported_route

_FOLDER = Path(__file__).with_name("static")
_INDEX = "index.html"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# With Trusted Types and no policy, the browser itself refuses to turn any text into markup or script.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Asked for again each time, so that an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}
OVERVIEW = "/moorage/v1/overview"


class _File(NamedTuple):
    body: bytes
    content_type: str
    tag: str


def site_routes(runner: Runner, ready: Callable[[], bool]) -> list[web.RouteDef]:
    async def about(request: web.Request) -> web.Response:
        return json_reply(
            {
                "version": _version(),
                "time": time.time(),
                "ready": ready(),
                "scheduler": any(each.canonical == OVERVIEW for each in request.app.router.resources()),
                "dryRun": runner.dry_run,
                "unwatched": runner.unwatched,
            }
        )

    files = [web.get("/", _file), web.get("/static/{name:.+}", _file)]
    return [*files, web.get("/moorage/v1/about", about), unsupported_route(runner)]


async def _file(request: web.Request) -> web.Response:
    file = _files().get(request.match_info.get("name", _INDEX))
    if file is None:
        raise ReplyError(404, "The dashboard has no such file")
    headers = {**_HEADERS, "ETag": f'W/"{file.tag}"'}
    if any(each.value == file.tag for each in request.if_none_match or ()):
        return web.Response(status=304, headers=headers)
    return web.Response(body=file.body, content_type=file.content_type, charset="utf-8", headers=headers)


@cache
def _files() -> dict[str, _File]:
    """A request only picks from these, so no path of its making reaches the disk."""
    files = {}
    for path in _FOLDER.rglob("*"):
        if path.suffix in _TYPES:
            body = path.read_bytes()
            tag = hashlib.sha256(body).hexdigest()[:16]
            files[path.relative_to(_FOLDER).as_posix()] = _File(body, _TYPES[path.suffix], tag)
    return files


@cache
def _version() -> str:
    return version("moorage")
