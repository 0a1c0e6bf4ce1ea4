import numpy as np
import pytest
from scipy import optimize
from scipy.special import ndtr, ndtri

from simstudy.planning.aim import Aim, Bound, Share
from simstudy.planning.learning_curve import line_of_share
from simstudy.planning.search import FOR_MEAN_WIDTHS, FULL, VERIFICATION, Search


def aim(*bounds, assurance=0.8):
    return Aim(tuple(Bound("m", "m", {}, *each) for each in bounds), assurance)


def values(measure, n, z):
    """`measure` gives a column for each target, from three standard normal ones."""
    columns = np.atleast_2d(measure(n, z))
    return np.column_stack([*columns, columns[0]])


def search(aim, measure, seed=0, **options):
    random = np.random.default_rng(seed)
    steps = Search(aim, 100, 100_000, **options).run()
    reply = None
    try:
        while True:
            reply = [
                values(measure, size, random.normal(size=(3, len(replicates))))
                for size, replicates in steps.send(reply)
            ]
    except StopIteration as end:
        return end.value


def holds(interval, size):
    lower, upper = interval
    return (lower or 0) <= size <= (upper or np.inf)


SLOPE = (0.9, 1.1)
GAP = (-np.inf, 0.02)
LAWS = {
    "flat": (aim((0.9, np.inf)), lambda n, z: 1 + 1.6 * z[0] / n**0.5),
    "steep": (aim(GAP), lambda n, z: 0.018 * (n / 2400) ** -0.4 * np.exp(0.11 * z[0])),
    "mean": (aim(SLOPE, assurance=None), lambda n, z: n / (n + 50) + 2.5 * z[0] / n**0.5),
    "two values": (aim(GAP), lambda n, z: 0.3 * (z[0] > 0.07 * n**0.5)),
    "power": (aim((0, 0.05, 0.9)), lambda n, z: 2 * ndtr(-abs(0.1 * n**0.5 + z[0]))),
    "two targets, with failures": (
        aim(SLOPE, GAP),
        lambda n, z: [
            1 - 30 / n + 2.5 * z[0] / n**0.5,
            np.where(ndtr(z[1]) < 30 / n, np.nan, 6 * z[2] ** 2 / n),
        ],
    ),
}


@pytest.mark.parametrize("law", LAWS)
def test_the_interval_holds_the_exact_size_as_often_as_it_claims(law):
    goal, measure = LAWS[law]
    z = np.random.default_rng(1).normal(size=(3, 200_000))
    exact = optimize.brentq(lambda n: goal.excess(values(measure, n, z)), 20, 2e4, rtol=2e-3)
    found = [search(goal, measure, seed) for seed in range(200)]
    assert 0.91 <= np.mean([holds(each.interval, exact) for each in found]) < 1
    assert all(holds(each.interval, each.n) for each in found)
    assert all(len(each.verification) == VERIFICATION for each in found)

    sizes = np.quantile([each.n for each in found], [0.01, 0.99])
    shares = [
        (goal.criteria(values(measure, n, z))[0].margins >= 0).mean() for n in (*sizes, exact)
    ]
    assert shares[:2] == pytest.approx([shares[2]] * 2, abs=0.055)


WIDTH = Aim((Bound("m", "m", {}, -np.inf, 0.1, is_width=True),), None)


@pytest.mark.parametrize(
    "goal, measure, effort",
    [
        (*LAWS["two targets, with failures"], FULL.rough),
        (*LAWS["power"], FULL.rough),
        (WIDTH, lambda n, z: 2 / n**0.5 * np.exp(1.5 * z[0] / n**0.5), FOR_MEAN_WIDTHS),
        (WIDTH, lambda n, z: 2 / n**0.5 * np.exp(1.5 * z[0] / n**0.5), FOR_MEAN_WIDTHS.rough),
    ],
)
def test_a_cheaper_search_keeps_its_coverage(goal, measure, effort):
    z = np.random.default_rng(1).normal(size=(3, 200_000))
    exact = optimize.brentq(lambda n: goal.excess(values(measure, n, z)), 20, 2e4, rtol=2e-4)
    found = [search(goal, measure, seed, effort=effort) for seed in range(200)]
    assert np.mean([holds(each.interval, exact) for each in found]) >= 0.91


