"""Scheduler, kueue and spark run as three processes, and know of each other only by statuses."""

import json
from unittest.mock import ANY

import msgspec
import pytest

from moorage.lab import kueue_manifests as make
from moorage.lab import manifests, spark_manifests
from moorage.model.kinds import POD
from moorage.model.kueue import CLUSTER_QUEUE, WORKLOAD
from moorage.web.explain.jobs import SeenJob, explain_job
from tests.e2e.harness import becomes
from tests.fixtures import eventually
from tests.kueue_e2e.test_jobs import gated, job
from tests.scheduler.cluster import Y
from tests.statuses.apart import JOB, ask, chain, get, texts, why

SECRET = "hunter2"


def test_the_lists_show_queues_workloads_and_spark_resources_as_they_change(apart):
    queues = apart.queues
    queues.queue("lender", cpu=2, cohort="listed")
    queues.queue("listed", cpu=(1, 2, None), cohort="listed")
    queues.add(make.workload("listed-big", "listed", cpu=3, priority=7))
    queues.wait("listed-big", Admitted="True/Admitted")
    queues.add(spark_manifests.application("listed-pi", queue="listed"))
    quota = {"flavor": "default", "resource": "cpu", "nominal": 1000, "used": 3000, "borrowed": 2000}
    counts = {"pending": 1, "reserving": 1, "admitted": 1, "strategy": "BestEffortFIFO"}
    active = {"status": "Active", "reason": "Ready", "message": "Can admit new workloads"}
    quotas = [quota | {"borrowingLimit": 2000, "lendingLimit": None}]

    becomes(
        lambda: get(apart.scheduler, "clusterqueues?cohort=listed&sort=-admitted&limit=1"),
        {
            "total": 2,
            "served": True,
            "items": [{"name": "listed", "cohort": "listed", "quotas": quotas, **counts, **active}],
        },
    )
    becomes(
        lambda: [
            (each["name"], each["state"], each["priority"], each["owner"], each["reason"], each["requests"])
            for each in get(apart.scheduler, "workloads?clusterQueue=listed&sort=-priority")["items"]
        ],
        [
            ("listed-big", "Admitted", 7, "", "Admitted", {"cpu": 3000}),
            ("sparkapplication-listed-pi", "Pending", 0, "SparkApplication/listed-pi", ANY, ANY),
        ],
    )
    (row,) = get(apart.kueue, "spark?q=LISTED")["items"]
    assert (row["kind"], row["state"], row["attempt"], row["queue"]) == (
        ("SparkApplication", "Submitted", 0, "listed")
    )
    assert ask(apart.scheduler, "workloads?state=asleep")[0] == 400
    assert ask(apart.scheduler, "spark?sort=colour")[0] == 400


def report(apart, name, **status):
    """Write what a kubelet would."""
    apart.kube.patch(POD, name, {"status": status}, subresource="status")


def test_a_spark_application_is_followed_through_its_workload_to_its_pods(apart, moorage):
    kube, queues = apart.kube, apart.queues
    queues.queue("spark", make.group(default={"cpu": 3, "memory": "64Gi"}))
    queues.add(make.workload("in-the-way", "spark", cpu=2))
    apart.cluster.pod("squatter", queue="root.small", cpu=2)
    queues.wait("in-the-way", Admitted="True/Admitted")
    conf = {
        "spark.kubernetes.scheduler.name": "yunikorn",
        "spark.kubernetes.driver.label.queue": "root.small",
        "spark.kubernetes.driverEnv.PASSWORD": SECRET,
        "spark.executor.instances": "2",
    }
    retained = {"resourceRetainPolicy": "Always"}
    queues.add(spark_manifests.application("pi", conf, queue="spark", applicationTolerations=retained))
    answers = []

    def follows(process):
        answers.append(ask(process, "explain/default/pi")[1])
        return chain(answers[-1])

    def all_wait(reason, *kinds):
        return [(kind, "Waiting", reason) for kind in ("SparkApplication", "Workload", *kinds)]

    def prints_why():
        shown = moorage("explain", "sparkapp/default/pi", "--url", apart.scheduler.url)
        assert shown.status == 0
        assert shown.out.startswith(
            "SparkApplication default/pi is waiting (WaitingForQuota)\nIt needs 3 cpu,"
        )
        assert "- 2 cpu: Workload default/in-the-way, priority 0\n" in shown.out
        assert "- Raise the nominalQuota of ClusterQueue spark to 5 cpu in flavor default\n" in shown.out
        return True

    # The Workload is read afresh, but its queue and its rivals each come by a watch.
    short = "It needs 3 cpu, and ClusterQueue spark has 1 cpu in flavor default left"
    for process in (apart.scheduler, apart.kueue):
        becomes(
            lambda asked=process: (follows(asked), answers[-1]["summary"]),
            (all_wait("WaitingForQuota"), short),
        )
    eventually(prints_why)

    # The operator may read Workloads, but not ClusterQueues.
    becomes(lambda: follows(apart.spark), all_wait("WaitingForQuota"))
    assert "grant it `list` and `watch`" in texts(answers[-1]["parts"][0])[0]

    kube.delete(WORKLOAD, "in-the-way")
    for process in (apart.spark, apart.kueue, apart.scheduler):
        becomes(lambda asked=process: follows(asked), all_wait("QuotaExceeded", "Application", "Pod"))
        assert answers[-1]["summary"].startswith("Queue root.small is limited to 3 vcore")
    pod = answers[-1]["parts"][0]["parts"][0]["parts"][0]
    assert (pod["name"], pod["remedies"][1]) == (
        "pi-0-driver",
        "Raise the limit of queue root.small to 5 vcore",
    )

    apart.cluster.finish("squatter")
    becomes(lambda: follows(apart.scheduler), all_wait("Starting", "Application", "Pod"))
    main = {"name": "spark-kubernetes-driver", "image": "apache/spark:0"}
    report(
        apart, "pi-0-driver", containerStatuses=[main | {"state": {"waiting": {"reason": "ErrImagePull"}}}]
    )
    becomes(lambda: follows(apart.scheduler), all_wait("ErrImagePull", "Application", "Pod"))
    ended = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": SECRET}}
    report(apart, "pi-0-driver", phase="Failed", containerStatuses=[main | {"state": ended}])
    becomes(lambda: follows(apart.scheduler), [("SparkApplication", "Ended", "Failed")])

    answers += [why(apart.scheduler, "pi-0-driver"), why(apart.kueue, "pi-0")]
    assert answers[-2]["summary"].endswith("container spark-kubernetes-driver exited with 137 (OOMKilled)")
    assert chain(answers[-1]) == [("Application", "Ended", "Ended"), ("Pod", "Ended", "Failed")]
    assert SECRET not in json.dumps([answers, get(apart.kueue, "workloads"), get(apart.kueue, "spark")])


