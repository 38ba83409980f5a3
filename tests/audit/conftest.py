import json
import sys
from types import SimpleNamespace

import pytest

from moorage.cli.main import main
from tests.e2e.conftest import cluster, start, token

__all__ = ["cluster", "start", "token"]


class Audit:
    """`moorage audit`, run in this process."""

    def __init__(self, monkeypatch, capsys, folder):
        self._monkeypatch, self._capsys, self._folder = monkeypatch, capsys, folder

    def __call__(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["moorage", "audit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = self._capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    def files(self, dump, *clusters):
        """Save bytes as they are and anything else as JSON, and return the arguments that name the files."""
        arguments = []
        for number, content in enumerate((dump, *clusters)):
            path = self._folder / (f"cluster{number}" if number else "dump")
            path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
            arguments += ["--cluster" if number else "--dump", path]
        return arguments

    def report(self, *arguments):
        done = self(*arguments, "-o", "json")
        assert done.err == ""
        report = json.loads(done.out)
        assert done.status == report["drift"] == bool(report["findings"])
        return report

    def error(self, *arguments):
        done = self(*arguments)
        assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1), done
        return done.err


@pytest.fixture
def audit(monkeypatch, capsys, tmp_path):
    return Audit(monkeypatch, capsys, tmp_path)
