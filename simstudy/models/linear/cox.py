"""Cox's proportional hazards model."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import PlainValidator

from simstudy.core.errors import InputError, refuse
from simstudy.kernels.regression import cox, many
from simstudy.kernels.regression.baseline import CoxBaseline, CoxHazards
from simstudy.metrics.blocks import BlockFitter
from simstudy.models.base import HazardEstimator, with_parameters, without_early_leavers
from simstudy.models.design import Interactions, require_few_terms
from simstudy.models.interface import Effects, within_follow_up
from simstudy.models.linear.regression import Regression, RegressionKind
from simstudy.models.linear.strata import Stratification, ranking_times
from simstudy.models.linear.varying import Periods, VaryingEffects, check_periods, check_varying
from simstudy.models.settings import Names
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Schema
from simstudy.outcomes.samples import Replicates


@with_parameters
class Cox(Regression, HazardEstimator):
    """Cox regression by maximum partial likelihood, as R's `coxph`.

    The hazard is h(t | x) = h0(t) exp(x'b). See docs/methods.md, "Cox regression".

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        The rule for tied event times, in the likelihood and in the baseline hazard.
    spline_df : int, optional
        Replace each numeric covariate by a natural spline that spans R's `ns(x, df)`.
    interactions : bool, or list of pairs of names, default False
        Add the product of every pair of covariates, or of these.
    splines : list of names, optional
        Give only these covariates a spline.
    strata : list of names, optional
        Give each combination of these covariates' values its own baseline hazard, and them no
        coefficient. `predict` then gives each patient's predicted risk of the event, averaged over
        follow-up, as linear predictors cannot be compared across strata.
    periods : int or list of float, optional
        Let the effects change with time: each term gets a coefficient in each period. Give their
        number, for periods with equal numbers of events, or the times that divide them, as for R's
        `survSplit`. `predict` then gives the predicted risk, as with `strata`.
    varying : list of names, optional
        Let only these covariates' effects change.

    Attributes
    ----------
    terms_ : list of str
        The names of the coefficients, such as "age", or "age in period 2".
    period_ends_ : ndarray
        With `periods`, the last time of each.
    coef_, standard_errors_ : ndarray
        Log hazard ratios. A term that adds nothing to those before it has 0 and NaN.
    dropped_, infinite_ : list of str
        The names of such terms, and of those whose coefficient has no finite estimate.
    log_likelihood_ : float
        The log partial likelihood at the estimate.
    sound_ : bool
        Whether the fit converged to finite coefficients.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> Cox().fit([[1], [0], [0]], survival_outcome([1, 1, 2], [1, 1, 1])).coef_.round(6)
    array([0.89588])
    """

    _uses_early_leavers = True  # to learn the strata, since a whole one may leave early

    ties: str = "efron"
    spline_df: int | None = None
    interactions: Interactions = False
    splines: list[str] | None = None
    strata: list[str] | None = None
    periods: Periods | None = None
    varying: list[str] | None = None

    def effects(self) -> Effects:
        """Each finite coefficient and its SE, unless it changes with time or is in a product."""
        effects = super().effects()
        if self.varying_ is None:
            return effects
        return {term: effects[term] for term in self.varying_.constant if term in effects}

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """The last training time, which with strata is that of each row's stratum."""
        if self.stratification_ is None:
            return super().follow_up_ends(X)
        return self.stratification_.ends[self._split(self._values(X))[0]]

    def _fit(self, values: NDArray, response: Survival) -> None:
        self._require_choice("ties", ("efron", "breslow"))
        if self.varying and self.periods is None:
            raise InputError("varying needs periods too")
        if not self._keeps_terms:
            self.stratification_: Stratification | None = None
            self.varying_: VaryingEffects | None = None
            if names := _listed(self.strata):
                self.stratification_ = Stratification(names, self.columns_, values, response.time)
        columns = self.stratification_.others if self.stratification_ else self.columns_
        values, response = without_early_leavers(values, response)
        strata, values = self._split(values)
        matrix = self._learn_design(columns, values)

        efron = self.ties == "efron"
        if not self.strata and self.periods is None:
            risk_sets = response.likelihood(efron)
        else:
            self.ranking_times_ = ranking_times(response, strata)
            count = len(self.stratification_.ends) if self.stratification_ else 1
            if self.periods is not None:
                names = _listed(self.varying)
                self.varying_ = VaryingEffects(self.periods, names, self.design_, response)
                self.terms_ = self.varying_.names
                self.period_ends_ = self.varying_.ends
                count *= len(self.period_ends_)
                matrix, response, strata = self.varying_.episodes(matrix, response, strata)
            risk_sets = cox.RiskSets(
                response.time,
                response.event,
                efron,
                strata,
                n_strata=count,
                entry=response.late_entry,
            )
        if len(risk_sets.table.first_row) > 2:
            self._regress(_centred_within(strata, matrix), risk_sets, response)
            risk = np.vecdot(matrix, self.coef_)
        else:
            risk = self._regress(matrix, risk_sets, response)
        self.baseline_ = CoxBaseline(risk_sets, risk)

    def _risk(self, hazards: CoxHazards) -> NDArray:
        if self.stratification_ is None and self.varying_ is None:
            return super()._risk(hazards)
        return 0.0 - np.expm1(-hazards.cumulative(self.ranking_times_)).mean(axis=1)

    def _hazards(self, values: NDArray) -> CoxHazards:
        strata, values = self._split(values)
        if self.varying_ is None:
            risk = self.design_.linear_predictor(values, self.coef_)
            return CoxHazards(self.baseline_, risk[None], strata[None])
        by_period = self.coef_[self.varying_.positions]
        risk = np.array([self.design_.linear_predictor(values, each) for each in by_period])
        periods = np.arange(len(by_period))[:, None]
        return CoxHazards(self.baseline_, risk, self.varying_.strata(strata, periods))

    def _split(self, values: NDArray) -> tuple[NDArray, NDArray]:
        """Each row's stratum, and the values of the other covariates."""
        if self.stratification_ is None:
            return np.zeros(values.shape[1], int), values
        return self.stratification_.split(values)

    def baseline_cumulative_hazard(self, times: ArrayLike) -> NDArray:
        """The cumulative hazard of a patient whose linear predictor is zero.

        Parameters
        ----------
        times : list of float

        Returns
        -------
        ndarray of shape (times,), or with strata (strata, times)
            The strata are in the order of their sorted values or levels. Each is NaN after its
            last time.
        """
        strata = np.arange(len(self.baseline_.steps))
        hazards = self.baseline_.cumulative_hazard(np.zeros(1), np.atleast_1d(times), strata)
        if self.varying_ is not None:
            periods = len(self.period_ends_)
            hazards = hazards.reshape(len(strata) // periods, periods, -1).sum(axis=1)
        if self.stratification_ is None:
            return hazards[0]
        ends = self.stratification_.ends
        return within_follow_up(hazards, np.atleast_1d(times), ends, "a baseline", False)


def _centred_within(strata: NDArray, matrix: NDArray) -> NDArray:
    """Only differences within a stratum count, and those between strata could swamp them.

    They would for a calendar year in one period, whose term is 0 in the others.
    """
    _, first = np.unique(strata, return_index=True)
    origin = np.zeros((strata.max() + 1, matrix.shape[1]))
    origin[strata[first]] = matrix[first]
    return matrix - origin[strata]


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class CoxKind(RegressionKind):
    kind: Literal["cox"] = "cox"
    ties: Literal["efron", "breslow"] = "efron"
    strata: Names | None = None
    periods: Annotated[Any, PlainValidator(check_periods)] | None = None
    varying: Names | None = None
    cluster: str | None = None  # for robust standard errors

    estimators: ClassVar = {Survival: Cox}
    noun = "Cox"

    def settings(self) -> dict[str, Any]:
        return {name: each for name, each in super().settings().items() if name != "cluster"}

    def block_fitter(self, schema: Schema) -> BlockFitter | None:
        def solve(columns: list[NDArray], data: Replicates) -> many.Fits:
            train = data.train
            rows = train.time.ravel(), train.event.ravel(), train.first_row
            risk_sets = cox.RiskSets.of_sorted(*rows, efron=self.ties == "efron")
            return many.fit_cox(columns, train.order, risk_sets)

        is_plain = not (self.strata or self.periods or self.cluster)
        return self._in_blocks(schema, solve, has_effects=True) if is_plain else None

    def cluster_column(self) -> str | None:
        return self.cluster

    def strata_columns(self) -> list[str]:
        return list(self.strata or ())

    def levels(self, schema: Schema, indicators: Collection[str]) -> dict[str, int]:
        levels = super().levels(schema, indicators)
        apart = [*self.strata_columns(), self.cluster]
        return {name: count for name, count in levels.items() if name not in apart}

    def parameters(self, schema: Schema, indicators: Collection[str] = ()) -> int:
        count = super().parameters(schema, indicators)
        if self.periods is None:
            if self.varying and "periods" not in self.stated_grid():
                raise refuse("varying", "needs periods too")
            return count
        levels = self.levels(schema, indicators)
        check_varying(self.varying or (), levels)
        periods = self.periods if isinstance(self.periods, int) else len(self.periods) + 1
        changing = count - self.terms_without(self.varying or levels, levels)
        return require_few_terms(count + (periods - 1) * changing)

    def phrase(self, words: list[str]) -> str:
        noun = self.with_splines(self.noun) + (" by periods" if self.periods else "")
        return f"{noun} with robust errors" if self.cluster else noun
