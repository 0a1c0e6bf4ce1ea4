"""Run every model's search side by side, a round at a time, on the ordinary runner."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.core.errors import InputError, refuse
from simstudy.core.fingerprint import digest
from simstudy.core.spec import plain
from simstudy.planning.answers import Subject, inquire
from simstudy.planning.criteria import Goals
from simstudy.planning.result import PILOT_SIGNAL, PlanResult
from simstudy.planning.search import Steps, Trial
from simstudy.runner.runner import ADAPTIVE, Runner
from simstudy.runner.store.manifest import Span
from simstudy.runner.work import Work, source_of
from simstudy.scenario.population import MAX_VALUES
from simstudy.study.study import Study
from simstudy.study.sweep import LABEL, Sweep

_PROBE = {"n_train": 1000, "n_test": 1000}


class Question(NamedTuple):
    cell: int
    model: str


def plan(study: Study, runner: Runner, n: int | None = None) -> PlanResult:
    """Search for each model's size; or with `n`, only say what that many patients would give."""
    if not runner.backend.waits:
        raise InputError(ADAPTIVE.format("A plan"))
    return _Planner(study, runner, n).run()


def _check(study: Study) -> None:
    if not study.plan:
        raise refuse(
            "plan", "is required: a table with the targets. `simstudy new NAME --plan` writes one."
        )
    if sized := {"n_train", "events", "n_test"} & {
        path.removeprefix("scenario.") for path in study.sweep.paths
    }:
        raise refuse(
            f"sweep.{min(sized)}", "a plan chooses the sizes itself, so sweep only assumptions"
        )
    for cell in study.cells:
        cell.source.check_plan(study.plan.targets)
    if not any(spec.is_fitted for spec in study.models.values()):
        raise refuse("models", "a plan needs a model that is fitted")


def evaluating_targets(study: Study) -> Study:
    """The study with a nominal size, the fitted models, and the measures that its targets name."""
    _check(study)
    assert study.plan and study.scenario
    probe = study.replace(
        sweep=_with_signal_limits(study),
        scenario=study.scenario.replace(**_PROBE),
        models={name: spec for name, spec in study.models.items() if spec.is_fitted},
        replicates=1,
        published=None,
    )
    targets = dict(study.plan.targets)
    if lacking := study.plan.lacking_horizon(study.evaluate, study.catalogue.measures):
        horizon = _default_horizon(probe)
        targets |= {name: targets[name].replace(horizon=horizon) for name in lacking}
    plan = study.plan.replace(targets=targets)
    return probe.replace(plan=plan, evaluate=plan.evaluation(study.evaluate))


def _default_horizon(study: Study) -> float:
    """That of the stated risk, or else the median time of the observed events."""
    assert study.scenario
    if stated := getattr(study.scenario, "event_risk", None):
        if stated.by > min(cell.source.reach for cell in study.cells):
            raise refuse(
                "plan.targets",
                f"give each a horizon, as nobody is followed until event_risk.by, {stated.by:g}",
            )
        return stated.by
    typical = min(source_of(cell).law.typical_time() for cell in study.cells)  # type: ignore[attr-defined]
    if study.scenario.pilot:
        return typical  # rounding would make the answer depend on the pilot's unit of time
    return min(float(f"{typical:.2g}"), study.source.reach)


def _with_signal_limits(study: Study) -> Sweep:
    """A pilot's signal is uncertain, so each cell is also planned at its confidence limits."""
    assert study.scenario
    stated = {
        *study.scenario.stated(),
        *(path.removeprefix("scenario.") for path in study.sweep.paths),
    }
    if not study.scenario.pilot or stated & {"linear", "signal", "oracle_c", PILOT_SIGNAL}:
        return study.sweep
    if "signal" in study.scenario.pilot.stated():
        return study.sweep
    limits = ("estimate", "lower", "upper")
    return Sweep(
        {}, tuple(cell | {PILOT_SIGNAL: each} for cell in study.sweep.cells() for each in limits)
    )


