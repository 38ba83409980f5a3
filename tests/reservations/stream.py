"""A steady stream of small pods, which never leaves a large gap by itself."""

from functools import partial

from tests.preemption.scene import Scene


class Busy(Scene):
    def stream(self, width, queue="a", seconds=10, backlog=2, name="small", **fields):
        """`width` pods run and end evenly spaced, and `backlog` more always wait. Each is an application."""
        made = bound = 0

        def submit():
            nonlocal made
            made += 1
            self.pod(f"{name}-{made}", app=f"{name}-{made}", queue=queue, **fields)

        def end(pod):
            self.remove(pod)
            submit()

        def changed(kind, old, new):
            nonlocal bound
            if kind != "Pod" or not (old and new and new["metadata"]["name"].startswith(f"{name}-")):
                return
            if new["spec"].get("nodeName") and not old["spec"].get("nodeName"):
                bound += 1
                self.clock.after(seconds * min(bound / width, 1), partial(end, new))

        self.store.listeners.append(changed)
        for _ in range(width + backlog):
            submit()
        assert self.run(1).running()[name] == width
        return self

    def large(self, kind, cores, queue="a", name="large", **fields):
        """Submit one pod, a gang of one-core pods, or a driver that declares its executors."""
        if kind == "pod":
            self.app(name, 1, queue, cpu=cores, **fields)
        elif kind == "gang":
            self.gang(name, cores, queue=queue, **fields)
        else:
            self.driver(name, cores - 1, queue, **fields)
        return self

    def starts_within(self, seconds, name="large"):
        until = self.clock.now + seconds
        while name not in self.running() and self.clock.now < until:
            self.run(min(seconds / 20, until - self.clock.now))
        return name in self.running()

    def reservations(self):
        """The application of each reservation, of quota or of nodes."""
        table = self.process.controller.cycle.reservations
        return sorted(each.waiter.home.stamp.app.partition("/")[2] for each in table.by_key.values())
