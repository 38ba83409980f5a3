"""Lets a request through if Kubernetes knows its token and lets that user read the path."""

import asyncio
import logging

from aiohttp import web
from aiohttp.typedefs import Handler

from moorage.runtime.client import ApiClient
from moorage.web.access.reviews import Limits, ReviewError, Reviews
from moorage.web.access.terms import AUDIENCE, TOKEN_HEADER, VIEWER, is_token
from moorage.web.replies import error_reply

log = logging.getLogger(__name__)

# The probes, and the dashboard's own files, which hold nothing about the cluster.
_OPEN = ("/healthz", "/readyz", "/", "/static/{name}")
_MAX_PATH = 2048
_LOG_SECONDS = 60.0


class Guard:
    def __init__(self, client: ApiClient, namespace: str, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._reviews = Reviews(client, self._limits)
        self._how = f"`kubectl -n {namespace} create token {VIEWER} --audience {AUDIENCE}` makes one"
        self._quiet_until = 0.0

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if _is_open(request):
            return await handler(request)
        if (refusal := await self._refusal(request)) is not None:
            return refusal
        watching = asyncio.create_task(self._watch(request), name="recheck")
        try:
            return await handler(request)
        finally:
            watching.cancel()

    async def _watch(self, request: web.Request) -> None:
        """Cut a long reply off once its reader would no longer be let in."""
        while True:
            await asyncio.sleep(self._limits.recheck_seconds)
            if await self._refusal(request) is not None:
                break
        if request.transport:
            request.transport.abort()

    async def _refusal(self, request: web.Request) -> web.Response | None:
        token = _token(request)
        if not token:
            return self._challenge("This needs a Kubernetes token, sent as `Authorization: Bearer TOKEN`")
        verb = "get" if request.method == "HEAD" else request.method.lower()
        path = request.path.encode(errors="replace").decode()
        if len(path) > _MAX_PATH:
            return error_reply(414, f"The path is longer than {_MAX_PATH} characters")
        try:
            user = await self._reviews.user_of(token) if is_token(token) else None
            if user is None:
                return self._challenge("Kubernetes does not accept the token, which may have expired")
            if await self._reviews.allows(user, verb, path):
                return None
        except ReviewError as error:
            return self._unavailable(error)
        return error_reply(
            403,
            f"User {user.username} may not {verb} {path}. That takes a ClusterRoleBinding to a ClusterRole "
            f"with this path in nonResourceURLs, such as {VIEWER}",
        )

    def _challenge(self, problem: str) -> web.Response:
        reply = error_reply(401, f"{problem}; {self._how}")
        reply.headers["WWW-Authenticate"] = 'Bearer realm="moorage"'
        return reply

    def _unavailable(self, error: ReviewError) -> web.Response:
        if (now := asyncio.get_running_loop().time()) >= self._quiet_until:
            self._quiet_until = now + _LOG_SECONDS
            log.warning("refusing requests, as tokens cannot be checked: %s", error)
        reply = error_reply(503, f"The token cannot be checked: {error}; try again")
        reply.headers["Retry-After"] = "5"
        return reply


def _is_open(request: web.Request) -> bool:
    resource = request.match_info.route.resource
    if resource is None:
        # A browser's preflight bears no token, and is told only which methods there are.
        return request.method == "OPTIONS"
    return resource.canonical in _OPEN


def _token(request: web.Request) -> str:
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    return request.headers.get(TOKEN_HEADER) or (bearer.strip() if scheme.lower() == "bearer" else "")