def test_a_gated_pod_and_a_jobs_name_lead_to_their_workloads(apart):
    apart.queues.queue("closed", cpu=0)
    apart.queues.add(gated("gated", "closed"), job("batch", "closed"))

    def reasons(name, kind=""):
        return [each[::2] for each in chain(ask(apart.scheduler, f"explain/default/{name}?kind={kind}")[1])]

    becomes(lambda: reasons("gated"), [("Pod", "ExceedsMaxQuota"), ("Workload", "ExceedsMaxQuota")])
    becomes(lambda: reasons("batch"), [("Workload", "ExceedsMaxQuota")])

    quota = {"resourceGroups": [make.group(default={"cpu": 9})]}
    apart.kube.patch(CLUSTER_QUEUE, "closed", {"spec": quota})
    # This cluster has no Job controller.
    becomes(lambda: reasons("batch", "job"), [("Workload", "NoPods")])
    (workload,) = eventually(lambda: get(apart.kueue, "workloads?owner=Pod/gated")["items"])
    eventually(lambda: reasons(workload["name"])[1:2] == [("Application", ANY)])


def test_a_pod_that_the_scheduler_does_not_know_is_explained_by_its_status(apart):
    apart.cluster.pod("foreign", scheduler="volcano")
    apart.cluster.pod("held", schedulingGates=[{"name": "example.com/approval"}])

    assert why(apart.scheduler, "foreign")["remedies"] == ["See that a scheduler named volcano is running"]
    assert why(apart.scheduler, "held")["summary"] == "The pod is gated by example.com/approval"

    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "No room"}
    report(apart, "foreign", conditions=[refusal])
    assert why(apart.scheduler, "foreign")["summary"] == "No room"


def test_a_name_that_several_kinds_have_is_the_pod_and_the_others_are_named(apart):
    apart.cluster.pod("twin", cpu=100)
    apart.queues.add(make.workload("twin", "nowhere"))
    other_kinds = {"otherKinds": ["workload", "application"]}

    becomes(lambda: why(apart.scheduler, "twin")["findings"][-1]["figures"], other_kinds)
    for kind in ("Pod", "Workload", "Application"):
        assert why(apart.scheduler, "twin", kind)["kind"] == kind


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("default/nothing", 404),
        ("default/nothing?kind=sparkcluster", 404),
        ("default/An%20id%2Fwith%20anything", 404),
        ("default/a%2Fb?kind=pod", 400),
        ("default/a,b=c?kind=workload", 400),
        ("a%2Fb/name", 400),
        ("default/name?kind=deployment", 400),
        ("default/" + "n" * 1025, 400),
    ],
)
def test_a_bad_question_gets_its_status_and_a_message(apart, path, status):
    assert ask(apart.scheduler, f"explain/{path}") == (
        status,
        {"status_code": status, "message": ANY, "description": ANY},
    )


def test_a_process_without_a_permission_says_which_it_lacks(apart, moorage):
    lacks = "This process may not read clusterqueues.kueue.x-k8s.io; grant it `list` and `watch` on them"

    assert get(apart.spark, "clusterqueues") == {"total": 0, "items": [], "served": False, "problem": lacks}
    refused = moorage("queues", "--kueue", "--url", apart.spark.url)
    assert (refused.status, refused.err) == (2, f"moorage: {lacks}\n")


