"""Solve for a scenario's targets: the oracle's C-index, the risk, the censoring and the events."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from simstudy.core.errors import FieldError, refuse
from simstudy.scenario.binary import BinaryLaw
from simstudy.scenario.censoring import Exits, Strata
from simstudy.scenario.formula import names_in
from simstudy.scenario.hazards import ChangingHazard, Hazard
from simstudy.scenario.risk import Risk, measure_parts
from simstudy.scenario.scenario import Scenario
from simstudy.scenario.survival import SurvivalLaw

_SIGNALS = (1e-6, 10.0)


class Solved(NamedTuple):
    law: SurvivalLaw | BinaryLaw
    signal: float
    nonlinearity: float


class OutOfReach(FieldError):
    """A target that no value of its free constant meets."""


def solve(scenario: Scenario) -> Solved:
    """The law of the outcome. Cells that differ only in size share the work."""
    n_train = scenario.n_train if scenario.censoring.stop_at_events else None
    return _solve(scenario.replace(n_train=n_train, n_test=2, test_sampling="random", noise=0))


@lru_cache(maxsize=1024)
def _solve(scenario: Scenario) -> Solved:
    parts = measure_parts(scenario.joint, scenario.linear_part, scenario.nonlinear)
    share = parts.unexplained if scenario.nonlinearity is None else scenario.nonlinearity
    if scenario.nonlinearity is scenario.signal is scenario.oracle_c is None:
        law = _law(scenario, Risk(scenario.linear_part, scenario.nonlinear))
        return Solved(law, parts.of_sum.sd, share)

    standard = parts.standardised(scenario.nonlinearity)
    signal = parts.of_sum.sd if scenario.signal is None else scenario.signal
    if scenario.oracle_c is not None:

        def oracle_c(signal: float) -> float:
            return _law(scenario, standard.scaled(signal), strict=False).oracle_c

        flat = scenario.oracle_c == 0.5 and not scenario.time_varying
        signal = 0.0 if flat else _root("oracle_c", oracle_c, scenario.oracle_c, *_SIGNALS, 1e-4)
    return Solved(_law(scenario, standard.scaled(signal)), signal, share)


def _law(scenario: Scenario, risk: Risk, strict: bool = True) -> SurvivalLaw | BinaryLaw:
    """Meet the other targets for this risk. If not strict, leave those that are out of reach."""
    return (
        _binary_law(scenario, risk)
        if scenario.outcome_kind == "binary"
        else _survival_law(scenario, risk, strict)
    )


def _binary_law(scenario: Scenario, risk: Risk) -> BinaryLaw:
    used = names_in([scenario.linear_part, scenario.nonlinear], scenario.named)
    law = BinaryLaw(scenario.joint.bearing_on(used), risk)
    if scenario.prevalence is None:
        return law
    risks = law.reference_risks()
    ends = -risks.max() - 20, -risks.min() + 20
    shift = _root(
        "prevalence", lambda shift: expit(risks + shift).mean(), scenario.prevalence, *ends, 1e-8
    )
    return replace(law, risk=replace(risk, intercept=risk.intercept + shift))


def _survival_law(scenario: Scenario, risk: Risk, strict: bool) -> SurvivalLaw:
    scheme = scenario.censoring
    formulas = [
        scenario.linear_part,
        scenario.nonlinear,
        scenario.time_varying,
        scheme.dropout_risk,
    ]
    used = names_in(formulas, scenario.named)
    used |= {scheme.follow_up.by} if isinstance(scheme.follow_up, Strata) else set()
    hazard = Hazard(scenario.baseline, risk)
    if scenario.time_varying:
        hazard = ChangingHazard(scenario.baseline, risk, scenario.time_varying, scheme.longest)
    law = SurvivalLaw(
        scenario.joint.bearing_on(used), hazard, Exits(scheme, scheme.dropout_rate or 0.0)
    )
    for meet in (_meet_event_risk, _meet_censored_fraction, _meet_stopping_rule):
        try:
            law = meet(scenario, law)
        except OutOfReach:
            if strict:
                raise
    never = np.isfinite(scenario.baseline.hazard_by(np.array(np.inf), np.zeros(1))[0])
    if strict and never and np.isinf(scheme.longest) and not law.exits.dropout_rate:
        raise refuse("censoring.follow_up", "is required, as some patients never have the event")
    return law


def _meet_event_risk(scenario: Scenario, law: SurvivalLaw) -> SurvivalLaw:
    if (target := scenario.event_risk) is None:
        return law
    patients, _ = law.reference()

    def shifted(shift: float) -> Hazard:
        risk = law.hazard.risk
        return replace(law.hazard, risk=replace(risk, intercept=risk.intercept + shift))

    def risk_by(shift: float) -> float:
        return 1 - np.exp(-shifted(shift).cumulative(patients, np.array([target.by]))).mean()

    shift = _root("event_risk.risk", risk_by, target.risk, -100, 100, 1e-6)
    return replace(law, hazard=shifted(shift))


def _meet_censored_fraction(scenario: Scenario, law: SurvivalLaw) -> SurvivalLaw:
    if (target := scenario.censoring.fraction) is None:
        return law
    cases = law.cases()

    def censored(log_rate: float) -> float:
        return 1 - cases.observed(replace(law.exits, dropout_rate=np.exp(log_rate))).mean()

    if abs(censored(-np.inf) - target) < 1e-4:
        return law
    rate = np.exp(_root("censoring.fraction", censored, target, -100, 100, 1e-6))
    return replace(law, exits=replace(law.exits, dropout_rate=float(rate)))


def _meet_stopping_rule(scenario: Scenario, law: SurvivalLaw) -> SurvivalLaw:
    if (target := scenario.censoring.stop_at_events) is None:
        return law
    cases = law.cases()

    def events(log_cutoff: float) -> float:
        share = cases.observed(replace(law.exits, cutoff=np.exp(log_cutoff))).mean()
        return (scenario.n_train or 0) * share

    if target <= (scenario.n_train or 0) and events(50) < target:
        return law  # follow-up is expected to end first
    cutoff = np.exp(_root("censoring.stop_at_events", events, target, -50, 50, 1e-6))
    return replace(law, exits=replace(law.exits, cutoff=float(cutoff)))


def _root(
    field: str,
    rising: Callable[[float], float],
    target: float,
    low: float,
    high: float,
    within: float,
) -> float:
    value = cache(rising)
    if not value(low) <= target <= value(high):
        reach = f"{round(value(low), 3):g} to {round(value(high), 3):g}"
        problem = f"{target:g} is out of reach. This scenario allows {reach}."
        raise OutOfReach(*refuse(field, problem).problems)
    return float(brentq(lambda x: value(x) - target, low, high, xtol=within))
