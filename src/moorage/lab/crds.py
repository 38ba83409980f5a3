"""Installs CustomResourceDefinitions, and waits until the API server has caught up."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import yaml

from moorage.lab.kube import Kube, KubeError
from moorage.model.commands import Json
from moorage.model.crds import CRD
from moorage.model.kinds import Kind

_PATIENCE_SECONDS = 60


def read(files: Iterable[Path]) -> list[Json]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return [yaml.load(file.read_bytes(), loader) for file in sorted(files)]


def install(kube: Kube, definitions: Sequence[Json]) -> None:
    """Create those that are missing. One that exists stays as it is."""
    kube.each(kube.ensure, definitions)
    for definition in definitions:
        _wait(kube, definition, "served", _served)


def uninstall(kube: Kube, definitions: Sequence[Json]) -> None:
    """Remove them and their objects, whatever finalizers those have."""
    names = {each["metadata"]["name"] for each in definitions}
    present = [each for each in kube.list(CRD) if each["metadata"]["name"] in names]
    for definition in present:
        clear(kube, definition)
    kube.delete_many(CRD, present)
    for definition in present:
        _wait(kube, definition, "removed", _gone)


def clear(kube: Kube, definition: Json) -> None:
    """Remove the objects of one definition."""
    kind = _kind(definition)
    kube.delete_many(kind, kube.list(kind))


def _kind(definition: Json) -> Kind:
    spec = definition["spec"]
    version = next(each["name"] for each in spec["versions"] if each["storage"])
    return Kind(spec["names"]["kind"], f"{spec['group']}/{version}", spec["names"]["plural"])


def _served(kube: Kube, definition: Json) -> bool:
    try:
        kube.list(_kind(definition))
    except KubeError as error:
        # It answers 429 while its cache of the kind fills.
        if error.status not in (404, 429):
            raise
        return False
    return True


def _gone(kube: Kube, definition: Json) -> bool:
    named = f"metadata.name={definition['metadata']['name']}"
    return not kube.list(CRD, fields=named) and not _served(kube, definition)


def _wait(kube: Kube, definition: Json, state: str, reached: Callable[[Kube, Json], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not reached(kube, definition):
        if time.monotonic() > deadline:
            raise KubeError(definition["metadata"]["name"], 0, f"not {state} after {_PATIENCE_SECONDS} s")
        time.sleep(0.05)
