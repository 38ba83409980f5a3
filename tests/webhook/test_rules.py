"""YuniKorn's admission rules on plain values."""

import gzip
import json
from base64 import b64encode
from functools import partial

import msgspec
import pytest

from moorage.lab import manifests, spark_manifests
from moorage.lab.sim.store import merge
from moorage.model.admission import Requester, Verdict
from moorage.model.effort import finished
from moorage.model.identity import (
    ALLOW_PREEMPTION,
    APP_ID,
    PREFIX,
    QUEUE,
    USER_INFO,
    USER_NAME,
    read_submission,
    stated_app_id,
)
from moorage.model.objects import Metadata
from moorage.model.paths import with_value
from moorage.scheduler.admitting import configs, pods, workloads
from moorage.scheduler.admitting.surroundings import YUNIKORNS_WEBHOOK
from moorage.scheduler.config.queuefile import BUILT_IN
from moorage.scheduler.config.settings import read_settings
from moorage.scheduler.gangs.facts import SIGNAL_PREFIX
from moorage.scheduler.stamps import Stamp
from moorage.spark import api, standalone
from moorage.spark.driver.build import blueprint
from moorage.spark.settings import Settings
from moorage.spark.submitter import SCHEDULER_PLACES, USER_PLACES
from tests.webhook.reviews import BOB, OWN, SUE, ask, surroundings, template_of, user_of, workload

CONTROLLER = Requester("system:serviceaccount:kube-system:deployment-controller")
SUES = {"user": "sue", "groups": list(SUE.groups)}
YUNIKORN = {"kind": "MutatingWebhookConfiguration", "metadata": {"name": YUNIKORNS_WEBHOOK}}
ENABLE, GENERATE = PREFIX + "namespace.enableYuniKorn", PREFIX + "namespace.generateAppId"
SPARK = workloads.Carrier(("metadata",), SCHEDULER_PLACES, USER_PLACES)


def pod(user="", annotations=None, scheduler="default-scheduler", **options):
    annotations = ({USER_INFO: user} if user else {}) | (annotations or {})
    return manifests.pod("p", scheduler=scheduler, annotations=annotations, **options)


def create(new, around=None, by=SUE, driver=None):
    return ask(partial(pods.new_pod, around or surroundings(), driver=driver), new, by=by)


def submit(new, old=None, around=None, by=SUE):
    carrier = SPARK if new["kind"].startswith("Spark") else workloads.template_at("spec", "template")
    return ask(partial(workloads.review, around or surroundings(), carrier), new, old, by)


@pytest.mark.parametrize(
    ("settings", "annotations", "expected"),
    [
        ({}, {}, "labelled"),
        ({"processNamespaces": "^x$, eam"}, {}, "labelled"),
        ({"processNamespaces": "^eam"}, {}, "bypassed"),
        ({"processNamespaces": "team", "bypassNamespaces": "team"}, {}, "bypassed"),
        ({"processNamespaces": "x,("}, {}, "labelled"),
        ({"bypassNamespaces": "team"}, {ENABLE: "true"}, "labelled"),
        ({}, {ENABLE: "True"}, "bypassed"),
        ({"labelNamespaces": "other"}, {}, "processed"),
        ({"labelNamespaces": "team", "noLabelNamespaces": "t"}, {}, "processed"),
        ({"noLabelNamespaces": "team"}, {GENERATE: "true"}, "labelled"),
        ({}, {GENERATE: "false"}, "processed"),
    ],
)
def test_settings_and_annotations_choose_the_namespaces(settings, annotations, expected):
    around = surroundings(manifests.namespace("team", annotations=annotations), **settings)

    changed = create(pod(namespace="team"), around).changed

    if expected == "bypassed":
        assert changed is None
    else:
        assert (changed["spec"]["schedulerName"], user_of(changed)) == ("yunikorn", SUES)
        assert ("labels" in changed["metadata"]) == (expected == "labelled")
        assert (PREFIX + "ignore-application" in changed["metadata"]["annotations"]) == (
            expected == "processed"
        )


def test_kube_system_is_bypassed_until_the_setting_is_emptied():
    assert create(pod(namespace="kube-system")) == Verdict()
    assert create(pod(namespace="kube-system"), surroundings(bypassNamespaces="")).changed


