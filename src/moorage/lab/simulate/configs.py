"""A user's config file, checked as `moorage check` does, as the ConfigMaps that the scheduler will watch."""

import base64
from pathlib import Path
from typing import NamedTuple

from moorage.lab import manifests
from moorage.lab.simulate.scenario import InputError
from moorage.model.commands import Json
from moorage.scheduler.config.encoding import MAX_BYTES
from moorage.scheduler.config.findings import Finding
from moorage.scheduler.config.manifests import check_file, configmaps_in

# No pod can be in it, since it is not a legal name.
NAMESPACE = "@moorage"
# Neither bears on a decision, and the health check would wake the scheduler every 30 seconds for ever.
_QUIET = {"health.checkInterval": "0s", "event.trackingEnabled": "false"}
_NO_LIMITS = b"""\
partitions:
  - name: default
    placementrules:
      - {name: provided, create: true}
      - {name: tag, value: namespace, create: true}
    queues:
      - {name: root, submitacl: '*'}
"""


class Candidate(NamedTuple):
    name: str
    config_maps: list[Json]
    warnings: tuple[str, ...] = ()


class InvalidConfigError(Exception):
    def __init__(self, name: str, errors: tuple[Finding, ...]) -> None:
        super().__init__(f"{name} is invalid")
        self.lines = [_told(name, "error", finding) for finding in errors]


def no_limits() -> Candidate:
    """Each pod goes to the queue that it names, or else to one for its namespace."""
    return Candidate("no limits", _config_maps(_NO_LIMITS))


def read_config(path: Path) -> Candidate:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    report = check_file(content)
    if report.errors:
        raise InvalidConfigError(str(path), report.errors)
    warnings = tuple(_told(str(path), "warning", finding) for finding in report.warnings)
    return Candidate(str(path), _config_maps(content), warnings)


def _config_maps(content: bytes) -> list[Json]:
    return [
        {
            **manifests.config_map(name, each.data | _QUIET, namespace=NAMESPACE),
            "binaryData": {
                key: base64.b64encode(content).decode()
                for key, content in each.binary_data.items()
                if key.rpartition(".")[0] not in _QUIET
            },
        }
        for name, each in configmaps_in(content).items()
    ]


def _told(name: str, label: str, finding: Finding) -> str:
    return f"{finding.in_file(name, label)} (fix: {finding.fix})"
