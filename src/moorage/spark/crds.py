"""Our own CustomResourceDefinitions for Spark's API, generated from its types."""

from moorage.model.commands import Json
from moorage.model.crds import Refinements, column, definition, schema_of
from moorage.model.kinds import Kind
from moorage.spark import api

_SHORT_NAMES = {api.APPLICATION: ["sparkapp"], api.CLUSTER: ["sparkcluster"]}
_STATE = ".status.currentState"
_COLUMNS = [
    column("Current State", f"{_STATE}.currentStateSummary"),
    column("Age", ".metadata.creationTimestamp", "date"),
    column("Message", f"{_STATE}.message", wide=True),
]
# The operator tells by this default that the CRD has the state `Suspended`.
_SUSPEND = {"suspend": {"default": False}}
# An unknown field is most likely a slip, which kubectl refuses if the schema is closed.
_REFINEMENTS = Refinements(
    limits={api.ApplicationSpec: _SUSPEND, api.ClusterSpec: _SUSPEND},
    integers="int64",
    keep_unknown_fields=False,
)


def definitions() -> list[Json]:
    return [_definition(kind) for kind in api.KINDS]


def _definition(kind: Kind) -> Json:
    common = {
        "served": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": _COLUMNS,
        "schema": {"openAPIV3Schema": schema_of(kind.struct, _REFINEMENTS)},
    }
    versions = [{"name": name, "storage": name == "v1", **common} for name in ("v1", "v1beta1")]
    return definition(kind, versions, _SHORT_NAMES[kind], namespaced=True)
