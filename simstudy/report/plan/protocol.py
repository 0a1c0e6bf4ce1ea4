"""The paragraph that a protocol, or an application for a grant, needs about its sample size."""

import json
from collections.abc import Iterator

from simstudy.analysis import migration
from simstudy.core import wording
from simstudy.outcomes import Survival
from simstudy.planning import verdicts
from simstudy.planning.result import patients_and_events
from simstudy.planning.riley_validation import closed_form
from simstudy.planning.summary import Performance, SampleSize
from simstudy.report.plan.findings import PlanWords, briefly, either
from simstudy.tables.plan import apart, case, is_power

_MOST_CASES = 6  # that a sentence lists
_AGREEMENTS: dict[verdicts.Agreement, str] = {
    "no_size": "and take the model's form to be right",
    "alike": "which here asks about as much as our aim",
    "larger": "which asks more than our aim does",
    "only_on_average": "which about half of studies miss, whereas we want {:.0%} of studies to "
    "meet our aim",
    "smaller": "which asks less than our aim does",
}


def protocol(words: PlanWords) -> str:
    plan = words.plan
    sentences = [_method(words), *assumptions(words), *_aim(words)]
    for model, size in plan.models.items():
        sentences += _answer(words, model, size)
        sentences += _sensitivity(words, model, size)
        sentences += _as_it_stands(words, model, size)
    by_need = verdicts.by_need(plan.models)
    regressions = [name for name in by_need if plan.models[name].parameters]
    first = (regressions or by_need)[0]
    return " ".join([*sentences, *_formulas(words, first, plan.models[first])])


def _method(words: PlanWords) -> str:
    attrs = words.plan.attrs
    verb = "chose" if any(size.status for size in words.plan.models.values()) else "assessed"
    if words.is_of_validation:
        what = "the size of the validation cohort"
    elif words.summary.is_of_power:
        what = "the sample size"
    else:
        what = "the sample size for developing the prediction model"
    version = json.loads(attrs["versions"])["simstudy"]
    return f"We {verb} {what} by simulation (simstudy {version}, seed {attrs['seed']})."


def _aim(words: PlanWords) -> Iterator[str]:
    if words.is_of_validation:
        yield from _what_is_validated(words)
    elif not words.summary.is_of_power:
        yield f"Each simulated study fitted {_fitted(words)}, and evaluated it in new patients."
    if not all(_has_trial_size(words, size) for size in words.plan.models.values()):
        yield f"We aimed for {words.aim()}."
    if failed := int(words.plan.fits["status"].isin(["failed", "lost"]).sum()):
        total = len(words.plan.fits)
        yield f"A fit that failed, as {failed:,} of {total:,} did, counted as a miss."


def _fitted(words: PlanWords) -> str:
    fitted = [model for model in words.study.models.values() if not model.is_oracle]
    text = "each model" if len(fitted) > 1 else "the model"
    selects = any(model.selects for model in fitted)
    if selects or not all(size.parameters for size in words.plan.models.values()):
        return text
    return f"{text} with all the predictors"


def _what_is_validated(words: PlanWords) -> Iterator[str]:
    are_oracles = [model.is_oracle for model in words.study.models.values()]
    if any(are_oracles):
        yield "The model to be validated was taken to be that true one, and so well calibrated."
    if not all(are_oracles):
        scenario = words.study.fields[words.facts.section]
        field = "n_train" if "n_train" in scenario else "events"
        is_swept = any(field in path for cell in words.summary.cells for path in cell.settings)
        size = (
            "other patients" if is_swept else words.names.amount(field, f"{scenario[field]:,.0f}")
        )
        yield f"Each simulated study developed the model afresh on {size}, and then validated it."


# The assumptions


def assumptions(words: PlanWords) -> Iterator[str]:
    """The source's own description, and what follows for the patients who are counted."""
    yield from migration.described(words.facts, words.study.fields, None).description
    if consequences := list(_consequences(words)):
        where = "In the validation cohort" if words.is_of_validation else "Under these assumptions"
        yield f"{where}, {wording.listed(consequences)}."


