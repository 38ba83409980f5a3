"""What the simulated clusters of the scheduler's, Kueue's and Spark's tests share."""

from moorage.lab.sim.clock import Clock
from moorage.lab.sim.network import Network
from moorage.lab.sim.process import Observer, Process
from moorage.lab.sim.store import Store


class Script(Network):
    """Gives the next requests of a type the fates that a test has lined up."""

    def __init__(self):
        self.fates = {}
        self.order = list

    def fate(self, request):
        waiting = self.fates.get(type(request))
        return waiting.pop(0) if waiting else super().fate(request)

    def pages(self, objects):
        return [[obj] for obj in self.order(objects)]


class Simulated(Observer):
    """One controller against a simulated API server, with a list of all that it has decided."""

    STEP_SECONDS = 0.9

    def __init__(self, network):
        self.clock = Clock()
        self.store = Store(lambda: self.clock.now)
        self.network = network
        self.commands = []

    def _launch(self, make_controller):
        self.process = Process(make_controller, self.store, self.clock, self.network)
        self.process.observers.append(self)

    def decided(self, commands):
        self.commands += commands

    def run(self, seconds=None):
        self.clock.run(self.STEP_SECONDS if seconds is None else seconds)
        return self

    def restart(self):
        self.process.start()
        return self.run()
