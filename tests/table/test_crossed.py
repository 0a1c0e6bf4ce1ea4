"""A slice of the simulation that crosses every feature of a table: scripts/validate tables."""

import sys
from pathlib import Path

import pytest

from simstudy.sources.table.resampling import SCHEMES

sys.path.append(str(Path(__file__).parents[2] / "scripts" / "validation"))
import coverage_of_tables
import crossed

pytestmark = pytest.mark.xdist_group("crossed")


@pytest.fixture(scope="module")
def rows():
    return crossed.simulate(0, range(len(SCHEMES)), jobs=1)


def test_every_scheme_gives_intervals(rows):
    with_interval = rows[rows["covers"].notna()]
    assert set(with_interval["scheme"]) == {each.name for each in SCHEMES}


def test_coverage_bias_and_false_verdicts_meet_their_targets(rows):
    assert coverage_of_tables.misses(rows, [], errors=2).empty


def test_no_fit_or_measure_crashes(rows):
    assert rows["measure"][rows["check"] == "error"].tolist() == []
