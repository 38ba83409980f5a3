"""What the rules must ask the API server while a request waits."""

import asyncio
import logging
from urllib.parse import quote

import msgspec

from moorage.model.commands import Json
from moorage.model.kinds import POD
from moorage.model.objects import OwnerReference
from moorage.model.paths import dig
from moorage.runtime.client import ApiClient, ApiError

log = logging.getLogger(__name__)

# Well within a hook's timeout, so that the rules still answer without the reply.
_PATIENCE_SECONDS = 2.0
_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


class Lookups:
    # Set before the server listens.
    client: ApiClient

    async def pod(self, namespace: str, owner: OwnerReference) -> Json | None:
        return await self._ask("GET", POD.path(namespace, quote(owner.name, safe="")))

    async def own_user(self) -> str:
        name: str = dig(
            await self._ask("POST", _REVIEWS, {}) or {}, "status", "userInfo", "username", default=""
        )
        return name

    async def _ask(self, method: str, path: str, body: Json | None = None) -> Json | None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                reply = await self.client.call(method, path, body)
            found = msgspec.json.decode(reply.body, type=Json)
        except (ApiError, TimeoutError, msgspec.DecodeError) as error:
            log.warning("%s %s failed: %s", method, path, str(error) or "no answer in time")
            return None
        return found
