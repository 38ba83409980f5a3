import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from moorage.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples/simulate"
EXAMPLE = ("--nodes", EXAMPLES / "nodes.csv", "--pods", EXAMPLES / "pods.csv")
BOTH_CONFIGS = ("--config", EXAMPLES / "open.yaml", "--config", EXAMPLES / "guaranteed.yaml")
ONE_NODE = "name,cpu,memory\nn,4,16Gi\n"


class Simulate:
    """`moorage simulate`, run in this process."""

    def __init__(self, monkeypatch, capsys, folder):
        self._monkeypatch, self._capsys, self._folder = monkeypatch, capsys, folder
        self._files = 0

    def __call__(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["moorage", "simulate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = self._capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    def file(self, content):
        self._files += 1
        path = self._folder / f"file{self._files}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def trace(self, pods, nodes=ONE_NODE):
        return "--nodes", self.file(nodes), "--pods", self.file(pods)

    def snapshot(self, *objects):
        return "--snapshot", self.file(json.dumps({"kind": "List", "items": objects}))

    def config(self, *queues, **partition):
        root = {"name": "root", "submitacl": "*", "queues": list(queues)}
        partitions = [{"name": "default", "queues": [root], **partition}]
        return "--config", self.file(yaml.safe_dump({"partitions": partitions}))

    def report(self, *arguments):
        done = self(*arguments, "-o", "json")
        assert (done.status, done.err) == (0, "")
        return json.loads(done.out)

    def run(self, *arguments):
        """Return the one run, with its queues by path."""
        (run,) = self.report(*arguments)["runs"]
        return SimpleNamespace(**run | {"queues": {each["queue"]: each for each in run["queues"]}})

    def error(self, *arguments):
        done = self(*arguments)
        assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1), done
        return done.err


@pytest.fixture
def simulate(monkeypatch, capsys, tmp_path):
    return Simulate(monkeypatch, capsys, tmp_path)


def a_queue(name, *, guaranteed=None, most=None, **fields):
    """The quotas are in cores."""
    quotas = {"guaranteed": guaranteed, "max": most}
    return {"name": name, "resources": {key: {"vcore": it} for key, it in quotas.items() if it}, **fields}


def outcomes(groups):
    """Return each pod's outcome and reason by its name."""
    return {
        name.partition("/")[2]: (group["outcome"], group["reason"])
        for group in groups
        for name in group["pods"]
    }
