"""What other pods' volumes forbid: sharing a disk or a ReadWriteOncePod claim, and too many attachments."""

from moorage.scheduler.fit.scene import Scene
from moorage.scheduler.fit.volumes.catalog import Catalog
from moorage.scheduler.fit.volumes.needs import ATTACHED, DISK, SOLE, Need


def conflict(need: Need, node: str, scene: Scene, catalog: Catalog) -> str | None:
    for key in need.sole:
        if scene.anywhere(((SOLE, key), None)):
            return f"ruled out while another pod uses the ReadWriteOncePod claim {key[1]}"
    for use in need.uses:
        family = (DISK, use.disk)
        if scene.count((family, False), node) or (not use.shared and scene.count((family, True), node)):
            return "on which another pod uses the same disk"
    limits = catalog.limits.get(node, {})
    for driver, items in need.attached:
        if driver in limits and _exceeds(limits[driver], driver, items, node, scene, catalog):
            return f"at the limit of attached volumes for {driver}"
    return None


def _exceeds(
    limit: int, driver: str, items: tuple[str | int, ...], node: str, scene: Scene, catalog: Catalog
) -> bool:
    family = (ATTACHED, driver)
    marks = [mark for mark in scene.marks_on(node) if mark[0] == family]
    named = {item for _, item in marks if isinstance(item, str)}
    unnamed = sum(scene.count(mark, node) for mark in marks if mark[1] not in named)
    # As in kube-scheduler, a volume that is attached but not in use counts again for a pod that brings it.
    new = sum(item not in named for item in items)
    return new > 0 and new + unnamed + len(named.union(catalog.attached(node, driver))) > limit
