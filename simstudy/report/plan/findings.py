"""A plan's aim and answers, in words."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.wording import NONE, listed, mid_sentence, number, percent, span
from simstudy.planning.result import PlanResult

Answer = dict[str, Any]
Target = dict[str, Any]


def is_power(target: Target) -> bool:
    return target["measure"] == "power"


def target_name(target: Target) -> str:
    at = f" at time {target['horizon']:g}" if "horizon" in target else ""
    of = f" for {target['effect']}" if "effect" in target else ""
    return mid_sentence(target["label"]) + at + of


def _ends(target: Target) -> list[float]:
    return [target[key] for key in ("at_least", "at_most") if key in target]


def _requirement(target: Target) -> str:
    ends = [f"{each:g}" for each in _ends(target)]
    if is_power(target):
        share, alpha = percent(target["at_least"]), target["alpha"]
        bound = f"at least {share} at a two-sided level of {alpha:g}"
    elif len(ends) == 2:
        bound = f"between {listed(ends)}"
    else:
        bound = f"{'at least' if 'at_least' in target else 'at most'} {ends[0]}"
    return f"the {target_name(target)} is {bound}"


def aim(plan: PlanResult) -> str:
    targets, assurance = plan.summary["targets"], plan.summary["assurance"]
    together = [_requirement(each) for each in targets if not is_power(each)]
    how = "on average" if assurance == "mean" else f"in {percent(assurance)} of studies"
    parts = [f"{how}, {listed(together)}"] if together else []
    return "; and ".join(parts + [_requirement(each) for each in targets if is_power(each)])


def achievements(plan: PlanResult, means: bool = False) -> dict[str, Callable[[Answer], str]]:
    """Each quantity on which the aim is judged, by its name; with `means`, every target's too."""
    targets, on_average = plan.summary["targets"], plan.summary["assurance"] == "mean"
    found: dict[str, Callable[[Answer], str]] = {}
    if not on_average and not all(map(is_power, targets)):
        found["assurance"] = _assurance
    for position, target in enumerate(targets):
        if is_power(target):
            found[target_name(target)] = partial(_power, position)
        elif on_average or means:
            found[f"mean {target_name(target)}"] = partial(_mean, position, target)
    return found


def _share(value: float, ends: list[float]) -> str:
    return f"{value:.2f} ({span(np.array(ends), 2)})"


def _assurance(facts: Answer) -> str:
    return _share(facts["assurance"], facts["assurance_interval"])


def _power(position: int, facts: Answer) -> str:
    return _share(facts["means"][position], facts["power_intervals"][position])


def _mean(position: int, target: Target, facts: Answer) -> str:
    return _apart(facts["means"][position], target)


def _apart(value: float | None, target: Target) -> str:
    """With enough decimals to tell the value from the target's bounds."""
    gap = min(abs((value or 0) - end) for end in _ends(target))
    return number(value, int(np.clip(np.ceil(-np.log10(gap or 1)), 3, 6)))


def case(cell: str) -> str:
    text = cell.replace("pilot.signal=estimate", "the pilot's signal as estimated")
    selected = "the terms selected in the pilot (a sensitivity analysis)"
    text = text.replace("pilot.terms=selected", selected)
    return re.sub(r"pilot\.signal=(\w+)", r"the pilot's signal at its \1 95% limit", text)


def findings(plan: PlanResult, cell: dict[str, Any]) -> Iterator[str]:
    where = f"With {case(cell['cell'])}, " if len(plan.summary["cells"]) > 1 else ""
    for name, answer in cell["models"].items():
        if "status" in answer:
            yield where + verdict(plan, name, answer)
    if name := cell["choice"] or "":
        given = cell["models"][name]["given"]
        start = f"{where}and" if where else "With"
        advice = "choose" if given["reaches_aim"] else "no model reaches the aim. The nearest is"
        if given["too_close_to_call"]:
            advice = "whether the aim is met is within simulation error. The best choice is"
        yield (
            f"{start} {given['n']:,} patients, {advice} {name}, whose mean "
            f"{plan.summary['c_index']} is {number(given['c_index'])}: {_achieved(plan, given)}"
        )
    for name, effect in cell["effects"].items():
        start = f"{where}the true" if where else "The true"
        if effect["ratio"] is None:
            yield (
                f"{start} effect of {name} is not one constant, and a significant result counts "
                "in either direction."
            )
        else:
            yield f"{start} {plan.summary['ratio']} for {name} is {effect['ratio']:.3g}."


def performance(plan: PlanResult, given: Answer) -> str:
    if given["too_close_to_call"]:
        return f"{_achieved(plan, given)} That is within simulation error of the aim."
    return _achieved(plan, given) + " That falls short of the aim." * (not given["reaches_aim"])


def _achieved(plan: PlanResult, given: Answer) -> str:
    pairs = zip(plan.summary["targets"], given["means"], strict=True)
    if lacking := [target_name(target) for target, mean in pairs if mean is None]:
        return f"it gives no {listed(lacking, 'or')}. The table of failures says why."
    parts = [f"its {name} is {text(given)}" for name, text in achievements(plan).items()]
    return f"{listed(parts)}."


def verdict(plan: PlanResult, name: str, answer: Answer) -> str:
    match answer["status"]:
        case "ok":
            caution = " That may be too many, as even the largest test data were noisy."
            return (
                f"{name} needs {answer['n']:,} patients, with about {answer['events']:,} events "
                f"(simulation interval {size_interval(answer)})."
            ) + caution * answer["noisy_test_data"]
        case "unreachable":
            ceilings = []
            for each in answer["ceiling"]:
                target = plan.summary["targets"][each["target"] - 1]
                ceilings.append(f"its {target_name(target)} is {_apart(each['value'], target)}")
            return (
                f"{name} cannot reach the aim at any size: fitted to "
                f"{answer['ceiling'][0]['n']:,} patients, {listed(ceilings)}."
            )
        case "beyond_limit":
            limit = f"{answer['limit']:,} patients"
            return f"{name} does not reach the aim within the search limit of {limit}."
        case "undefined":
            return f"{name} gives no value for a target. The table of failures says why."
    return (
        f"{name} has no size that fresh replicates confirmed. Its performance may not rise "
        "steadily with size."
    )


def size_interval(answer: Answer) -> str:
    if not answer["interval"]:
        return NONE
    lower, upper = (end and f"{end:,}" for end in answer["interval"])
    return f"{lower or 'under 10'} to {upper or 'over the limit'}"
