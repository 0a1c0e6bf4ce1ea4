"""Survival models, as scikit-learn estimators.

`X` is an array or a DataFrame, whose text and categorical columns are factors. `y` is
scikit-survival's structured array. Every model has `predict`, for a risk where higher is worse,
and `predict_survival(X, times)`.
"""

from simstudy.models.cox import Cox
from simstudy.models.forest import RandomSurvivalForest
from simstudy.models.null import KaplanMeier
from simstudy.models.penalised import PenalisedCox

__all__ = ["Cox", "KaplanMeier", "PenalisedCox", "RandomSurvivalForest"]
