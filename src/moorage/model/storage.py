"""The storage objects that the scheduler reads, with only the fields it reads."""

from msgspec import field

from moorage.model.kinds import Kind
from moorage.model.objects import DiskSources, LabelSelector, NodeSelector, Object, Requirements, Wire

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
# It overrides `storageClassName`.
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
NO_PROVISIONER = "kubernetes.io/no-provisioner"


class Phase(Wire, frozen=True):
    phase: str = "Pending"


class ClaimSpec(Wire, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: Requirements = field(default_factory=Requirements)
    selector: LabelSelector | None = None
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class PersistentVolumeClaim(Object, frozen=True):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: Phase = Phase()


class ClaimReference(Wire, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class CsiSource(Wire, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class VolumeAffinity(Wire, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(DiskSources, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, str] = field(default_factory=dict)
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(Object, frozen=True):
    spec: VolumeSpec = field(default_factory=VolumeSpec)
    status: Phase = Phase()


class TopologyRequirement(Wire, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Wire, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class Allocatable(Wire, frozen=True):
    count: int | None = None


class NodeDriver(Wire, frozen=True):
    name: str = ""
    allocatable: Allocatable = Allocatable()


class CsiNodeSpec(Wire, frozen=True):
    # The API server sends null for a node with no driver.
    drivers: tuple[NodeDriver, ...] | None = None


class CsiNode(Object, frozen=True):
    spec: CsiNodeSpec = CsiNodeSpec()


class CsiDriverSpec(Wire, frozen=True):
    storage_capacity: bool = False


class CsiDriver(Object, frozen=True):
    spec: CsiDriverSpec = CsiDriverSpec()


class StorageCapacity(Object, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: str | None = None
    maximum_volume_size: str | None = None


class AttachmentSource(Wire, frozen=True):
    persistent_volume_name: str = ""


class AttachmentSpec(Wire, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(Object, frozen=True):
    spec: AttachmentSpec = AttachmentSpec()


_GROUP = "storage.k8s.io/v1"
CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", PersistentVolumeClaim)
VOLUME = Kind("PersistentVolume", "v1", "persistentvolumes", PersistentVolume)
STORAGE_CLASS = Kind("StorageClass", _GROUP, "storageclasses", StorageClass)
CSI_NODE = Kind("CSINode", _GROUP, "csinodes", CsiNode)
CSI_DRIVER = Kind("CSIDriver", _GROUP, "csidrivers", CsiDriver)
STORAGE_CAPACITY = Kind("CSIStorageCapacity", _GROUP, "csistoragecapacities", StorageCapacity)
ATTACHMENT = Kind("VolumeAttachment", _GROUP, "volumeattachments", VolumeAttachment)
