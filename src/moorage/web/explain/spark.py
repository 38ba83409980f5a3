"""Explains a SparkApplication or a SparkCluster from its own status."""

from moorage.model.explanations import Explanation, Finding, Progress, Topic
from moorage.model.words import sentence, span
from moorage.spark import api, states
from moorage.web.statuses.spark import UNSEEN, SparkFacts

_RUNNING = ("RunningHealthy", "RunningWithPartialCapacity")


def explain_spark(facts: SparkFacts, now: float) -> Explanation:
    state = facts.state.current_state_summary
    waits = state in (*states.WAITING, *states.RUNNING)
    since = states.entered(api.State(last_transition_time=facts.state.last_transition_time))
    text = f"Its state is {state}" + f", for {span(now - since)} now" * bool(since)
    text += f", in attempt {facts.attempt}" * bool(facts.attempt)
    remedies = []
    if facts.suspend and waits:
        remedies.append("Set its spec.suspend to false")
    elif facts.message == UNSEEN:
        remedies.append(f"See that `moorage run spark` is running, and serves namespace {facts.namespace}")
    elif state == "ScheduledToRestart":
        remedies.append("Wait: it starts again once the backoff in its restartConfig is over")
    return Explanation(
        facts.kind,
        facts.namespace,
        facts.name,
        Progress.RUNNING if state in _RUNNING else Progress.WAITING if waits else Progress.ENDED,
        facts.outcome.current_state_summary if facts.outcome else state,
        sentence(facts.outcome.message if facts.outcome else facts.message) or text,
        (Finding(Topic.STATUS, text, (), {"state": state, "attempt": facts.attempt, "queue": facts.queue}),),
        tuple(remedies),
    )
