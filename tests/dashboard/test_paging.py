import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.web import slices
from moorage.web.paging import page


@given(
    st.lists(st.integers(0, 30)),
    st.booleans(),
    st.integers(0, 20),
    st.integers(1, 10),
    st.sampled_from("12 "),
)
def test_a_page_made_in_slices_equals_one_cut_from_a_stable_sort(numbers, descending, offset, limit, word):
    items = list(enumerate(numbers))
    query = {"q": word, "sort": "-" * descending + "name", "offset": str(offset), "limit": str(limit)}
    found = [each for each in items if word.strip() in str(each[1])]
    expected = sorted(found, key=lambda each: each[1], reverse=descending)[offset : offset + limit]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slices, "_SLICE_SECONDS", -1)
        reply = asyncio.run(
            page(query, items, text=lambda it: str(it[1]), sorts={"name": lambda it: it[1]}, view=tuple)
        )

    assert reply == {"total": len(found), "items": expected}
