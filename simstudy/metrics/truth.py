"""What a record keeps to be set beside the truth: estimated effects, and a panel's predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.metrics.assessment import Assessment, Unavailable, probability_in
from simstudy.metrics.blocks import BlockAssessment
from simstudy.metrics.estimands import Inference
from simstudy.metrics.measure import AT_HORIZON, AXES, Axis, Measure, measure
from simstudy.metrics.variable import Variable
from simstudy.outcomes.events import EventResponse
from simstudy.outcomes.replicate import PANEL_SIZE

AXES["effect"] = Axis(lambda settings: list(settings.estimands), "effects")
AXES["patient"] = Axis(lambda settings: range(1, PANEL_SIZE + 1))


@measure(
    Variable(
        "panel_predicted",
        "Predicted {prediction} of a fixed panel",
        (*AT_HORIZON, "patient"),
        phrase="the instability of individual predictions",
    ),
    name="instability",
    outcome=EventResponse,
    needs_truth=True,
)
def _instability(test: Assessment) -> NDArray:
    panel = test.truth.panel()
    seen = panel if test.is_oracle else panel[test.replicate.train.X.columns]
    return probability_in(test.predict(seen, test.horizons)).T


def _effects_in_block(test: BlockAssessment) -> NDArray:
    found = test.fits.inferences(test.settings.estimands, test.settings.sides)
    values = np.empty((len(test.data.train), len(Inference._fields), len(found)))
    for place, inference in enumerate(found):
        for field, value in enumerate(inference):
            values[:, field, place] = value
    return values.reshape(len(values), -1)


@measure(
    Variable("estimate", "Estimate", ("effect",), topic="effects"),
    Variable("std_error", "Standard error of the estimate", ("effect",), topic="effects"),
    Variable("p_value", "P-value", ("effect",), topic="effects"),
    Variable("effect_lower", "Lower 95% limit of the estimate", ("effect",), topic="effects"),
    Variable("effect_upper", "Upper 95% limit of the estimate", ("effect",), topic="effects"),
    name="effects",
    uses="estimates",
    setting="effects",
    in_block=_effects_in_block,
)
def _effects(test: Assessment) -> tuple[Any, ...]:
    estimands, sides = test.settings.estimands, test.settings.sides
    if hasattr(test.model, "inferences"):
        found = test.model.inferences(estimands, sides)
    else:
        effects = {
            name: None if test.is_oracle else each.estimated_by(test.model, test.replicate.train)
            for name, each in estimands.items()
        }
        found = {name: estimands[name].inference(x, sides) for name, x in effects.items() if x}
    if not found:
        raise Unavailable("the model estimates no effect")
    return tuple(zip(*(found.get(name, Inference()) for name in estimands), strict=True))


def _own_truths(test: Assessment) -> list[float]:
    true_estimand, estimands = test.replicate.true_estimand, test.settings.estimands.values()
    assert true_estimand
    return test.replicate.cache("true effects", lambda: list(map(true_estimand, estimands)))


# For a source whose every replicate has parameters of its own.
REPLICATES_TRUTH = Measure(
    _own_truths, (Variable("true_effect", "True value", ("effect",)),), uses="estimates"
)
