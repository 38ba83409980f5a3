import signal
import subprocess
import sys
import threading
import time
from itertools import pairwise

import pytest

from moorage.lab import manifests
from moorage.lab.proxy import Hold
from moorage.model.commands import Read, Ref
from moorage.model.events import Deleted, Result, Upserted, Watch
from moorage.model.kinds import CONFIG_MAP, NAMESPACE, NODE
from moorage.runtime import runner
from tests.runtime.harness import Puppet, config_maps, soon

MAPS = Watch(CONFIG_MAP, "default")
READ = Read(Ref(NAMESPACE, "", "default"))


def test_a_controller_decides_only_once_all_its_own_watches_have_synced(proxy, run):
    proxy.inject(Hold(), "GET", "/nodes", times=1)
    both, one = Puppet(MAPS, Watch(NODE)), Puppet(MAPS)
    running = run(both, one)

    soon(lambda: one.budgets and proxy.seen("GET", "/nodes"))
    assert (both.syncs, both.budgets, running.runner.ready) == (1, [], False)

    proxy.release()
    soon(lambda: both.budgets and running.runner.ready)


def test_equal_watches_are_shared(kube, proxy, run):
    first, second = Puppet(MAPS), Puppet(Watch(CONFIG_MAP, "default"), MAPS)
    run(first, second)
    soon(proxy.watches)

    config_maps(kube, "a")

    first.wait_for("a")
    second.wait_for("a")
    assert (len(proxy.requests), second.syncs) == (2, 1)


def test_no_decision_falls_inside_a_batch_that_is_observed_in_slices(kube, proxy, run, monkeypatch):
    class Eager(Puppet):
        def observe(self, event, now):
            super().observe(event, now)
            time.sleep(0.003)

        def next_wakeup(self):
            return 0

    monkeypatch.setattr(runner, "_EVENTS_PER_SLICE", 1)
    old = config_maps(kube, *"abcde")
    puppet = Eager(MAPS)
    run(puppet)
    soon(proxy.silence_watches)
    kube.delete_many(CONFIG_MAP, old)
    config_maps(kube, *"abcde")

    proxy.expire_watches()

    soon(lambda: puppet.syncs == 2)
    followers = [after for before, after in pairwise(puppet.history) if isinstance(before, Deleted)]
    assert [type(each) for each in followers] == [Upserted] * 5


def test_an_idle_runner_leaves_its_controller_alone_until_the_wakeup(run):
    class Sleeper(Puppet):
        asked = 0

        def decide(self, now, budget):
            # The time runs from the first decision, however long the runner takes to start.
            if not self.budgets:
                self.due = self.wakeup = now + 0.5
            return super().decide(now, budget)

        def next_wakeup(self):
            self.asked += 1
            return self.wakeup

    puppet = Sleeper()
    run(puppet)

    soon(lambda: puppet.budgets and puppet.wakeup is None)
    assert time.time() >= puppet.due
    time.sleep(0.1)
    assert len(puppet.budgets) == 2
    assert puppet.asked <= 6


def test_a_controller_without_budget_still_decides_and_is_called_when_another_frees_some(kube, proxy, run):
    held = proxy.inject(Hold(), "GET", "/namespaces/default$", times=1)
    hog, waiting = Puppet(todo=[READ]), Puppet(MAPS, todo=[READ])
    run(hog, waiting, writes_in_flight=1)
    soon(lambda: held.hits and waiting.budgets)

    config_maps(kube, "a")
    soon(lambda: waiting.objects and waiting.history[-1] == "decide")
    assert set(waiting.budgets) == {0}

    proxy.release()
    assert waiting.answers(1)[0].result is Result.SUCCEEDED


def test_a_busy_controller_cannot_starve_another(run):
    hog, modest = Puppet(todo=[READ] * 100_000), Puppet(todo=[READ] * 3)
    run(hog, modest, writes_in_flight=1)

    modest.answers(3)
    assert hog.todo


@pytest.mark.parametrize("method", ["observe", "decide", "next_wakeup"])
def test_a_crash_in_a_controller_ends_the_run_with_its_error(run, method):
    # This kind of error could be mistaken for trouble on the wire.
    error = ConnectionResetError("a bug")

    def crash(*_):
        raise error

    puppet = Puppet(MAPS)
    setattr(puppet, method, crash)
    running = run(puppet)

    assert running.error() is error
    assert not running.runner.healthy


def test_overspending_the_budget_is_a_bug_and_sends_nothing(proxy, run):
    puppet = Puppet()
    puppet.decide = lambda now, budget: [READ] * (budget + 1)

    assert str(run(puppet).error()) == "Puppet returned 65 requests on a budget of 64"
    assert proxy.requests == []


def test_a_stuck_controller_makes_the_runner_unhealthy(run):
    unstuck = threading.Event()
    puppet = Puppet()
    puppet.decide = lambda now, budget: unstuck.wait(20) and []
    running = run(puppet, stuck_seconds=0.05)

    soon(lambda: not running.runner.healthy)
    unstuck.set()
    soon(lambda: running.runner.healthy)


def test_stopping_waits_for_writes_in_flight_and_decides_no_more(proxy, run):
    held = proxy.inject(Hold())
    puppet = Puppet(todo=[READ] * 5)
    running = run(puppet, writes_in_flight=2, drain_seconds=20)
    soon(lambda: held.hits == 2)

    running.signal()
    proxy.release()
    running.stop()

    assert [each.result for each in puppet.outcomes] == [Result.SUCCEEDED] * 2
    assert len(puppet.todo) == 3


def test_a_write_that_outlasts_the_drain_is_unknown(proxy, run):
    held = proxy.inject(Hold())
    puppet = Puppet(todo=[READ])
    running = run(puppet, drain_seconds=0.05)
    soon(lambda: held.hits)

    running.stop()

    assert [each.result for each in puppet.outcomes] == [Result.UNKNOWN]


def test_it_rides_out_a_restart_of_the_api_server(plane, kube, run, caplog):
    config_maps(kube, "before", "doomed")
    puppet = Puppet(MAPS)
    running = run(puppet, kubeconfig=plane.kubeconfig)
    puppet.wait_for("before", "doomed")

    plane.stop_api_server()
    try:
        soon(lambda: "cannot reach" in caplog.text)
        assert running.ask(READ).result is Result.REFUSED
        assert (running.runner.ready, running.runner.healthy) == (True, True)
    finally:
        plane.start_api_server()
    kube.delete(CONFIG_MAP, "doomed")
    kube.create(manifests.config_map("after", {}))

    puppet.wait_for("before", "after")
    assert running.ask(Read(READ.target)).result is Result.SUCCEEDED
    assert len(caplog.messages) <= 10


PROGRAM = """
from moorage.runtime.process import run_until_signalled

async def main(stop):
    print("running", flush=True)
    await stop.wait()
    return "drained"

print(run_until_signalled(main))
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_program_wind_down(number):
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "running\n"
        process.send_signal(number)
        assert (process.stdout.read(), process.wait()) == ("drained\n", 0)
