"""The nodes from which a pod's bound volumes can be used."""

from collections.abc import Iterable, Iterator

import numpy as np

from moorage.scheduler.fit.volumes.catalog import Catalog
from moorage.scheduler.fit.volumes.disks import BETA_REGION, BETA_ZONE, REGION, ZONE
from moorage.scheduler.fit.volumes.facts import Volume
from moorage.scheduler.fit.volumes.mounts import Mount
from moorage.scheduler.fit.volumes.needs import Need, zones_of
from moorage.scheduler.nodes import Mask, NodeFacts, NodeTable

_KEYS = (ZONE, REGION, BETA_ZONE, BETA_REGION)
# A volume's old label is matched with a node's new one, but not the other way round.
_NEWER = {BETA_ZONE: ZONE, BETA_REGION: REGION}


def masks(need: Need, catalog: Catalog, nodes: NodeTable) -> Iterator[tuple[str, Mask]]:
    for placing in need.placings:
        mask = placing.reach.mask(nodes)
        if placing.plugin:
            mask = np.where(catalog.migrated(placing.plugin), placing.migrated_reach.mask(nodes), mask)
        yield "outside a volume's node affinity", mask
    if need.zones:
        places = nodes.attribute("volume zones", _place)
        yield (
            "outside a volume's zone or region",
            places.where(lambda place: _lies_in(dict(place), need.zones)),
        )


def suits(volume: Volume, mount: Mount, node: NodeFacts, catalog: Catalog) -> bool:
    """Give the masks' verdict for one volume and one node."""
    placing = volume.placing
    migrated = placing.plugin and catalog.has_migrated(node.name, placing.plugin)
    reach = placing.migrated_reach if migrated else placing.reach
    return reach.covers(node) and _lies_in(dict(_place(node)), zones_of(volume, mount))


def _place(node: NodeFacts) -> tuple[tuple[str, str], ...]:
    return tuple((key, node.labels[key]) for key in _KEYS if key in node.labels)


def _lies_in(labels: dict[str, str], zones: Iterable[tuple[str, tuple[str, ...]]]) -> bool:
    """A node with none of the labels is taken to be in a cluster of one zone."""
    return not labels or all(
        labels.get(key, labels.get(_NEWER.get(key, key))) in values for key, values in zones
    )
