"""What `moorage run spark` is told on its command line."""

from msgspec import Struct


class Settings(Struct, frozen=True):
    # The value of the label `spark.operator/name`.
    operator_name: str = "spark-kubernetes-operator"
    # With none, every namespace is served.
    namespaces: tuple[str, ...] = ()
    kueue: bool = True
    require_queue: bool = False
    # Further values of `schedulerName` that a Moorage serves, and under which gangs are declared.
    scheduler_names: tuple[str, ...] = ()
