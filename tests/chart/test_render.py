"""What the chart renders, with no cluster."""

import subprocess

import pytest
import yaml

from moorage.cli.components import kueue_part, scheduler_part, spark_part
from moorage.cli.switching import Switch
from moorage.cli.webhook import WebhookOptions, read_webhook
from moorage.kueue.configuration import read
from moorage.kueue.controller import Admission
from moorage.kueue.jobs.controller import Jobs
from moorage.kueue.settings import Settings
from moorage.runtime.lease import LeaseApi
from moorage.scheduler.admitting.surroundings import Surroundings
from moorage.spark.settings import Settings as SparkSettings
from tests.chart.helm import CHART, COMPONENTS, EVERYTHING, NAMESPACE, ROOT, HelmError, grants, helm, render
from tests.e2e.harness import MOORAGE

KUEUE_FILE = "controller_manager_config.yaml"


def pod_of(objects, component):
    return objects["Deployment", f"moorage-{component}"]["spec"]["template"]


def args_of(objects, component):
    return pod_of(objects, component)["spec"]["containers"][0]["args"]


def permissions(objects, component):
    """As (namespace, verb, group, resource)."""
    return {
        (namespace, verb, group, resource)
        for role, namespace in grants(objects, component)
        for rule in role["rules"]
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
    }


def names(objects, kind):
    return {name for each, name in objects if each == kind}


@pytest.mark.parametrize("values", [{}, EVERYTHING | {"auth": "kubernetes", "dryRun": True}])
def test_the_chart_passes_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


def test_the_chart_has_the_version_of_the_package():
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]

    assert f'\nversion = "{version}"\n' in (ROOT / "pyproject.toml").read_text()


def test_the_charts_crds_are_those_that_the_command_prints():
    printed = subprocess.run([*MOORAGE, "crds"], capture_output=True, text=True, check=True).stdout
    shipped = "".join((CHART / f"files/{it}-crds.yaml").read_text() for it in ("kueue", "spark"))

    same = shipped == printed
    assert same, "for each API, run: moorage crds API > charts/moorage/files/API-crds.yaml"


def test_by_default_it_replaces_yunikorn_alone_and_brings_no_configmap():
    text = helm("template", "moorage", CHART)
    objects = {(each["kind"], each["metadata"]["name"]) for each in yaml.load_all(text, yaml.CSafeLoader)}

    assert names(objects, "Deployment") == {"moorage-scheduler", "moorage-webhook"}
    assert names(objects, "ConfigMap") == set()


def test_with_no_cluster_to_look_at_it_renders_no_crd():
    assert "CustomResourceDefinition" not in helm(
        "template", "it", CHART, "--include-crds", values=EVERYTHING
    )


@pytest.mark.parametrize("component", COMPONENTS)
def test_a_component_runs_alone_and_nothing_of_the_others_is_left(component):
    objects = render(**{each: {"enabled": each == component} for each in COMPONENTS})

    for kind in ("Deployment", "PodDisruptionBudget", "Service", "ServiceAccount"):
        assert names(objects, kind) == {f"moorage-{component}"}
    subjects = {it["name"] for each in objects.values() for it in each.get("subjects", ())}
    assert subjects == {f"moorage-{component}"}
    assert (("MutatingWebhookConfiguration", "moorage") in objects) == (component == "webhook")


def test_each_service_and_budget_selects_its_own_pods_which_no_label_of_the_users_can_change():
    objects = render(pod={"labels": {"app": "mine", "app.kubernetes.io/component": "mine", "team": "ml"}})

    pods = {each: pod_of(objects, each) for each in COMPONENTS}
    for component, pod in pods.items():
        selector = objects["Service", f"moorage-{component}"]["spec"]["selector"]
        assert objects["PodDisruptionBudget", f"moorage-{component}"]["spec"]["selector"] == {
            "matchLabels": selector
        }
        selected = [name for name, it in pods.items() if selector.items() <= it["metadata"]["labels"].items()]
        assert selected == [component]
        assert {"app": "yunikorn", "team": "ml"}.items() <= pod["metadata"]["labels"].items()
        assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"] is True


def test_a_dry_run_may_only_read_and_brings_nothing_that_acts_at_admission():
    objects = render(dryRun=True, rbac={"finalizers": True})

    for component in ("scheduler", "kueue", "spark"):
        assert "--dry-run" in args_of(objects, component)
        reading = {each for each in permissions(render(), component) if each[1] in ("get", "list", "watch")}
        assert permissions(objects, component) == {each for each in reading if each[3] != "leases"}
    assert [key for key, each in objects.items() if each["apiVersion"].startswith("admission")] == []
    assert ("Deployment", "moorage-webhook") not in objects


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"namespace": "yunikorn"},
        {"integrations": {"frameworks": ["pod", "ray.io/rayjob"]}},
        {"integrations": {"frameworks": ["deployment"]}},
        {"integrations": {"frameworks": ["kubeflow.org/tfjob"]}},
    ],
)
def test_kueue_may_watch_exactly_what_its_configuration_makes_it_watch(config):
    objects = render(kueue={"config": config})
    text = objects["ConfigMap", "moorage-kueue"]["data"][KUEUE_FILE] if config else ""
    settings = read(text.encode())[0] if config else Settings()

    kinds = [watch.kind for watch in (*Admission(settings).watches, *Jobs(settings).watches)]
    watched = {("", "watch", kind.api_version.rpartition("/")[0], kind.plural) for kind in kinds}
    assert {each for each in permissions(objects, "kueue") if each[:2] == ("", "watch")} == watched