@pytest.mark.parametrize("queue", [{}, {"labels": QUEUE}, {"annotations": QUEUE}, {"labels": "queue"}])
@pytest.mark.parametrize(
    "app",
    [
        {"labels": APP_ID},
        {"annotations": APP_ID},
        {"labels": "applicationId"},
        {"labels": "spark-app-selector"},
    ],
)
def test_no_default_overrides_an_id_or_a_queue_from_any_source(app, queue):
    new = pod()
    for places, value in ((app, "etl"), (queue, "root.a")):
        for field, key in places.items():
            new = with_value(new, ("metadata", field, key), value)

    verdict = create(new)

    meta = msgspec.convert(verdict.changed["metadata"], Metadata)
    assert (stated_app_id(meta), read_submission(meta).queue) == ("etl", "root.a" if queue else "")
    assert verdict.warnings == ()


def test_the_old_labels_are_filled_in_but_never_replaced():
    given = {APP_ID: "etl", QUEUE: "root.a"}
    conflicting = create(pod(labels=given, queue="root.b"))

    assert create(pod(labels=given)).changed["metadata"]["labels"] == given | {
        "applicationId": "etl",
        "queue": "root.a",
    }
    assert conflicting.changed["metadata"]["labels"]["queue"] == "root.b"
    assert "'root.a' is used" in conflicting.warnings[0]


def test_a_long_namespace_never_gets_a_label_that_the_api_server_would_refuse():
    new = pod(namespace="n" * 53)
    unique = create(new, surroundings(generateUniqueAppId="true")).changed

    assert "labels" not in create(new).changed["metadata"]
    assert unique["metadata"]["labels"][APP_ID] == "n" * 26 + "-uniqueautogen"


@pytest.mark.parametrize(("given", "expected"), [("true", "true"), ("false", "false"), ("yes", "false")])
def test_a_pods_own_word_on_preemption_wins_over_its_class(given, expected):
    precious = {
        "kind": "PriorityClass",
        "metadata": {"name": "c", "annotations": {ALLOW_PREEMPTION: "false"}},
    }

    changed = create(
        pod(annotations={ALLOW_PREEMPTION: given}, priorityClassName="c"), surroundings(precious)
    ).changed

    assert changed["metadata"]["annotations"][ALLOW_PREEMPTION] == expected


@pytest.mark.parametrize(
    ("by", "settings", "allowed"),
    [
        (SUE, {}, False),
        (SUE, {"bypassAuth": "true"}, True),
        (SUE, {"bypassAuth": "maybe"}, False),
        (SUE, {"externalUsers": "^x$,^su"}, True),
        (SUE, {"externalUsers": ","}, False),
        (SUE, {"externalGroups": "^dev$"}, True),
        (SUE, {"externalGroups": "sue"}, False),
        (SUE, {"systemUsers": "sue"}, True),
        (CONTROLLER, {}, True),
        (CONTROLLER, {"trustControllers": "false"}, False),
        (CONTROLLER, {"systemUsers": "other"}, False),
        (Requester("system:kube-controller-manager"), {}, True),
        (Requester(f"system:serviceaccount:{OWN}:moorage-spark"), {}, True),
        (Requester("system:serviceaccount:default:moorage-spark"), {}, False),
        (Requester(""), {}, False),
        (Requester("bob", ("ops",)), {}, True),
        (Requester("bob", ("ops", "limited")), {}, False),
        (Requester("bob"), {}, False),
    ],
)
def test_only_the_trusted_may_state_anything_but_the_truth(by, settings, allowed):
    around = surroundings(**settings)
    verdicts = [create(pod(BOB, namespace=name), around, by) for name in ("default", "kube-system")]
    verdicts.append(submit(workload(user=BOB), around=around, by=by))

    assert [not each.refusal for each in verdicts] == [allowed] * 3


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"groups": ["a"]}', '{"user": "a", "groups": [1]}', "[" * 100_000]
)
def test_an_unreadable_user_is_refused_even_from_a_controller(text):
    assert "must be like" in create(pod(text), by=CONTROLLER).refusal


@pytest.mark.parametrize("around", [surroundings(bypassAuth="true"), surroundings(YUNIKORN)])
def test_no_user_is_added_under_bypass_auth_or_beside_yunikorn(around):
    assert user_of(create(pod(), around).changed) is None
    assert submit(workload(), around=around) == Verdict()


@pytest.mark.parametrize(
    ("labels", "namespace"),
    [({"app": "yunikorn"}, "a"), ({"moorage.io/signal": "true"}, "a"), ({pods.OWN_LABEL: "moorage"}, OWN)],
)
def test_an_exempt_pod_is_unchanged_but_cannot_take_anothers_name(labels, namespace):
    named = {"metadata": {"name": f"{SIGNAL_PREFIX}1"}}
    honest, forged = (merge(pod(user, labels=labels, namespace=namespace), named) for user in ("", BOB))

    assert create(honest) == Verdict()
    assert create(forged).refusal
    assert ask(partial(pods.edited_pod, surroundings()), forged, honest).refusal


