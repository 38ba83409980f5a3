import pytest

from moorage.model.objects import Metadata, Object, Pod
from moorage.runtime.decoding import Reader, Unreadable

GOOD = b'{"metadata":{"name":"good"}}'


@pytest.mark.parametrize(
    ("item", "name"),
    [
        (b'{"metadata":{"name":"bad"},"spec":{"priority":"high"}}', "bad"),
        (b'{"metadata":{"name":"bad","labels":{"a":"\xff"}}}', "bad"),
        (b'{"metadata":{"name":7}}', ""),
        (b"null", ""),
    ],
)
def test_a_bad_item_costs_a_page_only_itself(item, name):
    body = b'{"metadata":{"resourceVersion":"1"},"items":[%s,%s,%s]}' % (GOOD, item, GOOD)

    before, bad, after = Reader(Pod).page(body).items

    assert before == after == Pod(Metadata("good"))
    assert (type(bad), bad.metadata.name) == (Unreadable, name)


@pytest.mark.parametrize("line", [b"<html>", b'{"type":"ADDED","obj', b"[]", b"\xff"])
def test_a_line_that_is_no_watch_event_is_unreadable_and_nameless(line):
    _, item = Reader(Pod).line(line)

    assert (type(item), item.metadata.name) == (Unreadable, "")


def test_an_error_is_never_taken_for_an_object_that_it_happens_to_fit():
    status = b'{"metadata":{},"code":410}'

    assert Reader(Object).line(b'{"type":"ERROR","object":%s}' % status) == ("ERROR", status)
