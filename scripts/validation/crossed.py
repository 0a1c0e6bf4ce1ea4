"""One simulation of everything that is inferred from a table, on designs drawn at random.

Each design gives one table. The schemes and the measures come from the package, so a new one joins
by itself. The truth is what the same fits score in many new patients.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import starmap
from typing import Any, Self

import numpy as np
import pandas as pd
from exploring import false_findings
from joblib import Parallel, delayed
from numpy.typing import NDArray
from tables import COVARIATES, HORIZON, NO_EFFECT, WITH_EFFECT, Population

import simstudy
from simstudy import analysis
from simstudy.analysis import validation as verdicts
from simstudy.analysis.results import Results
from simstudy.analysis.summaries import contrast
from simstudy.api.cohorts import comparison_of
from simstudy.metrics.assessment import Assessment
from simstudy.metrics.measure import WIDTH, Measure, measures_of
from simstudy.metrics.rounds import with_interval
from simstudy.outcomes import OUTCOMES, Predictions
from simstudy.outcomes.replicate import Replicate
from simstudy.outcomes.sample import ENTRY, Sample
from simstudy.runner.work import Work
from simstudy.sources.table.resampling import SCHEMES

Row = dict[str, Any]
_FITS, _NEW_PATIENTS = 10, 3000  # that give the truth: so many fits, each in so many patients
_SHARE_EXPLORED = 0.5
_REGRESSION = {"survival": "cox", "competing": "fine_gray", "binary": "logistic"}
_OTHER_MODELS = ("fewer", "splines", "forest", "boosting")
_REPEATS = {"kfold": (1, 2, 5), "holdout": (1, 5, 25), "bootstrap": (10, 20), "optimism": (40,)}


@dataclass(frozen=True)
class Design:
    population: Population
    scheme: Any
    rows: int
    centres: int
    repeats: int | None
    other_model: str
    measures: dict[str, Measure]

    @classmethod
    def draw(cls, generator: np.random.Generator, scheme: Any) -> Self:
        """A measure that needs the jackknife is slow, and so is in a third of the designs."""
        has_centres = scheme.chosen_by == "centre"
        population = Population.draw(generator, has_centres)
        while scheme.trains_on_test and not population.true_equation:
            population = Population.draw(generator, has_centres)
        most = 1500 if scheme.has_one_fit else 250
        measures = {
            name: each
            for name, each in measures_of(OUTCOMES[population.outcome]).items()
            if with_interval(each) and not (each.needs_truth or name.endswith(WIDTH))
            if scheme.validation != "optimism" or each.optimism is not None
            if each.influence or generator.random() < 1 / 3
        }
        return cls(
            population,
            scheme,
            rows=round(np.exp(generator.uniform(np.log(150), np.log(most)))),
            centres=int(generator.choice([4, 8, 15, 30])) if has_centres else 1,
            repeats=int(generator.choice(_REPEATS[scheme.name]))
            if scheme.name in _REPEATS
            else None,
            other_model=str(generator.choice(_OTHER_MODELS[: 4 if scheme.has_one_fit else 2])),
            measures=measures,
        )

    def models(self) -> dict[str, Any]:
        regression = _REGRESSION.get(self.population.outcome, "linear")
        regression = "cox" if self.population.has_entry else regression
        others = {
            "fewer": {"kind": regression, "covariates": ["x2", "x3", "x5"]},
            "splines": {"kind": regression, "spline_df": 3},
            "forest": {"kind": "forest", "n_estimators": 60},
            "boosting": {"kind": "boosting", "n_estimators": 40},
        }
        truth = self.population.true_equation
        if self.scheme.trains_on_test:
            return {"true": truth, "other": truth | {"linear": f"{truth['linear']} + 0.4*x5"}}
        models = {"regression": regression, "other": others[self.other_model]}
        return models | {"true": truth} if truth and self.scheme.chosen_by == "centre" else models

    def study(self, generator: np.random.Generator) -> tuple[simstudy.Study, pd.DataFrame]:
        population = self.population
        table = population.table(generator, self.rows, self.centres)
        options: dict[str, Any] = {"repeats": self.repeats, "measures": list(self.measures)}
        ways = {"centre": "site", "resampling": self.scheme.name}
        chosen = ways.get(self.scheme.chosen_by)
        options[self.scheme.chosen_by] = chosen or population.table(generator, self.rows)
        if population.is_timed:
            options |= {"horizons": [HORIZON], "curve_until": HORIZON}
        if population.outcome == "binary":
            options |= {
                "threshold": float(generator.choice([0.5, population.risk])),
                "prevalence": 0.05,
            }
        if "prediction_error" not in self.measures or self.scheme.validation == "optimism":
            options.pop("curve_until", None)
        return comparison_of(table, models=self.models(), **population.roles, **options), table


class _InTurn:
    """Several fits, each of which predicts its own stretch of the new patients."""

    def __init__(self, fits: list[Any]) -> None:
        self.fits = fits

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        parts = np.array_split(np.arange(len(X)), len(self.fits))
        found = [
            x.predictions(X.iloc[rows], times) for x, rows in zip(self.fits, parts, strict=True)
        ]
        return Predictions(
            *(x[0] if x[0] is None else np.concatenate(x) for x in zip(*found, strict=True))
        )


def true_scores(
    design: Design, study: simstudy.Study, generator: np.random.Generator
) -> dict[str, dict[str, NDArray]]:
    """By model and variable. Dropout is left out wherever a measure's weights stand in for it."""
    work = Work.of(study)
    (source,), (models,), seeds = work.sources, work.models, work.procedure.seeds
    scorer = work.procedure.scorer(models[0])
    numbers = np.unique(np.linspace(1, study.checkpoints[-1], _FITS).round().astype(int)).tolist()
    trained = {number: source.draw(number, seeds).train for number in numbers}
    if design.scheme.validation == "optimism" or not design.scheme.has_one_fit:
        trained = {1: study.data.cohort.sample()}
    outcome, train = study.outcome, next(iter(trained.values()))

    def new_patients(centres: int) -> dict[bool, Sample]:
        new = design.population.table(generator, _FITS * _NEW_PATIENTS, centres, is_new=True)
        if not design.population.is_timed:
            return dict.fromkeys((False, True), Sample(new[COVARIATES], outcome(new["y"])))
        X = new[COVARIATES]
        X = X.assign(**{ENTRY: new["entry"]}) if design.population.has_entry else X
        return {
            bool(end): Sample(X, outcome(new[f"time{end}"], new[f"status{end}"]))
            for end in ("", "_complete")
        }

    in_one_centre = new_patients(1)
    in_many = new_patients(_NEW_PATIENTS) if design.population.centre_sd else in_one_centre
    truth: dict[str, dict[str, NDArray]] = {}
    for model in models:
        fits = [
            model.spec.fit_sample(x, seeds.for_model(n, model.name)) for n, x in trained.items()
        ]
        tests: dict[tuple[bool, bool], list[Assessment]] = {}

        def assessed(
            is_pooled: bool, is_complete: bool, fits: list[Any] = fits
        ) -> list[Assessment]:
            if is_pooled:
                data = Replicate(train, in_many[is_complete])
                return [Assessment(_InTurn(fits), data, scorer.settings)]
            parts = np.array_split(np.arange(_FITS * _NEW_PATIENTS), len(fits))
            samples = (in_one_centre[is_complete].among(rows) for rows in parts)
            pairs = zip(fits, samples, strict=True)
            return [Assessment(fit, Replicate(train, x), scorer.settings) for fit, x in pairs]

        truth[model.name] = {}
        for measure in study.measures.values():
            is_pooled = bool(measure.influence) and measure.uses == "probabilities"
            key = is_pooled or outcome.risk_has_units, bool(measure.variables[0].dims)
            if key not in tests:
                tests[key] = assessed(*key)
            try:
                values = [measure.values(test) for test in tests[key]]
            except Exception:  # as for an equation, which has no curve
                continue
            truth[model.name] |= {
                x: np.mean([each[x] for each in values], axis=0) for x in values[0]
            }
    return truth