@pytest.mark.parametrize("label", [{"app": "yunikorn"}, {"moorage.io/signal": "true"}])
def test_no_label_lets_a_pod_that_a_queue_pays_for_name_another_user(label):
    labels = label | {USER_NAME: "bob"}
    deployment = with_value(
        workload(scheduler="yunikorn"), ("spec", "template", "metadata", "labels"), labels
    )

    for made in (
        create(pod(labels=labels, scheduler="yunikorn")).changed,
        template_of(submit(deployment).changed),
    ):
        assert read_submission(msgspec.convert(made["metadata"], Metadata)).user == "sue"


def test_a_pod_that_is_born_on_a_node_keeps_its_stamps_only_from_an_external_user():
    stamp = Stamp("root.a", "default/etl", "bob", "", "root.a").annotations()
    copy = pod(annotations=stamp, node="n1")

    ordinary, external = (
        create(copy, surroundings(externalUsers=name)).changed["metadata"]["annotations"]
        for name in ("x", "sue")
    )

    assert (ordinary.keys().isdisjoint(stamp), external) == (True, ordinary | stamp)


def test_a_canary_sees_only_what_names_it_even_where_yunikorn_is_bypassed():
    around = surroundings(names=("canary",), bypassNamespaces="default")

    ours = create(pod(scheduler="canary"), around).changed

    assert (ours["spec"]["schedulerName"], user_of(ours)) == ("canary", SUES)
    assert create(pod(BOB, scheduler="canary"), around).refusal
    assert create(pod(BOB, scheduler="yunikorn"), around) == submit(workload(), around=around) == Verdict()
    assert user_of(template_of(submit(workload(scheduler="canary"), around=around).changed)) == SUES
    apps = [
        spark_manifests.application("a", {"spark.kubernetes.scheduler.name": it}) for it in ("canary", "x")
    ]
    assert [bool(submit(each, around=around).changed) for each in apps] == [True, False]


@pytest.mark.parametrize(
    ("account", "bound_to", "owner", "inherits"),
    [
        ("spark", "d", "d", True),
        ("spark", None, "d", True),
        ("spark", "x", "d", False),
        ("other", None, "d", False),
        ("spark", None, "old", False),
    ],
)
def test_an_executor_inherits_its_user_only_from_the_driver_that_creates_it(
    account, bound_to, owner, inherits
):
    driver = merge(pod(BOB, serviceAccountName="spark"), {"metadata": {"uid": "d"}})
    extra = {"authentication.kubernetes.io/pod-uid": (bound_to,)} if bound_to else {}
    by = Requester(f"system:serviceaccount:default:{account}", extra=extra)
    owned = {"metadata": {"ownerReferences": [{"kind": "Pod", "name": "p", "uid": owner}]}}

    silent, stating = (create(merge(pod(user), owned), by=by, driver=driver) for user in ("", BOB))

    assert user_of(silent.changed)["user"] == ("bob" if inherits else by.username)
    assert bool(stating.refusal) != inherits


def test_a_deployments_replica_set_is_left_as_its_controller_made_it():
    assert submit(workload("ReplicaSet"), by=CONTROLLER) == Verdict()
    assert user_of(template_of(submit(workload("ReplicaSet")).changed)) == SUES


@pytest.mark.parametrize(
    "mark",
    [
        {"annotations": {"cronjob.kubernetes.io/instantiate": "manual"}},
        {"ownerReferences": [{"kind": "CronJob", "name": "web", "uid": "c"}]},
    ],
)
def test_whoever_runs_anothers_cron_job_by_hand_is_charged_for_it(mark):
    bare, job = (merge(workload("Job", "batch/v1", user), {"metadata": mark}) for user in ("", BOB))

    verdict = submit(job)

    assert (user_of(template_of(verdict.changed)), "charged to sue" in verdict.warnings[0]) == (SUES, True)
    assert submit(job, by=CONTROLLER) == submit(job, around=surroundings(externalUsers="sue")) == Verdict()
    assert submit(job, bare).refusal
    assert submit(job, around=surroundings(trustControllers="false"), by=CONTROLLER).refusal
    assert submit(merge(workload(user=BOB), {"metadata": mark})).refusal


def test_an_edit_keeps_the_templates_user_and_never_adds_one():
    bare, bobs, sues = workload(), workload(user=BOB), workload(user=json.dumps(SUES))

    assert submit(bare, bare) == submit(bobs, bobs) == submit(sues, bobs) == Verdict()
    assert submit(bare, bobs).changed == bobs
    assert submit(bobs, bare).refusal.startswith("spec.template.metadata.annotations: sue may not set")


