"""What a report needs to know of a study's models. It imports none of them."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from simstudy.core.wording import capitalised


class ModelLabel(NamedTuple):
    title: str  # in a legend or a table: "Random survival forest"
    phrase: str  # within a sentence: "the random survival forest"
    opening: str  # at the start of a sentence: "The random survival forest"

    @classmethod
    def verbatim(cls, text: str) -> "ModelLabel":
        return cls(text, text, text)

    @classmethod
    def from_phrase(cls, phrase: str) -> "ModelLabel":
        return cls(capitalised(phrase.removeprefix("the ")), phrase, capitalised(phrase))

    def qualified(self, name: str) -> "ModelLabel":
        return ModelLabel(*(f"{each} ({name})" for each in self))


class FittedEquation(BaseModel, frozen=True):
    """What may be published of a regression that was fitted to a whole table."""

    coefficients: dict[str, float]  # by term
    baseline: dict[float, float] = {}  # S0, by horizon
    text: str = ""  # the whole equation, if it has one and none of it is withheld
    curved: list[str] = []  # covariates whose splines are withheld, as knots are patients' values
    rare: list[str] = []  # covariates with a term that is withheld, as it describes a few patients


class ModelFacts(BaseModel, frozen=True):
    """One model's description, which is stored with the results."""

    kind: str
    noun: str  # what kind of model it is, within a sentence: "the random forest"
    label: ModelLabel
    predicts: bool = True  # false for a method that only estimates or tests
    is_oracle: bool = False  # the truth, which is not fitted
    is_null: bool = False  # it ignores the covariates
    is_published: bool = False  # an equation, which training rows do not change
    is_custom: bool = False  # a user's or another library's, of which little is known
    memorises: bool = False  # it can reproduce its training rows' outcomes
    is_subdistribution: bool = False  # its effects are not of the cause-specific hazard
    auto_tuned: list[str] = []  # the settings that its default grid chooses
    tunes_out_of_bag: bool = False  # where the rows allow that
    equation: FittedEquation | None = None  # of a regression that was validated


class Described(Protocol):
    def facts(self, name: str) -> ModelFacts: ...


def facts_of_models(models: Mapping[str, Described]) -> dict[str, ModelFacts]:
    """The facts of a study's models, by name. No two get the same label."""
    facts = {name: model.facts(name) for name, model in models.items()}
    labels = told_apart({name: each.label for name, each in facts.items()})
    return {name: each.model_copy(update={"label": labels[name]}) for name, each in facts.items()}


def told_apart(labels: Mapping[str, ModelLabel]) -> dict[str, ModelLabel]:
    """The labels, with the model's name added to any that two models share."""
    uses = Counter(label.title for label in labels.values())
    return {
        name: label.qualified(name) if uses[label.title] > 1 else label
        for name, label in labels.items()
    }
