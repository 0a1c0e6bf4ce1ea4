"""Kinds of model whose settings belong to another library, or to the user."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from simstudy.core.errors import InputError, refuse, suggest
from simstudy.core.spec import Positive, plain
from simstudy.core.usercode import UserCode
from simstudy.models.adapters.adapter import fresh
from simstudy.models.adapters.boosters import check_booster, is_booster
from simstudy.models.adapters.choice import is_native
from simstudy.models.adapters.lifelines import strata_of
from simstudy.models.adapters.soundness import warn_if_unsound
from simstudy.models.facts import ModelFacts, ModelLabel
from simstudy.models.kind import Change, Kind
from simstudy.models.pipeline.fitter import Step
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.outcomes import Outcome
from simstudy.outcomes.history import row_by_row
from simstudy.outcomes.sample import Sample


class LibraryKind(Kind):
    """Another library's model. Each key that is not a field is checked, and passed on to it."""

    model_config = ConfigDict(extra="allow")
    adapter_keys: ClassVar[tuple[str, ...]] = ()  # settings of ours, unless the model has them

    def template(self) -> Any:
        """The model's class, or a model to copy."""
        raise NotImplementedError

    def reads_factors(self) -> bool:
        return False

    def strata_columns(self) -> list[str]:
        return strata_of(self.build())

    def adapter_settings(self) -> dict[str, Any]:
        """Those that are for the adapter, and not for the model."""
        extra = self.model_extra or {}
        stated = [name for name in self.adapter_keys if name in extra]
        claimed = _parameters(self.template()) if stated else None
        return {name: extra[name] for name in stated if name not in (claimed or ())}

    def model_settings(self) -> dict[str, Any]:
        """Those that are passed on to the model."""
        ours = self.adapter_settings()
        return {name: each for name, each in (self.model_extra or {}).items() if name not in ours}

    def build(self) -> Any:
        """The model with the study's settings."""
        template = self.template()
        settings = self.model_settings()
        if isinstance(template, type):
            return template(**settings)
        return fresh(template).set_params(**settings) if settings else template

    def builder(self, outcome: Outcome) -> Step:
        return lambda seed: self.adapt(fresh(self.build(), seed))

    def adapt(self, model: Any) -> Any:
        """The model, with the interface of our own: by default, in its outcome's adapter."""
        (adapter,) = self.estimators.values()
        return model if is_native(model) else adapter(model)

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        known = _parameters(self.template())
        for name in self.model_settings():
            if known is not None and name not in known:
                choices = [*known, *self.adapter_keys, *Kind.model_fields]
                raise refuse(name, f"unknown setting. {suggest(name, choices)}")
        try:
            model = self.build()
            if hasattr(model, "_parameter_constraints"):
                model._validate_params()
        except Exception as error:
            raise InputError(f"cannot make the model: {error}") from None
        if is_booster(model):
            check_booster(model)
        return self


def _parameters(template: Any) -> list[str] | None:
    """The names of a model's settings, or None if it takes any."""
    if is_booster(template):  # `check_booster` asks its library
        return None
    if not isinstance(template, type):
        return list(template.get_params()) if hasattr(template, "get_params") else []
    parameters = inspect.signature(template).parameters.values()
    open_ended = any(each.kind is each.VAR_KEYWORD for each in parameters)
    lifelines = template.__module__.startswith("lifelines.")  # which ignores unknown settings
    return None if open_ended and not lifelines else [each.name for each in parameters]


class CustomKind(LibraryKind):
    """A user's model: a class or object, or the import path of either."""

    kind: Literal["custom"] = "custom"
    model: UserCode
    version: str | int | None = None
    time_limit: Annotated[Positive, Field(le=1e7)] = 3600
    indicators: bool = True  # give the model factors as 0/1 columns
    sensitive_to: ClassVar = {
        Change.LEVEL_NAMES: "the model is given no indicator of a factor's first level",
        Change.COVARIATE_ORIGIN: "the model is given covariates as they are, and may round them",
        Change.EARLY_LEAVER: "the model is given every row, and may bin or scale by them all",
    }

    @model_validator(mode="before")
    @classmethod
    def _find(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping) or isinstance(fields.get("model"), UserCode | None):
            return fields
        code = UserCode(fields["model"], fields.get("version"))
        complaint = cls.complaint(code.target)
        if complaint:
            raise InputError(f"{code} {complaint}")
        return {**fields, "model": code}

    @staticmethod
    def complaint(candidate: Any) -> str:
        """Why this is no model for the outcome, or nothing."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _check_auto(self) -> Self:
        if self.tune == "auto":
            raise refuse("tune", "a model of your own has no automatic grid, so state one")
        return self

    def template(self) -> Any:
        return self.model.target

    def reads_factors(self) -> bool:
        return not self.indicators or is_native(self.template())

    def facts(self, name: str) -> ModelFacts:
        """It keeps the user's name for it, and only its import path says what it is."""
        label = ModelLabel.verbatim(self.label or name)
        return ModelFacts(kind=self.kind, noun=str(plain(self.model)), label=label, is_custom=True)

    def check_fit(self, model: ModelPipeline, train: Sample) -> None:
        """Warn if the model misjudges the rows that it was fitted to."""
        self._warn_if_unsound(model, row_by_row(train.among(model.training_rows(len(train)))))

    def _warn_if_unsound(self, model: ModelPipeline, train: Sample) -> None:
        warn_if_unsound(model, train)
