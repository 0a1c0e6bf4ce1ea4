"""The engine's statistics, searches and routing, each against a plain calculation."""

import os
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from helpers import tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from tree_helpers import coded, goes_left, grow_on_everything, leaf_by_hand, textbook_statistic

from simstudy.kernels.compile import kernel
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.candidates import LOWER_SLOT, WIDTH, Candidates
from simstudy.kernels.trees.coding import Coding
from simstudy.kernels.trees.criteria.impurity import Impurity
from simstudy.kernels.trees.criteria.logrank import LogRank, LogRankScan, rank_times
from simstudy.kernels.trees.draws import draw_samples
from simstudy.kernels.trees.routing import Router, find_leaves
from simstudy.kernels.trees.searches import tested_cut


@kernel
def sweep(criterion, column, rows, masks, cuts, gains):
    criterion.score_node(rows)
    lane_masks, lane_cuts = lanes.load(masks, 0, WIDTH), lanes.load(cuts, 0, WIDTH)
    candidates = Candidates((column, column, column), lane_masks, lane_cuts, LOWER_SLOT)
    lanes.store(gains, 0, criterion.sweep_candidates(rows, candidates)[1])


@kernel
def scan(criterion, rows, positions, gains):
    criterion.score_node(rows)
    criterion.scan_cuts(positions, gains)


def all_rows(count):
    rows = lanes.padded(count, np.int32)[:count]
    rows[:] = np.arange(count)
    return rows


def swept_statistics(x, time, event, cuts):
    order, _, outcomes = rank_times(np.array(time, float), np.array(event, bool))
    masks, lane_cuts = np.full((2, WIDTH), -1, np.int32)
    lane_cuts[: len(cuts)] = np.add(cuts, 1)
    gains, column = np.empty(WIDTH, np.float32), np.array(x, np.int32)[order]
    sweep(LogRank.of(outcomes), column, all_rows(len(x)), masks, lane_cuts, gains)
    return gains[: len(cuts)]


def test_log_rank_in_closed_form():
    tied = swept_statistics([0, 1, 0, 1, 0], [1, 2, 3, 4, 1], [1] * 5, [0])
    assert tied == pytest.approx(1.12283, abs=1e-5)
    assert swept_statistics([0, 0, 1, 1], [1, 2, 3, 4], [1, 0, 1, 1], [0]) == pytest.approx(1)


def test_log_rank_agrees_with_lifelines():
    from lifelines.statistics import logrank_test

    X, time, event = tied_cohort(0, 300)
    left = X[:, 0] <= 0
    theirs = logrank_test(time[left], time[~left], event[left], event[~left]).test_statistic
    assert swept_statistics(~left, time, event, [0])[0] == pytest.approx(theirs, rel=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([40, 500, 3000]), st.sampled_from([0, 0.3, 1]))
def test_every_lane_is_the_textbook_statistic(seed, rows, untied):
    X, time, event = tied_cohort(seed, rows)
    generator = np.random.default_rng(seed)
    time = time + generator.random(rows) * (generator.random(rows) < untied)
    event = event & (time <= np.quantile(time, generator.uniform(0.5, 1)))
    x = np.argsort(np.argsort(X[:, 0])) * 33 // rows
    expected = [textbook_statistic(x <= cut, time, event) for cut in range(32)]
    sound = np.isfinite(expected)
    ours = swept_statistics(x, time, event, range(32))
    assert_allclose(ours[sound], np.array(expected)[sound], rtol=1e-4, atol=1e-5)


def test_single_precision_holds_at_a_million_rows():
    generator = np.random.default_rng(0)
    x = generator.integers(0, 17, 10**6)
    time, event = generator.exponential(np.exp(-0.01 * x)), generator.random(10**6) < 0.6
    expected = [textbook_statistic(x <= cut, time, event) for cut in (0, 8, 15)]
    assert_allclose(swept_statistics(x, time, event, [0, 8, 15]), expected, rtol=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([16, 17, 120, 257, 5000]))
