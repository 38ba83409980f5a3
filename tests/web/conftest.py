import asyncio
import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer

from moorage.runtime.counters import Counters
from moorage.web.scheduler import face_of
from moorage.web.server import build_app


class Site:
    """The web app over a simulated cluster, served on loopback while a request is under way."""

    def __init__(self, loop, stack, cluster):
        self._loop = loop
        self.runner = SimpleNamespace(
            counters=Counters(), ready=True, healthy=True, unwatched=[], dry_run=False
        )
        app = build_app(self.runner, [face_of(cluster.process.controller, lambda: cluster.clock.now)])

        async def start():
            return await stack.enter_async_context(TestClient(TestServer(app, host="127.0.0.1")))

        self._client = loop.run(start())

    def request(self, path, method="GET", body=None, **headers):
        async def exchange():
            options = {"data": body, "headers": headers, "allow_redirects": False}
            async with self._client.request(method, path, **options) as reply:
                return SimpleNamespace(status=reply.status, headers=reply.headers, text=await reply.text())

        return self._loop.run(exchange())

    def get(self, path):
        """A path with no leading slash is under the default partition."""
        reply = self.request(path if path.startswith("/") else f"/ws/v1/partition/default/{path}")
        assert reply.status == 200, reply.text
        return json.loads(reply.text)


@pytest.fixture
def serve():
    stack = AsyncExitStack()
    with asyncio.Runner() as loop:
        yield lambda cluster: Site(loop, stack, cluster)
        loop.run(stack.aclose())
