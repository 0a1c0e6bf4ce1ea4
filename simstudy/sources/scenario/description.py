"""A scenario in words, in the order in which a patient is simulated. Each part words itself."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, ClassVar

from simstudy.core import wording
from simstudy.sources.description import Design, percent_span, settings
from simstudy.sources.facts import SourceFacts
from simstudy.sources.scenario.missing import describe_missing
from simstudy.sources.scenario.population import describe_covariates
from simstudy.sources.scenario.signal import RiskSpec
from simstudy.sources.scenario.transport import describe_transport, with_differences
from simstudy.sources.simulator import describe_landmark

EXPECTED_SCORING = (
    "Test patients were quasi-random, and each was scored against their true chances in place of "
    "a drawn outcome. So an interval or a test within one replicate reflects only which patients "
    "were drawn."
)


class DescribedSpec(RiskSpec):
    """The wording of a scenario. It needs no instance, but only the stored fields."""

    # By the variable that holds the true share of some patients: what became of them.
    fates: ClassVar[dict[str, str]] = {}

    @classmethod
    def describe_outcome(cls, design: Design) -> Iterator[str]:
        """Sentences on how the outcome followed from the risk score."""
        return iter(())

    @classmethod
    def describe_targets(cls, design: Design, fields: dict[str, Any]) -> dict[str, str]:
        """A clause for each share that the outcome's `fields` state, by the field's path."""
        return {}

    @classmethod
    def describe_training_size(cls, design: Design) -> str:
        return f"{design.take('n_train') or 'the listed number of'} patients"

    @classmethod
    def describe(cls, design: Design) -> SourceFacts:
        """The design's facts, with its description."""
        for name in ("outcome", "time_unit"):
            design.fields.pop(name, None)
        how = ", drawn quasi-randomly" if design.take("test_sampling") == "quasi" else ""
        sizes = design.sizes(cls.describe_training_size(design), how)
        sentences = list(cls._sentences(design))
        return design.facts.model_copy(
            update={"description": sentences, "sample_sizes": "" if design.is_brief else sizes}
        )

    @classmethod
    def _sentences(cls, design: Design) -> Iterator[str]:
        """Each part takes the fields that it describes. Any that are left get a plain sentence."""
        differences = design.fields.pop("test", None)
        in_test = with_differences(deepcopy(design.fields), differences)
        if design.has_exceptions:
            yield "Except where a scenario changed it, the design was as follows."
        sentences = [
            *describe_covariates(design),
            *cls.describe_risk(design),
            *cls.describe_outcome(design),
        ]
        yield from sentences
        if isinstance(parameters := design.fields.get("parameters"), dict):
            del design.fields["parameters"]
            words = re.findall(r"\w+", " ".join([*sentences, settings(design.fields)]))
            values = [
                f"{name} was {settings(value)}"
                for name, value in parameters.items()
                if name in words or not design.facts.in_numbers
            ]
            if values:
                yield f"In the formulas, {wording.listed(values)}."
        yield from describe_missing(design)
        yield from describe_landmark(design)
        for name, value in design.fields.items():
            if value:
                yield f"The field {name} was {settings(value)}."
        yield from cls._consequences(design, "As a result", test=False)
        if differences:
            targets = cls.describe_targets(design, in_test) if isinstance(in_test, dict) else {}
            yield from describe_transport(cls, differences, targets)
            yield from cls._consequences(design, "There", test=True)

    @classmethod
    def _consequences(cls, design: Design, opening: str, test: bool) -> Iterator[str]:
        """The sentence on what is true of the training or the test population."""
        parts = []
        name = f"true_{design.facts.words.primary_measure}"
        if (values := design.true_values(name, test=True)) is not None:
            label = wording.mid_sentence(values.attrs["long_name"])
            parts.append(f"the {label} was {design.solved(name, test)}")
        for name, fate in cls.fates.items():
            if (shares := design.true_values(name, test)) is not None:
                parts.append(f"{percent_span(shares)} of patients {fate}")
        if parts:
            yield f"{opening}, {wording.listed(parts)}."
