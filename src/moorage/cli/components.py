"""Builds the components of `moorage run`. Each imports only what it needs, as the process is long-lived."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from moorage.cli.errors import UsageError
from moorage.cli.output import printable
from moorage.cli.switching import Switch
from moorage.model.controller import Controller
from moorage.model.kinds import Kind
from moorage.model.survey import Survey
from moorage.runtime.budget import Rate
from moorage.runtime.client import ApiClient, ApiError
from moorage.runtime.tuning import Backoff
from moorage.web.server import Face

if TYPE_CHECKING:
    from moorage.kueue.settings import Settings
    from moorage.scheduler.controller import Scheduler
    from moorage.spark.settings import Settings as SparkSettings

log = logging.getLogger(__name__)


class Part(NamedTuple):
    # Each with the name that its Events bear, which is the one that users' filters already match.
    controllers: dict[Controller, str]
    face: Face
    rate: Rate
    scheduler: "Scheduler | None" = None
    # The name of the Lease that its replicas compete for, if they do.
    lease: str = ""


def scheduler_part(namespace: str, switch: Switch, ldap_dir: Path | None = None) -> Part:
    from moorage.runtime.groups.resolving import Resolving, ask_resolver
    from moorage.scheduler.controller import Scheduler
    from moorage.scheduler.names import SCHEDULER_NAMES, YUNIKORN, canary, own_name
    from moorage.web.scheduler import face_of

    names = switch.names or SCHEDULER_NAMES
    scheduler = Scheduler(namespace, names, stopwatch=perf_counter, dry_run=switch.dry_run)
    resolving = Resolving(scheduler, partial(ask_resolver, ldap_dir))
    part = Part(
        {resolving: canary(names) or YUNIKORN},
        face_of(scheduler),
        scheduler.rate,
        scheduler,
        lease=own_name("moorage-scheduler", names),
    )
    if canary(names):
        log.warning(
            "serving only schedulerName %s: other schedulers' pods count against no queue here, "
            "so each quota applies to both separately",
            ", ".join(names),
        )
    if not switch.dry_run:
        return part
    from moorage.scheduler.survey import SchedulerSurvey

    return _as_dry_run(part, SchedulerSurvey(scheduler, namespace))


def kueue_part(settings: "Settings", switch: Switch) -> Part:
    from moorage.kueue.controller import Admission
    from moorage.kueue.jobs.controller import Jobs
    from moorage.kueue.survey import KueueSurvey
    from moorage.web.kueue import face_of

    admission, jobs = Admission(settings, stopwatch=perf_counter), Jobs(settings)
    face = face_of(admission, jobs)
    part = Part(
        {admission: "kueue-admission", jobs: "kueue-job-controller"},
        face,
        admission.rate,
        lease="moorage-kueue",
    )
    return (
        _as_dry_run(part, KueueSurvey(settings, admission.watches + jobs.watches)) if switch.dry_run else part
    )


def spark_part(settings: "SparkSettings", switch: Switch) -> Part:
    from moorage.spark.controller import Operator
    from moorage.spark.survey import SparkSurvey
    from moorage.web.spark import SparkMetrics

    settings = msgspec.structs.replace(settings, scheduler_names=switch.names)
    operator = Operator(settings)
    face = Face(lambda: True, SparkMetrics(operator))
    part = Part({operator: "spark-kubernetes-operator"}, face, lambda: (0, 0), lease="moorage-spark")
    return _as_dry_run(part, SparkSurvey(settings, operator.watches)) if switch.dry_run else part


def _as_dry_run(part: Part, survey: Survey) -> Part:
    """With no Lease, its metrics do not claim that it leads."""
    return part._replace(controllers={**part.controllers, survey: survey.component}, lease="")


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
    return msgspec.structs.replace(settings, warnings=tuple(map(str, warnings)))


async def require_api(client: ApiClient, title: str, kinds: Sequence[Kind], stop: asyncio.Event) -> None:
    """Give up if a CRD is missing. An API server that cannot tell is waited for, as the watches do."""
    backoff, reported = Backoff(client.tuning), ""
    group, _, version = kinds[0].api_version.partition("/")
    while not stop.is_set():
        asking, stopping = (
            asyncio.create_task(_served(client, kinds[0].api_version)),
            asyncio.create_task(stop.wait()),
        )
        await asyncio.wait([asking, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if asking.cancel():
            return
        try:
            served = asking.result()
        except (ApiError, msgspec.DecodeError) as error:
            if str(error) != reported:
                log.warning("cannot look for %s's CRDs, will retry: %s", title, reported := str(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), backoff.next())
            continue
        if missing := [f"{kind.plural}.{group}" for kind in kinds if kind.plural not in served]:
            raise UsageError(
                f"these CRDs are missing or do not serve {version}: "
                f"{', '.join(missing)}; install them with `moorage crds {title.lower()} | kubectl apply -f -`"
            )
        return


class _Resource(msgspec.Struct):
    name: str


class _Discovery(msgspec.Struct):
    resources: list[_Resource]


async def _served(client: ApiClient, api_version: str) -> set[str]:
    """Ask discovery, which needs no permission."""
    try:
        reply = await client.call("GET", f"/apis/{api_version}")
    except ApiError as error:
        if error.status == 404:
            return set()
        raise
    return {each.name for each in msgspec.json.decode(reply.body, type=_Discovery).resources}
