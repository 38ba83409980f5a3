import pytest

from moorage.scheduler.config.literals import parse_duration
from moorage.scheduler.config.schema import Settings
from moorage.scheduler.config.settings import SettingsReport, read_settings


def test_every_setting_is_read():
    values = {
        "service.clusterId": "east",
        "service.policyGroup": "teams",
        "service.enableConfigHotRefresh": "F",
        "service.disableGangScheduling": "1",
        "service.placeholderImage": "pause:4",
        "admissionController.filtering.generateUniqueAppId": "True",
        "moorage.rankNodesByPreferences": "false\n",
        "service.volumeBindTimeout": "40s",
        "kubernetes.qps": "50",
        "kubernetes.burst": "60",
        "health.checkInterval": "1m30s",
        "service.placeholderRunAsUser": "1",
        "service.placeholderRunAsGroup": "2",
        "service.placeholderFsGroup": "3",
    }
    settings = Settings("east", "teams", False, False, "pause:4", True, False, 40, 50, 60, 90, 1, 2, 3)
    assert read_settings(values) == SettingsReport(settings, (), ())


def test_keys_that_mean_nothing_here_change_nothing():
    values = {"service.schedulingInterval": "5s", "log.level": "DEBUG", "service.policyGroup": ""}
    assert read_settings(values) == SettingsReport(Settings(), (), ())


def test_every_bad_service_or_kubernetes_value_is_an_error():
    values = {
        "kubernetes.qps": "fast",
        "service.disableGangScheduling": "yes",
        "service.dispatchTimeout": "5",
    }
    assert [error.key for error in read_settings(values).errors] == list(values)


def test_another_bad_value_gives_the_default_and_a_warning():
    report = read_settings({"health.checkInterval": "often"})
    assert (report.settings, report.errors, len(report.warnings)) == (Settings(), (), 1)


def test_a_misspelt_setting_gets_a_suggestion():
    (warning,) = read_settings({"service.clusterID": "east"}).warnings
    assert warning.fix == "change it to service.clusterId"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("1h30m", 5400), ("1.5s", 1.5), (".5m", 30), ("250ms", 0.25), ("-2s", -2), ("5µs", 5e-6)],
)
def test_durations_are_gos(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "1d", "1 s", "s", ".s", "1S", "1m-1s", "3000000h"])
def test_what_go_refuses_is_no_duration(text):
    with pytest.raises(ValueError, match="a duration"):
        parse_duration(text)
