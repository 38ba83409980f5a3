import subprocess
import sys

import msgspec
import pytest

from moorage.lab import device_manifests as make
from moorage.model.devices import ResourceSlice
from moorage.scheduler.fit.devices.inventory import read_slice
from moorage.scheduler.fit.devices.selectors import Allowance, Selector

A, C = f'device.attributes["{make.DRIVER}"]', f'device.capacity["{make.DRIVER}"]'
TEN = str(list(range(10)))


def unit(attributes, capacity={}):  # noqa: B006
    manifest = make.resource_slice("s", make.device("d", attributes, capacity))
    return read_slice(msgspec.convert(manifest, ResourceSlice)).units[0]


GPU = unit(
    {"model": "A100", "index": 3, "fast": True, "api": {"version": "1.10.0-rc.2+b7"}, "bus/root": "pci0"},
    {"memory": "80Gi"},
)


def verdict(expression):
    selector = Selector(expression)
    assert (selector.invalid, selector.unserved) == ("", "")
    return selector.judge(GPU, Allowance())


@pytest.mark.parametrize(
    "expression",
    [
        f'device.driver == "{make.DRIVER}"',
        f'{A}.model == "A100" && {A}["index"] in [1, 3] && {A}.fast',
        'device.attributes["bus"].root == "pci0" && device.attributes.bus.root == "pci0"',
        'device.attributes[device.driver].model.lowerAscii().startsWith("a1")',
        '!has(device.attributes["other.io"].model) && !("x" in device.capacity["other.io"])',
        'size(device.attributes.other) == 0 && !("other" in device.attributes)',
        "device.attributes.size() == 2 && device.attributes.exists(d, has(device.attributes[d].root))",
        f'{A}.model.matches(r"^\\QA1\\E\\d+$") // a comment with device.capacity[ and foo(\n && true',
        f'{A}.model != "cel.bind(x.?y" && {A}.index > 2.5 && {A}.index < 0x10',
        f"{A}.absent == 1 || true",
        f'{A}.index.isLessThan(quantity("1")) || true',
        f'{C}.memory == quantity("81920Mi") && {C}.memory.compareTo(quantity("80G")) == 1',
        f'{C}.memory.isGreaterThan(quantity("1e9")) && {C}.memory.isLessThan(quantity("0.1Ti"))',
        'quantity("1500m").add(1).sub(quantity("0.5")).asInteger() == 2 && !quantity("1m").isInteger()',
        'sign(quantity("-1k")) == -1 && quantity("250m").asApproximateFloat() == 0.25',
        'isQuantity("1Ki") && !isQuantity("1KB") && !isQuantity("")',
        f'{A}.api.isGreaterThan(semver("1.9.0")) && {A}.api.isLessThan(semver("1.10.0"))',
        f'{A}.api == semver("1.10.0-rc.2") && {A}.api.isLessThan(semver("1.10.0-rc.10"))',
        'semver("1.0.0-1").isLessThan(semver("1.0.0-a"))',
        'semver("1.0.0-a").isLessThan(semver("1.0.0-a.0"))',
        f"[{A}.api.major(), {A}.api.minor(), {A}.api.patch()] == [1, 10, 0]",
        '!isSemver("v1.2") && isSemver("v1.2", true) && semver("v01.2", true) == semver("1.2.0")',
        "[1, 2, 3].map(x, x > 1, x * 2) == [4, 6] && [1, 2].filter(x, x in [2, 3]).all(y, y == 2)",
    ],
)
def test_a_selector_means_what_it_does_in_kubernetes(expression):
    assert verdict(expression) is True
    assert verdict(f"!({expression})") is False


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        (f"{A}.absent == 1", "no such key: absent"),
        ('device.attributes["other.io"].model == "x"', "no such key: model"),
        (f"{A}.index", "no boolean"),
        (f"{A}.index / 0 == 1", "division by zero"),
        (f'{A}.model.isGreaterThan(semver("1.0.0"))', "isGreaterThan does not take"),
        (f"{A}.api.compareTo({C}.memory) != 0", "compareTo does not take"),
        (f'quantity({A}.model) != quantity("1")', "'A100' is not a quantity"),
        (f'{A}.model.matches("(")', "is invalid or too large"),
        (f"{TEN}.all(x, " * 9 + "true" + ")" * 9, "takes too long"),
        ("(" + f"{TEN}.exists(x, " * 9 + "false" + ")" * 9 + ") || true", "takes too long"),
        ('["ab"]' + ".map(x, x + x + x + x)" * 30 + ".size() == 1", "takes too long"),
    ],
)
def test_a_selector_that_fails_says_why_and_logs_nothing(expression, error, capfd, caplog):
    assert error in verdict(expression)
    assert (capfd.readouterr().err, caplog.text) == ("", "")


@pytest.mark.parametrize(
    ("expression", "feature"),
    [
        (f"cel.bind(a, {A}, a.fast)", "the CEL function cel.bind"),
        (f"{A}.?fast.orValue(false)", "CEL's optional syntax"),
        (f'{A}[?"fast"].hasValue()', "CEL's optional syntax"),
        (f'{A}.model.split("1").size() == 2', "the CEL function split"),
        (f"{A}.all(k, v, k != '')", "CEL's macros with two variables"),
    ],
)
def test_what_the_library_lacks_is_named(expression, feature):
    assert Selector(expression).unserved == feature


@pytest.mark.parametrize(
    "expression",
    ["", "1 +", "(]", "[].all(", "(" * 500 + "true" + ")" * 500, "1+" * 5000 + "1", "1" * 20_000],
)
def test_a_malformed_or_huge_selector_is_set_aside(expression):
    assert Selector(expression).invalid


def test_the_longest_chain_that_is_let_through_runs():
    assert verdict("1+" * 1248 + "1 > 0") is True


def test_devices_that_differ_only_in_what_a_selector_does_not_read_cost_one_evaluation():
    selector, allowance = Selector(f"{A}.index == 1"), Allowance()
    assert selector.judge(unit({"index": 1, "serial": "a"}), allowance) is True
    allowance.left = 0

    assert selector.judge(unit({"index": 1, "serial": "b"}), allowance) is True
    assert selector.judge(unit({"index": True, "serial": "a"}), allowance) is None


def test_the_library_is_not_imported_before_a_selector_needs_it():
    code = "import sys, moorage.scheduler.controller; print('cel' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
