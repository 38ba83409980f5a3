"""Refuses a ConfigMap that the scheduler would not load."""

from collections.abc import Sequence

import msgspec

from moorage.model.admission import Request, Verdict
from moorage.model.effort import Sliced
from moorage.model.objects import ConfigMap
from moorage.scheduler.admitting.surroundings import Surroundings
from moorage.scheduler.config.configmaps import Loader, merge, policy_group
from moorage.scheduler.config.findings import Finding
from moorage.scheduler.config.schema import Settings

_TOLD = 10


def reviewing(around: Surroundings, request: Request) -> Sliced[Verdict]:
    new = msgspec.convert(request.object, ConfigMap)
    old = msgspec.convert(request.old_object, ConfigMap) if request.old_object else ConfigMap(new.metadata)
    if merge([old]) == merge([new]):
        return Verdict()
    before, after = around.entries(old), around.entries(new)
    loader, group = Loader(), policy_group(after)
    yield from loader.read_ahead(after, Settings(policy_group=group))
    loaded = loader.load(after)

    def is_elsewhere(error: Finding) -> bool:
        """With a fault in each map, neither could be mended if each were blamed for the other's."""
        entry = after.get(error.key)
        untouched = entry is not None and entry.source != new.metadata.name and entry == before.get(error.key)
        return untouched and same_file

    same_file = group == policy_group(before)
    # The maps may be YuniKorn's too, and a canary must not stand in its way.
    defers = around.is_canary and around.beside_yunikorn
    if not (defers or all(map(is_elsewhere, loaded.errors))):
        return Verdict("; ".join(_told(loaded.errors)))
    errors = (f"Moorage cannot load the config: {each}" for each in _told(loaded.errors))
    return Verdict(warnings=(*errors, *_told(loaded.warnings)))


def _told(findings: Sequence[Finding]) -> list[str]:
    more = [f"and {len(findings) - _TOLD} more, which `moorage check` lists"] if findings[_TOLD:] else []
    return [*map(str, findings[:_TOLD]), *more]
