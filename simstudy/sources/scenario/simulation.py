"""A scenario made ready to draw from. It is a source of replicates, and it is the truth."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq

from simstudy.core.errors import refuse
from simstudy.metrics.estimands import Standardised, split_term
from simstudy.models.design import MainEffect, main_effects
from simstudy.outcomes import NO_TIMES, Outcome, Predictions, Survival
from simstudy.outcomes.censoring_weights import FEWEST_SPARED, SMALLEST_SHARE
from simstudy.outcomes.replicate import PANEL_SIZE, Replicate
from simstudy.outcomes.sample import Sample
from simstudy.outcomes.samples import Replicates, Samples
from simstudy.sources.scenario.changing import Trajectory, draw_switches, with_changes
from simstudy.sources.scenario.covariates import Covariates, CovariateValues, reference_sample
from simstudy.sources.scenario.formula import Formula, names_in
from simstudy.sources.scenario.law import Drawn, Law, Stream
from simstudy.sources.scenario.missing import Missingness, draw_missing, with_missing
from simstudy.sources.scenario.quasi import quasi_random
from simstudy.sources.simulator import Sampling, Simulated
from simstudy.sources.source import (
    Streams,
    StreamsInTurn,
    TrueEstimands,
    TruePredictions,
    TrueValue,
    Unranked,
    check_horizons,
)

_FEWEST_FOLLOWED = 2 * FEWEST_SPARED  # expected, so that few replicates fall short by chance


@dataclass(frozen=True)
class Process:
    """Covariates, then the outcome given them, and last the values that go unrecorded."""

    outcome: Outcome
    covariates: Covariates
    noise: tuple[str, ...]
    law: Law
    missing: tuple[Missingness, ...]
    signal: float
    nonlinearity: float

    def sample(
        self,
        rows: int,
        stream: Stream,
        training: bool,
        sampling: Sampling = "random",
        first: int = 0,
        landmark: float | None = None,
    ) -> Sample:
        """Its clusters are numbered on from those of the `first` patients.

        Covariates that change are recorded up to any landmark; or without one, only in training.
        """
        patients, complete, switches, drawn = self._entering(rows, stream, training, sampling)
        for name, cluster in self.covariates.clusters.items():
            complete[name] += -(-first // cluster.size)
        deciding, observations = drawn.response, drawn.observations
        if self.gaps_follow_outcome and not training:
            deciding = self.law.draw(patients, _with_other_outcomes(stream), training).response
        if (enrolled := drawn.enrolled) is not None:
            complete = complete.iloc[enrolled].reset_index(drop=True)
            patients, switches = (
                {name: column[enrolled] for name, column in each.items()}
                for each in (patients, switches)
            )
        if sampling == "expected":
            observations = self.law.expect(patients)
        X = complete
        if len(self.covariates.visible) < len(self.covariates.names):
            X = complete[[*self.covariates.visible, *self.noise]]
        if self.missing:
            known = patients | deciding.columns() if self.gaps_follow_outcome else patients
            X = with_missing(X, draw_missing(self.missing, known, stream))
        sample = Sample(
            X,
            self.law.as_seen(drawn, stream) if training else drawn.response,
            may_have_missing=bool(self.missing),
            observations=observations,
            complete_X=None if X is complete else complete,
        )
        if not (switches or self._measured):
            return sample
        until = landmark or (np.inf if training else 0)
        return with_changes(sample, patients, switches, self._measured, stream, until)

    def _entering(
        self, rows: int, stream: Stream, training: bool, sampling: Sampling
    ) -> tuple[CovariateValues, pd.DataFrame, dict[str, NDArray], Drawn]:
        """Patients with their switches and outcomes. In training, `rows` of them must enter."""
        share = self.law.entering_share if training else 1
        count = rows if share == 1 else int((rows + 3 * rows**0.5) / share)
        while True:
            patients, complete = self.patients(count, stream, int(sampling == "random"))
            switches = draw_switches(self.covariates.changing, patients, stream)
            law = self.law.given(switches) if switches else self.law
            drawn = law.draw(patients, stream, training)
            if share == 1:
                return patients, complete, switches, drawn
            if drawn.response.rows >= rows:
                return patients, complete, switches, drawn.first(rows)
            count *= 2

    @cached_property
    def _measured(self) -> dict[str, Trajectory]:
        changing = self.covariates.changing.items()
        return {x: each for x, each in changing if isinstance(each, Trajectory) and not each.hidden}

    @cached_property
    def gaps_follow_outcome(self) -> bool:
        return any(self._names_outcome(each.risk) for each in self.missing)

    def _names_outcome(self, formula: Formula | None) -> bool:
        return not names_in([formula], ()).isdisjoint(self.outcome.fields)

    def reference(self, formula: Formula) -> CovariateValues:
        """Many patients, with the covariates that a formula names, and any outcome that it does."""
        names = names_in([formula], self.covariates.names)
        if not self._names_outcome(formula):
            return reference_sample(self.covariates.bearing_on(names), 16)[0]
        used = self.covariates.bearing_on({*names, *self.law.covariates.names})
        stream = quasi_random(_fixed_stream, used.names)
        patients = used.patients(lambda name: stream(f"covariate/{name}").standard_normal(2**16))
        is_truncated = self.law.entering_share < 1
        response, enrolled, *_ = self.law.draw(patients, stream, training=is_truncated)
        rows = slice(None) if enrolled is None else enrolled
        return {name: column[rows] for name, column in patients.items()} | response.columns()

    @property
    def draws_blocks(self) -> bool:
        """Whether its samples are right-censored, complete, and as they were at baseline."""
        law: Any = self.law
        if self.outcome is not Survival or self.missing or self.covariates.changing:
            return False
        return not (law.censoring.latest_entry or law.censoring.scheme.visits)

    def samples(self, count: int, rows: int, stream: Stream, training: bool, first: int) -> Samples:
        """So many of `sample`, from streams that give the numbers of each in turn."""
        patients, columns = self._columns(count * rows, stream, count)
        for name, cluster in self.covariates.clusters.items():
            columns[name] = columns[name] + -(-first // cluster.size)
        time, status, enrolled, *_ = cast(Any, self.law).follow(patients, stream, training, count)
        enrolled = None if enrolled is None or enrolled.all() else enrolled.reshape(count, rows)
        return Samples.of(
            columns, time.reshape(count, rows), status.reshape(count, rows) > 0, enrolled
        )

    def _columns(
        self, rows: int, stream: Stream, samples: int
    ) -> tuple[CovariateValues, dict[str, Any]]:
        def normal(name: str) -> NDArray:
            return stream(f"covariate/{name}").standard_normal(rows)

        patients = self.covariates.patients(normal, samples)
        return patients, patients | {name: normal(name) for name in self.noise}

    def patients(
        self, rows: int, stream: Stream, samples: int = 0
    ) -> tuple[CovariateValues, pd.DataFrame]:
        """New patients' covariates as formulas take them; and with the noise, as a table."""
        patients, columns = self._columns(rows, stream, samples)
        if self.covariates.has_factors:
            return patients, pd.DataFrame(columns)
        return patients, pd.DataFrame(
            np.array(list(columns.values())).T, columns=_labels(tuple(columns)), copy=False
        )

    def patients_in(self, X: pd.DataFrame) -> CovariateValues:
        if self.covariates.has_factors:
            return {name: X[name].values for name in self.covariates.names}
        return dict(zip(X.columns.tolist(), X.to_numpy().T, strict=True))

    def true_effect(self, effect: str) -> float:
        """The coefficient of "name" or "name[level]", or NaN if it is not one constant."""
        name, level = split_term(effect, self.covariates.by_name)
        if name not in self.law.covariates.names:
            return 0.0
        return self.law.true_effect(MainEffect(name, level))

    def true_mean(self, estimand: Standardised) -> float:
        if estimand.of in self.covariates.changing:
            raise refuse("of", "changes with time, and so cannot be set to one value for everyone")
        if estimand.of and split_term(estimand.of, self.covariates.by_name)[0] in self.noise:
            return 0.0 if estimand.has_null else self.true_mean(estimand.replace(of=None))
        used = self.covariates.bearing_on(self.law.covariates.names)
        populations = [(used, 1.0)]
        if estimand.of:
            name, level = split_term(estimand.of, self.covariates.by_name)
            used = self.covariates.bearing_on({name, *used.names})
            populations = [(used.with_assigned(name, level, x), sign) for x, sign in estimand.arms]

        def probabilities(X: pd.DataFrame, times: NDArray) -> NDArray | None:
            return self.law.probabilities({name: X[name].values for name in used.names}, times)

        overall, mean = estimand.model_copy(update={"of": None}), 0.0
        for population, sign in populations:
            X, steps = pd.DataFrame(reference_sample(population, 16)[0]), np.array(self.law.steps)
            mean += sign * overall.in_population(probabilities, X, self.outcome, steps)
        if np.isnan(mean):
            raise refuse("at", "lies past the end of follow-up, until which time_varying holds")
        return mean

    def is_marginal(self, effect: str, covariates: Collection[str]) -> bool:
        name, _ = split_term(effect, self.covariates.by_name)
        population, truth = self.law.covariates, self.true_effect(effect)
        if not (self.outcome.words.counted and name in {*covariates} & {*population.names}):
            return False
        lacking = self._causes({*population.names}.difference(covariates))
        differs = lacking & self.mediators(effect) or (lacking and truth != 0)
        is_confounded = lacking & population.confounded_with(name)
        return bool(differs) and not (is_confounded or np.isnan(truth))

    def mediators(self, effect: str) -> set[str]:
        name, level = split_term(effect, self.covariates.by_name)
        population = self.law.covariates
        return self._causes(population.moved_by(name, level) if name in population.names else ())

    def _causes(self, names: Collection[str]) -> set[str]:
        """Those of these covariates that have an effect of their own."""
        levels = {name: self.law.covariates.by_name[name].categories() for name in names}
        return {term.covariate for term in main_effects(levels) if self.law.true_effect(term) != 0}

    def true_values(self) -> dict[str, TrueValue]:
        measure = self.outcome.words.primary_measure
        label = f"True model's {self.law.measure_label}"
        values = {
            f"true_{measure}": TrueValue(label, self.law.true_performance),
            "true_signal": TrueValue(f"SD of the {self.law.score_noun}", self.signal),
            "true_nonlinearity": TrueValue("Nonlinear share of its variance", self.nonlinearity),
        }
        values |= self.law.true_values() | self.law.effect_values()
        for number, each in enumerate(self.missing, 1):
            if each.risk:
                label = f"Intercept of the log odds that {each.name} is missing"
                values[f"true_missing_{number}"] = TrueValue(label, each.intercept)
        return values