def test_the_commands_show_a_waiting_application_and_keep_its_id_as_text(apart, moorage):
    odd, url = "[bold]x/\x1b[2J\n", ("--url", apart.scheduler.url)
    apart.kube.create(manifests.pod("odd", queue="root.tiny", cpu=2, annotations={Y + "app-id": odd}))
    apart.queues.queue("shown", cpu=2)
    message = "Queue root.tiny is limited to 1 vcore"
    eventually(lambda: message in moorage("apps", "--queue", "tiny", "--waiting", *url).out)

    for shown in (moorage("apps", *url), moorage("explain", f"default/{odd}", "--kind", "app", *url)):
        assert "default/[bold]x/\\x1b[2J\\n " in shown.out
        assert "\x1b" not in shown.out
    assert moorage("queues", "tiny", *url).out.splitlines()[2].split()[:8] == (
        ["root.tiny", "0", "0", "1", "vcore", "0", "2", "1"]
    )
    eventually(lambda: "shown" in moorage("queues", "shown", "--kueue", *url).out)
    assert json.loads(moorage("explain", "default/odd", "-o", "json", *url).out)["summary"].startswith(
        message
    )
    missing = moorage("explain", "pod/default/nothing", *url)
    assert (missing.status, missing.err) == (2, "moorage: Namespace default has no pod named nothing\n")


def test_an_application_whose_pods_all_have_nodes_runs_only_once_they_do(apart):
    apart.cluster.app("pair", 2)
    becomes(lambda: apart.cluster.tally("pair"), {"n1": 2})
    report(apart, "pair-0", phase="Running")
    becomes(lambda: texts(why(apart.scheduler, "pair")), ["It has 2 pods: 1 waiting and 1 running"])
    assert why(apart.scheduler, "pair")["parts"][0]["name"] == "pair-1"

    report(apart, "pair-1", phase="Running")
    assert chain(why(apart.scheduler, "pair")) == [("Application", "Running", "Running")]

    cause = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": "For x",
    }
    report(apart, "pair-1", conditions=[cause])
    apart.kube.request("DELETE", POD.path("default", "pair-1"))
    assert why(apart.scheduler, "pair-1")["summary"] == "The pod is being deleted: For x"


def a_plain_job(apart, name, **fields):
    """Return the labels that the Job controller would give its pods."""
    manifest = job(name, "", **fields)
    manifest["metadata"]["labels"] = {}
    labels = apart.kube.create(manifest)["spec"]["template"]["metadata"]["labels"]
    return {key: value for key, value in labels.items() if key.startswith("batch.kubernetes.io/")}


def test_a_job_outside_kueue_is_explained_by_its_fields_and_then_by_its_own_pods(apart):
    labels = a_plain_job(apart, "plain")
    assert chain(why(apart.scheduler, "plain")) == [("Job", "Waiting", "Suspended")]
    apart.kube.patch(JOB, "plain", {"spec": {"suspend": False}})
    assert chain(why(apart.scheduler, "plain", "job")) == [("Job", "Waiting", "NoPods")]

    # As when the webhook gives every pod of a namespace one id.
    apart.cluster.pod("neighbour", app="autogen", cpu=500)
    apart.cluster.pod("plain-0", app="autogen", labels=labels)

    starting = [("Job", "Waiting", "Starting"), ("Pod", "Waiting", "Starting")]
    becomes(lambda: chain(why(apart.scheduler, "plain")), starting)
    report(apart, "plain-0", phase="Running")
    assert chain(why(apart.scheduler, "plain")) == [("Job", "Running", "Running")]
    # The Spark operator may not read Jobs.
    assert why(apart.spark, "plain")["state"] == "Running"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}, ("Ended", "Complete")),
        (
            {"status": {"conditions": [{"type": "Failed", "status": "True", "reason": "DeadlineExceeded"}]}},
            ("Ended", "DeadlineExceeded"),
        ),
        ({"status": {"conditions": [{"type": "Failed", "status": "False"}]}}, ("Waiting", "NoWorkload")),
    ],
)
def test_a_job_that_is_over_or_that_kueue_has_not_seen_says_so(fields, expected):
    seen = msgspec.convert(job("it", "main") | fields, SeenJob)

    answer = explain_job("default", "it", seen, has_pods=False)

    assert (answer.state, answer.reason) == expected


def test_a_rejected_pod_is_told_what_to_do_and_is_listed_only_among_all(apart, moorage):
    apart.cluster.pod("astray", app="astray", queue="root.nowhere")

    becomes(lambda: why(apart.scheduler, "astray")["state"], "Ended")

    assert why(apart.scheduler, "astray")["remedies"][0].startswith("Submit it again, to a leaf queue")

    def states(*options):
        rows = json.loads(moorage("apps", *options, "-o", "json", "--url", apart.scheduler.url).out)
        return [each["state"] for each in rows if each["name"] == "astray"]

    becomes(lambda: (states(), states("--all")), ([], ["Rejected"]))
