"""The C-index: how well predictions rank patients. A higher risk should mean an earlier event."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.concordance import concordances
from simstudy.kernels.ranks.ties import aligned
from simstudy.metrics.assessment import Assessment, Unavailable, probability_in
from simstudy.metrics.blocks import BlockAssessment
from simstudy.metrics.estimate import LOGIT, Estimate, by_cluster, cluster_numbers
from simstudy.metrics.measure import AT_HORIZON, measure
from simstudy.metrics.risks import read_follow_up
from simstudy.metrics.variable import HIGHER, LOWER, SHARE, Variable
from simstudy.outcomes import Binary, Competing, Survival
from simstudy.outcomes.arrays import (
    check_curves,
    check_risks,
)
from simstudy.outcomes.events import EventObservations, EventResponse
from simstudy.outcomes.sample import Clusters
from simstudy.outcomes.timed import TimedResponse

_LOWEST_SURVIVAL = 1e-300
_RANKS: dict[str, Any] = {
    "ideal": HIGHER,
    "topic": "discrimination",
    "bounds": SHARE,
    "chance": 0.5,
}


def harrell_c(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, competing: ArrayLike | None = None
) -> float:
    """Harrell's C-index: the share of comparable pairs that the risks put in the right order.

    A pair is comparable if one has the event while the other is still followed, or is censored at
    that very time. Exactly equal risks count half. With `competing`, whoever has had a competing
    event stays comparable for good, which makes it Wolbers's C.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> harrell_c([1, 1, 1, 2], [1, 1, 0, 0], [3, 1, 2, 1])
    0.625
    """
    response = read_follow_up(time, event, competing)
    return response.concordance(check_risks(risk, response.rows))


def harrell_c_interval(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    competing: ArrayLike | None = None,
) -> Estimate:
    """Harrell's C with its 95% interval, by the infinitesimal jackknife, as R's `concordance`.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    patients : array-like of shape (n,), optional
        Whose each row is, if some have several.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2. It is then Wolbers's C.

    Returns
    -------
    Estimate
        The interval is symmetric on the logit scale.

    Examples
    --------
    >>> harrell_c_interval([1, 2, 3, 4] * 50, [1, 1, 1, 0] * 50, [4, 2, 3, 1] * 50)
    0.8333 (95% CI 0.7814 to 0.8749)
    """
    response = read_follow_up(time, event, competing)
    return concordance_estimate(
        response, check_risks(risk, response.rows), cluster_numbers(patients, response.rows)
    )


def concordance_estimate(
    observed: EventObservations, risk: NDArray, clusters: Clusters | None = None
) -> Estimate:
    """The C-index with its influence values, by the infinitesimal jackknife."""
    concordant, comparable = observed.pairs_of_each_row(risk)
    pairs = comparable.sum() / 2
    value = concordant.sum() / 2 / pairs if pairs else observed.concordance(risk)
    influence = (concordant - value * comparable) / (pairs or np.nan)
    return Estimate(float(value), by_cluster(influence, clusters), LOGIT)


def _c_index_estimates(test: Assessment) -> list[Estimate]:
    return [concordance_estimate(test.observed, test.risk, test.clusters)]


def _c_index(test: Assessment) -> float:
    return test.cache("C", lambda: test.observed.concordance(test.risk))


def _c_index_in_block(test: BlockAssessment) -> NDArray:
    samples = test.data.test
    return concordances(samples.time, samples.event, test.fits.risks(test.data))[:, None]


def _declare_c_index(outcome: type, label: str, definition: str) -> None:
    """Each outcome compares pairs of its own, and so has its own name for the measure."""
    definition += ", so 0.5 is chance and 1 is perfect."
    measure(
        Variable("c_index", label, scale="logit", definition=definition, **_RANKS),
        outcome=outcome,
        influence={"c_index": _c_index_estimates},
        uses="risk",
        sizes_a_validation=True,
        in_block=_c_index_in_block if outcome is Survival else None,
    )(_c_index)


_declare_c_index(
    Survival,
    "{concordance}",
    "Harrell's share of the comparable pairs of patients, over all follow-up, in which the one who "
    "had the event first was given the higher risk",
)
_declare_c_index(
    Competing,
    "{concordance} (Wolbers's)",
    "The share of the comparable pairs of patients in which the one who had the event of interest "
    "first was given the higher risk, where whoever had a competing event stays at risk",
)
_declare_c_index(
    Binary,
    "{concordance}",
    "The chance that a positive patient was given a higher risk than a negative one",
)


@measure(
    Variable(
        "c_index_gap",
        "Gap to the oracle's {concordance}",
        (),
        LOWER,
        "discrimination",
        definition="How far a model's {concordance} falls short of the true model's, on the "
        "same patients.",
    ),
    outcome=EventResponse,
    needs_truth=True,
)
def _c_index_gap(test: Assessment) -> float:
    """The gap to the oracle's C-index, in a form that no model can beat where hazards cross.

    Of two patients at risk, the one with the higher hazard just then is the likelier to fail. So
    each side has the better of its one overall ranking, and its hazards' rankings in each period.
    """
    ends = test.truth.ranking_periods

    def by_hazard(predicted: NDArray) -> float:
        hazards = _period_hazards(test.response.event_free_probability(predicted))
        return test.observed.concordance_by_period(hazards, ends[:-1])

    def of_oracle() -> float:
        overall = test.observed.concordance(test.oracle.risk)
        if not len(ends):
            return overall
        predicted = probability_in(test.truth.predictions(test.sample.true_X, ends))
        return max(overall, by_hazard(predicted))

    of_model = _c_index(test)
    if len(ends):
        with suppress(Unavailable):  # a model with no survival curves has only its one ranking
            of_model = max(of_model, by_hazard(test.probability_at(ends)))
    return test.replicate.cache("oracle's C", of_oracle) - of_model


def _period_hazards(survival: NDArray) -> NDArray:
    """Periods by rows, from rows by the periods' ends.

    A period in which the model predicts nothing keeps the ranking of the one before.
    """
    cumulative = -np.log(np.maximum(survival.T, _LOWEST_SURVIVAL))
    hazards = np.nan_to_num(np.diff(cumulative, axis=0, prepend=0))
    for period in range(1, len(hazards)):
        if not hazards[period].any():
            hazards[period] = hazards[period - 1]
    return hazards


def uno_c(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    tau: float | None = None,
    *,
    competing: ArrayLike | None = None,
) -> float:
    """Uno's C-index, which does not depend on how much censoring there is.

    It is Harrell's, with each event weighted by 1 / G(t-)², where G is the Kaplan-Meier estimate of
    staying uncensored. With `competing`, it is Wolbers and others' weighted C.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    tau : float, optional
        Only events up to and including this time count. By default all do.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> round(uno_c([1, 1, 2, 3], [1, 0, 1, 0], [4, 3, 1, 2]), 6)
    0.571429
    """
    response = read_follow_up(time, event, competing)
    risk = check_risks(risk, response.rows)
    if tau is None:
        return response.concordance_until(risk, np.inf)
    return response.concordance_until(risk, tau) if response.supports(tau) else np.nan


@measure(
    Variable(
        "uno_c",
        "Uno's C",
        AT_HORIZON,
        scale="logit",
        rank=1,
        **_RANKS,
        definition="The C-index of the events up to the horizon, with pairs weighted so that "
        "it does not depend on censoring.",
    ),
    outcome=TimedResponse,
    uses="risk",
)
def _uno_c(test: Assessment) -> list[float]:
    observed = test.observed
    return [
        observed.concordance_until(test.risk_until(tau), tau) if observed.supports(tau) else np.nan
        for tau in test.horizons
    ]


def antolini_c(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    times: ArrayLike,
    *,
    competing: ArrayLike | None = None,
) -> float:
    """Antolini's time-dependent C-index, for survival curves that may cross.

    It is Harrell's, with each pair ranked by its predicted survival at the time of its first event.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    survival : array-like of shape (n, len(times))
        The predicted probability of being event-free at each time. With `competing`, give the
        predicted cumulative incidence in its place.
    times : array-like
        Rising times. An event takes the latest that is not after it, or else the first. So the
        distinct event times give the exact index.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5. Equal predictions count half.

    Examples
    --------
    >>> antolini_c([1, 2, 3], [1, 1, 0], [[0.5, 0.4], [0.9, 0.1], [0.8, 0.7]], times=[1, 2])
    1.0
    """
    response = read_follow_up(time, event, competing)
    times = np.asarray(times, dtype=float)
    if times.ndim != 1 or not len(times) or not (np.diff(times) > 0).all():
        raise InputError("times must rise, and there must be one or more")
    survival = check_curves(survival, response.rows, len(times))
    starts = aligned(times[1:], np.sort(response.time))
    return response.concordance_by_period(
        response.as_ranking(survival.T), np.nextafter(starts, -np.inf)
    )


@measure(
    Variable(
        "antolini_c",
        "Antolini's C",
        **_RANKS,
        definition="The C-index with each pair ranked by its predicted {risk} at the time of "
        "its first event, so that curves may cross.",
    ),
    outcome=TimedResponse,
)
def _antolini_c(test: Assessment) -> float:
    """A model with no survival curves has one ranking for all times, and so Harrell's C."""
    ends, middles = test.observed.periods
    try:
        rankings = [test.ranking(predicted) for predicted in test.probability_at(middles).T]
    except Unavailable:
        return _c_index(test)
    return test.observed.concordance_by_period(np.array(rankings), ends[:-1])
