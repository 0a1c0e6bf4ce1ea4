"""A scenario's delayed entry, and what cannot go with that, with visits or with changes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, refuse, within
from simstudy.core.expression import Expression
from simstudy.outcomes.sample import PATIENT
from simstudy.sources.description import Design, Swept, one_of, percent_span, worded
from simstudy.sources.scenario import formula
from simstudy.sources.scenario.baselines import TIME
from simstudy.sources.scenario.changing import Derived, Trajectory
from simstudy.sources.scenario.marginals import MARGINALS, Continuous, Marginal

_MOST_MEASUREMENTS = 1_000  # of one patient's trajectory


class EntryTime(Derived):
    """An entry that is stated as an expression."""

    hidden: bool = True

    def __plain__(self, fields: dict[str, Any]) -> Any:
        return self.value


def read_entry_time(stated: Any) -> Marginal:
    """A distribution, or an expression of the covariates. No model sees it as a covariate."""
    if isinstance(stated, Mapping | Continuous):
        marginal = MARGINALS.parse(stated)
        if not isinstance(marginal, Continuous) or marginal.count or marginal.per:
            raise InputError('should be one time, such as { kind = "uniform", low = 0, high = 4 }')
        return marginal.replace(hidden=True)
    if isinstance(stated, str | Expression) or type(stated) in (int, float):
        return EntryTime(value=stated)
    if isinstance(stated, EntryTime):
        return stated
    raise InputError('should be a distribution, or an expression such as "age"')


def check_recording(scenario: Any) -> None:
    """Of a scenario with a time to an event."""
    changing, censoring = scenario.joint.changing, scenario.censoring
    for expression in scenario.entry.expressions.values() if scenario.entry else ():
        formula.check(expression, scenario.named, "entry")
        scenario.require_fixed(expression, "entry")
    written = {
        "entry": scenario.entry or changing,
        PATIENT: changing,
        **dict.fromkeys(("left", "right"), censoring.visits),
    }
    for name in filter(written.get, scenario.columns):
        raise refuse("covariates", f"the name {name!r} is taken by the outcome. Choose another.")
    if censoring.stop_at_events and (scenario.entry or censoring.visits):
        raise refuse("censoring.stop_at_events", "does not go with entry or with visits")
    for name, each in scenario.marginals.items() if scenario.entry else ():
        if each.kind == "allocation":
            raise refuse(
                f"covariates.{name}",
                "an exact allocation would not hold among those who survive until their entry. "
                'Use kind = "bernoulli".',
            )
    if censoring.visits and censoring.visits.every > censoring.longest:
        raise refuse("censoring.visits.every", "should lie within follow-up")
    if changing:
        _check_changing(scenario)


def _check_changing(scenario: Any) -> None:
    changing, censoring = scenario.joint.changing, scenario.censoring
    others = {
        "censoring.visits": censoring.visits,
        "cure": scenario.cure,
        "nonlinearity": scenario.nonlinearity,
        "baseline": scenario.baseline.accelerated,
    }
    for field in filter(others.get, others):
        what = "an accelerated one " if field == "baseline" else ""
        raise refuse(field, f"{what}does not go with {min(changing)}, which changes with time")
    if TIME in scenario.marginals:
        raise refuse("covariates", f"{TIME!r} is time. Choose another name.")
    scenario.require_fixed(censoring.dropout_risk, "censoring.dropout_risk")
    if getattr(censoring.follow_up, "by", None) in changing:
        raise refuse("censoring.follow_up.by", "cannot be a covariate that changes with time")
    for name, rule in scenario.missing.items():
        scenario.require_fixed(rule.risk, f"missing.{name}.risk")
    for name, each in changing.items():
        if isinstance(each, Trajectory):
            if np.isinf(censoring.longest):
                raise refuse("censoring.follow_up", f"is required with the trajectory {name}")
            with within(f"covariates.{name}"):
                if (count := censoring.longest / each.every) > _MOST_MEASUREMENTS:
                    raise refuse("every", f"gives over {_MOST_MEASUREMENTS:,} measurements each")
            scenario.check_rows("n_train", (scenario.n_train or 0) * count)


def describe_entry(design: Design) -> Iterator[str]:
    if (entry := design.fields.pop("entry", None)) is None:
        return

    def in_words(stored: Any) -> str:
        is_table = isinstance(stored, dict)
        return worded(MARGINALS, stored, lambda each: each.describe()) if is_table else str(stored)

    levels = entry.levels if isinstance(entry, Swept) else [entry]
    shares = design.true_values("true_truncated")
    lost = "" if shares is None else f", which left out {percent_span(shares)}"
    yield (
        f"The time of entry was {one_of(list(dict.fromkeys(map(in_words, levels))))}. Only those "
        f"who were still free of the event then were enrolled{lost}. The covariates and any "
        "clusters are described as they were before that."
        + " Test patients were followed from time 0."
        * design.facts.has_test_data
    )
