"""Short limits, and a stand-in for the last hop of the service proxy."""

import re
import ssl

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from moorage.lab.proxy import FaultProxy

QUEUES = "/ws/v1/partition/default/queues"
QUICK = {"granted_seconds": 0.2, "refused_seconds": 0.1, "recheck_seconds": 0.05, "review_seconds": 30}
_PROXIED = re.compile(r"/api/v1/namespaces/([^/]+)/services/(https:)?([^/:]+):[^/]+/proxy(/.*)").fullmatch


def may_get(*paths):
    return [{"nonResourceURLs": paths, "verbs": ["get"]}]


class Relay(FaultProxy):
    """The API server proxies to no loopback endpoint, so the tests' Services have none.

    Each request goes to the real one first. Only where that has admitted the caller, found the Service
    and lacks an endpoint does the relay go on to `backends[NS/NAME]`: HOST:PORT, or what makes a response.
    Like the real proxy, it drops `Authorization`.
    """

    def __init__(self, plane):
        super().__init__(plane)
        self.backends = {}
        # The headers that reached a backend.
        self.delivered = []

    async def _forward(self, request, seen):
        response = await super()._forward(request, seen)
        match = _PROXIED(seen.path)
        backend = match and self.backends.get(f"{match[1]}/{match[3]}")
        if backend is None or b"no endpoints available" not in response.body:
            return response
        headers = CIMultiDict(request.headers)
        del headers["Authorization"], headers["Host"]
        self.delivered.append(headers)
        if callable(backend):
            return backend()
        url = URL(f"{'https' if match[2] else 'http'}://{backend}{match[4]}", encoded=True)
        tls = ssl.create_default_context(cafile=self._plane.ca_file)
        async with aiohttp.ClientSession() as session:
            reply = await session.get(url, headers=headers, ssl=tls, allow_redirects=False)
            return web.Response(body=await reply.read(), status=reply.status, content_type=reply.content_type)
