import os
import socket
import subprocess

import pytest

from moorage.cli.errors import UsageError
from moorage.cli.options import parse_listen
from tests.e2e.harness import RUN


@pytest.fixture
def refused(tmp_path):
    """Run with no credentials to fall back on, and return the complaint."""

    def run(*arguments):
        env = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
        command = [*RUN, "--listen", "127.0.0.1:0", *arguments]
        done = subprocess.run(
            command,
            env=env | {"HOME": str(tmp_path)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=30,
        )
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("scheduler --listen 9080", "write HOST:PORT"),
        ("scheduler --namespace Not_One", "'Not_One' is not a namespace name"),
        ("scheduler --kubeconfig absent.yaml", "absent.yaml"),
        ("scheduler", "--kubeconfig"),
    ],
)
def test_bad_usage_is_one_line_that_names_the_cause(refused, arguments, words):
    [line] = refused(*arguments.split()).splitlines()

    assert line.startswith("moorage: ")
    assert words in line


@pytest.mark.parametrize("arguments", [["planner"], ["scheduler", "--colour"]])
def test_an_unknown_component_or_flag_is_named_in_one_line(refused, arguments):
    (message,) = refused(*arguments).splitlines()

    assert message.startswith("moorage: ")
    assert arguments[-1] in message


def test_a_port_that_is_taken_is_one_line_that_names_it(refused, plane):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        message = refused("scheduler", "--kubeconfig", plane.kubeconfig, "--listen", address)

    assert message == f"moorage: cannot listen on {address}: Address already in use\n"


@pytest.mark.parametrize(
    "text", ["", ":80", "::1:80", "localhost:65536", "a..b:80", "a\nb:80", "a" * 64 + ":80"]
)
def test_an_address_that_cannot_be_one_is_refused_before_any_look_up(text):
    with pytest.raises(UsageError, match="HOST:PORT"):
        parse_listen(text)


def test_an_address_may_be_a_name_or_in_brackets():
    assert [parse_listen(text) for text in ("localhost:80", "[::1]:0")] == [("localhost", 80), ("::1", 0)]