class _EndToEnd(NamedTuple):
    """As one random generator, whose numbers come in equal shares from each of several."""

    generators: Iterator[np.random.Generator]
    samples: int

    def _draw(self, fill: Callable[..., NDArray], size: int) -> NDArray:
        values = np.empty(size)
        for generator, share in zip(self.generators, values.reshape(self.samples, -1), strict=True):
            fill(generator, out=share)
        return values

    def random(self, size: int) -> NDArray:
        return self._draw(np.random.Generator.random, size)

    def standard_normal(self, size: int) -> NDArray:
        return self._draw(np.random.Generator.standard_normal, size)

    def standard_exponential(self, size: int) -> NDArray:
        return self._draw(np.random.Generator.standard_exponential, size)


def _fixed_stream(role: str) -> np.random.Generator:
    return np.random.default_rng(list(role.encode()))


def _with_other_outcomes(stream: Stream) -> Stream:
    """A gap in a new patient's data is there when the prediction is made, before their outcome.

    So it is decided by a second outcome from the same law, and tells nothing of their own.
    """
    return lambda role: stream(role if role == "entry" else f"missing/outcome/{role}")


@lru_cache(maxsize=16)
def _labels(names: tuple[str, ...]) -> pd.Index:
    """One array under known labels makes a DataFrame ten times as fast as separate columns."""
    return pd.Index(names)


