"""A plan's aim and its sizes, in words."""

from collections.abc import Iterable, Iterator
from typing import Any

from simstudy.analysis.stored import StoredStudy
from simstudy.core import wording
from simstudy.planning import verdicts
from simstudy.planning.result import PlanResult, patients_and_events
from simstudy.planning.summary import (
    CellSummary,
    OtherSignal,
    Performance,
    SampleSize,
    TargetSummary,
)
from simstudy.report.document import MOST_FINDINGS, Opening
from simstudy.sources.description import percent_span, spelt_out
from simstudy.tables.assumptions import change_in_effects
from simstudy.tables.names import Names
from simstudy.tables.plan import (
    achievements,
    apart,
    bounds_of,
    case,
    is_power,
    size_interval,
    target_label,
)

_VERDICTS: dict[verdicts.Verdict, str] = {
    "unjudged": "cannot be judged",
    "too_close": "is within simulation error of the aim",
    "reaches": "reaches the aim",
    "falls_short": "falls short of the aim",
}
_AMONG_MODELS = {
    "reaches": "choose {}",
    "falls_short": "no model reaches the aim, and the nearest is {}",
}
_NOISY = "The size for {} may be too large, as even the largest test data were noisy."


class _InProse(Names):
    def duration(self, value: Any, bare: bool = False) -> str:
        """Such as "two years"."""
        return spelt_out(super().duration(value, bare), self.time_unit)


