"""What the tests of an exploration show. Each kind of verdict is false in at most 5% of tables."""

from typing import NamedTuple

import pandas as pd

from simstudy.analysis.significance import ALPHA
from simstudy.exploration.result import Exploration, first_split
from simstudy.models.linear.guided import Term


class Verdicts(NamedTuple):
    """Everything that a report may name."""

    related: list[str]  # covariates that are related to the outcome, by falling importance
    ratios: pd.DataFrame  # the rows of the regression that are clear, the clearest first
    added: list[Term]  # curves and products
    not_proportional: list[str]
    first_split: str | None  # its covariate, if that is related to the outcome

    @classmethod
    def of(cls, found: Exploration) -> "Verdicts":
        clear = found.associations.index[found.associations < ALPHA]
        related = list(found.importance.reindex(clear).sort_values(ascending=False).index)
        ratios = found.regression[found.regression["adjusted_p"] < ALPHA]
        not_proportional = []
        if found.proportionality is not None:
            tests = found.proportionality.iloc[:-1]  # the last is of all together
            not_proportional = list(tests["covariate"][tests["adjusted_p"] < ALPHA])
        return cls(
            related,
            ratios.sort_values("p_value"),
            [each.covariates for each in found.suggestions or ()],
            not_proportional,
            first_split(found.tree) if found.first_split_p < ALPHA else None,
        )