class _Planner:
    def __init__(self, stated: Study, runner: Runner, n: int | None) -> None:
        self.stated, self.runner, self.n = stated, runner, n
        self.study = evaluating_targets(stated)
        assert self.study.plan
        self.probe = Work.of(self.study)
        dims = {variable.name: variable.dims for variable in self.study.variables}
        self.goals = Goals.of(self.study.plan, stated.evaluate, dims)
        numbers = self.probe.manifest(stated, 1).identity
        self.identity = digest(json.dumps([n, numbers, plain(stated)]))
        self.fits: list[pd.DataFrame] = []

    def run(self) -> PlanResult:
        answers = self._drive({question: inquire(each) for question, each in self._subjects()})
        fits = pd.concat(self.fits, ignore_index=True)
        return PlanResult.of(self.stated, self.study, self.probe, self.goals, answers, fits)

    def _subjects(self) -> Iterator[tuple[Question, Subject]]:
        for position, cell in enumerate(self.study.cells):
            source = self.probe.sources[position]
            for name in cell.models:
                subject = Subject.of(cell, name, source, self.stated, self.goals, self.n)
                yield Question(position, name), subject

    def _drive(self, inquiries: dict[Question, Steps[Any]]) -> dict[Question, Any]:
        answers, replies = {}, dict.fromkeys(inquiries)
        for number in range(1, 1000):
            requests = {}
            for question, reply in replies.items():
                try:
                    requests[question] = inquiries[question].send(reply)  # type: ignore[arg-type]
                except StopIteration as end:
                    answers[question] = end.value
            if not requests:
                break
            replies = self._simulate(requests, number)  # type: ignore[assignment]
        return answers

    def _simulate(
        self, requests: dict[Question, list[Trial]], number: int
    ) -> dict[Question, list[np.ndarray]]:
        """One round: a study whose cells are the sizes asked for."""
        trials = [(question, trial) for question, each in requests.items() for trial in each]
        cells = list(
            dict.fromkeys(
                (question.cell, trial.size, trial.test_rows) for question, trial in trials
            )
        )
        sweep = Sweep({}, tuple(self._settings(*cell) for cell in cells))
        fits, sizes = sum(len(trial.replicates) for _, trial in trials), np.array(cells)[:, 1]
        reach = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes.min(), sizes.max())))
        self.runner.progress.say(f"Round {number}: {fits:,} fit(s) to {reach} patients.")
        study = self.study.replace(sweep=sweep, title=f"{self.study.title[:180]}, round {number}")
        work, models = Work.of(study), list(study.models)
        places = [
            (
                cells.index((question.cell, trial.size, trial.test_rows)),
                models.index(question.model),
            )
            for question, trial in trials
        ]
        spans = [
            Span(int(work.layout.rows[place]), trial.replicates.start, trial.replicates.stop)
            for place, (_, trial) in zip(places, trials, strict=True)
        ]
        replicates = range(min(span.start for span in spans), max(span.stop for span in spans))
        planned = json.dumps(plain(self.stated) | {"n": self.n})
        layout = replace(work.layout, frame=work.layout.frame.assign_attrs(planned=planned))
        manifest = work.manifest(study, 1)._replace(
            identity=self.identity, layout=layout, replicates=replicates, spans=spans
        )
        results = self.runner.results(work, manifest)
        replies: dict[Question, list[np.ndarray]] = {question: [] for question in requests}
        for (cell, model), (question, trial) in zip(places, trials, strict=True):
            own = results.isel(cell=cell, model=model).sel(
                replicate=slice(trial.replicates[0], trial.replicates[-1])
            )
            replies[question].append(self._keep(own, question, trial))
        return replies

    def _settings(self, cell: int, size: int, test_rows: int) -> dict[str, Any]:
        settings, scenario, _ = self.study.cells[cell]
        n_test = min(test_rows, MAX_VALUES // len(scenario.columns))
        return settings | {
            LABEL: f"{cell + 1}: {size}, {test_rows}",
            "n_train": size,
            "n_test": n_test,
            "test_sampling": "quasi",
        }

    def _keep(self, results: xr.Dataset, question: Question, trial: Trial) -> np.ndarray:
        if missing := int((results["status"] == "missing").sum()):
            raise ChildProcessError(
                f"{missing:,} fits of {question.model} did not come back, so the plan cannot go on"
            )
        values = self.goals.values(results)
        columns = {"cell": question.cell + 1, "model": question.model, "n_train": trial.size}
        columns |= {
            name: results[name].values
            for name in ("replicate", "train_events", "status", "reason", "c_index")
        }
        columns |= {f"target_{number}": column for number, column in enumerate(values.T[:-1], 1)}
        self.fits.append(pd.DataFrame(columns | {"met": self.goals.met(values)}))
        return values
