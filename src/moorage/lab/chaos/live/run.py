"""One live run: a storm, calm and judgement, then a cold start, and judgement of the emptied cluster."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from moorage.lab.chaos.live import steps
from moorage.lab.chaos.live.judge import SETTLES, WINDOW_SECONDS, Judge, Look, UnsettledError
from moorage.lab.chaos.live.pair import Pair
from moorage.lab.chaos.live.plan import LEADER_FAULTS, plan_for
from moorage.lab.chaos.live.record import Record, pod_writes
from moorage.lab.chaos.live.storm import Storm
from moorage.lab.chaos.live.subject import Launch, Subject, require_silence
from moorage.lab.chaos.results import RunResult
from moorage.lab.chaos.scenarios import SCENARIOS
from moorage.lab.controlplane import ControlPlane
from moorage.lab.controlplane.components import start_kubelet
from moorage.lab.kube import Kube
from moorage.lab.oracles import binds, settled, waiting
from moorage.lab.oracles.verdicts import Verdict, Violation
from moorage.lab.proxy import FaultProxy
from moorage.model.kinds import POD
from moorage.scheduler.config.queuefile import read_queue_file

ORACLES = {
    **binds.CLAIMS,
    **{oracle.name: oracle.claim for oracle in settled.ALL},
    SETTLES: "once the faults stop, the cluster and the books stand still",
}


def run(seed: int, scenario: str, launch: Launch, say: Callable[[str], object]) -> RunResult:
    """Raise ControlPlaneError or KubeError if the cluster or the scheduler does not keep running."""
    plan = plan_for(seed, scenario, replicated=launch == Launch())
    partition = read_queue_file(plan.queue_file).partition
    assert partition is not None
    if launch.address:
        require_silence(launch.address)
    if "failover" in SCENARIOS[scenario] and not plan.rates.keys() & LEADER_FAULTS:
        say(f"{' and '.join(LEADER_FAULTS)} are left out, as --scheduler-command runs as one replica")
    with ExitStack() as stack:
        say("starting etcd and the API server")
        plane = stack.enter_context(ControlPlane(stack.enter_context(TemporaryDirectory(prefix="moorage-"))))
        kube = stack.enter_context(plane.client())
        proxy = stack.enter_context(FaultProxy(plane, seed=seed))
        record = stack.enter_context(Record(kube))

        say(f"starting {len(plan.nodes)} simulated nodes and the scheduler")
        start_kubelet(plane)
        for manifest in plan.objects + plan.nodes:
            kube.create(manifest)
        subject = (Pair if plan.rates.keys() & LEADER_FAULTS else Subject)(plane, proxy.kubeconfig, launch)
        stack.callback(subject.stop)
        subject.start()

        say(f"playing {len(plan.steps)} steps with {sum(len(step.pods) for step in plan.steps)} pods")
        fired = Storm(plan, plane, kube, proxy, subject, record).play()
        if missed := [name for name, count in fired.items() if not count]:
            say(f"these faults found nothing to hit: {', '.join(missed)}")

        verdicts: list[Verdict] = []
        trace: list[str] = []

        def take(verdict: Verdict) -> None:
            verdicts.append(verdict)
            # Now, before the restart and the emptying bury the story.
            if verdict.violations and not trace:
                trace.extend(record.trace(verdict.violations[0].objects, proxy.requests))

        for verdict in _aftermath(Judge(kube, subject, partition), kube, subject, record, say):
            take(verdict)
        take(steps.within_limits(record, plan.nodes, partition))
        take(steps.no_harm(proxy.requests))
        if not any(each.subresource == "binding" for each in pod_writes(proxy.requests)):
            # Books that stay empty are right, whoever keeps them.
            take(Verdict.of(waiting.PROGRESS.name, [Violation("The scheduler tried to bind no pod at all")]))

    failures = [each for each in verdicts if each.status == "failed"]
    failed = {each.oracle for each in failures}
    unseen = {each.oracle: each.note for each in verdicts if each.note and each.oracle not in failed}
    passed = [name for name in ORACLES if name not in failed and name not in unseen]
    return RunResult(seed, plan.digest(), fired, failures, trace, passed, unseen)


def _aftermath(
    judge: Judge, kube: Kube, subject: Subject | Pair, record: Record, say: Callable[[str], object]
) -> Iterator[Verdict]:
    try:
        say(f"waiting for the cluster and the books to stand still for {WINDOW_SECONDS:.0f} s")
        warm = judge.settle()
        yield from judge.verdicts(warm)

        say("killing the scheduler, to compare its books with a cold start's")
        while (cold := _restart(judge, subject, record, warm)).has_filled_reservations_of(warm):
            say("killing it again, since it bound pods in room that had been reserved")
            yield from (each for each in judge.verdicts(cold) if each.violations)
            warm = cold
        yield judge.rebuilt(warm, cold)

        say("deleting every pod")
        record.note("", "the workload is removed")
        kube.delete_many(POD, kube.list(POD))
        empty = judge.settle(lambda look: not any(each.violations for each in judge.verdicts(look)))
        record.catch_up()
        # An oracle that was observable with pods stays judged if an empty cluster gives it nothing to read.
        yield from (each for each in judge.verdicts(empty) if each.violations)
    except UnsettledError as error:
        yield error.verdict
        for oracle in settled.ALL:
            yield Verdict(oracle.name, "not observable", note="the cluster did not settle")


def _restart(judge: Judge, subject: Subject | Pair, record: Record, warm: Look) -> Look:
    subject.kill()
    record.note("", "the scheduler is killed, and starts afresh")
    subject.start()
    return judge.settle(lambda cold: not judge.rebuilt(warm, cold).violations)
