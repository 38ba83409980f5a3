"""From the text of a queue file to a partition, or to every reason why not."""

from msgspec import Struct

from moorage.model.effort import Sliced, finished
from moorage.scheduler.config.building import build_partition
from moorage.scheduler.config.document import Node, reading_documents
from moorage.scheduler.config.drafts import PartitionDraft
from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.findings import Finding, Findings, UnreadableError, quoted
from moorage.scheduler.config.read_partitions import DEFAULT_PARTITION, read_partition
from moorage.scheduler.config.schema import Partition
from moorage.scheduler.config.validation import validate

_SHORT_TEXT = 20_000
BUILT_IN = """\
partitions:
  - name: default
    placementrules:
      - name: tag
        value: namespace
        create: true
    queues:
      - name: root
        submitacl: '*'
"""


class Report(Struct, frozen=True):
    # None exactly when there are errors.
    partition: Partition | None
    errors: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()


def read_queue_file(text: str) -> Report:
    return finished(reading_queue_file(text))


def reading_queue_file(text: str) -> Sliced[Report]:
    try:
        documents = yield from reading_documents(text)
    except UnreadableError as error:
        return Report(None, (error.finding,))
    return (yield from _reading(documents)) if len(text) > _SHORT_TEXT else read_queue_documents(documents)


def read_queue_documents(documents: list[Node]) -> Report:
    return finished(_reading(documents))


def _reading(documents: list[Node]) -> Sliced[Report]:
    findings = Findings()
    yield
    try:
        draft = yield from _read_default_partition(documents, findings)
    except UnreadableError as error:
        return Report(None, (*findings.errors, error.finding), findings.warnings)
    errors = findings.errors
    partition = build_partition(draft) if draft and not errors else None
    yield
    return Report(partition, errors, findings.warnings)


def _read_default_partition(documents: list[Node], findings: Findings) -> Sliced[PartitionDraft | None]:
    """Check every partition, and return the one that pods use. Without it there is always an error."""
    if not documents:
        findings.error(1, "", "the queue file is empty", "start it with 'partitions:'")
        return None
    for extra in documents[1:]:
        findings.warn(extra.line, "", "only the first YAML document is read", "merge or remove this one")
    top = Fields(documents[0], "the queue file", documents[0].line, "", findings)
    top.only(("partitions", "checksum")).text("checksum")
    partitions: dict[str, PartitionDraft] = {}
    for fields in top.sections("partitions", "a partition"):
        draft = read_partition(fields)
        yield
        validate(draft)
        if partitions.setdefault(draft.name, draft) is not draft:
            message = f"there is already a partition named {quoted(draft.name)}, ignoring case"
            fields.error("name", message, "merge or remove one of the two")

    default = partitions.pop(DEFAULT_PARTITION, None)
    if default:
        for other in partitions.values():
            message = f"partition {quoted(other.name)} is checked but not used: all pods go to default"
            other.fields.warn("name", message, "move its queues to the default partition, or remove it")
    elif partitions:
        first = next(iter(partitions.values()))
        message = "no partition is named default, so no pod could be scheduled"
        first.fields.error("name", message, f"rename {quoted(first.name)} to default")
    elif not findings.errors:
        top.error("partitions", "the queue file has no partitions", "add one named default")
    return default
