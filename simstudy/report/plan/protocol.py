"""The paragraph that a protocol needs about its sample size."""

import json
from collections import defaultdict
from collections.abc import Iterator

from simstudy.analysis.facts import facts_in
from simstudy.core import wording
from simstudy.planning.summary import PILOT_SIGNAL, PILOT_TERMS, CellSummary, SampleSize
from simstudy.report.plan.findings import PlanWords
from simstudy.tables.design import settings
from simstudy.tables.names import Names

Assumption = tuple[str, str]  # a phrase with a gap, and the value that fills it
_SOLVED = ("rate", "median")  # a baseline's scale, which a stated risk replaces


def protocol(words: PlanWords) -> str:
    plan = words.plan
    version = json.loads(plan.attrs["versions"])["simstudy"]
    varied = {path for cell in plan.summary.cells for path in cell.settings}
    sentences = [
        f"The sample size was assessed by simulation (simstudy {version}, seed "
        f"{plan.attrs['seed']}).",
        f"We assumed {wording.listed(_assumptions(words))}.",
    ]
    if len(plan.summary.cells) > 1 and varied - {PILOT_SIGNAL, PILOT_TERMS}:
        sentences.append("We varied the assumptions, and give each model's most demanding case.")
    sentences.append(f"We aimed for {words.aim()}.")
    sentences.append("Models were evaluated in new patients, and a failed fit counted as a miss.")
    for model, size in plan.models.items():
        for each in filter(None, [size, *size.signal_limits.values(), size.selected_terms]):
            sentences += _results(words, model, each)
    return " ".join([*sentences, "Intervals reflect simulation error only."])


def _results(words: PlanWords, model: str, size: SampleSize) -> Iterator[str]:
    if size.status:
        yield words.verdict(model, size)
    if given := size.given:
        fitted = f"was fitted to {given.n:,} patients, and {words.achieved(given)}"
        yield f"{words.subject(model, size)} {fitted}."
        if given.too_close_to_call:
            yield "That is within simulation error of the aim."
        elif not given.reaches_aim:
            yield "That falls short of the aim."


def _assumptions(words: PlanWords) -> Iterator[str]:
    """Each assumption, with every value that it took."""
    facts = facts_in(words.plan.attrs)
    if pilot := facts.cohort:
        rows, events = pilot.first_rows or (pilot.rows, pilot.events)
        shrunk = " and effects shrunk for optimism" if "signal" in facts.fitted else ""
        yield f"patients like those of a pilot of {rows:,}, with {events:,} events{shrunk}"
    taken = defaultdict(list)
    for cell in words.summary.cells:
        if not cell.sensitivity:
            for phrase, value in (
                *_of_the_risk(cell, words),
                *_of_time(cell, words.names),
                *_of_the_data(cell),
            ):
                taken[phrase].append(value)
    for phrase, values in taken.items():
        if set(values) - {"0", "0%", words.names.duration(0)}:  # such as no dropout
            yield phrase.replace("{}", wording.listed(dict.fromkeys(values), "or"), 1)


def _of_the_risk(cell: CellSummary, words: PlanWords) -> Iterator[Assumption]:
    stated = json.loads(words.plan.attrs["study"])["scenario"]
    is_plain = not (stated.keys() | cell.settings.keys()) & {
        "linear",
        "pilot",
        "covariates_from",
        "correlation",
    }
    predictors = int(cell.implied["predictors"])
    if is_plain and predictors > 1 and not stated.get("noise") and not stated.get("nonlinear"):
        yield "{} independent, equally important predictors", wording.in_words(predictors)
    else:
        yield "{}", wording.count_in_words(predictors, "candidate predictor")
    for name, effect in cell.effects.items():
        if effect.ratio is None:
            yield "an effect of {} that is not one constant", name
        else:
            yield f"a true {words.summary.ratio} of {{}} for {name}", f"{effect.ratio:.3g}"
        if effect.share:
            yield f"{{}} of patients with {name} = 1", wording.percent(effect.share)
    yield f"a true {words.summary.c_index} of {{}}", f"{cell.implied['oracle_c']:.2f}"
    share = wording.percent(cell.implied["nonlinearity"])
    yield "{} of the risk's variance from nonlinear terms", share


def _of_the_data(cell: CellSummary) -> Iterator[Assumption]:
    for name, value in cell.assumed.get("parameters", {}).items():
        yield f"a value of {{}} for {name}", settings(value)
    for name, rule in cell.assumed.get("missing", {}).items():
        how = f"by log odds of {settings(rule['risk'])}" if "risk" in rule else "at random"
        yield f"{name} missing {how} in {{}} of patients", wording.percent(rule["share"])
    if test := cell.assumed.get("test"):
        yield "use in another population, with {}", settings(test)


def _of_time(cell: CellSummary, names: Names) -> Iterator[Assumption]:
    assumed = cell.assumed
    if change := assumed.get("time_varying"):
        yield "a further log hazard at time t of {}", change
    if risk := assumed.get("event_risk"):
        baseline = assumed.get("baseline", {})
        shape = {name: each for name, each in baseline.items() if name not in _SOLVED}
        yield "{} event times", settings(shape) or "the pilot's"
        yield "a risk of {}", f"{100 * risk['risk']:.3g}% by {names.time(risk['by'])}"
    elif "baseline" in assumed:
        yield "a baseline that is {}", settings(assumed["baseline"])
    if competing := assumed.get("competing"):
        yield "a competing event whose baseline is {}", settings(competing.get("baseline"))
        if parts := [competing[part] for part in ("linear", "nonlinear") if competing.get(part)]:
            yield "a risk score for that event of {}", " + ".join(map(settings, parts))
    if censoring := assumed.get("censoring"):
        yield "even accrual over {}", names.duration(censoring["accrual"])
        follow_up = censoring.get("follow_up", "unlimited length")
        length = names.duration(follow_up) if isinstance(follow_up, float) else settings(follow_up)
        yield "further follow-up of {}" if censoring["accrual"] else "follow-up of {}", length
        if dropout := censoring.get("dropout"):
            scaled = ", up to a factor" if "fraction" in censoring else ""
            yield f"dropout times that are {{}}{scaled}", settings(dropout)
        elif "fraction" not in censoring:
            per_unit = f" per {names.unit}" if names.time_unit else ""
            yield f"dropout at a rate of {{}}{per_unit}", f"{censoring.get('dropout_rate') or 0:g}"
        if dropout_risk := censoring.get("dropout_risk"):
            yield "a log hazard ratio for dropout of {}", dropout_risk
    yield "an observed event in {} of patients", wording.percent(cell.implied["event_share"])
