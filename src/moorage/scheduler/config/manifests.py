"""Checks a user's file, which is a queue file or Kubernetes manifests, with lines that point into it."""

import base64
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.objects import ConfigMap, Metadata
from moorage.scheduler.config.configmaps import CONFIGS, DEFAULTS, MERGE_ORDER, Entry, Loader, merge
from moorage.scheduler.config.document import Mapping, Node, Scalar, read_documents
from moorage.scheduler.config.encoding import MAX_BYTES, decode_text, gunzip
from moorage.scheduler.config.fields import Fields
from moorage.scheduler.config.findings import Finding, Findings, UnreadableError, by_line, quoted, shown
from moorage.scheduler.config.queuefile import BUILT_IN, Report, read_queue_documents

_GZIP_MAGIC = b"\x1f\x8b"


class _Manifest(Struct, frozen=True):
    fields: Fields
    configmap: ConfigMap
    # The line of each key, and its value.
    places: dict[str, tuple[int, Scalar]]


def check_file(content: bytes) -> Report:
    findings = Findings()
    try:
        documents = read_documents(_text(content))
        if not any(map(_is_object, documents)):
            return read_queue_documents(documents)
        return _check_manifests(documents, findings)
    except UnreadableError as error:
        return Report(None, (*findings.errors, error.finding), findings.warnings)


def configmaps_in(content: bytes) -> dict[str, ConfigMap]:
    """Return, by name, what the scheduler would watch if a file that passed `check_file` were applied."""
    text = _text(content)
    documents = read_documents(text)
    if not any(map(_is_object, documents)):
        return {CONFIGS: ConfigMap(Metadata(CONFIGS), {"queues.yaml": text})}
    objects = [Fields(node, "a manifest", node.line, "", Findings()) for node in documents]
    return {name: each.configmap for name, each in _choose(list(_configmaps(objects))).items()}


def _text(content: bytes) -> str:
    zipped = content.startswith(_GZIP_MAGIC) and len(content) <= MAX_BYTES
    return decode_text(gunzip(content) if zipped else content)


def _is_object(node: Node) -> bool:
    keys = node.values if isinstance(node, Mapping) else {}
    return "partitions" not in keys and ("kind" in keys or "apiVersion" in keys)


def _check_manifests(documents: list[Node], findings: Findings) -> Report:
    objects = [Fields(node, "a manifest", node.line, "", findings) for node in documents]
    manifests = _choose(list(_configmaps(objects)))
    if not manifests:
        kinds = sorted({fields.text("kind") for fields in objects})
        found = ", ".join(map(quoted, kinds[:5]))
        fix = f"check a queue file, or manifests that include one of these; the kinds here are {found}"
        findings.error(objects[0].line, "", f"there is no ConfigMap named {CONFIGS} or {DEFAULTS}", fix)
        return Report(None, findings.errors)
    entries = merge(manifests[name].configmap for name in MERGE_ORDER if name in manifests)
    loaded = Loader().load(entries)
    if loaded.config and loaded.config.text is BUILT_IN and not findings.errors:
        key = shown(f"{loaded.config.settings.policy_group}.yaml")
        message = (
            f"there is no {key} here, so the built-in queue file applies unless the other ConfigMap has one"
        )
        list(manifests.values())[-1].fields.warn("data", message, f"add {key} if you want queues of your own")

    def placed(found: tuple[Finding, ...]) -> list[Finding]:
        return [_place(each, entries[each.key], manifests[entries[each.key].source]) for each in found]

    errors = by_line([*findings.errors, *placed(loaded.errors)])
    warnings = by_line([*findings.warnings, *placed(loaded.warnings)])
    return Report(loaded.config.partition if loaded.config and not errors else None, errors, warnings)


def _configmaps(objects: list[Fields]) -> Iterator[Fields]:
    for fields in objects:
        kind = fields.text("kind")
        if kind == "ConfigMap":
            yield fields
        elif kind == "List":
            yield from _configmaps(fields.sections("items", "a manifest"))
        elif kind == "ConfigMapList":
            yield from fields.sections("items", "a manifest")


def _choose(configmaps: list[Fields]) -> dict[str, _Manifest]:
    """Read the ConfigMaps that the scheduler would or, failing those, one that holds a queue file."""
    chosen: dict[str, _Manifest] = {}
    named = [(fields.section("metadata"), fields) for fields in configmaps]
    for metadata, fields in named:
        name = metadata.text("name")
        if name in chosen:
            metadata.error("name", f"there are two ConfigMaps named {name}", "check one at a time")
        elif name in MERGE_ORDER:
            chosen[name] = _read_manifest(fields, name)
    if chosen:
        return chosen
    for metadata, fields in named:
        keys = [*fields.section("data").names(), *fields.section("binaryData").names()]
        if any(key.startswith("queues.yaml") or key == "service.policyGroup" for key in keys):
            message = f"the scheduler does not read a ConfigMap named {quoted(metadata.text('name'))}"
            metadata.warn("name", message, f"name it {CONFIGS}")
            return {CONFIGS: _read_manifest(fields, CONFIGS)}
    return {}


def _read_manifest(fields: Fields, name: str) -> _Manifest:
    fields.only(("apiVersion", "kind", "metadata", "data", "binaryData", "immutable"))
    data, binary_data, places = {}, {}, {}
    for section in (fields.section("data"), fields.section("binaryData")):
        for key in section.names():
            if not key.isprintable():
                section.error(key, f"{quoted(key)} cannot be a key of a ConfigMap", "rename it")
            elif (node := section.scalar(key)) is not None:
                places[key] = (section.line_of(key), node)
                if section.what == "data":
                    data[key] = node.text
                    _check_is_text(section, key, node)
                    continue
                try:
                    binary_data[key] = base64.b64decode("".join(node.text.split()), validate=True)
                except ValueError:
                    section.error(key, f"{shown(key)} is not base64", "encode the file with base64")
    return _Manifest(fields, ConfigMap(Metadata(name), data, binary_data), places)


def _check_is_text(section: Fields, key: str, node: Scalar) -> None:
    if node.plain and (node.text.lstrip("+-").isdecimal() or node.text.lower() in ("true", "false")):
        message = f"{shown(key)} is not quoted, and the API server takes only text in a ConfigMap"
        section.warn(key, message, f'write "{node.text[:80]}"')


def _place(finding: Finding, entry: Entry, manifest: _Manifest) -> Finding:
    """Move a finding from a line of a value to a line of the file."""
    line, node = manifest.places[entry.key]
    if finding.line and node.literal and isinstance(entry.value, str):
        return replace(finding, line=node.line + finding.line)
    # The lines of a quoted, folded or zipped value are not the file's.
    within = f"line {finding.line} of {shown(entry.key)}" if finding.line else shown(entry.key)
    return replace(finding, line=line, message=f"{within}: {finding.message}")