def test_every_cut_is_the_textbook_statistic(seed, rows):
    _, time, event = tied_cohort(seed, rows)
    order, _, outcomes = rank_times(time, event)
    positions = np.random.default_rng(seed).permutation(rows).astype(np.int32)
    gains = np.empty(rows)
    scan(LogRankScan.of(outcomes), all_rows(rows), positions, gains)
    place = np.argsort(order[positions])
    cuts = np.linspace(2, rows - 4, 12).astype(int)
    expected = [textbook_statistic(place <= cut, time, event) for cut in cuts]
    rounding = max(1e-6, 1e-8 * rows)  # of all the rows' residuals, which are in single precision
    assert_allclose(gains[cuts], expected, rtol=1e-4, atol=rounding)


def test_impurity_is_zhangs():
    _, time, event = tied_cohort(0, 60)

    def weighted(rows):
        share = event[rows].mean()
        spread = ((time[rows] - time[rows].mean()) ** 2).sum() / (time[rows] ** 2).sum()
        return len(rows) * (spread + special.entr(share) + special.entr(1 - share))

    order, gains = np.random.default_rng(0).permutation(60).astype(np.int32), np.empty(60)
    scan(Impurity.of(time.astype(float), event), all_rows(60), order, gains)
    sides = [weighted(order[:cut]) + weighted(order[cut:]) for cut in range(1, 60)]
    assert_allclose(gains[:-1], weighted(order) - np.array(sides), atol=1e-9)


@given(
    st.integers(0, 10**6),
    st.lists(st.integers(1, 25), min_size=2, max_size=7),
    st.booleans(),
    st.sampled_from([30, "all"]),
)
def test_the_best_cut_of_several_covariates_wins(seed, sizes, tied, cuts):
    _, time, event = tied_cohort(seed, 150)
    generator = np.random.default_rng(seed)
    codes = np.array([generator.permutation(150) % size for size in [*sizes, 2]])
    time = time if tied else time + generator.random(150)
    trees = grow_on_everything(coded(codes), time, event, split=150, cuts=cuts)
    best = max(textbook_statistic(x <= cut, time, event) for x in codes for cut in range(x.max()))
    chosen = textbook_statistic(goes_left(trees, 0, codes), time, event)
    assert chosen == pytest.approx(best, rel=1e-4)


@given(st.integers(0, 10**6))
def test_the_best_division_of_a_factor_wins_whichever_levels_are_present(seed):
    _, time, event = tied_cohort(seed, 150)
    generator = np.random.default_rng(seed)
    levels = generator.choice(70, 6, replace=False)
    x = levels[generator.permutation(150) % 6]
    trees = grow_on_everything(coded(x, factors=True), time, event, split=150, cuts=31)
    subsets = [subset for size in (1, 2, 3) for subset in combinations(levels, size)]
    best = max(textbook_statistic(np.isin(x, subset), time, event) for subset in subsets)
    chosen = textbook_statistic(goes_left(trees, 0, x[None]), time, event)
    assert chosen == pytest.approx(best, rel=1e-4)


def test_cuts_are_uniform_over_distinct_values_but_the_largest():
    _, time, event = tied_cohort(0, 100)
    x = np.repeat([0, 1, 4, 2, 3], [60, 10, 10, 10, 10])
    trees = grow_on_everything(coded(x), time, event, split=100, cuts=1, seeds=4000)
    shares = np.bincount(trees.nodes["cut"][trees.first_node[:-1]] - 1, minlength=5) / 4000
    assert_allclose(shares, [0.25, 0.25, 0.25, 0.25, 0], atol=0.025)


def test_a_random_division_leaves_a_level_on_each_side():
    _, time, event = tied_cohort(0, 90)
    x = np.arange(90) % 3
    trees = grow_on_everything(coded(x, factors=True), time, event, split=90, cuts=1, seeds=3000)
    assert trees.n_leaves == 6000
    sides = np.array([goes_left(trees, root, x[None, :3]) for root in trees.first_node[:-1]])
    alone = sides != (sides.sum(axis=1, keepdims=True) == 2)
    assert_allclose(alone.mean(axis=0), 1 / 3, atol=0.03)


