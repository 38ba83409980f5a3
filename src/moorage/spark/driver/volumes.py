"""The volumes that `sparkConf` asks for, their claims, and Spark's scratch space."""

from hashlib import sha256
from uuid import UUID

from moorage.model.commands import Json
from moorage.spark import names
from moorage.spark.blueprint import VOLUME_CLAIM, SpecError
from moorage.spark.driver.application import Application
from moorage.spark.driver.checks import check_distinct, object_name, quantity, short_name, shown
from moorage.spark.driver.conf import K8S, Conf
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


class _Volume:
    """The settings under `spark.kubernetes.<role>.volumes.<type>.<name>.`."""

    def __init__(self, conf: Conf, role: str, kind: str, name: str) -> None:
        self.kind, self.name = kind, name
        self.prefix = prefix = f"{K8S}{role}.volumes.{kind}.{name}."
        if kind not in _OPTIONS:
            raise SpecError(f"{shown(prefix + '*')} has a type that is none of {', '.join(_OPTIONS)}")
        short_name(name, f"a volume's name under {K8S}{role}.volumes.{kind}")
        required, optional = _OPTIONS[kind]
        given = conf.under(prefix)
        for key in ("mount.path", *(f"options.{option}" for option in required)):
            if not given.get(key):
                raise SpecError(f"{prefix}{key} is missing")
        known = (*_MOUNT, *(f"options.{option}" for option in required + optional))
        for key in given:
            if key not in known and not (kind == _CLAIM and key.startswith(("label.", "annotation."))):
                conf.warn(f"{shown(prefix + key)} has no effect: Spark has no such option")

        self.path = given["mount.path"]
        self.options = {
            key: value for key in required + optional if (value := given.get(f"options.{key}")) is not None
        }
        self.mount: Json = {
            key: given[f"mount.{key}"] for key in ("subPath", "subPathExpr") if f"mount.{key}" in given
        }
        if len(self.mount) > 1:
            raise SpecError(f"{prefix}mount.subPath and subPathExpr cannot both be set")
        if conf.flag(prefix + "mount.readOnly"):
            self.mount["readOnly"] = True
        size = self.options.get("sizeLimit")
        if size is not None and quantity(size, prefix + "options.sizeLimit") < 1024 and size.isdigit():
            raise SpecError(f"{prefix}options.sizeLimit is {size} bytes: give it a unit, as in {size}Gi")
        self.makes_claim = "storageClass" in self.options and size is not None
        if _ON_DEMAND in self.options.get("claimName", "") and not self.makes_claim:
            raise SpecError(
                f"{prefix}options.storageClass and sizeLimit are both needed for an OnDemand claim"
            )
        if kind == _CLAIM and not self.makes_claim and len(self.options) > 1:
            conf.warn(f"{prefix}options.storageClass and sizeLimit have no effect unless both are set")


def read_volumes(conf: Conf, role: str) -> list[_Volume]:
    found = {}
    for key in conf.under(f"{K8S}{role}.volumes."):
        kind, name, *_ = *key.split("."), ""
        if (kind, name) not in found:
            found[kind, name] = _Volume(conf, role, kind, name)
    check_distinct((each.name for each in found.values()), f"under {K8S}{role}.volumes, the name")
    check_distinct((each.path for each in found.values()), f"under {K8S}{role}.volumes, the mount path")
    return list(found.values())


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
        draft.mount(volume.name, volume.path, {volume.kind: source}, **volume.mount)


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


def _claim(app: Application, volume: _Volume) -> Json:
    conf = app.conf
    metadata = {"labels": conf.under(volume.prefix + "label.") | {names.APP_ID: app.id}}
    if annotations := conf.under(volume.prefix + "annotation."):
        metadata["annotations"] = annotations
    legacy = conf.flag(K8S + "legacy.useReadWriteOnceAccessMode")
    spec = {
        "storageClassName": volume.options["storageClass"],
        "accessModes": ["ReadWriteOnce" if legacy else "ReadWriteOncePod"],
        "resources": {"requests": {"storage": volume.options["sizeLimit"]}},
    }
    return {"metadata": metadata, "spec": spec}
