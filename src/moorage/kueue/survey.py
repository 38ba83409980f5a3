"""What a dry run of Kueue's controllers lists."""

from collections.abc import Iterator

from moorage.kueue.catalog import unserved_check, unserved_policies
from moorage.kueue.jobs import names
from moorage.kueue.jobs import unserved as of_jobs
from moorage.kueue.jobs.documents import MALFORMED, Document
from moorage.kueue.jobs.frameworks import POD, UNSERVED, served_frameworks
from moorage.kueue.settings import Settings
from moorage.kueue.unserved import unserved
from moorage.model.commands import Command, Ref
from moorage.model.events import Watch
from moorage.model.kinds import Kind
from moorage.model.kueue import AdmissionCheck, ClusterQueue, ResourceFlavor, Workload
from moorage.model.objects import Object
from moorage.model.paths import dig
from moorage.model.survey import NOT_SERVED, Gap, Survey

_CONFIGURATION = Ref(Kind("Configuration", "config.kueue.x-k8s.io/v1beta2", ""), "", "--kueue-config")


class KueueSurvey(Survey):
    def __init__(self, settings: Settings, watches: tuple[Watch, ...]) -> None:
        super().__init__("kueue", watches)
        self._settings = settings
        self._frameworks = {each.kind: each for each in served_frameworks(settings)}
        self._warnings = [Gap("ConfigWarning", each) for each in settings.warnings]

    def decide(self, now: float, budget: int) -> list[Command]:
        if self._warnings:
            self.file("config", _CONFIGURATION, self._warnings, now)
            self._warnings = []
        return super().decide(now, budget)

    def examine(self, kind: Kind, obj: Object) -> Iterator[Gap]:
        yield from (Gap(NOT_SERVED, f"Moorage does not serve {each}") for each in _features(obj))
        if kind in UNSERVED.values():
            yield Gap(NOT_SERVED, "This kind is neither queued nor resumed, unless its pods are gated")
        elif isinstance(obj, Document) and self._is_queued(kind, obj):
            yield from (Gap(NOT_SERVED, each) for each in self._of_job(kind, obj) if each)

    def _is_queued(self, kind: Kind, job: Document) -> bool:
        return (
            kind == POD or names.QUEUE in job.metadata.labels or self._settings.manage_jobs_without_queue_name
        )

    def _of_job(self, kind: Kind, job: Document) -> Iterator[str | None]:
        framework, meta = self._frameworks.get(kind), job.metadata
        try:
            managed_by = dig(job.spec, *framework.policy, "managedBy", default="") if framework else ""
            if framework:
                framework.slots(job)
        except MALFORMED:
            yield "Its spec has a shape that Moorage cannot read, so it gets no Workload"
            return
        # A gate is served, and only delays the job.
        if managed_by == names.MULTIKUEUE or of_jobs.is_prebuilt(meta):
            yield of_jobs.refusal(meta, managed_by)
        yield from of_jobs.caveats(meta)


def _features(obj: Object) -> list[str]:
    match obj:
        case Workload():
            return unserved(obj)
        case ClusterQueue():
            return unserved_policies(obj.spec)
        case ResourceFlavor() if obj.spec.topology_name:
            return ["topology-aware scheduling, so the flavor is passed over"]
        case AdmissionCheck() if feature := unserved_check(obj):
            return [f"{feature}, so the queues with this check are inactive"]
    return []
