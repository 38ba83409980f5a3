"""The volumes that `sparkConf` asks for, their claims, and Spark's scratch space."""

from hashlib import sha256
from uuid import UUID

from msgspec import Struct

from moorage.model.commands import Json
from moorage.spark import names
from moorage.spark.blueprint import VOLUME_CLAIM, SpecError
from moorage.spark.driver.application import Application
from moorage.spark.driver.checks import check_distinct, object_name, quantity, short_name, shown
from moorage.spark.driver.conf import K8S, Conf, under
from moorage.spark.driver.draft import Draft

_CLAIM = "persistentVolumeClaim"
_ON_DEMAND = "OnDemand"
_LOCAL_DIR = "spark-local-dir-"
# By type, the options that are required and those that are not.
_OPTIONS = {
    "emptyDir": ((), ("medium", "sizeLimit")),
    "hostPath": (("path",), ("type",)),
    "nfs": (("path", "server"), ()),
    _CLAIM: (("claimName",), ("storageClass", "sizeLimit")),
}
_MOUNT = ("mount.path", "mount.readOnly", "mount.subPath", "mount.subPathExpr")


class Volume(Struct, frozen=True):
    """The settings under `spark.kubernetes.<role>.volumes.<type>.<name>.`."""

    kind: str
    name: str
    prefix: str
    given: dict[str, str]
    options: dict[str, str]
    mount: Json

    @property
    def makes_claim(self) -> bool:
        return "storageClass" in self.options and "sizeLimit" in self.options


def read_volumes(conf: Conf, role: str) -> list[Volume]:
    root = f"{K8S}{role}.volumes"
    groups: dict[tuple[str, str], dict[str, str]] = {}
    for key, value in conf.under(root + ".").items():
        kind, name, option, *_ = *key.split(".", 2), "", ""
        groups.setdefault((kind, name), {})[option] = value
    found = [_read(conf, root, kind, name, given) for (kind, name), given in groups.items()]
    check_distinct((each.name for each in found), f"under {root}, the name")
    check_distinct((each.given["mount.path"] for each in found), f"under {root}, the mount path")
    return found


def add_volumes(app: Application, draft: Draft) -> None:
    for index, volume in enumerate(read_volumes(app.conf, names.DRIVER)):
        source: Json = volume.options
        if volume.kind == _CLAIM:
            claim = volume.options["claimName"].replace(_ON_DEMAND, f"{app.id}-driver-pvc-{index}")
            source = {"claimName": object_name(claim, volume.prefix + "options.claimName")}
            if "readOnly" in volume.mount:
                source["readOnly"] = True
            if volume.makes_claim:
                draft.add(VOLUME_CLAIM, claim, _claim(app, volume))
        draft.mount(volume.name, volume.given["mount.path"], {volume.kind: source}, **volume.mount)


def add_local_dirs(app: Application, draft: Draft) -> None:
    mounts = draft.container.get("volumeMounts", ())
    paths = [mount["mountPath"] for mount in mounts if mount["name"].startswith(_LOCAL_DIR)]
    in_memory = app.conf.flag(K8S + "local.dirs.tmpfs")
    if not paths:
        seed = sha256(f"{app.resource.metadata.uid}/{app.attempt}".encode()).digest()
        paths = app.conf.items("spark.local.dir") or [f"/var/data/spark-{UUID(bytes=seed[:16], version=4)}"]
        for number, path in enumerate(paths, 1):
            draft.mount(
                f"{_LOCAL_DIR}{number}", path, {"emptyDir": {"medium": "Memory"} if in_memory else {}}
            )
    draft.set_env({"SPARK_LOCAL_DIRS": ",".join(paths)})


def _read(conf: Conf, root: str, kind: str, name: str, given: dict[str, str]) -> Volume:
    if kind not in _OPTIONS:
        raise SpecError(f"the type {shown(kind)} under {root} is none of {', '.join(_OPTIONS)}")
    prefix = f"{root}.{kind}.{short_name(name, f'a name under {root}.{kind}')}."
    required, optional = ([f"options.{option}" for option in each] for each in _OPTIONS[kind])
    for key in ("mount.path", *required):
        if not given.get(key):
            raise SpecError(f"{prefix}{key} is missing")
    known = (*_MOUNT, *required, *optional)
    for key in given:
        if key not in known and not (kind == _CLAIM and key.startswith(("label.", "annotation."))):
            conf.warn(f"{shown(prefix + key)} has no effect: Spark has no such option")

    options = under({key: given[key] for key in known if key in given}, "options.")
    size = options.get("sizeLimit")
    if size is not None and quantity(size, prefix + "options.sizeLimit") < 1024 and size.isdigit():
        raise SpecError(f"{prefix}options.sizeLimit is {size} bytes: give it a unit, as in {size}Gi")
    mount: Json = {key: path for key in ("subPath", "subPathExpr") if (path := given.get(f"mount.{key}"))}
    if len(mount) > 1:
        raise SpecError(f"{prefix}mount.subPath and subPathExpr cannot both be set")
    if conf.flag(prefix + "mount.readOnly"):
        mount["readOnly"] = True
    volume = Volume(kind, name, prefix, given, options, mount)
    if kind == _CLAIM and not volume.makes_claim and (len(options) > 1 or _ON_DEMAND in options["claimName"]):
        conf.warn(f"No claim is made for {prefix[:-1]}: that needs both options.storageClass and sizeLimit")
    return volume


def _claim(app: Application, volume: Volume) -> Json:
    metadata = {"labels": under(volume.given, "label.") | {names.APP_ID: app.id}}
    if annotations := under(volume.given, "annotation."):
        metadata["annotations"] = annotations
    legacy = app.conf.flag(K8S + "legacy.useReadWriteOnceAccessMode")
    spec = {
        "storageClassName": volume.options["storageClass"],
        "accessModes": ["ReadWriteOnce" if legacy else "ReadWriteOncePod"],
        "resources": {"requests": {"storage": volume.options["sizeLimit"]}},
    }
    return {"metadata": metadata, "spec": spec}
