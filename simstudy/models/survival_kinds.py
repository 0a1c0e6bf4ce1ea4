"""The kinds of survival model that a study can name."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import Field

from simstudy.core.errors import refuse
from simstudy.core.spec import Positive, Registry, Share, Whole
from simstudy.data.design import count_terms
from simstudy.data.sample import Schema
from simstudy.models.cox import Cox
from simstudy.models.foreign import CustomSpec, ForeignSpec
from simstudy.models.forest import RandomSurvivalForest
from simstudy.models.null import KaplanMeier
from simstudy.models.oracle import OracleSpec
from simstudy.models.penalised import PenalisedCox
from simstudy.models.spec import ModelSpec

MODELS: Registry[ModelSpec] = Registry("model")


class RegressionSpec(ModelSpec):
    spline_df: Annotated[Whole, Field(ge=1, le=20)] | None = None
    interactions: bool = False

    def check(self, schema: Schema) -> None:
        super().check(schema)
        self.parameters(schema)

    def parameters(self, schema: Schema, binary: Collection[str] = ()) -> int:
        return count_terms(self.levels(schema, binary), self.spline_df, self.interactions)


@MODELS.register
class CoxSpec(RegressionSpec):
    kind: Literal["cox"] = "cox"
    ties: Literal["efron", "breslow"] = "efron"

    def estimator(self, seed: int) -> Cox:
        return Cox(**self.settings())


@MODELS.register
class ForestSpec(ModelSpec):
    kind: Literal["forest"] = "forest"
    n_estimators: Annotated[Whole, Field(ge=1, le=100_000)] = 300
    min_samples_split: Annotated[Whole, Field(ge=2, le=10**7)] = 30
    min_samples_leaf: Annotated[Whole, Field(ge=1, le=10**7)] = 1
    max_features: Annotated[Whole, Field(ge=1)] | None = None
    n_cuts: Annotated[Whole, Field(ge=1, le=1_000)] = 10

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if (self.max_features or 0) > (count := len(self.sees(schema))):
            raise refuse("max_features", f"should be at most {count}, the number of covariates")

    def estimator(self, seed: int) -> RandomSurvivalForest:
        return RandomSurvivalForest(**self.settings(), random_state=seed)


MODELS.register(OracleSpec)


@MODELS.register
class KaplanMeierSpec(ModelSpec):
    kind: Literal["kaplan_meier"] = "kaplan_meier"

    def estimator(self, seed: int) -> KaplanMeier:
        return KaplanMeier()

    def parameters(self, schema: Schema, binary: Collection[str] = ()) -> int:
        return 0


class PenalisedSpec(RegressionSpec):
    penalty: Positive | None = None
    folds: Annotated[Whole, Field(ge=2, le=100)] = 10

    def estimator(self, seed: int) -> PenalisedCox:
        return PenalisedCox(**self.settings(), folds=self.folds, random_state=seed)


@MODELS.register
class RidgeSpec(PenalisedSpec):
    kind: Literal["ridge"] = "ridge"
    l1_ratio: Literal[0] = 0


@MODELS.register
class LassoSpec(PenalisedSpec):
    kind: Literal["lasso"] = "lasso"
    l1_ratio: Literal[1] = 1


@MODELS.register
class ElasticNetSpec(PenalisedSpec):
    kind: Literal["elastic_net"] = "elastic_net"
    l1_ratio: Share = 0.5


@MODELS.register
class BoostingSpec(ForeignSpec):
    kind: Literal["boosting"] = "boosting"
    libraries = ("scikit-survival",)

    def template(self) -> Any:
        from sksurv.ensemble import GradientBoostingSurvivalAnalysis

        return GradientBoostingSurvivalAnalysis


class ParametricSpec(ForeignSpec):
    """An accelerated failure time model from lifelines."""

    libraries = ("lifelines",)

    def template(self) -> Any:
        import lifelines

        fitters = {
            "weibull": lifelines.WeibullAFTFitter,
            "lognormal": lifelines.LogNormalAFTFitter,
            "loglogistic": lifelines.LogLogisticAFTFitter,
        }
        return fitters[self.kind]

    def parameters(self, schema: Schema, binary: Collection[str] = ()) -> int:
        return count_terms(self.levels(schema, binary))


@MODELS.register
class WeibullSpec(ParametricSpec):
    kind: Literal["weibull"] = "weibull"


@MODELS.register
class LogNormalSpec(ParametricSpec):
    kind: Literal["lognormal"] = "lognormal"


@MODELS.register
class LogLogisticSpec(ParametricSpec):
    kind: Literal["loglogistic"] = "loglogistic"


MODELS.register(CustomSpec)
