"""The kinds of survival model that a study can name."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator

from simstudy.core.errors import InputError, refuse
from simstudy.core.spec import Positive, Probability, Registry, Share, Whole
from simstudy.data.sample import Schema
from simstudy.models.linear.cox import Cox
from simstudy.models.linear.guided import GuidedCox
from simstudy.models.linear.penalised import PenalisedCox
from simstudy.models.null import KaplanMeier
from simstudy.models.trees.forest import RandomSurvivalForest
from simstudy.models.trees.survival import InstabilityTree, SurvivalTree
from simstudy.study.kinds import grids
from simstudy.study.kinds.library import CustomSpec, LibrarySpec
from simstudy.study.kinds.neural import SurvivalNetworkSpec
from simstudy.study.kinds.oracle import OracleSpec
from simstudy.study.kinds.parametric import LogLogisticSpec, LogNormalSpec, WeibullSpec
from simstudy.study.kinds.regression import RegressionSpec
from simstudy.study.kinds.spec import FoldCount, Grid, ModelSpec, Names, Pruning, Size, TreeCount

MODELS: Registry[ModelSpec] = Registry("model of survival")


LeafModel = Literal["kaplan_meier", "cox"]


def _cuts(value: Any) -> int | str:
    if value != "all" and not (type(value) is int and 1 <= value <= 1_000):
        raise InputError('should be a number from 1 to 1,000, or "all"')
    return value


@MODELS.register
class CoxSpec(RegressionSpec):
    kind: Literal["cox"] = "cox"
    ties: Literal["efron", "breslow"] = "efron"
    strata: Names | None = None

    def strata_columns(self) -> list[str]:
        return list(self.strata or ())

    def levels(self, schema: Schema, indicators: Collection[str]) -> dict[str, int]:
        levels = super().levels(schema, indicators)
        return {name: count for name, count in levels.items() if name not in self.strata_columns()}

    def estimator(self, seed: int) -> Cox:
        return Cox(**self.settings())


@MODELS.register
class ForestSpec(ModelSpec):
    kind: Literal["forest"] = "forest"
    n_estimators: TreeCount = 300
    min_samples_split: Annotated[Size, Field(ge=2)] = 30
    min_samples_leaf: Size = 1
    max_features: Annotated[Whole, Field(ge=1)] | None = None
    n_cuts: Annotated[int | str, PlainValidator(_cuts)] = 10
    bootstrap: bool = False

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if (self.max_features or 0) > (count := len(self.sees(schema))):
            raise refuse("max_features", f"should be at most {count}, the number of covariates")

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        return {
            "min_samples_split": grids.node_sizes(self.min_samples_split, rows),
            "max_features": grids.feature_counts(covariates),
        }

    def stand_in(self) -> Self:
        return self.replace(n_estimators=min(self.n_estimators, grids.SEARCH_TREES))

    def estimator(self, seed: int) -> RandomSurvivalForest:
        return RandomSurvivalForest(**self.settings(), random_state=seed)


MODELS.register(SurvivalNetworkSpec)
MODELS.register(OracleSpec)


@MODELS.register
class KaplanMeierSpec(ModelSpec):
    kind: Literal["kaplan_meier"] = "kaplan_meier"

    def estimator(self, seed: int) -> KaplanMeier:
        return KaplanMeier()

    def parameters(self, schema: Schema, indicators: Collection[str] = ()) -> int:
        return 0


class PenalisedSpec(RegressionSpec):
    penalty: Positive | None = None
    folds: FoldCount = 10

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
class GuidedCoxSpec(ModelSpec):
    kind: Literal["guided_cox"] = "guided_cox"
    alpha: Probability = 0.05
    max_terms: Annotated[Whole, Field(ge=1, le=20)] = 6
    n_estimators: Annotated[Whole, Field(ge=10, le=100_000)] = 200

    def estimator(self, seed: int) -> GuidedCox:
        return GuidedCox(**self.settings(), random_state=seed)


@MODELS.register
class TreeSpec(ModelSpec):
    kind: Literal["tree"] = "tree"
    split: Literal["logrank", "impurity", "residual"] = "logrank"
    min_samples_split: Annotated[Size, Field(ge=2)] = 40
    min_samples_leaf: Size = 20
    max_depth: Annotated[Whole, Field(ge=1, le=30)] = 10
    prune: Pruning = "one_se"
    leaf_model: LeafModel = "kaplan_meier"
    folds: FoldCount = 10

    def estimator(self, seed: int) -> SurvivalTree:
        return SurvivalTree(**self.settings(), folds=self.folds, random_state=seed)


@MODELS.register
class InstabilityTreeSpec(ModelSpec):
    kind: Literal["instability_tree"] = "instability_tree"
    alpha: Probability = 0.05
    min_samples_split: Annotated[Size, Field(ge=2)] = 80
    min_samples_leaf: Size = 40
    leaf_model: LeafModel = "kaplan_meier"

    def estimator(self, seed: int) -> InstabilityTree:
        return InstabilityTree(**self.settings())


@MODELS.register
class BoostingSpec(LibrarySpec):
    kind: Literal["boosting"] = "boosting"
    libraries = ("scikit-survival",)
    scaled = True

    def template(self) -> Any:
        from sksurv.ensemble import GradientBoostingSurvivalAnalysis

        return GradientBoostingSurvivalAnalysis


MODELS.register(WeibullSpec)
MODELS.register(LogNormalSpec)
MODELS.register(LogLogisticSpec)
MODELS.register(CustomSpec)
