"""A user's config file, checked as `moorage check` does, as the ConfigMaps that the scheduler will watch."""

import base64
from pathlib import Path
from typing import NamedTuple

from moorage.lab import manifests
from moorage.lab.simulate.scenario import InputError
from moorage.model.commands import Json
from moorage.model.objects import ConfigMap, Metadata
from moorage.scheduler.config.configmaps import CONFIGS
from moorage.scheduler.config.document import read_documents
from moorage.scheduler.config.encoding import MAX_BYTES, decode_text, gunzip
from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.findings import Finding, Findings
from moorage.scheduler.config.manifests import _choose, _configmaps, _is_object, check_file

# No pod can be in it, since it is not a legal name.
NAMESPACE = "@moorage"
# Neither bears on a decision, and the health check would wake the scheduler every 30 seconds for ever.
_QUIET = {"health.checkInterval": "0s", "event.trackingEnabled": "false"}
_NO_LIMITS = """\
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
    return Candidate("no limits", _config_maps(_holding(_NO_LIMITS)))


def read_config(path: Path) -> Candidate:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    report = check_file(content)
    if report.errors:
        raise InvalidConfigError(str(path), report.errors)
    text = decode_text(gunzip(content) if content.startswith(b"\x1f\x8b") else content)
    documents = read_documents(text)
    if any(map(_is_object, documents)):
        objects = [Fields(node, "a manifest", node.line, "", Findings()) for node in documents]
        found = {name: it.configmap for name, it in _choose(list(_configmaps(objects))).items()}
    else:
        found = _holding(text)
    warnings = tuple(_told(str(path), "warning", finding) for finding in report.warnings)
    return Candidate(str(path), _config_maps(found), warnings)


def _holding(queue_file: str) -> dict[str, ConfigMap]:
    return {CONFIGS: ConfigMap(Metadata(CONFIGS), {"queues.yaml": queue_file})}


def _config_maps(found: dict[str, ConfigMap]) -> list[Json]:
    return [
        {
            **manifests.config_map(name, each.data | _QUIET, namespace=NAMESPACE),
            "binaryData": {
                key: base64.b64encode(content).decode()
                for key, content in each.binary_data.items()
                if key.rpartition(".")[0] not in _QUIET
            },
        }
        for name, each in found.items()
    ]


def _told(name: str, label: str, finding: Finding) -> str:
    place = f"{name}:{finding.line}" if finding.line else name
    queue = f"{finding.queue}: " if finding.queue else ""
    return f"{place}: {label}: {queue}{finding.message} (fix: {finding.fix})"
