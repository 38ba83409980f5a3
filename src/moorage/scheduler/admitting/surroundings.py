"""A controller that only watches, to know what the rules need of the cluster."""

from collections.abc import Collection
from typing import NamedTuple

from moorage.model.commands import Command
from moorage.model.events import Deleted, Event, Upserted, Watch
from moorage.model.identity import ALLOW_PREEMPTION, PREFIX
from moorage.model.kinds import CONFIG_MAP, NAMESPACE, PRIORITY_CLASS, Kind
from moorage.model.objects import ConfigMap, Object
from moorage.scheduler.config.configmaps import MERGE_ORDER, Entry, merge, setting_values
from moorage.scheduler.config.settings import AdmissionSettings, read_admission_settings

SCHEDULER_NAME = "yunikorn"
YUNIKORNS_WEBHOOK = "yunikorn-admission-controller-mutations"
_OWN_NAMES = (SCHEDULER_NAME, "moorage")
_ENABLE, _GENERATE = PREFIX + "namespace.enableYuniKorn", PREFIX + "namespace.generateAppId"
_MUTATING = Kind(
    "MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"
)


class Scope(NamedTuple):
    # It goes to our scheduler, and is given its user.
    processed: bool
    # It is given an application id too.
    labelled: bool


class Surroundings:
    def __init__(self, namespace: str, scheduler_names: Collection[str] = ()) -> None:
        self.namespace = namespace
        self.scheduler_names = scheduler_names or _OWN_NAMES
        # It takes only what names it, and leaves the rest of the cluster to another scheduler.
        self.is_canary = SCHEDULER_NAME not in self.scheduler_names
        self.watches: tuple[Watch, ...] = (
            Watch(NAMESPACE),
            Watch(PRIORITY_CLASS),
            Watch(_MUTATING, field_selector=f"metadata.name={YUNIKORNS_WEBHOOK}"),
            *(Watch(CONFIG_MAP, namespace, field_selector=f"metadata.name={name}") for name in MERGE_ORDER),
        )
        self.settings = AdmissionSettings()
        # The user as whom Moorage's Spark operator writes, if it shares this process.
        self.own_user = ""
        self._objects: dict[Kind, dict[str, Object]] = {watch.kind: {} for watch in self.watches}

    def observe(self, event: Event, now: float) -> None:
        match event:
            case Upserted(watch, obj):
                self._objects[watch.kind][obj.metadata.name] = obj
            case Deleted(watch, _, name):
                self._objects[watch.kind].pop(name, None)
            case _:
                return
        if watch.kind == CONFIG_MAP:
            self.settings = read_admission_settings(setting_values(self.entries()))

    def decide(self, now: float, budget: int) -> list[Command]:
        return []

    def next_wakeup(self) -> float | None:
        return None

    @property
    def beside_yunikorn(self) -> bool:
        return bool(self._objects[_MUTATING])

    @property
    def adds_users(self) -> bool:
        """YuniKorn's webhook is called after ours, and would take a user that we added for a forged one."""
        return not (self.settings.bypass_auth or self.beside_yunikorn)

    def knows(self, namespace: str) -> bool:
        return namespace in self._objects[NAMESPACE]

    def entries(self, proposed: ConfigMap | None = None) -> dict[str, Entry]:
        maps = self._objects[CONFIG_MAP] | ({proposed.metadata.name: proposed} if proposed else {})
        return merge(each for name in MERGE_ORDER if isinstance(each := maps.get(name), ConfigMap))

    def scope(self, namespace: str, schedulers: Collection[object]) -> Scope:
        """`schedulers` are those that the object names."""
        settings, annotations = self.settings, self._annotations(NAMESPACE, namespace)

        def chosen(key: str, by_settings: bool) -> bool:
            return annotations[key] == "true" if key in annotations else by_settings

        if self.is_canary:
            # Its namespaces must be ones that YuniKorn bypasses, and the two may share their settings.
            processed = any(name in schedulers for name in self.scheduler_names)
        else:
            processed = chosen(_ENABLE, settings.processes(namespace))
        return Scope(processed, processed and chosen(_GENERATE, settings.labels(namespace)))

    def allows_preemption(self, priority_class: str) -> bool:
        return self._annotations(PRIORITY_CLASS, priority_class).get(ALLOW_PREEMPTION) != "false"

    def _annotations(self, kind: Kind, name: str) -> dict[str, str]:
        found = self._objects[kind].get(name)
        return found.metadata.annotations if found else {}
