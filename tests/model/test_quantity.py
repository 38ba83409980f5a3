import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.model.quantity import (
    INT64_MAX,
    QuantityError,
    QuantityOverflowError,
    format_amount,
    parse_quantity,
    parse_resources,
)


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("0", 0),
        ("-0", 0),
        ("+7", 7),
        ("5.", 5),
        ("1k", 1000),
        ("1.5Gi", 3 * 2**29),
        (".5Ki", 512),
        ("1E", 10**18),
        ("1E3", 1000),
        ("12e-1", 2),
        ("1n", 1),
        ("1e-999999999999", 1),
        ("0e999999999999", 0),
        ("9223372036854775807", INT64_MAX),
    ],
)
def test_a_quantity_is_exact_and_rounds_up(text, amount):
    assert parse_quantity(text) == amount


@pytest.mark.parametrize(
    "text",
    ["", ".", "Gi", "1K", "1GB", "1gi", "1 Gi", "1\n", "1e", "1e1.5", "1e3k", "1_0", "0x1", "٣", "1" * 101],
)
def test_other_text_is_no_quantity(text):
    with pytest.raises(QuantityError, match="is not a quantity"):
        parse_quantity(text)


def test_a_negative_quantity_is_refused():
    with pytest.raises(QuantityError, match="is negative"):
        parse_quantity("-1n")


@pytest.mark.parametrize(
    ("text", "scale"), [("9223372036854775808", 1), ("8Ei", 1), ("1E", 1000), ("1e999999999", 1)]
)
def test_a_quantity_beyond_64_bits_overflows(text, scale):
    with pytest.raises(QuantityOverflowError):
        parse_quantity(text, scale)


def test_a_resource_list_has_cpu_in_millicores_and_caps_what_overflows():
    amounts = parse_resources({"cpu": "0.1", "memory": "100Ei", "nvidia.com/gpu": "2"})
    assert amounts == {"cpu": 100, "memory": INT64_MAX, "nvidia.com/gpu": 2}


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 2000, "2"),
        ("vcore", 1500, "1500m"),
        ("memory", 0, "0"),
        ("memory", 3 * 2**29, "1536Mi"),
        ("memory", 10**9, "1G"),
        ("pods", 1000, "1000"),
    ],
)
def test_amounts_are_written_as_people_write_them(resource, amount, text):
    assert format_amount(resource, amount) == text


round_amounts = st.builds(
    lambda n, unit: n * unit, st.integers(0, 4096), st.sampled_from([10**3, 10**9, 2**20, 2**50])
)


@given(st.sampled_from(["cpu", "memory", "hugepages-2Mi", "pods"]), st.integers(0, INT64_MAX) | round_amounts)
def test_a_written_amount_reads_back_the_same(resource, amount):
    assert parse_resources({resource: format_amount(resource, amount)}) == {resource: amount}


@given(st.text() | st.text("0123456789.+-eEmkKMGi"), st.sampled_from([1, 1000]))
def test_any_text_gives_a_64_bit_amount_or_a_quantity_error(text, scale):
    try:
        amount = parse_quantity(text, scale)
    except QuantityError:
        return
    assert type(amount) is int
    assert 0 <= amount <= INT64_MAX
