"""Two schedulers on one simulated cluster."""

from moorage.lab.sim.process import Observer, Process
from moorage.model.commands import Notify
from moorage.scheduler.controller import Scheduler
from moorage.scheduler.survey import SchedulerSurvey
from tests.scheduler.cluster import Cluster
from tests.simulated import Script


class DryRun:
    """A component's controllers and its survey, given their turns as the runner gives them."""

    def __init__(self, survey, *controllers):
        self.survey, self.controllers = survey, controllers
        self.watches = tuple(dict.fromkeys(it for each in (*controllers, survey) for it in each.watches))
        self._unfinished = False

    def observe(self, event, now):
        for each in (*self.controllers, self.survey):
            if event.watch in each.watches:
                each.observe(event, now)

    def decide(self, now, budget):
        self._unfinished = sum(each.stand_by(now) for each in self.controllers)
        return self.survey.decide(now, budget)

    def next_wakeup(self):
        return 0.0 if self._unfinished else self.survey.next_wakeup()


def dry_scheduler(**options):
    scheduler = Scheduler("yunikorn", dry_run=True, **options)
    return DryRun(SchedulerSurvey(scheduler, "yunikorn"), scheduler)


class Watched(Cluster):
    """Only a dry run is on it. The test plays the scheduler that is at work."""

    def __init__(self, *queues, factory=dry_scheduler, **options):
        super().__init__(*queues, **options)
        self.process.kill()
        self.process = Process(factory, self.store, self.clock, self.network)
        self.process.observers.append(self)

    @property
    def books(self):
        return self.process.controller.controllers[0].books

    def bind(self, name, node="n1"):
        self.store.bind(self.get(name), node)

    def found(self):
        """Each entry's kind and reason, with the names of the objects that have it now."""
        return sorted(
            (kind, gap.reason, sorted(each.name for each in entry.objects.values()))
            for (kind, gap), entry in self.run(3).process.controller.survey.entries.items()
        )

    def said(self):
        return " | ".join(gap.message for _, gap in self.process.controller.survey.entries)


class Second(Observer):
    """Another Moorage, which shares no Lease with the cluster's own."""

    def __init__(self, cluster, *names):
        self.commands, self.network = [], Script()
        self.process = Process(
            lambda: Scheduler("yunikorn", names), cluster.store, cluster.clock, self.network
        )
        self.process.observers.append(self)

    def decided(self, commands):
        self.commands += commands

    def written(self):
        return {str(each.target) for each in self.commands if not isinstance(each, Notify)}
