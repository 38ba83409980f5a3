"""In-tree disks: the CSI drivers that serve them now, and which of them pods cannot share."""

from collections.abc import Hashable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from moorage.model.objects import DiskSources, Requirement
from moorage.scheduler.fit.volumes.reach import Reach

ZONE, REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
BETA_ZONE, BETA_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
# A label can name several zones.
ZONE_SEPARATOR = "__"

_EBS, _AZURE, _CINDER = "kubernetes.io/aws-ebs", "kubernetes.io/azure-disk", "kubernetes.io/cinder"
_GCE, _PORTWORX = "kubernetes.io/gce-pd", "kubernetes.io/portworx-volume"
# The plugins whose volumes kube-scheduler counts towards a driver's limit.
DRIVERS = {
    _EBS: "ebs.csi.aws.com",
    _AZURE: "disk.csi.azure.com",
    _CINDER: "cinder.csi.openstack.org",
    _GCE: "pd.csi.storage.gke.io",
    _PORTWORX: "pxd.portworx.com",
}
_ZONE_KEYS = {
    _EBS: "topology.ebs.csi.aws.com/zone",
    _CINDER: "topology.cinder.csi.openstack.org/zone",
    _GCE: "topology.gke.io/zone",
}


class Use(Struct, frozen=True, gc=False):
    """Two pods on a node may use one disk only if both uses are shared."""

    disk: Hashable
    shared: bool


def uses(volume: DiskSources) -> Iterator[Use]:
    if disk := volume.aws_elastic_block_store:
        yield Use(("ebs", disk.volume_id), shared=False)
    if disk := volume.gce_persistent_disk:
        yield Use(("gce", disk.pd_name), disk.read_only)
    if disk := volume.iscsi:
        yield Use(("iscsi", disk.iqn), disk.read_only)
    if disk := volume.rbd:
        # One monitor in common shows that two images are in the same Ceph cluster.
        yield from (Use(("rbd", monitor, disk.pool, disk.image), disk.read_only) for monitor in disk.monitors)


def migrated(volume: DiskSources, labels: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the disk's plugin, and the handle by which that plugin's driver knows it."""
    if disk := volume.aws_elastic_block_store:
        is_url = disk.volume_id.startswith("aws://")
        return _EBS, disk.volume_id.rstrip("/").rpartition("/")[2] if is_url else disk.volume_id
    if disk := volume.gce_persistent_disk:
        *others, zone = (labels.get(BETA_ZONE) or labels.get(ZONE) or "UNSPECIFIED").split(ZONE_SEPARATOR)
        place = f"regions/{zone.rpartition('-')[0]}" if others else f"zones/{zone}"
        return _GCE, f"projects/UNSPECIFIED/{place}/disks/{disk.pd_name}"
    if disk := volume.azure_disk:
        return _AZURE, disk.disk_uri
    if disk := volume.cinder:
        return _CINDER, disk.volume_id
    if disk := volume.portworx_volume:
        return _PORTWORX, disk.volume_id
    return None


def driver_reach(plugin: str, reach: Reach, labels: Mapping[str, str]) -> Reach:
    """Restate a volume's reach in its driver's zone label, which is what counts on a migrated node."""
    if (own_key := _ZONE_KEYS.get(plugin)) is None:
        return reach
    required = [each for term in reach.terms for each in term]
    keys = [each.key for each in required]
    zone = next((key for where in (keys, labels) for key in (ZONE, BETA_ZONE) if key in where), ZONE)
    renamed = {BETA_REGION: REGION} if zone == BETA_ZONE else {}
    added: tuple[Requirement, ...] = ()
    if any(each.key == zone and each.values for each in required):
        renamed[zone] = own_key
    elif values := tuple(filter(None, labels.get(zone, "").split(ZONE_SEPARATOR))):
        added = (Requirement(own_key, "In", values),)
    return Reach(
        tuple(
            (*(replace(it, key=renamed.get(it.key, it.key)) for it in term), *added) for term in reach.terms
        )
    )
