import pytest

from tests.differential import report
from tests.differential.compare import Pair, Verdict, compare
from tests.differential.generate import FAMILIES, generate, worlds


def test_moorage_is_willing_exactly_where_kube_scheduler_is():
    pairs = compare(list(worlds(0, pairs=330)))

    assert not report.disagreements(pairs), "\n\n".join(report.disagreements(pairs))
    counts = report.tally(pairs)
    assert [each for each in FAMILIES if not (counts[each]["accepted"] and counts[each]["refused"])] == []


def test_a_seed_gives_the_same_world_in_any_company():
    alone, among_others = generate(7), list(worlds(5, pairs=100))[2]

    assert alone.objects() == among_others.objects()
    assert [each.pod for each in alone.subjects] == [each.pod for each in among_others.subjects]


def test_a_disagreement_is_counted_and_shown_with_its_seed_and_manifests():
    world = generate(16)
    yes, no = Verdict(True, ""), Verdict(False, "it is full")
    pairs = [Pair(world, world.subjects[0], "w16-n0", ours, yes) for ours in (yes, no)]

    (text,) = report.disagreements(pairs)

    assert report.tally(pairs)["resources"] == {"pairs": 2, "accepted": 2, "disagreements": 1}
    assert "--seed 16" in text
    assert "Moorage refuses: it is full" in text
    assert text.count("\n--- ") == 1 + len(world.objects())


@pytest.mark.parametrize(
    ("slices", "refusal", "disagreed"),
    [
        (2, "CEL runtime error", False),
        (1, "CEL runtime error", True),
        (2, "cannot allocate all claims", True),
    ],
)
def test_only_an_error_that_depends_on_the_order_of_slices_is_excused(slices, refusal, disagreed):
    world = generate(7)
    world.slices_at["w7-n0"] = slices

    pair = Pair(world, world.subjects[0], "w7-n0", Verdict(True, ""), Verdict(False, refusal))

    assert (pair.disagreed, pair.undecided) == (disagreed, not disagreed)
