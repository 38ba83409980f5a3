"""That the metrics in these files are really served is tested in tests/e2e/test_serving.py."""

import shutil
import subprocess

import pytest
import yaml

from tests.monitoring.files import FOLDER, RULES, panel_queries


@pytest.fixture(scope="module")
def promtool():
    program = shutil.which("promtool") or pytest.skip("promtool is not on PATH; it comes with Prometheus")

    def run(*arguments):
        done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_promtool_accepts_the_rules(promtool):
    assert f"{len(RULES)} rules found" in promtool("check", "rules", FOLDER / "alerts.yaml")


def test_each_alert_fires_when_its_unit_test_says_and_not_before(promtool):
    file = FOLDER / "alerts_test.yaml"
    moments = [each for test in yaml.safe_load(file.read_text())["tests"] for each in test["alert_rule_test"]]

    assert {each["alertname"] for each in moments if each["exp_alerts"]} == {rule["alert"] for rule in RULES}
    assert "SUCCESS" in promtool("test", "rules", file)


def test_every_query_of_the_dashboard_is_valid(promtool, tmp_path):
    rules = [
        {"record": f"panel:{number}", "expr": query} for number, (query, _) in enumerate(panel_queries())
    ]
    (file := tmp_path / "panels.yaml").write_text(
        yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]})
    )

    assert f"{len(rules)} rules found" in promtool("check", "rules", file)
    assert not [rule for rule in rules if "$" in rule["expr"]]