class PlanWords:
    def __init__(self, plan: PlanResult) -> None:
        self.plan = plan
        self.summary = plan.summary
        self.names = _InProse.stated_in(plan.attrs)
        self.study = StoredStudy.of(plan.attrs)
        self.facts = self.study.require_facts()
        self.is_of_validation = plan.summary.is_of_validation
        self.cells = plan.summary.main_cells or plan.summary.cells  # that the sentences are about

    def implied(self, name: str) -> list[float]:
        """A true value in each main cell, if the source knows it."""
        return [cell.implied[name] for cell in self.cells if name in cell.implied]

    @property
    def counted(self) -> str:
        """Such as "event". With a landmark, only the later ones count."""
        later = " after the landmark" if self.implied("at_the_landmark") else ""
        return f"{self.facts.words.counted}{later}"

    def true_performances(self) -> list[float]:
        return [cell.true_performance for cell in self.cells if cell.true_performance is not None]

    def noun(self, target: TargetSummary) -> str:
        return wording.mid_sentence(target_label(target, self.names))

    def model(self, name: str) -> str:
        """Such as "a Cox model"; or "a validation of a Cox model"."""
        phrase = self.names.phrase(name)
        if phrase.endswith("Cox") and phrase != name:
            phrase = wording.with_article(f"{phrase} model")
        return f"a validation of {phrase}" if self.is_of_validation else phrase

    def aim(self) -> str:
        """Such as "a size at which, in 80% of studies, the C-index is at least 0.7"."""
        targets = self.summary.targets
        assurance = self.summary.assurance
        how = "on average" if assurance == "mean" else f"in {wording.percent(assurance)} of studies"
        if self.is_of_validation:
            widths = (f"{each.width:g} for the {self.noun(each)}" for each in targets)
            interval = "the 95% confidence interval"
            return f"a size at which, {how}, {interval} is no wider than {wording.listed(widths)}"
        together = [self._requirement(each) for each in targets if not is_power(each)]
        parts = [f"{how}, {wording.listed(together)}"] if together else []
        parts += [self._requirement(each) for each in targets if is_power(each)]
        return f"a size at which{',' if together else ''} {'; and '.join(parts)}"

    def _requirement(self, target: TargetSummary) -> str:
        ends = [f"{each:g}" for each in bounds_of(target)]
        if is_power(target):
            share = wording.percent(bounds_of(target)[0])
            bound = f"at least {share} at {wording.test_level(target.alpha or 0, target.sides)}"
        elif target.measure == f"{self.summary.primary_measure}_gap" and target.at_least is None:
            return f"the {self.summary.primary_label} is within {ends[0]} of the true model's"
        elif len(ends) == 2:
            bound = f"between {wording.listed(ends)}"
        else:
            bound = f"{'at most' if target.at_least is None else 'at least'} {ends[0]}"
        return f"the {self.noun(target)} is {bound}"

    def subject(self, model: str, size: SampleSize) -> str:
        """Such as "With nonlinearity 0.4, a Cox model"."""
        phrase = self.model(model)
        if size.cell is not None:
            return f"With {case(self.summary.cell_of(size), self.names)}, {phrase}"
        is_plain = phrase == self.names.phrase(model)
        return self.names.opening(model) if is_plain else wording.capitalised(phrase)

    def verdict(self, model: str, size: SampleSize) -> str:
        return f"{self.subject(model, size)} {self._need(size)}."

    def _need(self, size: SampleSize) -> str:
        match size.status:
            case "ok":
                interval = f"95% simulation interval {size_interval(size)}"
                return f"needs {patients_and_events(size, interval)}"
            case "unreachable":
                return f"cannot reach the aim at any size: {self._ceiling(size)}"
            case "beyond_limit":
                return f"does not reach the aim within the search limit of {size.limit:,} patients"
            case "undefined":
                return "gives no value for a target, for the reason under Fits"
        return "has no size that fresh studies confirmed, and may not improve steadily with size"

    def _ceiling(self, size: SampleSize) -> str:
        targets = self.summary.targets
        values = (
            f"its {self.noun(targets[each.target - 1])} is "
            f"{apart(each.value, targets[each.target - 1])}"
            for each in size.ceiling
        )
        return f"even with {size.ceiling[0].n:,} patients, {wording.listed(values)}"

    def with_other_signals(self, size: SampleSize, name: str = "it") -> str:
        """Such as "If the true effects are 15% weaker (...), it needs about 1,500 patients"."""
        parts: list[str] = []
        first = "If the true effects"
        if self.summary.is_of_power and max(self.implied("predictors"), default=1) > 1:
            first += " of all the covariates"
        for signal in size.other_signals:
            opening, subject = ("if they", "it") if parts else (first, name)
            change = change_in_effects(signal.factor)
            need = _rough_need(signal, size["n"])
            parts.append(f"{opening} are {change}{self._truth_with(signal)}, {subject} {need}")
        return f"{'; '.join(parts)}."

    def _truth_with(self, signal: OtherSignal) -> str:
        """Such as " (a true C-index of 0.69)", if the source knows it."""
        ratios = [f"{each:.3g} for {name}" for name, each in signal.ratios.items() if each]
        if ratios:
            return f" (a true {self.summary.ratio} of {wording.listed(ratios)})"
        value = signal.get(f"true_{self.summary.primary_measure}")
        if value is None or self.summary.is_of_power:
            return ""
        if self.facts.words.counted is None:  # a true RMSE ignores the signal
            return ""
        return f" (a true {self.summary.primary_label} of {value:.2f})"

    def achieved(self, given: Performance) -> str:
        pairs = zip(self.summary.targets, given.means, strict=True)
        if lacking := [self.noun(target) for target, mean in pairs if mean is None]:
            return f"it gives no {wording.listed(lacking, 'or')}, for the reason under Fits"
        if self.is_of_validation:
            return self.widths(given)
        parts = (f"its {name} is {text(given)}" for name, text in achievements(self.plan).items())
        return wording.listed(parts)

    def widths(self, found: Performance) -> str:
        """The mean widths of a validation's intervals, in words."""
        pairs = zip(self.summary.targets, found.means, strict=True)
        means = (f"{apart(mean, target)} for the {self.noun(target)}" for target, mean in pairs)
        text = f"the mean width is {wording.listed(means)}"
        if self.summary.assurance == "mean":
            return text
        return f"{wording.percent(found.assurance or 0)} of studies meet it, and {text}"

    def at_given_size(self, model: str, size: SampleSize) -> str:
        given = size.given
        assert given
        verdict = _VERDICTS[verdicts.verdict_at(given)]
        patients = patients_and_events(given)
        return f"{self.subject(model, size)} with {patients} {verdict}: {self.achieved(given)}."

    def opening(self) -> Opening:
        dims = {name for target in self.summary.targets for name in target}
        noisy = [model for model, size in self.plan.models.items() if size.noisy_test_data]
        cautions = [_NOISY.format(self.names.listed(noisy))] if noisy else []
        cautions += self.facts.caveats_about(dims)
        return Opening(self._lead(), self._findings(), cautions)

    def _lead(self) -> str:
        parts = []
        if not self.summary.is_of_power:
            predictors = self.implied("predictors")
            noun = wording.plural(max(predictors), "predictor")
            parts.append(f"{wording.span(predictors, 0)} {noun}")
        if (values := self.true_performances()) and parts:
            parts.append(f"a true {self.summary.primary_label} of {wording.span(values, 2)}")
        if shares := self.implied("event_share"):
            parts.append(f"an {self.counted} in {percent_span(shares)} of patients")
        opening = f"For {wording.listed(parts)}, we" if parts else "We"
        return f"{opening} aimed for {self.aim()}."

    def _findings(self) -> list[str]:
        """The models that need the fewest patients come first, and are the last to be cut."""
        searched = {model: size for model, size in self.plan.models.items() if size.status}
        order = verdicts.by_need(searched)
        needs = [self._range_of_needs(model, searched[model]) for model in order]
        others = [*self._choice(), *self._sensitivity(order[:1]), *self._effects()]
        room = max(MOST_FINDINGS - len(others), 2)
        return [*needs[:room], *others][:MOST_FINDINGS]

    def _range_of_needs(self, model: str, size: SampleSize) -> str:
        """What a model needs in its hardest case, and in the easiest if that is clearly less."""
        hardest = self.verdict(model, size)
        if not (cell := verdicts.clearly_easier_case(self.summary, model)):
            return hardest
        return f"{hardest[:-1]}; with {case(cell, self.names)}, it {briefly(cell.models[model])}."

    def _sensitivity(self, models: list[str]) -> Iterator[str]:
        for model in models:
            size = self.plan.models[model]
            name = self.model(model)
            if size.other_signals:
                yield self.with_other_signals(size, name)
            if limits := size.signal_limits:
                ends = [f"{briefly(each)} at its {end}" for end, each in limits.items()]
                yield (
                    f"The pilot leaves the signal uncertain: {name} {ends[0]} 95% limit"
                    f"{''.join(f', and {each}' for each in ends[1:])}."
                )
            if size.selected_terms:
                yield (
                    "In a sensitivity analysis that takes the curves and interactions selected in "
                    f"the pilot for real, {name} {briefly(size.selected_terms)}."
                )

    def _choice(self) -> Iterator[str]:
        """At the given size, for each set of assumptions."""
        for model, size in self.plan.models.items():
            if self.is_of_validation and size.given:
                yield self.at_given_size(model, size)
        for cell in self.summary.cells:
            if cell.choice is None or (given := cell.models[cell.choice].given) is None:
                continue
            start = f"With {given.n:,} patients"
            if len(self.summary.cells) > 1:
                start += f" and {case(cell, self.names)}"
            name = self.names.phrase(cell.choice)
            found = verdicts.verdict_at(given)
            verdict = f"{name} {_VERDICTS[found]}"
            if len(cell.models) > 1 and found in _AMONG_MODELS:
                verdict = _AMONG_MODELS[found].format(name)
            label, mean = self.summary.primary_label, given.get(self.summary.primary_measure)
            verdict += "" if mean is None else f" (mean {label} {wording.number(mean)})"
            yield f"{start}, {verdict}: {self.achieved(given)}."

    def _effects(self) -> Iterator[str]:
        if self.summary.is_of_power and (effects := self.facts.in_numbers.get("effects")):
            yield f"{wording.capitalised(effects)}."
            return
        for clause in self.true_effects(self.summary.cells):
            yield f"{wording.capitalised(clause)}."
        is_two_sided = any(is_power(x) and x.sides == 2 for x in self.summary.targets)
        if is_two_sided and any(
            "not one constant" in x for x in self.true_effects(self.summary.cells)
        ):
            yield "A significant result counts in either direction."

    def true_effects(self, cells: list[CellSummary]) -> Iterator[str]:
        """A clause on each estimand, with every value that it has in these cells."""
        for name in cells[0].effects:
            own, estimand = [cell.effects[name] for cell in cells], self.facts.estimands.get(name)
            if estimand and not estimand.is_coefficient:
                if values := either(f"{x.value:.3g}" for x in own if x.value is not None):
                    yield f"{estimand.phrase} is {values}"
                continue
            if values := either(f"{x.ratio:.3g}" for x in own if x.ratio is not None):
                yield f"the true {self.summary.ratio} for {name} is {values}"
            if self.facts.has_true_predictions and any(x.ratio is None for x in own):
                otherwise = "otherwise " if values else ""
                yield f"{otherwise}the true effect of {name} {self.facts.unknown_effect}"


def either(values: Iterable[str]) -> str:
    distinct = dict.fromkeys(values)
    return wording.listed(distinct, "or") if distinct else ""


def _rough_need(signal: OtherSignal, stated: int) -> str:
    if signal.n:
        n, interval = verdicts.rough_size(signal, stated)
        need = f"needs about {f'{n:,}' if n else 'as many'} patients"
        return f"{need} ({interval[0]:,} to {interval[1]:,})" if interval else need
    if signal.status == "beyond_limit":
        return f"needs over {verdicts.roughly(signal.limit):,} patients, if any number is enough"
    return briefly(signal)


def briefly(size: SampleSize | OtherSignal) -> str:
    if size.n:
        return f"needs {size.n:,} patients"
    return "cannot reach the aim" if size.status == "unreachable" else "has no confirmed size"
