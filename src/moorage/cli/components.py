"""Builds the components of `moorage run`. Each imports only what it needs, as the process is long-lived."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from moorage.cli.errors import UsageError
from moorage.cli.output import printable
from moorage.model import kueue
from moorage.model.controller import Controller
from moorage.runtime.budget import Rate
from moorage.runtime.client import ApiClient, ApiError
from moorage.runtime.tuning import Backoff
from moorage.web.server import Face

if TYPE_CHECKING:
    from moorage.kueue.settings import Settings

log = logging.getLogger(__name__)


class Part(NamedTuple):
    controllers: tuple[Controller, ...]
    face: Face
    rate: Rate


def scheduler_part(namespace: str) -> Part:
    from moorage.scheduler.controller import Scheduler
    from moorage.web.scheduler import face_of

    scheduler = Scheduler(namespace)
    return Part((scheduler,), face_of(scheduler), scheduler.rate)


def kueue_part(settings: "Settings") -> Part:
    from moorage.kueue.controller import Admission
    from moorage.kueue.jobs.controller import Jobs
    from moorage.web.kueue import KueueMetrics

    admission, jobs = Admission(settings), Jobs(settings)
    face = Face(lambda: admission.caught_up and jobs.caught_up, KueueMetrics(admission))
    return Part((admission, jobs), face, admission.rate)


def kueue_settings(file: Path | None) -> "Settings":
    from moorage.kueue.configuration import MAX_BYTES, ConfigurationError, read
    from moorage.kueue.settings import Settings

    if file is None:
        return Settings()
    try:
        with file.open("rb") as stream:
            settings, warnings = read(stream.read(MAX_BYTES + 1))
    except OSError as error:
        raise UsageError(printable(f"cannot read {file}: {error.strerror}")) from None
    except ConfigurationError as error:
        raise UsageError(printable(f"{file}: {error}")) from None
    for warning in warnings:
        log.warning("%s", printable(f"{file}: {warning}"))
    return settings


async def require_kueue_api(client: ApiClient, stop: asyncio.Event) -> None:
    """Give up if a CRD is missing. An API server that cannot tell is waited for, as the watches do."""
    backoff, reported = Backoff(client.tuning), ""
    while not stop.is_set():
        asking, stopping = asyncio.create_task(_served(client)), asyncio.create_task(stop.wait())
        await asyncio.wait([asking, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if asking.cancel():
            return
        try:
            served = asking.result()
        except (ApiError, msgspec.DecodeError) as error:
            if str(error) != reported:
                log.warning("cannot look for Kueue's CRDs, will retry: %s", reported := str(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), backoff.next())
            continue
        if missing := [f"{kind.plural}.{kueue.GROUP}" for kind in kueue.KINDS if kind.plural not in served]:
            raise UsageError(
                f"these CRDs are missing or do not serve {kueue.API_VERSION.partition('/')[2]}: "
                f"{', '.join(missing)}; install them with `moorage crds | kubectl apply -f -`"
            )
        return


class _Resource(msgspec.Struct):
    name: str


class _Discovery(msgspec.Struct):
    resources: list[_Resource]


async def _served(client: ApiClient) -> set[str]:
    """Ask discovery, which needs no permission."""
    try:
        reply = await client.call("GET", f"/apis/{kueue.API_VERSION}")
    except ApiError as error:
        if error.status == 404:
            return set()
        raise
    return {each.name for each in msgspec.json.decode(reply.body, type=_Discovery).resources}
