import pytest

from tests.e2e.conftest import cluster, token
from tests.groups.slapd import Slapd

__all__ = ["cluster", "token"]


@pytest.fixture(scope="session")
def slapd(tmp_path_factory):
    """A test that stops it starts it again."""
    server = Slapd(tmp_path_factory.mktemp("slapd"))
    yield server
    server.stop()
