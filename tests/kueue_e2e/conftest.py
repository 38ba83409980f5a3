import pytest

from tests.kueue_e2e.harness import Queues


@pytest.fixture
def queues(admin, process):
    """Each module gives its own `admin` and `process`."""
    yield Queues(admin)
    process.assert_nothing_was_rejected()
