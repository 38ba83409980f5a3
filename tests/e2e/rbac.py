"""The chart's account for the scheduler. Every end-to-end test runs with its permissions and no others."""

from moorage.scheduler.config.saved import SAVED
from tests.chart import accounts
from tests.chart.helm import NAMESPACE, render

__all__ = ["NAMESPACE", "SAVED", "service_account_token"]

# The roles for scheduling. tests/failover and tests/statuses use those for the Lease and for explanations.
_ROLES = {
    "CLUSTER_RULES": ("ClusterRole", "moorage-scheduler"),
    "NAMESPACE_RULES": ("Role", "moorage-scheduler-config"),
}


def __getattr__(name):
    """Rules are read when asked for, so that importing this needs no Helm."""
    if name not in _ROLES:
        raise AttributeError(name)
    return render()[_ROLES[name]]["rules"]


def service_account_token(kube):
    return accounts.token(kube, "scheduler")
