"""`moorage run scheduler --ldap-dir` between a real API server and slapd."""

from tests.chart.accounts import kubeconfig_with
from tests.e2e.harness import SchedulerProcess, becomes
from tests.groups.slapd import PASSWORD
from tests.scheduler.cluster import queue, user


def test_groups_come_from_ldap_and_in_an_outage_only_new_users_wait(cluster, plane, token, slapd, tmp_path):
    limits = [{"limit": "team", "groups": ["dev"], "maxresources": {"vcore": 3}}]
    devs = queue("a", submitacl=" dev", limits=limits)
    cluster.configure(devs, root={"submitacl": ""}, usergroupresolver={"type": "ldap"})
    cluster.node("n1", cpu=8)
    kubeconfig = kubeconfig_with(plane, token, tmp_path / "kubeconfig")
    options = ("--ldap-dir", slapd.mount(tmp_path / "ldap"))
    scheduler = SchedulerProcess(kubeconfig, tmp_path / "log", others=options)
    try:
        scheduler.wait_until_serving()
        cluster.pod("outsider", annotations=user("eve"))
        cluster.pod("first", annotations=user("sue"))
        becomes(lambda: (cluster.state("first"), cluster.stamp("first", "group")), ("n1", "dev"))
        becomes(lambda: cluster.state("outsider"), "Failed")

        slapd.stop()
        try:
            cluster.pod("cached", annotations=user("sue"))
            cluster.app("new", 2, annotations=user("bob"))
            waiting = dict.fromkeys(("new-0", "new-1"), "GroupsUnresolved")
            becomes(cluster.states, {"outsider": "Failed", "first": "n1", "cached": "n1", **waiting})
            assert "cannot be reached" in cluster.message("new-0")
            assert scheduler.text("/healthz") == scheduler.text("/readyz") == "ok\n"
        finally:
            slapd.start()

        becomes(lambda: cluster.tally("new"), {"n1": 1, "QuotaExceeded": 1})
        assert cluster.stamp("new-0", "group") == "dev"
        assert PASSWORD not in scheduler.text("/debug/fullstatedump")
    finally:
        scheduler.kill()
        print(scheduler.log)
    assert scheduler.log.count("group resolver is out") == scheduler.log.count("group resolver is back") == 1
    assert PASSWORD not in scheduler.log
    assert "Traceback" not in scheduler.log
