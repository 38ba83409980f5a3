"""Joins a process's components to their elections."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web

from moorage.cli.components import Part
from moorage.cli.errors import UsageError
from moorage.model.controller import Controller
from moorage.runtime.client import ApiClient
from moorage.runtime.election import Election
from moorage.runtime.lease import Candidate
from moorage.web.failover import Forwarder, IfLeading, LeaderMetrics
from moorage.web.server import Face

log = logging.getLogger(__name__)


def check_advertised(host: str) -> None:
    try:
        usable = not ip_address(host).is_unspecified and "%" not in host
    except ValueError:
        usable = bool(re.fullmatch(r"[A-Za-z0-9]([-A-Za-z0-9.]{0,251}[A-Za-z0-9])?", host))
    if not usable:
        raise UsageError(
            f"--advertise-address is {host!r}; it takes one IP address or host name, with no port"
        )


class Leadership:
    """Parts that name no Lease take no part. With `alone`, the others lead without one."""

    def __init__(self, client: ApiClient, namespace: str, parts: Mapping[str, Part], alone: bool) -> None:
        self._parts = parts
        leases = {name: part.lease for name, part in parts.items() if part.lease}
        self._elections = (
            {} if alone else {name: Election(client, namespace, leases[name]) for name in leases}
        )
        self._leads = {name: (lambda: True) if alone else self._elections[name].may_send for name in leases}

    def elections(self) -> dict[Controller, Election]:
        return {
            controller: election
            for name, election in self._elections.items()
            for controller in self._parts[name].controllers
        }

    def faces(self) -> list[Face]:
        faces = {name: part.face for name, part in self._parts.items()}
        for name, election in self._elections.items():
            faces[name] = faces[name]._replace(metrics=IfLeading(faces[name].metrics, election))
        return [*faces.values(), Face(lambda: True, LeaderMetrics(self._leads))]

    def forward(self, app: web.Application, certificate: Path | None) -> None:
        """Only the scheduler answers from memory. The others read the cluster, as any replica can."""
        if election := self._elections.get("scheduler"):
            Forwarder(election, certificate).install(app)

    def announce(self, host: str, port: int, advertised: str | None) -> None:
        """Say where this process listens, before any election is run."""
        shown = advertised or host
        with suppress(ValueError):
            if ip_address(shown).is_unspecified:
                shown = "::1" if ":" in shown else "127.0.0.1"
                if "scheduler" in self._elections:
                    log.warning("without --advertise-address, a standby on another host cannot ask this one")
        address = f"[{shown}]:{port}" if ":" in shown else f"{shown}:{port}"
        candidate = Candidate.this_process(address, (host, port))
        for election in self._elections.values():
            election.candidate = candidate
