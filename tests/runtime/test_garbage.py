"""Each test has a process of its own, since the collector's settings are the whole process's."""

import subprocess
import sys

import pytest

PRELUDE = """
import gc, weakref
from moorage.runtime.garbage import Pacer, collect_in_short_pauses

class Knot:
    def __init__(self):
        self.me = self

kept = []
def grow(count):
    kept.extend([] for _ in range(count))
"""


def printed_by(script):
    return subprocess.check_output([sys.executable, "-c", PRELUDE + script], text=True).split()


def test_no_collection_walks_what_has_long_been_there():
    script = """
collect_in_short_pauses()
grow(400_000)
walked = []
gc.callbacks.append(lambda phase, _: phase == "start" and walked.append(len(gc.get_objects())))
grow(500_000)
print(max(walked))
"""
    assert int(*printed_by(script)) < 50_000


@pytest.mark.parametrize(("heap", "collected"), [(50_000, ["True", "True"]), (400_000, ["False", "True"])])
def test_a_cycle_that_dies_old_is_kept_only_in_a_large_heap_and_only_until_that_has_grown(heap, collected):
    script = f"""
collect_in_short_pauses(growth=700_000)
knot = Knot()
watch = weakref.ref(knot)
grow({heap})
del knot
grow(150_000)
print(watch() is None)
grow(600_000)
print(watch() is None)
"""
    assert printed_by(script) == collected


def test_objects_that_only_replace_others_are_collected_as_events_come():
    script = """
grow(100_000)
collect_in_short_pauses()
pacer, young = Pacer(), 0
for number in range(100_000):
    kept[number] = []
    pacer.count(1)
    if number % 1000 == 0:
        young = max(young, len(gc.get_objects(0)) + len(gc.get_objects(1)))
print(young)
"""
    assert int(*printed_by(script)) < 15_000