def test_margins_say_more_than_passes_and_misses_and_the_covariance_is_honest():
    random = np.random.default_rng(0)
    x = np.repeat([-1.0, 0, 1], 200)
    margins = 0.8416 + 0.3 * x + random.normal(size=(400, 600))  # 80% pass at x = 0
    shaped = [line_of_share(x, Share(each, 0.8)) for each in margins]
    counted = [line_of_share(x, Share(np.sign(each), 0.8)) for each in margins]
    estimates, by_count = (
        np.array([fit.coefficients for fit in each]) for each in (shaped, counted)
    )
    assert estimates.mean(axis=0) == pytest.approx([0, 0.3], abs=0.015)
    assert (estimates.var(axis=0) < 0.95 * by_count.var(axis=0)).all()
    claimed = np.mean([np.diag(fit.covariance) for fit in shaped], axis=0)
    assert claimed == pytest.approx(estimates.var(axis=0), rel=0.2)


def test_a_plateau_is_unreachable_if_a_very_large_fit_can_show_it():
    def plateau(n, z):
        return 0.05 + 1 / n + 0 * z[0]

    found = search(aim(GAP), plateau, very_large=10**6)
    assert (found.status, found.n) == ("unreachable", None)
    assert found.ceiling[0][1] == pytest.approx(0.05, abs=1e-5)
    assert search(aim(GAP), plateau).status == "beyond_limit"


@pytest.mark.parametrize(
    "bound, measure, very_large, status",
    [
        (GAP, lambda n, z: 4000 / n * np.exp(0.2 * z[0]), 10**7, "beyond_limit"),
        (SLOPE, lambda n, z: n / (n + 55_000) + 0 * z[0], 200_000, "beyond_limit"),
        (GAP, lambda n, z: np.where(z[0] > 0.5, np.nan, 0), None, "beyond_limit"),
        (GAP, lambda n, z: np.nan * z[0], None, "undefined"),
        (GAP, lambda n, z: np.nan * z[0], 10**6, "undefined"),
    ],
    ids=["too slow", "still shrinking", "31% fail", "no value", "no value in a very large fit"],
)
def test_misses_are_told_apart_and_never_extrapolated(bound, measure, very_large, status):
    assert search(aim(bound), measure, very_large=very_large)[:2] == (status, None)


def test_an_aim_that_is_always_reached_needs_the_smallest_size():
    assert search(aim(GAP), lambda n, z: 0 * z[0])[:3] == ("ok", 10, (None, 10))


@pytest.mark.parametrize("seed", range(40))
def test_any_size_is_found_however_steep_the_curve(seed):
    random = np.random.default_rng([seed, 1])
    exact = np.exp(random.uniform(np.log(40), np.log(60_000)))
    steepness = np.exp(random.uniform(np.log(0.7), np.log(12)))

    def measure(n, z):
        return 0.8416 + steepness * np.log(n / exact) + z[0]

    found = search(aim((0, np.inf)), measure, seed)
    assert found.status == "ok"
    assert abs(np.log(found.n / exact)) < 0.25 / steepness + 1 / exact


@pytest.mark.parametrize("share, stops", [(0.001, 0.95), (0.09, 0), (0.5, 0), (0.91, 0)])
def test_forty_studies_leave_no_doubt_only_if_their_interval_would_hold_the_share(share, stops):
    """Forty misses have a Wilson interval of 0 to 0.088."""
    margins = ndtri(share) + np.random.default_rng(0).normal(size=(300, 40, 2))
    stopped = np.mean([aim((0, np.inf)).is_beyond_doubt(each) for each in margins])
    assert stopped == pytest.approx(stops, abs=0.05 if stops else 0.005)