def _consequences(words: PlanWords) -> Iterator[str]:
    """Clauses on what is true of the patients, each with every value that it took."""
    summary, cells = words.summary, words.cells
    if not (summary.is_of_power and "effects" in words.facts.in_numbers):
        yield from words.true_effects(cells)
    else:
        yield from (each for each in words.true_effects(cells) if not each.startswith("the true"))
    shares = either(wording.percent(cell.implied.get("nonlinearity", 0)) for cell in cells)
    if shares != "0%":
        yield f"{shares} of the {words.facts.words.score}'s variance is nonlinear"
    values = either(f"{each:.2f}" for each in words.true_performances())
    if values and not summary.is_of_power:
        noun = wording.with_article(summary.primary_label)
        yield f"the best possible (true) model has {noun} of {values}"
    if shares := either(map(wording.percent, words.implied("event_share"))):
        yield f"{shares} of patients have an observed {words.counted}"


# The size


def _answer(words: PlanWords, model: str, size: SampleSize) -> Iterator[str]:
    if size.n:
        need = patients_and_events(size, _arms(words, size))
        if (
            size.events_per_parameter
            and (size.parameters or 0) > 1
            and not words.summary.is_of_power
        ):
            parameters = wording.count_in_words(size.parameters or 0, "parameter")
            need = f"{need[:-1]}, or {size.events_per_parameter:.0f} for each of its {parameters})"
        if words.names.time_unit and (rate := verdicts.recruitment_rate(words.summary, size)):
            need += f", which means recruiting {rate:,} per {words.names.unit}"
        if _has_trial_size(words, size):
            yield f"{_test_with_its_power(words, model, size)} with {need}."
        else:
            yield f"{words.subject(model, size)} needs {need}."
        yield from _confirmation(words, size)
    elif size.status:
        yield words.verdict(model, size)


def _has_trial_size(words: PlanWords, size: SampleSize) -> bool:
    return bool(size.n) and words.summary.is_of_power and len(words.summary.targets) == 1


def _test_with_its_power(words: PlanWords, model: str, size: SampleSize) -> str:
    """Such as "At a two-sided level of 5%, the log-rank test has 90% power"."""
    (target,), about = words.summary.targets, words.study.models[model]
    estimand, test = words.facts.estimands.get(str(target.effect)), words.model(model)
    if test == model:  # the user's own name for it means nothing to a protocol's reader
        test = f"{about.noun} ({model})"
    if about.predicts and estimand and not estimand.is_coefficient:
        test = f"Wald's test of {estimand.phrase}, as estimated by {test},"
    elif about.predicts:
        test = f"Wald's test of {target.effect} in {test}"
    opening = (
        "At"
        if size.cell is None
        else f"With {case(words.summary.cell_of(size), words.names)} and at"
    )
    level = wording.test_level(target.alpha or 0, target.sides)
    return f"{opening} {level}, {test} has {100 * (target.at_least or 0):g}% power"


def _arms(words: PlanWords, size: SampleSize) -> str:
    """Such as "358 in each arm", if the plan is of a trial."""
    arms, about = size.arms, ""
    shares = [each.share for each in words.summary.cell_of(size).effects.values()]
    if not arms and "randomisation" in words.facts.in_numbers and size.n and shares[0]:
        treated = round(size.n * shares[0])
        arms, about = [treated if shares[0] == 0.5 else size.n - treated, treated], "about "
    if len(set(arms)) == 1:
        return f"{about}{arms[0]:,} in each arm"
    if len(arms) == 2:
        return f"{about}{arms[0]:,} on control and {arms[1]:,} on treatment"
    return f"in arms of {wording.listed(f'{each:,}' for each in arms)}" if arms else ""


def _as_it_stands(words: PlanWords, model: str, size: SampleSize) -> Iterator[str]:
    """With the patients that the study has, or else with those that it needs."""
    for each in (size, *size.signal_limits.values(), size.selected_terms):
        if each and each.given:
            yield words.at_given_size(model, each)
    if success := (size.given or size).probability_of_success:
        yield f"Under our prior for the effect, the probability of success is {success:.0%}."


def _confirmation(words: PlanWords, size: SampleSize) -> Iterator[str]:
    lower, upper = size.interval or (None, None)
    error = f"; simulation error puts the size at {lower:,} to {upper:,}" if lower and upper else ""
    studies = f"{size.replicates:,} further simulated studies of that size"
    by_chance = ""
    if not size.reaches_aim:
        by_chance = ", which is within simulation error of the aim"
        if words.is_of_validation:
            by_chance = " (the shortfall from the aim is within simulation error)"
    yield f"In {studies}, {_outcome(words, size)}{by_chance}{error}."
    if target := verdicts.binding_width(words.summary, size):
        yield f"The {words.noun(target)} sets the size."


