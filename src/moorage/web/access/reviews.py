"""Asks the API server whose a token is, and what its user may read."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

import msgspec

from moorage.model.commands import Json
from moorage.runtime.client import ApiClient, ApiError
from moorage.web.access.terms import AUDIENCE

T = TypeVar("T")
TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


class Limits(NamedTuple):
    """Each holds for tokens and for permissions apart."""

    granted_seconds: float = 30.0
    refused_seconds: float = 5.0
    # How often a reply that is still being sent is checked again.
    recheck_seconds: float = 10.0
    review_seconds: float = 5.0
    remembered: int = 4096
    in_flight: int = 8
    pending: int = 64


class ReviewError(Exception):
    """There is no verdict."""


class User(msgspec.Struct):
    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class _Status(msgspec.Struct):
    authenticated: bool = False
    audiences: list[str] = []
    user: User = msgspec.field(default_factory=User)
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Status


class _Verdicts(Generic[T]):
    """Recent verdicts by the hash of their question. Those who ask at the same time share one review."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # Apart, so that a flood of bad tokens cannot push the good ones out.
        self._granted: OrderedDict[bytes, tuple[float, T]] = OrderedDict()
        self._refused: OrderedDict[bytes, tuple[float, T]] = OrderedDict()
        self._pending: dict[bytes, asyncio.Task[T | ReviewError]] = {}
        self._slots = asyncio.Semaphore(limits.in_flight)

    async def get(self, question: bytes, review: Callable[[], Awaitable[T]]) -> T:
        key = hashlib.sha256(question).digest()
        for kept in (self._granted, self._refused):
            if key in kept and time.monotonic() < kept[key][0]:
                return kept[key][1]
            kept.pop(key, None)
        if key not in self._pending:
            if len(self._pending) >= self._limits.pending:
                raise ReviewError(f"{len(self._pending)} reviews are under way already")
            self._pending[key] = asyncio.create_task(self._review(key, review), name="review")
        verdict = await asyncio.shield(self._pending[key])
        if isinstance(verdict, ReviewError):
            raise ReviewError(*verdict.args)
        return verdict

    async def _review(self, key: bytes, review: Callable[[], Awaitable[T]]) -> T | ReviewError:
        """A failure is returned, since everyone who asked may have left."""
        limits = self._limits
        try:
            async with asyncio.timeout(limits.review_seconds), self._slots:
                verdict = await review()
        except TimeoutError:
            return ReviewError(f"the API server gave no verdict in {limits.review_seconds:g} s")
        except ReviewError as error:
            return error
        finally:
            del self._pending[key]
        kept = self._granted if verdict else self._refused
        seconds = limits.granted_seconds if verdict else limits.refused_seconds
        kept[key] = time.monotonic() + seconds, verdict
        if len(kept) > limits.remembered:
            kept.popitem(last=False)
        return verdict


class Reviews:
    def __init__(self, client: ApiClient, limits: Limits) -> None:
        self._client = client
        self._users: _Verdicts[User | None] = _Verdicts(limits)
        self._permissions: _Verdicts[bool] = _Verdicts(limits)

    async def user_of(self, token: str) -> User | None:
        async def review() -> User | None:
            status = await self._ask(TOKEN_REVIEWS, {"token": token, "audiences": [AUDIENCE]})
            if not (status.authenticated and AUDIENCE in status.audiences):
                # Naming no audience means the API server's own.
                status = await self._ask(TOKEN_REVIEWS, {"token": token})
            return status.user if status.authenticated else None

        return await self._users.get(token.encode(), review)

    async def allows(self, user: User, verb: str, path: str) -> bool:
        spec = {
            "user": user.username,
            "uid": user.uid,
            "groups": user.groups,
            "extra": user.extra,
            "nonResourceAttributes": {"verb": verb, "path": path},
        }

        async def review() -> bool:
            return (await self._ask(ACCESS_REVIEWS, spec)).allowed

        return await self._permissions.get(msgspec.json.encode(spec), review)

    async def _ask(self, path: str, spec: Json) -> _Status:
        """The API server's own words are left out of errors, since they could quote the token."""
        what = path.rpartition("/")[2]
        try:
            reply = await self._client.call("POST", path, {"spec": spec})
            return msgspec.json.decode(reply.body, type=_Review).status
        except ApiError as error:
            if error.status == 403:
                raise ReviewError(f"Moorage's service account needs permission to create {what}") from None
            how = f"answers {error.status} to" if error.status else "cannot be reached for"
            raise ReviewError(f"the API server {how} {what}") from None
        except msgspec.DecodeError:
            raise ReviewError(f"the API server's answer to {what} cannot be read") from None