def test_where_no_id_is_generated_only_a_template_with_one_gets_a_user():
    around = surroundings(noLabelNamespaces="default")

    assert submit(workload(), around=around) == Verdict()
    assert submit(workload(app="etl"), around=around).changed
    assert submit(workload(user=BOB), around=around).refusal


@pytest.mark.parametrize("place", [SPARK.home, *USER_PLACES], ids=lambda place: "/".join(place[:3]))
def test_every_place_in_a_spark_resource_is_guarded_and_a_trusted_word_there_counts(place):
    honest = spark_manifests.application("a", namespace="kube-system")
    forged = with_value(spark_manifests.application("a"), place, BOB)

    assert submit(forged).refusal
    assert submit(with_value(honest, place, BOB), honest).refusal
    trusted = submit(forged, around=surroundings(externalUsers="sue"))
    assert (trusted.refusal, user_of(trusted.changed or forged)["user"]) == ("", "bob")


@pytest.mark.parametrize(
    "spec", [None, "x", {"sparkConf": []}, {"driverSpec": {"podTemplateSpec": {"metadata": 1}}}]
)
def test_a_malformed_spark_resource_is_left_to_its_schema(spec):
    assert user_of(submit(spark_manifests.application("a") | {"spec": spec}).changed) == SUES


def test_the_operator_puts_the_resources_user_over_any_in_its_spec():
    def resource(manifest, kind):
        for place in USER_PLACES:
            manifest = with_value(manifest, place, BOB)
        return msgspec.convert(with_value(manifest, SPARK.home, json.dumps(SUES)), kind.struct)

    app = blueprint(resource(spark_manifests.application("a"), api.APPLICATION), 0, {}, Settings())
    cluster = standalone.blueprint(resource(spark_manifests.cluster("c"), api.CLUSTER), 0, {}, Settings())

    assert user_of(app.head.body) == SUES
    (settings,) = filter(None, (each.body.get("data", {}).get("spark.properties") for each in app.after))
    assert ["sue" in line for line in settings.splitlines() if USER_INFO in line] == [True, True]
    assert [user_of(template_of(each.body)) for each in (cluster.head, cluster.after[0])] == [SUES, SUES]


def configs_map(data, name="yunikorn-configs"):
    return manifests.config_map(name, data, namespace=OWN)


def apply(new, old=None, around=None):
    return ask(lambda request: finished(configs.reviewing(around or surroundings(), request)), new, old)


BROKEN = {"queues.yaml": "partitions: 1"}


def test_a_config_is_refused_for_whatever_would_stop_it_from_loading():
    zipped = configs_map({}) | {"binaryData": {"queues.yaml.gz": b64encode(gzip.compress(b"a: b")).decode()}}

    assert apply(configs_map({"queues.yaml": BUILT_IN})) == Verdict()
    assert apply(configs_map(BROKEN)).refusal.startswith("queues.yaml line 1")
    assert apply(zipped).refusal.startswith("queues.yaml line 1")
    assert apply(configs_map({"kubernetes.qps": "many"})).refusal.startswith("kubernetes.qps")


def test_a_map_is_blamed_for_the_others_fault_only_if_it_brings_that_into_force():
    around = surroundings(configs_map(BROKEN | {"other.yaml": "a: b"}, "yunikorn-defaults"))
    good, setting = configs_map({"queues.yaml": BUILT_IN}), configs_map({"kubernetes.qps": "5"})

    assert apply(good, around=around) == Verdict()
    assert apply(setting, good, around).refusal
    assert apply(configs_map({"service.policyGroup": "other"}), around=around).refusal
    unrelated = apply(setting, around=around)
    assert (unrelated.refusal, "cannot load the config" in unrelated.warnings[0]) == ("", True)
    assert apply(configs_map(BROKEN), configs_map(BROKEN)) == Verdict()


def test_a_canary_beside_yunikorn_only_warns_of_a_config():
    verdict = apply(configs_map(BROKEN), around=surroundings(YUNIKORN, names=("canary",)))

    assert (verdict.refusal, "queues.yaml line 1" in verdict.warnings[0]) == ("", True)


def test_a_bad_or_misspelt_setting_of_the_webhook_gets_a_warning():
    values = {
        "admissionController.filtering.bypassNamespaces": "(",
        "admissionController.accessControl.bypasAuth": "1",
    }

    misspelt, bad = read_settings(values).warnings

    assert misspelt.fix == "change it to admissionController.accessControl.bypassAuth"
    assert "so the default applies" in bad.message
    assert apply(configs_map(values)) == Verdict(warnings=(str(misspelt), str(bad)))
