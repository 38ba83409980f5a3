"""Answers the API server's AdmissionReviews."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from inspect import isawaitable
from time import perf_counter

import msgspec
from aiohttp import web
from prometheus_client.core import Metric

from moorage.model.admission import Request, Verdict
from moorage.model.commands import Json
from moorage.model.histogram import Histogram
from moorage.web.doorman import DOORMAN, Doorman
from moorage.web.families import counters, histograms
from moorage.web.replies import ReplyError, errors_as_json, json_reply
from moorage.web.webhook.hooks import Hook
from moorage.web.webhook.patches import json_patch

log = logging.getLogger(__name__)

# An update carries two objects, of up to 3 MiB each.
MAX_BODY_BYTES = 7 * 2**20
_UPLOAD_SECONDS = 10.0
_RESULTS = ("allowed", "changed", "refused", "error")
_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
_UID = re.compile(rb'"request":\s*\{\s*"uid":\s*"([-\w]{1,64})"')


class _Review(msgspec.Struct):
    request: Request


class Reviews:
    """A request that cannot be judged is refused, since an error would let it pass under `Ignore`."""

    def __init__(self, hooks: Sequence[Hook], ready: Callable[[], bool], spared: Collection[str]) -> None:
        self._hooks = hooks
        self._ready = ready
        self._spared = spared
        self._results = Counter({(hook.name, result): 0 for hook in hooks for result in _RESULTS})
        self._durations = {hook.name: Histogram(_BOUNDS) for hook in hooks}

    def app(self) -> web.Application:
        doorman = Doorman()
        app = web.Application(middlewares=[doorman.admit, errors_as_json])
        app[DOORMAN] = doorman
        app.add_routes(web.post(f"/{hook.name}", partial(self._serve, hook)) for hook in self._hooks)
        return app

    def collect(self) -> Iterator[Metric]:
        results = list(self._results.items())
        yield from counters("moorage_webhook_requests", "Reviews by result.", ["hook", "result"], results)
        rows = [([name], each) for name, each in self._durations.items()]
        yield from histograms("moorage_webhook_duration_seconds", "Time to answer a review.", ["hook"], rows)

    async def _serve(self, hook: Hook, request: web.Request) -> web.Response:
        start, result = perf_counter(), "error"
        try:
            if not self._ready():
                raise ReplyError(503, "The webhook is still reading the cluster")
            response, result = await self._answer(hook, await _body(request))
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            return json_reply(review)
        finally:
            self._results[hook.name, result] += 1
            self._durations[hook.name].add(perf_counter() - start)

    async def _answer(self, hook: Hook, body: bytearray) -> tuple[Json, str]:
        if len(body) > MAX_BODY_BYTES:
            return _unread(body, 413, f"the request is larger than {MAX_BODY_BYTES >> 20} MiB"), "error"
        try:
            request = msgspec.json.decode(body, type=_Review).request
        except RecursionError:
            return _unread(body, 400, "the object is nested too deeply"), "error"
        except ValueError as error:
            return _unread(body, 400, f"the request is not an AdmissionReview: {error}"), "error"
        try:
            verdict = hook.review(request)
            return _response(request, await verdict if isawaitable(verdict) else verdict)
        except Exception as error:
            subject = f"{request.kind.kind} {request.namespace}/{request.name}"
            log.exception("%s cannot judge %r", hook.name, subject)
            problem = f"Moorage cannot judge this object: {type(error).__name__}; see the webhook's log"
            if request.namespace in self._spared:
                return _response(request, Verdict(warnings=(problem,)))[0], "error"
            return _refusal(request.uid, problem), "error"


def _response(request: Request, verdict: Verdict) -> tuple[Json, str]:
    warnings = {"warnings": verdict.warnings} if verdict.warnings else {}
    if verdict.refusal:
        return _refusal(request.uid, verdict.refusal) | warnings, "refused"
    response: Json = {"uid": request.uid, "allowed": True, **warnings}
    if verdict.changed is None or not (patch := list(json_patch(request.object or {}, verdict.changed))):
        return response, "allowed"
    return response | {"patchType": "JSONPatch", "patch": msgspec.json.encode(patch)}, "changed"


def _refusal(uid: str, message: str) -> Json:
    return {"uid": uid, "allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": message}}


def _unread(body: bytearray, status: int, problem: str) -> Json:
    """The API server puts the review's UID first, so even one that cannot be read can be refused."""
    found = _UID.search(body, 0, 256)
    if found is None:
        raise ReplyError(status, problem)
    return _refusal(found[1].decode(), problem)


async def _body(request: web.Request) -> bytearray:
    """Stop as soon as it is over the limit."""
    content = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            while len(content) <= MAX_BODY_BYTES and (chunk := await request.content.readany()):
                content += chunk
    except TimeoutError:
        raise ReplyError(408, f"The body did not arrive within {_UPLOAD_SECONDS:g} s") from None
    except (web.RequestPayloadError, ConnectionError):
        raise ReplyError(400, "The body is cut short, or does not match its Content-Encoding") from None
    return content
