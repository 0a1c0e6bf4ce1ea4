"""Models, as scikit-learn estimators.

`X` is an array or a DataFrame, whose text and categorical columns are factors. For survival, `y` is
scikit-survival's structured array, `predict` gives a risk where higher is worse, and every model
has `predict_survival(X, times)`. The classifiers take a `y` of 0 and 1. Under competing risks, `y`
is from `simstudy.competing_outcome`, and every model has `predict_cumulative_incidence(X, times)`.
"""

from simstudy.models.competing.by_cause import ByCause, CompetingAsCensored
from simstudy.models.competing.fine_gray import FineGray
from simstudy.models.competing.forest import CompetingRisksForest
from simstudy.models.competing.null import AalenJohansen
from simstudy.models.linear.cox import Cox
from simstudy.models.linear.guided import GuidedCox
from simstudy.models.linear.logistic import Logistic
from simstudy.models.linear.parametric import (
    LogLogisticRegression,
    LogNormalRegression,
    WeibullRegression,
)
from simstudy.models.linear.penalised import PenalisedCox
from simstudy.models.neural.binary import ClassificationNetwork
from simstudy.models.neural.survival import SurvivalNetwork
from simstudy.models.null import KaplanMeier
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.models.svm import SupportVectorMachine
from simstudy.models.trees.boosting import BoostedCox, BoostedLogistic
from simstudy.models.trees.forest import ClassificationForest, RandomSurvivalForest
from simstudy.models.trees.single import ClassificationTree
from simstudy.models.trees.survival import InstabilityTree, SurvivalTree

__all__ = [
    "AalenJohansen",
    "BoostedCox",
    "BoostedLogistic",
    "ByCause",
    "ClassificationForest",
    "ClassificationNetwork",
    "ClassificationTree",
    "CompetingAsCensored",
    "CompetingRisksForest",
    "Cox",
    "FineGray",
    "GuidedCox",
    "InstabilityTree",
    "KaplanMeier",
    "LogLogisticRegression",
    "LogNormalRegression",
    "Logistic",
    "ModelPipeline",
    "PenalisedCox",
    "RandomSurvivalForest",
    "SupportVectorMachine",
    "SurvivalNetwork",
    "SurvivalTree",
    "WeibullRegression",
]