def part_of(component, names, dry_run):
    switch = Switch(dry_run, names)
    if component == "webhook":
        options = WebhookOptions(None, "https://127.0.0.1:1", None, None, True)
        return read_webhook(options, NAMESPACE, names, Settings(), False).part()
    if component == "scheduler":
        return scheduler_part(NAMESPACE, switch)
    return kueue_part(Settings(), switch) if component == "kueue" else spark_part(SparkSettings(), switch)


@pytest.mark.parametrize(
    ("component", "names", "dry_run"),
    [
        *((component, (), False) for component in COMPONENTS),
        *((component, (), True) for component in ("scheduler", "kueue", "spark")),
        ("scheduler", ("trial", "canary"), False),
    ],
)
def test_a_component_may_watch_exactly_what_it_watches(component, names, dry_run):
    objects, part = render(dryRun=dry_run, scheduler={"names": names}), part_of(component, names, dry_run)
    watches = [watch for controller in part.controllers for watch in controller.watches]
    if part.lease:
        watches.append(LeaseApi(None, NAMESPACE, part.lease).watch)

    granted = {
        (namespace, resource, name)
        for role, namespace in grants(objects, component)
        for rule in role["rules"]
        if "watch" in rule["verbs"] and role["metadata"]["name"] != "moorage-explain"
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }
    watched = {
        (it.namespace, it.kind.plural, it.field_selector.removeprefix("metadata.name=")) for it in watches
    }
    assert granted == watched


def test_without_the_scheduler_the_webhook_redirects_no_pod():
    def redirects(**scheduler):
        args = args_of(render(scheduler=scheduler), "webhook")
        names = [each.removeprefix("--scheduler-name=") for each in args if "--scheduler-name" in each]
        return Surroundings(NAMESPACE, names).scope("ml", ["default-scheduler"]).processed

    assert redirects()
    assert not redirects(enabled=False)
    assert not redirects(names=["trial"])


def test_a_change_to_kueues_configuration_restarts_the_pods_that_read_it():
    one, other = (render(kueue={"config": {"namespace": name}}) for name in ("yunikorn", "other"))

    assert [it for it in COMPONENTS if pod_of(one, it) != pod_of(other, it)] == ["kueue", "webhook"]


def test_spark_is_confined_to_its_namespaces_and_reads_no_secret_unless_told():
    objects = render(spark={"namespaces": ["ml", "etl"], "kueue": False}, scheduler={"names": ["trial"]})

    granted = permissions(objects, "spark")
    assert {each[0] for each in granted if each[3] != "leases"} == {"ml", "etl"}
    assert not [each for each in granted if each[3] == "secrets" or each[2] == "kueue.x-k8s.io"]
    assert {"--spark-namespace=ml", "--no-spark-kueue", "--scheduler-name=trial"} <= set(
        args_of(objects, "spark")
    )
    assert ("", "create", "", "secrets") in permissions(render(spark={"secrets": True}), "spark")


def test_the_queue_file_and_settings_arrive_as_they_were_written():
    queues = "# {{ not a template }}\npartitions:\n  - name: default\n"
    settings = {"kubernetes.qps": 1000000, "service.disableGangScheduling": True, "service.clusterId": 'a"b'}

    objects = render(scheduler={"queues": queues, "settings": settings})

    assert objects["ConfigMap", "yunikorn-configs"]["data"] == {
        "queues.yaml": queues,
        "kubernetes.qps": "1000000",
        "service.disableGangScheduling": "true",
        "service.clusterId": 'a"b',
    }


def test_the_service_monitor_follows_tls_and_auth_and_names_the_job_that_the_alerts_expect():
    monitor = {"enabled": True, "endpoint": {"interval": "1m", "authorization": {"type": "Bearer"}}}
    objects = render(auth="kubernetes", tls={"secretName": "tls"}, serviceMonitor=monitor)

    spec = objects["ServiceMonitor", "moorage"]["spec"]
    (endpoint,) = spec["endpoints"]
    assert (endpoint["scheme"], endpoint["interval"]) == ("https", "1m")
    assert endpoint["tlsConfig"]["serverName"] == "moorage-scheduler.yunikorn.svc"
    assert "bearerTokenFile" not in endpoint
    for component in COMPONENTS:
        service = objects["Service", f"moorage-{component}"]
        assert spec["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        assert service["metadata"]["labels"][spec["jobLabel"]] == "moorage"
        assert endpoint["port"] in [each["name"] for each in service["spec"]["ports"]]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"schedular": {}}, "schedular"),
        ({"scheduler": {"replica": 1}}, "replica"),
        ({"auth": "token"}, "auth"),
        ({"spark": {"namespaces": ["ml\n- --dry-run"]}}, "namespaces"),
        ({"webhook": {"url": "http://127.0.0.1"}}, "url"),
        ({"spark": {"kueue": False, "requireQueue": True}}, "requireQueue needs spark.kueue"),
        ({"dryRun": True, "scheduler": {"queues": "partitions: []"}}, "a running YuniKorn would load"),
        ({each: {"enabled": False} for each in COMPONENTS}, "no component would run"),
    ],
)
def test_bad_values_are_refused_by_name(values, complaint):
    with pytest.raises(HelmError, match=complaint):
        render(**values)
