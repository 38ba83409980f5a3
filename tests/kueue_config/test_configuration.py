import json
import re
from pathlib import Path

import pytest
import yaml

from moorage.kueue.configuration import MAX_BYTES, ConfigurationError, read
from moorage.kueue.settings import PodsReady, Settings
from moorage.model.objects import LabelSelector, Requirement

BOTH = ("LessThanOrEqualToFinalShare", "LessThanInitialShare")


def file(body="", version="v1beta2"):
    return f"apiVersion: config.kueue.x-k8s.io/{version}\nkind: Configuration\n{body}\n"


def settings(body="", version="v1beta2"):
    found, warnings = read(file(body, version).encode())
    assert warnings == []
    return found


def config_map(text):
    return {"apiVersion": "v1", "kind": "ConfigMap", "data": {"controller_manager_config.yaml": text}}


def test_every_served_field_reaches_the_settings():
    body = """
namespace: queueing
manageJobsWithoutQueueName: true
managedJobsNamespaceSelector:
  matchExpressions: [{key: team, operator: Exists}]
waitForPodsReady:
  timeout: 1h30m
  recoveryTimeout: 0s
  blockAdmission: true
  requeuingStrategy: {timestamp: Creation, backoffLimitCount: 0, backoffBaseSeconds: 5, backoffMaxSeconds: 9}
fairSharing: {preemptionStrategies: [LessThanInitialShare]}
resources: {excludeResourcePrefixes: [example.com/]}
integrations: {frameworks: [pod, ray.io/rayjob]}
clientConnection: {qps: 2.5, burst: 7}
"""
    assert settings(body) == Settings(
        namespace="queueing",
        pods_ready=PodsReady(5400, 0, True, False, 5, 9, 0),
        fair_strategies=("LessThanInitialShare",),
        excluded_resource_prefixes=("example.com/",),
        frameworks=("pod", "ray.io/rayjob"),
        manage_jobs_without_queue_name=True,
        managed_namespaces=LabelSelector(match_expressions=(Requirement("team", "Exists"),)),
        qps=2.5,
        burst=7,
    )


def test_empty_sections_and_process_settings_leave_kueues_defaults():
    body = "waitForPodsReady:\nfairSharing:\nhealth: {healthProbeBindAddress: ':1'}\nwebhook: {port: 1}"

    assert settings(body) == Settings(frameworks=("batch/job",))


def test_the_recovery_timeout_follows_the_timeout():
    assert settings("waitForPodsReady: {timeout: 1.5m}").pods_ready == PodsReady(90, 90)


def test_the_feature_gate_turns_waiting_for_pods_off():
    assert settings("featureGates: {DisableWaitForPodsReady: true}").pods_ready is None


def test_v1beta1_needs_enable_and_then_has_its_own_defaults():
    off = settings("waitForPodsReady: {timeout: 1m}\nfairSharing: {enable: false}", "v1beta1")
    on = settings("waitForPodsReady: {enable: true, timeout: 1m}\nfairSharing: {enable: true}", "v1beta1")

    assert (off.pods_ready, off.fair_strategies) == (None, ())
    assert (on.pods_ready, on.fair_strategies) == (PodsReady(60, 60, block_admission=True), BOTH)


@pytest.mark.parametrize(("section", "rate"), [("{qps: -1}", (0, 0)), ("{qps: 50}", (50, 500))])
def test_the_rate_has_kueues_meaning(section, rate):
    found = settings(f"clientConnection: {section}")

    assert (found.qps, found.burst) == rate


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
        lambda text: yaml.safe_dump_all([{"kind": "Namespace"}, None, config_map(text)]).encode(),
        lambda text: json.dumps({"kind": "List", "items": [config_map(text)]}).encode(),
    ],
)
def test_the_way_the_file_was_saved_does_not_matter(saved):
    assert read(saved(file("namespace: mine")))[0].namespace == "mine"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("resources: {transformations: [{input: a}]}", "resources.transformations"),
        ("resources: {deviceClassMappings: [{name: a}]}", "resources.deviceClassMappings"),
        ("resources: {quotaCheckStrategy: IgnoreUndeclared}", "resources.quotaCheckStrategy"),
        ("admissionFairSharing: {usageHalfLifeTime: 1h}", "admissionFairSharing"),
        ("multiKueue: {origin: a}", "multiKueue"),
        ("objectRetentionPolicies: {workloads: {afterFinished: 1h}}", "objectRetentionPolicies"),
        ("integrations: {frameworks: [batch/job, deployment, statefulset]}", "deployment, statefulset"),
        ("integrations: {externalFrameworks: [Foo.v1.example.com]}", "externalFrameworks"),
        ("featureGates: {PartialAdmission: false}", "PartialAdmission"),
    ],
)
def test_what_is_not_served_is_named_in_a_warning(body, named):
    _, (warning,) = read(file(body).encode())

    assert named in warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "found no `kind: Configuration`"),
        ("kind: configuration", "the kinds in the file are 'configuration'"),
        (file() + "---\n" + file(), "found 2 Configurations"),
        (file(version="v1"), "apiVersion: invalid value 'config.kueue.x-k8s.io/v1'"),
        (file("waitForPodReady: {}"), "unknown field `waitForPodReady`"),
        (file("namespace: a\nnamespace: b"), "line 4 is not valid YAML: namespace repeats"),
        (file("namespace: Mine"), "namespace: 'Mine' is not"),
        (file("namespace: 2024-13-45"), "the YAML is not valid"),
        (file("a: " + "[" * 600), "nested too deeply"),
        (file("waitForPodsReady: {timeout: 300}"), "timeout: 300 is not a duration"),
        (file("waitForPodsReady: {recoveryTimeout: -5m}"), "recoveryTimeout: '-5m' is not a duration"),
        (file("waitForPodsReady: {timeout: 9999999999h}"), "is not a duration"),
        (file("waitForPodsReady: {enable: false}"), "set the feature gate DisableWaitForPodsReady"),
        (file("waitForPodsReady: {requeuingStrategy: {backoffLimitCount: -1}}"), "Count: expected `int` >="),
        (file("fairSharing: {}"), "fairSharing.preemptionStrategies"),
        (file(f"fairSharing: {{preemptionStrategies: {list(reversed(BOTH))}}}"), "both in that order"),
        (file("managedJobsNamespaceSelector: {}"), "must not match the namespace kube-system"),
        (file("managedJobsNamespaceSelector: {matchExpressions: [{key: a, operator: In}]}"), "needs values"),
        (file("clientConnection: {qps: .nan}"), "clientConnection.qps"),
        (yaml.safe_dump(config_map("a: [")), "line 1 of controller_manager_config.yaml"),
        (yaml.safe_dump(config_map({"kind": "Configuration"})), "must be text"),
        (file("# caf\xe9"), "save the file as UTF-8"),
        (" " * (MAX_BYTES + 1), "larger than 4 MiB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(text, cause):
    with pytest.raises(ConfigurationError, match=re.escape(cause)) as caught:
        read(text.encode("latin-1"))

    assert "\n" not in str(caught.value)


def test_the_manuals_example_loads_without_a_warning():
    manual = (Path(__file__).parents[2] / "docs/kueue-configuration.md").read_text()
    (text,) = re.findall(r"```yaml\n([^`]*)```", manual)

    found, warnings = read(text.encode())

    assert (found.fair_strategies, warnings) == (BOTH, [])
