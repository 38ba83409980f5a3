import pytest

from moorage.model.commands import Bind, Delete, Patch, Ref
from moorage.model.events import Outcome, Result, Watch
from moorage.model.kinds import POD
from moorage.model.mirror import Mirror
from moorage.model.objects import Metadata, Object
from moorage.runtime.lag import Lag


def pod(version):
    return Object(Metadata("p", "default", "uid", version))


TARGET = Ref.to(POD, pod("1").metadata)


@pytest.fixture
def mirror():
    mirror = Mirror(Watch(POD))
    mirror.upsert(pod("1"))
    return mirror


def test_a_watch_is_behind_from_its_first_failure_until_it_is_open(mirror):
    lag = Lag(mirror, 10)
    assert lag.seconds(12) == 2
    lag.mended()
    assert lag.seconds(1000) == 0
    lag.broke(1000)
    lag.broke(1005)
    assert lag.seconds(1007) == 7


@pytest.mark.parametrize(
    ("outcome", "seconds"),
    [
        (Outcome(Bind(TARGET, "n1", {}), Result.SUCCEEDED), 3),
        (Outcome(Patch(TARGET, {}), Result.SUCCEEDED, reply=pod("2")), 3),
        (Outcome(Patch(TARGET, {}), Result.SUCCEEDED, reply=pod("1")), 0),
        (Outcome(Bind(TARGET, "n1", {}), Result.UNKNOWN), 0),
        (Outcome(Delete(TARGET), Result.SUCCEEDED), 0),
    ],
)
def test_an_open_watch_is_behind_only_while_it_lacks_a_write_that_surely_changed_something(
    mirror, outcome, seconds
):
    lag = Lag(mirror, 0)
    lag.mended()
    lag.answered(outcome, 10)
    assert lag.seconds(13) == seconds
    mirror.upsert(pod("2"))
    assert lag.seconds(14) == 0