def _judged(summary: Any, truth: NDArray) -> Row | None:
    """The points of a curve count as one."""
    mean, lower, upper = (np.ravel(summary[name]) for name in ("mean", "lower", "upper"))
    truth = np.ravel(truth)
    if not (is_known := np.isfinite(mean + truth)).any():
        return None
    has_limits = is_known & np.isfinite(lower + upper)
    if not has_limits.any():
        return {"has_interval": False}
    mean, lower, upper, truth = (each[has_limits] for each in (mean, lower, upper, truth))
    slack = 1e-9
    return {
        "has_interval": True,
        "covers": np.mean((lower - slack <= truth) & (truth <= upper + slack)),
        "error": np.mean(mean - truth) / max(np.mean(upper - lower) / 2, slack),
    }


def _intervals(results: Results, truth: dict[str, dict[str, NDArray]]) -> Iterator[Row]:
    first, second, *_ = truth
    for name in results.summarised:
        if not (parts := results.scores(name).parts):
            continue
        summary = analysis.summarise(results, name)
        for model, scores in truth.items():
            if name in scores and (row := _judged(summary.sel(model=model), scores[name])):
                yield {"check": "estimate", "measure": name, "model": model} | row
        if "paired_se" in parts and name in truth[first] and name in truth[second]:
            difference = contrast(results, second, first, name)
            if row := _judged(difference, truth[second][name] - truth[first][name]):
                yield {"check": "difference", "measure": name} | row


