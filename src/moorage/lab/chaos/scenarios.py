"""Named mixes of faults.

A fault on requests has the share of them that it hits. Any other has the times it fires in a run.
"""

from random import Random

Rates = dict[str, float]

_EVERYTHING: Rates = {
    "bind-refused": 0.2,
    "bind-lost": 0.08,
    "bind-reply-lost": 0.08,
    "bind-reply-late": 0.08,
    "bind-late": 0.08,
    "write-refused": 0.1,
    "write-lost": 0.05,
    "write-reply-lost": 0.05,
    "write-reply-late": 0.03,
    "write-late": 0.03,
    "watch-lagging": 4,
    "watch-dropped": 3,
    "watch-relisted": 3,
    "resync": 1,
    "crash": 2,
    "node-flapped": 3,
    "node-shrunk": 2,
    "node-cordoned": 2,
    "node-relabelled": 1,
    "node-removed": 1,
    "node-added": 1,
    "name-reused": 3,
    "pod-edited": 3,
    "pod-resized": 2,
    "rival-scheduler": 5,
    "application-deleted": 3,
    "reload": 3,
    "bad-reload": 1,
    "namespace-edited": 2,
    "signal-pod-deleted": 3,
}

CONSTRAINTS = "constraints"
_CONSTRAINTS: Rates = {
    **_EVERYTHING,
    "provision-refused": 0.25,
    "volumes-stalled": 2,
    "claim-deleted": 2,
    "pod-relabelled": 4,
}

KUEUE = "kueue"
_KUEUE: Rates = {
    **{name: rate for name, rate in _EVERYTHING.items() if name.startswith(("write-", "watch-", "resync"))},
    "crash": 3,
    "quota-edited": 4,
    "cohort-edited": 1,
    "queue-stopped": 2,
    "queue-deleted": 1,
    "job-deleted": 2,
    "job-moved": 1,
    "job-resized": 1,
    "pods-unready": 2,
    "workload-deleted": 1,
    "workload-deactivated": 2,
    "workload-edited": 5,
}

SPARK = "spark"
_OF_NODES: Rates = {
    **dict.fromkeys(("node-flapped", "node-shrunk", "node-cordoned", "node-removed", "node-added"), 1),
    "rival-scheduler": 2,
}
_SPARK: Rates = {
    **{name: rate for name, rate in _EVERYTHING.items() if name.startswith(("bind-", "write-"))},
    # Four processes share these.
    **{name: 2 * rate for name, rate in _KUEUE.items() if name.startswith(("watch-", "resync", "crash"))},
    **_OF_NODES,
    "launch-crash": 2,
    "queue-moved": 2,
    "queue-removed": 1,
    "priority-edited": 2,
    "spec-edited": 3,
    "suspended": 3,
    "driver-deleted": 3,
    "executor-deleted": 3,
    "application-recreated": 2,
    "flavor-edited": 2,
    "quota-edited": 2,
    "workload-deleted": 2,
    "workload-deactivated": 2,
    "workload-edited": 3,
}

SCENARIOS: dict[str, Rates] = {
    "control": {},
    "refused-binds": {"bind-refused": 0.3},
    "node-flaps": {"bind-refused": 0.3, "node-flapped": 6},
    "failovers": {"bind-refused": 0.1, "bind-late": 0.08, "failover": 8},
    "everything": _EVERYTHING | {"failover": 2},
    CONSTRAINTS: _CONSTRAINTS | {"failover": 2},
    KUEUE: _KUEUE | {"failover": 3},
    SPARK: _SPARK | {"failover": 5},
}
DEFAULT_SCENARIO = "everything"


def rates_for(scenario: str, random: Random) -> Rates:
    """Some faults mask others, as a crash heals a drifted ledger, so half the mixed runs leave some out."""
    rates = SCENARIOS[scenario]
    if scenario == SPARK and random.random() < 0.5:
        # Only on nodes that stay as they are must every gang get the room that it holds.
        rates = {name: rate for name, rate in rates.items() if name not in _OF_NODES}
    if scenario not in (DEFAULT_SCENARIO, CONSTRAINTS, KUEUE, SPARK) or random.random() < 0.5:
        return rates
    return {name: rate for name, rate in rates.items() if random.random() < 0.5}
