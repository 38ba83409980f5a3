"""The checks can fail."""

import pytest

from moorage.lab.chaos.run import oracles_of, run
from tests.chaos import constraint_mutants, kueue_mutants, mutants, spark_mutants

SEEDS = range(60)
MUTANTS = mutants.MUTANTS + constraint_mutants.MUTANTS + kueue_mutants.MUTANTS + spark_mutants.MUTANTS


@pytest.mark.parametrize(
    ("mutant", "scenario", "oracle"), MUTANTS, ids=[f"{each[0].__name__}-{each[2]}" for each in MUTANTS]
)
def test_chaos_catches_a_fault_that_is_put_back(monkeypatch, mutant, scenario, oracle):
    mutant(monkeypatch)

    fired = (verdict.oracle for seed in SEEDS for verdict in run(seed, scenario).failures)

    assert oracle in fired


def test_every_oracle_has_a_fault_that_it_catches():
    assert {oracle for _, _, oracle in MUTANTS} == {
        *oracles_of("everything"),
        *oracles_of("constraints"),
        *oracles_of("kueue"),
        *oracles_of("spark"),
    }