def _outcome(words: PlanWords, found: Performance) -> str:
    """Such as "81% met the aim"."""
    pairs = list(zip(words.summary.targets, found.means, strict=True))
    together = [(target, mean) for target, mean in pairs if not is_power(target)]
    parts = []
    if together and words.summary.assurance != "mean":
        parts.append(f"{_percent(found.assurance)} met the aim")
    elif words.is_of_validation:
        means = wording.listed(apart(mean, target) for target, mean in pairs)
        parts.append(f"the mean {'widths were' if len(pairs) > 1 else 'width was'} {means}")
    else:
        parts += [f"the mean {words.noun(each)} was {apart(mean, each)}" for each, mean in together]
    for target, mean in pairs:
        if is_power(target):
            parts.append(f"the {words.noun(target)} was {_percent(mean)}")
    return wording.listed(parts)


def _percent(share: float | None) -> str:
    """Rounded as the tables round it."""
    return wording.percent(round(share or 0, 2))


# How it moves


def _sensitivity(words: PlanWords, model: str, size: SampleSize) -> Iterator[str]:
    if not size.status:
        return
    yield from _other_cases(words, model, size)
    if size.other_signals:
        yield words.with_other_signals(size, "the trial" if _has_trial_size(words, size) else "it")
    if limits := size.signal_limits:
        ends = (f"at their {end} 95% limit it {briefly(each)}" for end, each in limits.items())
        yield f"The pilot leaves the effects uncertain: {wording.clauses(ends)}."
    if size.selected_terms:
        yield (
            "If the curves and interactions selected in the pilot are real, it "
            f"{briefly(size.selected_terms)}."
        )
    more = verdicts.with_a_fifth_fewer_events(size)
    if more and len(words.plan.models) == 1 and not words.is_of_validation:
        yield (
            "If a fifth fewer patients have an event, the same number of events takes about "
            f"{more:,} patients."
        )


def _other_cases(words: PlanWords, model: str, size: SampleSize) -> Iterator[str]:
    cells = words.summary.main_cells
    others = [cell for cell in cells if cell.cell != size.cell]
    if len(cells) < 2:
        return
    if len(others) > _MOST_CASES and (easiest := verdicts.easiest(others, model)):
        others = [easiest]
    needs = (f"with {case(cell, words.names)} it {briefly(cell.models[model])}" for cell in others)
    amount = wording.count_in_words(len(cells), "case")
    yield f"That is the most demanding of {amount}: {wording.clauses(needs)}."


# What the usual formulas give, and why that differs


def _formulas(words: PlanWords, model: str, size: SampleSize) -> Iterator[str]:
    if schoenfeld := size.rules.get("schoenfeld"):
        agrees = verdicts.are_alike(size, schoenfeld)
        verdict = ", which agrees" if agrees else _there(words, schoenfeld)
        yield (
            f"Schoenfeld's approximation gives {schoenfeld.events:,} events ({schoenfeld.n:,} "
            f"patients){verdict}."
        )
    if not (riley := size.rules.get("riley")):
        return
    counts = patients_and_events(riley)
    whose = f"For {words.model(model)}, " if len(words.plan.models) > 1 else ""
    if words.is_of_validation:
        yield f"{whose}Riley's closed forms (2021) give {counts}{_there(words, riley)}."
        if not verdicts.are_alike(size, riley):
            target = words.summary.targets[verdicts.binding_position(riley)]
            yield closed_form(target.measure).shortcut
    else:
        basis = "the true C-index" if riley.r2 is None else f"a Cox-Snell R² of {riley.r2:.2f}"
        yield f"{whose}Riley's criteria (2019) give {counts}, from {basis}."
        yield _why_development_differs(words, size, riley)


def _there(words: PlanWords, rule: Performance) -> str:
    return (
        f"; in simulated studies of that size, {_outcome(words, rule)}" if rule.replicates else ""
    )


def _why_development_differs(words: PlanWords, size: SampleSize, riley: Performance) -> str:
    criterion, agreement = verdicts.against_riley(words.summary, size)
    reason = f"They aim at {criterion.aim}"
    if not size.parameters:
        reason += " for a regression on the main effects"
    if (hazard := words.facts.words.hazard) != Survival.words.hazard:
        reason += f" in a model of the {hazard}"
    verdict = _AGREEMENTS[agreement].format(words.summary.assurance)
    return f"{reason}, {verdict}{_there(words, riley)}."
