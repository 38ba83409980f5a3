"""The oracles that hold once the cluster has settled."""

from moorage.lab.oracles import allocations, gangs, totals, waiting

# These need nothing but the cluster's objects and a state dump.
OF_THE_BOOKS = (
    allocations.O1,
    allocations.O2,
    allocations.O3,
    allocations.O4,
    allocations.O7,
    totals.QUEUE_TOTALS,
    totals.USER_TOTALS,
    totals.GROUP_TOTALS,
    totals.NODE_TOTALS,
)
ALL = (*OF_THE_BOOKS, totals.METRICS, waiting.MARKS, totals.COLD_REBUILD, waiting.PROGRESS)
# These have something to judge only where the workload has gangs or preemption.
OF_GANGS = (gangs.HOLDS, gangs.SIGNALS)