@pytest.mark.parametrize("split, levels", [(2, 3), (40, 3), (40, 15), (40, 16), (40, 70)])
def test_large_and_small_trees_send_each_row_along_its_path(split, levels):
    X, time, event = tied_cohort(0, 800)
    generator = np.random.default_rng(0)
    covariates = coded([generator.permutation(800), generator.permutation(800) % levels])
    covariates.is_factor[1] = True
    trees = grow_on_everything(covariates, time + X[:, 1] / 100, event, split, seeds=2)
    assert (trees.first_node[1] > 700) == (split == 2)
    leaves = find_leaves(trees, Router.of(covariates))
    assert_array_equal(leaves[1], [leaf_by_hand(trees, 1, row) for row in covariates.codes.T])
    grown_on = np.diff(np.unique(trees.nodes["stop"][: trees.first_node[1]]), prepend=0)
    assert_array_equal(np.bincount(leaves[0]), grown_on)


@pytest.mark.parametrize("replace", [False, True])
def test_every_row_is_as_likely_to_be_drawn(replace):
    seeds = np.random.default_rng(0).integers(2**63, size=4000, dtype=np.uint64)
    samples = draw_samples(seeds, 10, 6, replace)
    assert (np.diff(samples) >= (0 if replace else 1)).all()
    assert_allclose(np.bincount(samples.ravel()) / 4000, 0.6, atol=0.04)


@given(st.integers(0, 10**6), st.integers(1, 300), st.sampled_from([None, 2, 32]))
def test_codes_count_the_edges_below(seed, rows, bins):
    generator = np.random.default_rng(seed)
    values, new = generator.normal(size=(2, 1, rows)).round(generator.integers(3))
    coding = Coding.learn(values, [0], bins)
    edges = coding.edges_of(0)
    assert len(edges) <= (bins or rows)
    assert edges[-1] == values.max()
    assert_array_equal(coding.encode(new).codes, np.searchsorted(edges[:-1], new))


def test_a_common_value_leaves_the_others_their_bins():
    values = np.append(np.zeros(9000), np.arange(1.0, 1001))[None]
    counts = np.bincount(Coding.learn(values, [0], 32).encode(values).codes[0])
    assert len(counts) >= 31
    assert counts[0] == 9000
    assert counts[1:].max() <= 40


def test_the_tails_of_the_instability_tests_are_scipys():
    for df in (1, 2, 5, 40, 99):
        for statistic in (0, 0.3, 7, 120, 900):
            ours = tested_cut.log_chi_squared_tail(statistic, df)
            assert ours == pytest.approx(np.log(special.chdtrc(df, statistic)), abs=1e-9)
    for statistic in (0.1, 0.25, 0.8, 1.36, 12):
        ours = tested_cut.log_kolmogorov_tail(statistic)
        assert ours == pytest.approx(np.log(special.kolmogorov(statistic)), abs=1e-9)
    assert tested_cut.log_chi_squared_tail(9000, 3) < tested_cut.log_chi_squared_tail(8000, 3)


_PARTITION = """
import numpy as np
from simstudy.kernels.compile import kernel
from simstudy.kernels.trees import lanes, partition

generator = np.random.default_rng(0)
column = generator.integers(10, size=100, dtype=np.int32)
divide = kernel(partition.lower_first)
for start, stop in np.sort(generator.integers(101, size=(200, 2))):
    rows, spare = lanes.padded((2, 100), np.int32)
    rows[:100] = generator.permutation(100)
    expected, upper = rows.copy(), column[rows[start:stop]] >= 4
    expected[start:stop] = rows[start:stop][np.argsort(upper, kind="stable")]
    assert divide(rows, start, stop, column, 4, spare) == stop - upper.sum()
    assert (rows == expected).all()
"""


@pytest.mark.parametrize("features", ["", "+avx2"])
def test_processors_with_narrower_vectors_divide_rows_alike(features, tmp_path):
    from llvmlite.binding import get_host_cpu_features

    if features and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor has no AVX2")
    settings = {"CPU_NAME": "generic", "CPU_FEATURES": features, "CACHE_DIR": str(tmp_path)}
    environment = os.environ | {f"NUMBA_{name}": value for name, value in settings.items()}
    assert subprocess.run([sys.executable, "-c", _PARTITION], env=environment).returncode == 0