@dataclass(frozen=True)
class Simulation(Simulated, TruePredictions, TrueEstimands):
    """The oracle is the test population's, and the true effects are the training population's."""

    training: Process
    test: Process  # the very same, unless the scenario says how it differs
    test_sampling: Sampling
    parameters: Mapping[str, float]
    landmark: float | None

    @property
    def law(self) -> Law:
        """The law of the training data."""
        return self.training.law

    def population(self, test: bool = False) -> Law:
        return self.test.law if test else self.law

    @property
    def has_expected_outcomes(self) -> bool:
        return self.test.law.has_expected_outcomes

    def draw(self, replicate: int, streams: Streams) -> Replicate:
        """Fresh training and test data."""

        def stream_of(part: str) -> Stream:
            return lambda role: streams(replicate, f"{part}/{role}")

        train = self.training.sample(
            self.n_train, stream_of("train"), training=True, landmark=self.landmark
        )
        if not self.n_test:
            return Replicate(train, train, truth=self)
        process = self.test
        stream = stream_of("test")
        if self.test_sampling != "random":
            names = (*process.law.covariates.names, *process.covariates.names, *process.noise)
            missing = [each.role for each in process.missing]
            stream = quasi_random(stream, names, self.test_sampling == "quasi", missing)
        test = process.sample(
            self.n_test, stream, False, self.test_sampling, self.n_train, self.landmark
        )
        if test.may_have_missing:  # a model must be ready for them, even if it is fitted to none
            train = replace(train, may_have_missing=True)
        if process is not self.training:  # two tables may order their columns differently
            test = _with_columns(test, train.X.columns)
        return Replicate(train, test, truth=self)

    @property
    def draws_blocks(self) -> bool:
        is_random = self.test_sampling == "random" or not self.n_test
        return self.training.draws_blocks and self.test.draws_blocks and is_random

    def draw_block(self, replicates: Sequence[int], streams: StreamsInTurn) -> Replicates:
        def stream_of(part: str) -> Stream:
            return lambda role: _EndToEnd(streams(replicates, f"{part}/{role}"), len(replicates))

        train = self.training.samples(len(replicates), self.n_train, stream_of("train"), True, 0)
        baseline = cast(Any, self.law).hazard.baseline
        is_smooth = not self.law.steps and baseline.kind != "expression"
        if not self.n_test:
            return Replicates(train, train, None, is_smooth)
        test = self.test.samples(
            len(replicates), self.n_test, stream_of("test"), False, self.n_train
        )

        def true_risk() -> NDArray:
            return self.test.law.predictions(dict(test.patients), NO_TIMES).risk

        return Replicates(train, test, None if len(self.ranking_periods) else true_risk, is_smooth)

    def implied(self) -> dict[str, float]:
        oracle, *of_outcome = self.law.implied().items()
        risk = {"Signal": self.training.signal, "Nonlinearity": self.training.nonlinearity}
        implied = super().implied() | dict([oracle, *risk.items(), *of_outcome])
        if self.test is not self.training:
            for name, value in self.test.law.implied().items():
                implied[f"Test {name[0].lower()}{name[1:]}"] = value
        return implied

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        return self.test.law.predictions(self.test.patients_in(X), times)

    def ranking_until(self, X: pd.DataFrame, horizon: float) -> NDArray:
        return self.test.law.ranking_until(self.test.patients_in(X), horizon)

    def from_time(self, time: float) -> Unranked:
        law: Any = self.test.law
        law = replace(law, hazard=law.hazard.from_time(time))
        return Unranked(
            lambda X, times: law.probabilities(self.test.patients_in(X), times),
            lambda X, times: law.event_free(self.test.patients_in(X), times),
        )

    def panel(self) -> pd.DataFrame:
        return self.test.patients(PANEL_SIZE, _fixed_stream)[1]

    @property
    def ranking_periods(self) -> NDArray:
        return self.test.law.ranking_periods

    def true_effect(self, effect: str) -> float:
        return self.training.true_effect(effect)

    def true_mean(self, estimand: Standardised) -> float:
        return self.training.true_mean(estimand)

    def true_parameters(self) -> Mapping[str, float]:
        return self.parameters

    def is_marginal(self, effect: str, covariates: Collection[str]) -> bool:
        return self.training.is_marginal(effect, covariates)

    def mediators(self, effect: str) -> set[str]:
        return self.training.mediators(effect)

    @property
    def knows_every_effect(self) -> bool:
        return True

    def changing(self) -> set[str]:
        return set(self.training.covariates.changing)

    def event_quantiles(self, shares: NDArray) -> NDArray:
        return self.test.law.event_quantiles(shares)

    def true_values(self, horizons: NDArray, panel: bool) -> dict[str, TrueValue]:
        values = self.test.true_values()
        if self.test is not self.training:
            values |= _of_training(self.training.true_values())
        if not self.n_test:
            del values[f"true_{self.outcome.words.primary_measure}"]
        return values | super().true_values(horizons, panel)

    def check_horizon(self, horizon: float, extrapolates: bool) -> None:
        """Models must have someone to learn from at a horizon, and measures someone to score."""
        laws = [self.test.law] if extrapolates else [self.law, self.test.law]
        check_horizons([horizon], min(each.max_horizon for each in laws))
        in_training, in_test = self.law.uncensored_share, self.test.law.uncensored_share
        to_score = min(SMALLEST_SHARE, _FEWEST_FOLLOWED / self.n_test)
        to_learn = min(SMALLEST_SHARE**2, _FEWEST_FOLLOWED / self.n_train) - extrapolates

        def margin(time: float) -> float:
            return min(in_training(time) - to_learn, in_test(time) - to_score)

        if margin(horizon) >= 0:
            return
        latest = brentq(margin, 0, horizon, xtol=1e-300)
        raise refuse(
            "evaluate.horizons",
            f"too few patients are followed to time {horizon:g}. Censoring would spare "
            f"{in_training(horizon) * self.n_train:.2g} of the {self.n_train:,} training patients, "
            f"and {in_test(horizon) * self.n_test:.2g} of the {self.n_test:,} test patients. "
            f"Choose a time before {latest:.3g}, or censor less.",
        )


def _with_columns(sample: Sample, columns: pd.Index) -> Sample:
    return replace(sample, X=sample.X[columns], complete_X=sample.true_X)


def _of_training(values: dict[str, TrueValue]) -> dict[str, TrueValue]:
    """The training population's values, renamed, as the test one's have the usual names."""
    return {
        name.replace("true_", "true_training_", 1): each._replace(label=f"{each.label} (training)")
        for name, each in values.items()
    }
