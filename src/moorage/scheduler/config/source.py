"""The part of the scheduler that follows the ConfigMaps.

Events only note what was seen; `decide` loads it once all watches have synced, so their order is of no
account. The config in force is the last that loaded. Until one has, it is the saved one, if there is one.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from moorage.model.commands import Command, Notify, Ref
from moorage.model.events import Event, Outcome, Synced, Upserted, Watch
from moorage.model.kinds import CONFIG_MAP
from moorage.model.objects import ConfigMap
from moorage.model.words import counted
from moorage.scheduler.config.configmaps import (
    CONFIGS,
    MERGE_ORDER,
    Entry,
    Loaded,
    Loader,
    merge,
    policy_group,
)
from moorage.scheduler.config.findings import Finding
from moorage.scheduler.config.saved import SAVED, Saver, Snapshot
from moorage.scheduler.config.schema import Config, Settings
from moorage.scheduler.config.settings import HOT_REFRESH, read_settings

_DONE = object()
_ERRORS_TOLD = 3
_WARNINGS_TOLD = 10


class ConfigSource:
    def __init__(self, namespace: str, saved: str = SAVED) -> None:
        """`saved` names the ConfigMap that keeps the last good config."""
        self._names = {
            Watch(CONFIG_MAP, namespace, field_selector=f"metadata.name={name}"): name
            for name in (*MERGE_ORDER, saved)
        }
        self.watches = tuple(self._names)
        self.synced = False
        self.config: Config | None = None
        # Why the present ConfigMaps were refused.
        self.problem = ""
        self.warned: frozenset[Finding] = frozenset()

        self._namespace = namespace
        self._saved = saved
        self._unsynced = set(self._names.values())
        self._maps: dict[str, ConfigMap] = {}
        self._changed = False
        # The entries last looked at, whether or not they loaded.
        self._entries: dict[str, Entry] | None = None
        self._reading: Iterator[None] | None = None
        self._from_saved = False
        self._loader = Loader()
        self._saver = Saver(namespace, saved)
        # What a standby has to say of the config in force, should it take over.
        self._unsaid: list[Command] = []

    def observe(self, event: Event, now: float) -> None:
        if isinstance(event, Outcome):
            self._saver.settle(event, now)
            return
        name = self._names[event.watch]
        if isinstance(event, Synced):
            self._unsynced.discard(name)
        elif isinstance(event, Upserted):
            assert isinstance(event.obj, ConfigMap)
            self._maps[name] = event.obj
        elif name in self._maps and self._maps[name].metadata.uid == event.uid:
            del self._maps[name]
        if name == self._saved:
            self._saver.see(self._maps.get(self._saved))
        self._changed = True

    def decide(self, now: float, budget: int) -> list[Command]:
        if self._unsynced:
            return []
        self.synced = True
        commands, self._unsaid = self._unsaid + self._follow(), []
        if self.config:
            commands += self._saver.decide(Snapshot(self.config.text, self.config.extra), now, budget)
        return commands

    def stand_by(self) -> None:
        """Load each change as a cold start would, since a takeover counts as a restart."""
        if self._unsynced or not self._changed:
            return
        self.synced, self._changed, kept = True, False, self.config
        self.config, self._entries, self._from_saved, self.warned = None, None, False, frozenset()
        self._unsaid = self._reload()
        if self.config is None or _is_same(kept, self.config):
            self.config = kept

    def next_wakeup(self) -> float | None:
        return 0.0 if self._reading else self._saver.next_wakeup()

    def _follow(self) -> list[Command]:
        """While a long queue file is being read, the config in force stays so."""
        if self._changed:
            self._changed, entries = False, self._merged()
            news = entries != self._entries
            self._reading = (
                self._loader.read_ahead(entries, self.config.settings) if self.config and news else iter(())
            )
        if self._reading is None or next(self._reading, _DONE) is not _DONE:
            return []
        self._reading = None
        return self._reload()

    def _merged(self) -> dict[str, Entry]:
        return merge(self._maps[name] for name in MERGE_ORDER if name in self._maps)

    def _reload(self) -> list[Command]:
        entries = self._merged()
        if entries == self._entries:
            if self.config is None and not self._restore():
                message = f"Using the config saved in ConfigMap {self._saved}."
                return [self._notify("ConfigRestored", message)]
            return []
        self._entries = entries
        if self.config and not self._from_saved and not self.config.settings.hot_refresh:
            message = f"The change is ignored until the scheduler restarts, because {HOT_REFRESH} was false."
            return [self._notify("ConfigIgnored", message, warning=True)]
        loaded = self._loader.load(entries, self._running_settings(entries))
        return self._accept(loaded.config, loaded.warnings) if loaded.config else self._refuse(loaded)

    def _running_settings(self, entries: dict[str, Entry]) -> Settings | None:
        if self.config is None:
            return None
        if not self._from_saved:
            return self.config.settings
        # No queue file has been read since the start, so nothing is tied to the saved one's name.
        return replace(self.config.settings, policy_group=policy_group(entries))

    def _accept(self, config: Config, warnings: tuple[Finding, ...]) -> list[Command]:
        same = _is_same(self.config, config)
        commands: list[Command] = []
        if not same:
            self.config = config
        if not same or self.problem:
            count = len(config.partition.queues)
            message = f"Loaded {counted(count, 'queue')}, checksum {config.checksum[:12]}."
            commands.append(self._notify("ConfigLoaded", message, f"{config.settings.policy_group}.yaml"))
        news = [warning for warning in warnings if warning not in self.warned]
        for warning in news[:_WARNINGS_TOLD]:
            commands.append(self._notify("ConfigWarning", str(warning), warning.key, warning=True))
        if len(news) > _WARNINGS_TOLD:
            message = f"There are {len(news) - _WARNINGS_TOLD} more warnings; `moorage check` lists them all."
            commands.append(self._notify("ConfigWarning", message, news[-1].key, warning=True))
        self.problem, self._from_saved, self.warned = "", False, frozenset(warnings)
        return commands

    def _refuse(self, loaded: Loaded) -> list[Command]:
        self.problem = "; ".join(map(str, loaded.errors[:_ERRORS_TOLD]))
        if len(loaded.errors) > _ERRORS_TOLD:
            self.problem += f"; and {len(loaded.errors) - _ERRORS_TOLD} more, which `moorage check` lists"
        if self.config:
            effect = "the last good one stays in force"
        elif obstacle := self._restore():
            effect = f"nothing is scheduled until it is fixed ({obstacle})"
        else:
            effect = f"the last good one, saved in ConfigMap {self._saved}, is in force"
        message = f"The config is refused, and {effect}: {self.problem}"
        return [self._notify("ConfigRefused", message, loaded.errors[0].key, warning=True)]

    def _restore(self) -> str:
        """Put the saved config in force, or return what stands in the way."""
        saved, damage = self._saver.stored, self._saver.damage
        if saved is not None:
            loaded = self._loader.assemble(saved.text, read_settings(saved.extra).settings, saved.extra)
            if loaded.config:
                self.config, self._from_saved = loaded.config, True
                return ""
            damage = str(loaded.errors[0])
        return f"ConfigMap {self._saved} cannot be used: {damage}" if damage else "no earlier config is saved"

    def _notify(self, reason: str, message: str, key: str = "", warning: bool = False) -> Notify:
        """Address the ConfigMap that holds the key or, failing that, the one that people edit."""
        entry = (self._entries or {}).get(key)
        present = [name for name in MERGE_ORDER if name in self._maps]
        if not present:
            return Notify(Ref(CONFIG_MAP, self._namespace, CONFIGS), reason, message, warning)
        configmap = self._maps[entry.source if entry else present[-1]]
        return Notify(Ref.to(CONFIG_MAP, configmap.metadata), reason, message, warning)


def _is_same(old: Config | None, new: Config) -> bool:
    return old is not None and (old.text, old.settings, old.extra) == (new.text, new.settings, new.extra)