def _verdicts(
    design: Design, results: Results, truth: dict[str, Any]
) -> Iterator[tuple[str, bool]]:
    """Each verdict that would be false here, and whether it was given."""
    for variable in results.measures:
        scores = {
            x: each[variable.name].item() for x, each in truth.items() if variable.name in each
        }
        if variable.name == results.primary or variable.name == "brier":
            best = analysis.winners(results, variable.name).squeeze()
            merit = {name: np.sign(variable.ideal) * score for name, score in scores.items()}
            is_wrong = merit.get(best["winner"].item(), -np.inf) < max(merit.values(), default=0)
            if not design.population.signal and variable.chance is not None:
                is_wrong = True  # all rank by chance
            yield "One model beats the others", bool(is_wrong and not best["tied"])
    if "true" in truth:
        faults = (each.fault for each in verdicts.calibration_of(results, "true"))
        yield "A true model is miscalibrated", any(faults)
    if not design.population.signal and "net_benefit" in results:
        for model in truth:
            useful = verdicts.useful_thresholds(results, model)
            yield "Noise beats treating all and none", bool(useful)


def _effects(population: Population, table: pd.DataFrame) -> Iterator[Row]:
    """The coefficients of the true regression. With a frailty, only one of zero is known."""
    kind = "cox" if population.is_timed else _REGRESSION.get(population.outcome, "linear")
    terms = [*COVARIATES, *["x1**2"] * population.is_curved]
    effects = simstudy.fit(table, {"kind": kind, "terms": terms}, **population.roles).effects()
    yield _verdict("A covariate with no effect has one", effects[NO_EFFECT].p_value < 0.05)
    if not population.has_frailty:
        for name in ("x2", "x3"):
            effect = effects[name]
            summary = {"mean": effect.estimate, "lower": effect.lower, "upper": effect.upper}
            if row := _judged(summary, population.signal * WITH_EFFECT[name]):
                yield {"check": "estimate", "measure": "effects()", "model": name} | row


def _verdict(name: str, is_false: Any) -> Row:
    return {"check": "verdict", "measure": name, "is_false": bool(is_false)}


def one_table(seed: int, number: int) -> list[Row]:
    """What is right and wrong in the analysis of one table. The schemes take turns."""
    generator = np.random.default_rng([seed, number])
    design = Design.draw(generator, SCHEMES[number % len(SCHEMES)])
    about = asdict(design.population) | {
        "number": number,
        "scheme": design.scheme.name,
        "rows": design.rows,
        "centres": design.centres,
        "repeats": design.repeats,
        "other_model": design.other_model,
    }
    with warnings.catch_warnings(action="ignore"):
        try:
            study, table = design.study(generator)
        except simstudy.InputError as error:
            return [about | {"check": "refused", "measure": str(error)[:200]}]
        results = Results(simstudy.run(study, jobs=1, progress=False))
        truth = true_scores(design, study, generator)
        given = [*_verdicts(design, results, truth)]
        can_explore = design.population.outcome != "continuous" and not design.population.has_entry
        if can_explore and generator.random() < _SHARE_EXPLORED:
            given += false_findings(design.population, table)
        rows = [*_intervals(results, truth), *_effects(design.population, table)]
        errors = {x for x in results["reason"].values.ravel() if re.search(r"(?<!Input)Error", x)}
        rows += [{"check": "error", "measure": each} for each in errors]
        return [about | row for row in (*rows, *starmap(_verdict, given))]


def simulate(seed: int, numbers: range, jobs: int = -1) -> pd.DataFrame:
    by_table = Parallel(jobs)(delayed(one_table)(seed, number) for number in numbers)
    return pd.DataFrame([row for rows in by_table for row in rows])
