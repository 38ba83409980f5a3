"""The checks can fail."""

import pytest

from moorage.lab.chaos.run import ORACLES, run
from tests.chaos.mutants import MUTANTS

SEEDS = range(60)


@pytest.mark.parametrize(
    ("mutant", "scenario", "oracle"), MUTANTS, ids=[f"{each[0].__name__}-{each[2]}" for each in MUTANTS]
)
def test_chaos_catches_a_fault_that_is_put_back(monkeypatch, mutant, scenario, oracle):
    mutant(monkeypatch)

    fired = (verdict.oracle for seed in SEEDS for verdict in run(seed, scenario).failures)

    assert oracle in fired


def test_every_oracle_has_a_fault_that_it_catches():
    assert {oracle for _, _, oracle in MUTANTS} == set(ORACLES)
