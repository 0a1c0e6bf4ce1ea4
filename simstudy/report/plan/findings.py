"""A plan's aim and its sizes, in words."""

from collections.abc import Iterator
from math import inf
from typing import Any

from simstudy.analysis.facts import facts_in
from simstudy.core import wording
from simstudy.planning.result import PlanResult
from simstudy.planning.summary import OtherSignal, Performance, SampleSize, TargetSummary
from simstudy.report.document import MOST_FINDINGS, Opening
from simstudy.study.plan import VALIDATION
from simstudy.tables.assumptions import change_in_effects, roughly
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

_ALIKE = 0.9  # sizes in this ratio are not worth telling apart
_WIDE = 1.15  # an interval whose ends differ by more is worth stating beside a rough size
_NOISY = "The size for {} may be too large, as even the largest test data were noisy."


class _InProse(Names):
    def duration(self, value: Any, bare: bool = False) -> str:
        """Such as "two years"."""
        text = super().duration(value, bare)
        amount, _, unit = text.partition(" ")
        is_whole = amount.isdecimal() and amount != "0"
        is_english = self.time_unit and self.time_unit.isascii()
        return f"{wording.in_words(int(amount))} {unit}" if is_whole and is_english else text


class PlanWords:
    def __init__(self, plan: PlanResult) -> None:
        self.plan = plan
        self.summary = plan.summary
        self.names = _InProse.stated_in(plan.attrs)

    def noun(self, target: TargetSummary) -> str:
        return wording.mid_sentence(target_label(target, self.names))

    @property
    def is_of_validation(self) -> bool:
        return self.summary.size_of == VALIDATION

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
            bound = f"at least {share} at a two-sided level of {target.alpha:g}"
        elif target.measure == "c_index_gap" and target.at_least is None:
            return f"the {self.summary.c_index} is within {ends[0]} of the true model's"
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
                events = f"{size.events:,} events; 95% simulation interval {size_interval(size)}"
                return f"needs {size.n:,} patients ({events})"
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
        for signal in size.other_signals:
            value = f"a true {self.summary.c_index} of {signal.true_c_index:.2f}"
            if any(signal.ratios.values()):
                ratios = (f"{each:.3g} for {name}" for name, each in signal.ratios.items() if each)
                value = f"a true {self.summary.ratio} of {wording.listed(ratios)}"
            opening, subject = ("if they", "it") if parts else ("If the true effects", name)
            change = change_in_effects(signal.factor)
            need = _rough_need(signal, size["n"])
            parts.append(f"{opening} are {change} ({value}), {subject} {need}")
        return f"{'; '.join(parts)}."

    def achieved(self, given: Performance) -> str:
        pairs = zip(self.summary.targets, given.means, strict=True)
        if lacking := [self.noun(target) for target, mean in pairs if mean is None]:
            return f"it gives no {wording.listed(lacking, 'or')}, for the reason under Fits"
        if self.is_of_validation:
            return self.widths(given)
        parts = (f"its {name} is {text(given)}" for name, text in achievements(self.plan).items())
        return wording.listed(parts)

    def widths(self, found: Performance) -> str:
        """Of a validation's intervals."""
        pairs = zip(self.summary.targets, found.means, strict=True)
        means = (f"{apart(mean, target)} for the {self.noun(target)}" for target, mean in pairs)
        text = f"the mean width is {wording.listed(means)}"
        if self.summary.assurance == "mean":
            return text
        return f"{wording.percent(found.assurance or 0)} of studies meet it, and {text}"

    def at_given_size(self, model: str, size: SampleSize) -> str:
        given = size.given
        assert given
        if None in given.means:
            verdict = "cannot be judged"
        elif given.too_close_to_call:
            verdict = "is within simulation error of the aim"
        else:
            verdict = "reaches the aim" if given.reaches_aim else "falls short of the aim"
        patients = f"{given.n:,} patients ({given.events:,} events)"
        return f"{self.subject(model, size)} with {patients} {verdict}: {self.achieved(given)}."

    def opening(self) -> Opening:
        dims = {name for target in self.summary.targets for name in target}
        noisy = [model for model, size in self.plan.models.items() if size.noisy_test_data]
        cautions = [_NOISY.format(self.names.listed(noisy))] if noisy else []
        cautions += facts_in(self.plan.attrs).caveats_about(dims)
        return Opening(self._lead(), self._findings(), cautions)

    def _lead(self) -> str:
        implied = [cell.implied for cell in self.summary.cells if not cell.sensitivity]
        implied = implied or [cell.implied for cell in self.summary.cells]
        predictors, concordance, share = (
            [each[name] for each in implied] for name in ("predictors", "oracle_c", "event_share")
        )
        events = wording.span([100 * each for each in share], 0).replace(" to ", "% to ")
        noun = wording.plural(max(predictors), "predictor")
        event = facts_in(self.plan.attrs).words.counted
        return (
            f"For {wording.span(predictors, 0)} {noun}, a true {self.summary.c_index} of "
            f"{wording.span(concordance, 2)} and an {event} in {events}% of patients, we aimed "
            f"for {self.aim()}."
        )

    def _findings(self) -> list[str]:
        """The models that need the fewest patients come first, and are the last to be cut."""
        searched = {model: size for model, size in self.plan.models.items() if size.status}
        order = sorted(searched, key=lambda model: searched[model].n or inf)
        needs = [self._range_of_needs(model, searched[model]) for model in order]
        others = [*self._choice(), *self._sensitivity(order[:1]), *self._effects()]
        room = max(MOST_FINDINGS - len(others), 2)
        return [*needs[:room], *others][:MOST_FINDINGS]

    def _range_of_needs(self, model: str, size: SampleSize) -> str:
        """In its most demanding case, and in the least if that is clearly easier."""
        cells = (cell for cell in self.summary.cells if not cell.sensitivity)
        easiest = min(cells, key=lambda cell: cell.models[model].n or inf, default=None)
        least = easiest.models[model].n if easiest else None
        hardest = self.verdict(model, size)
        if not easiest or not least or least > _ALIKE * (size.n or inf):
            return hardest
        return f"{hardest[:-1]}; with {case(easiest, self.names)}, it needs {least:,} patients."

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
            has_rivals = len(cell.models) > 1
            if given.too_close_to_call:
                verdict = f"{name} is within simulation error of the aim"
            elif given.reaches_aim:
                verdict = f"choose {name}" if has_rivals else f"{name} reaches the aim"
            elif None in given.means:
                verdict = f"{name} cannot be judged"
            elif has_rivals:
                verdict = f"no model reaches the aim, and the nearest is {name}"
            else:
                verdict = f"{name} falls short of the aim"
            concordance = f"mean {self.summary.c_index} {wording.number(given.c_index)}"
            yield f"{start}, {verdict} ({concordance}): {self.achieved(given)}."

    def _effects(self) -> Iterator[str]:
        for name in self.summary.cells[0].effects:
            ratios = [cell.effects[name].ratio for cell in self.summary.cells]
            if None in ratios:
                yield (
                    f"The true effect of {name} is not one constant, and a significant result "
                    "counts in either direction."
                )
            else:
                values = wording.listed(dict.fromkeys(f"{each:.3g}" for each in ratios), "or")
                yield f"The true {self.summary.ratio} for {name} is {values}."


def _rough_need(signal: OtherSignal, stated: int) -> str:
    if signal.n:
        rounded = roughly(signal.n)
        stays_on_its_side = (rounded - stated) * (signal.n - stated) > 0
        need = f"needs about {f'{rounded:,}' if stays_on_its_side else 'as many'} patients"
        lower, upper = signal.interval or (None, None)
        if lower and upper and upper > _WIDE * lower:
            need += f" ({roughly(lower):,} to {roughly(upper):,})"
        return need
    if signal.status == "beyond_limit":
        return f"needs over {roughly(signal.limit):,} patients, if any number is enough"
    return briefly(signal)


def briefly(size: SampleSize | OtherSignal) -> str:
    if size.n:
        return f"needs {size.n:,} patients"
    return "cannot reach the aim" if size.status == "unreachable" else "has no confirmed size"
