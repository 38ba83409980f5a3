"""The driver's pod while it is put together, and the objects that go with it."""

from typing import Any

from moorage.model.commands import Json
from moorage.model.kinds import CONFIG_MAP, Kind
from moorage.model.kueue import PodTemplate
from moorage.spark.blueprint import Piece
from moorage.spark.driver.checks import config_data, copied


class Draft:
    def __init__(self, sized: PodTemplate) -> None:
        self.pod: Json = copied(sized)
        self.spec: Json = self.pod["spec"]
        self.container: Json = self.spec["containers"][-1]
        self.pieces: list[Piece] = []

    def extend(self, field: str, items: list[Any]) -> None:
        """Add to a list of Spark's container, behind what the template has there."""
        if items:
            self.container.setdefault(field, []).extend(items)

    def set_env(self, values: dict[str, str]) -> None:
        self.extend("env", [{"name": name, "value": value} for name, value in values.items()])

    def mount(self, name: str, path: str, source: Json, **options: Any) -> None:
        self.spec.setdefault("volumes", []).append({"name": name, **source})
        self.extend("volumeMounts", [{"name": name, "mountPath": path, **options}])

    def add(self, kind: Kind, name: str, body: Json) -> None:
        self.pieces.append(Piece(kind, name, body))

    def add_config_map(self, name: str, data: dict[str, str], origin: str) -> None:
        self.add(CONFIG_MAP, name, {"immutable": True, "data": config_data(data, origin)})
