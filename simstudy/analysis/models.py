"""What the results say of each model. Nothing else reads a stored model's settings."""

from collections.abc import Mapping
from typing import Any

from simstudy.core import wording
from simstudy.core.spec import as_tuple
from simstudy.models.facts import ModelFacts, ModelLabel
from simstudy.sources.description import one_of, settings

Settings = Mapping[str, Any]

_UNSHOWN = ("kind", "label", "time_limit", "memory_limit")
_USUAL_SLOTS = {
    "Cox": 0,
    "Logistic regression": 0,
    "Spline Cox": 1,
    "Spline logistic regression": 1,
    "Random survival forest": 2,
    "Random forest": 2,
    "Penalised spline Cox": 3,
    "Kaplan-Meier": 11,
    "Aalen-Johansen": 11,
}
_SETTINGS = {
    "covariates": "only {}",
    "terms": "the terms {}",
    "spline_df": "natural cubic splines of {} degrees of freedom",
    "splines": "splines of {} only",
    "n_estimators": "{} trees",
    "max_features": "{} candidate covariates at each split",
    "min_samples_split": "no split of under {} patients",
    "min_samples_leaf": "a minimum leaf size of {}",
    "max_depth": "a depth of at most {}",
    "n_cuts": "{} cut points for each covariate",
    "learning_rate": "a learning rate of {}",
    "l1_ratio": "a lasso share of {} in the penalty",
    "penalty": "a penalty of {}",
    "folds": "{}-fold cross-validation for tuning",
    "kernel": "a {} kernel",
    "strata": "strata of {}",
    "df": "{} degrees of freedom for the spline in log time",
    "rho": "Fleming and Harrington's weights with rho = {}",
    "cluster": "robust standard errors for the clusters of {}",
    "landmark": "the patients and their values at a landmark of {}",
    "linear": "the linear predictor {}",
    "baseline_survival": "a baseline survival of {}",
    "tune": "tuning over the grid {}",
}
_CHOICES = {
    ("ties", "efron"): "Efron's handling of ties",
    ("ties", "breslow"): "Breslow's handling of ties",
    ("censoring_weights", "auto"): "censoring weights that allowed for the covariates if needed",
    ("censoring_weights", "kaplan_meier"): "Kaplan-Meier's censoring weights",
    ("censoring_weights", "cox"): "censoring weights from a Cox model",
    ("exact_times", "false"): "the likelihood of an interval if times were coarse",
    ("exact_times", "true"): "all times as exact",
    ("interactions", "true"): "all pairwise interactions",
    ("bootstrap", "true"): "bootstrap samples",
    ("bootstrap", "false"): "subsamples without replacement",
    ("prune", "one_se"): "pruning by the one-standard-error rule",
    ("prune", "best"): "pruning to the least error",
    ("tune", "auto"): "tuning over its default grid",
    ("entry", "ignore"): "follow-up from time 0 for those who entered late too",
    ("interval", "midpoint"): "the midpoint of each interval as the event's time",
    ("interval", "right"): "the end of each interval as the event's time",
    ("changes", "ignore"): "each patient's first values throughout",
    ("changes", "backdate"): "each patient's last values throughout",
    ("impute", "multiple"): "multiple imputation",
    ("impute", "complete_case"): "complete cases only",
    ("impute", "median"): "",
    ("competing", "model"): "",
    ("competing", "censor"): "the competing event as censoring",
    ("interactions", "false"): "",
    ("indicators", "true"): "",
    ("link", "hazard"): "",
}


class Model(ModelFacts, frozen=True):
    """One model of the results. One that the study does not state has only a label."""

    settings: str = ""  # those that bear on the fit, as the study file states them
    description: tuple[str, ...] = ()  # the same in words, with the values that a sweep gives
    predictors: int | None = None  # their number, if it does not use every covariate
    selects: bool = False  # whether it names or screens its covariates
    has_own_name: bool = True  # whether its label is the user's text

    @classmethod
    def named(cls, text: str) -> "Model":
        return cls(kind="", noun="", label=ModelLabel.verbatim(text))

    @property
    def usual_slot(self) -> int | None:
        """The place among the figures' styles that a common model keeps in every study."""
        return _USUAL_SLOTS.get(self.label.title)


def stated_models(
    specs: Mapping[str, Settings], facts: Mapping[str, ModelFacts], swept: Mapping[str, list[Any]]
) -> dict[str, Model]:
    """The models of a stored study. `swept` has the values of the paths that every cell sets."""
    models = {}
    for name, every_setting in specs.items():
        spec = {key: x for key, x in every_setting.items() if key not in facts[name].auto_tuned}
        in_sweep = _bearing_on_fit({**spec, **_swept_settings(name, swept)})
        models[name] = Model(
            **dict(facts[name]),
            settings=settings(_bearing_on_fit(spec)),
            description=_description(facts[name].kind, in_sweep, facts[name].tunes_out_of_bag),
            predictors=len(as_tuple(spec.get("terms") or spec.get("covariates") or ())) or None,
            selects=any(spec.get(name) for name in ("covariates", "terms", "screen")),
            has_own_name=facts[name].label.title in (name, spec.get("label")),
        )
    return models


def _description(kind: str, spec: Settings, out_of_bag: bool = False) -> tuple[str, ...]:
    """The phrases that follow "used"."""
    in_words = _as_stated if kind == "function" else _in_words
    phrases = {name: in_words(name, value) for name, value in spec.items()}
    if kind == "oblique_forest" and "n_cuts" in spec:
        phrases["n_cuts"] = phrases["n_cuts"].replace("covariate", "linear combination")
    if out_of_bag and "folds" in phrases:
        phrases["folds"] = (
            "out-of-bag predictions for tuning (or five folds, with grouped rows or late entry)"
        )
    if kind == "boosting" and "n_estimators" not in spec:
        phrases["n_estimators"] = "as many trees as cross-validation chose"
    if kind == "stack" and isinstance(spec.get("of"), list):
        members = wording.listed(map(_member, spec["of"]))
        phrases["of"] = f"the mean of {members}, with the weights that best predicted inner folds"
    return tuple(filter(None, phrases.values()))


def _member(spec: Settings) -> str:
    kind = spec["kind"]
    words = wording.listed(_description(kind, _bearing_on_fit(spec)))
    return kind.replace("_", " ") + (f" (with {words})" if words else "")


def _swept_settings(model: str, swept: Mapping[str, list[Any]]) -> dict[str, Any]:
    """The settings of a model that a sweep replaces. One that has several values is text."""
    found = {}
    for path, values in swept.items():
        owner, _, setting = path.removeprefix("models.").partition(".")
        if owner == model and setting:
            distinct = list(dict.fromkeys(map(settings, values)))
            found[setting] = values[0] if len(distinct) == 1 else one_of(distinct)
    return found


def _bearing_on_fit(spec: Settings) -> dict[str, Any]:
    """The settings that bear on the fit. The folds do only if something is chosen by them."""
    chooses_penalty = "l1_ratio" in spec and "penalty" not in spec
    is_stack = spec.get("kind") == "stack"
    uses_folds = chooses_penalty or is_stack or spec.keys() & {"tune", "prune", "kernel"}
    tuned = spec["tune"] if isinstance(spec.get("tune"), Mapping) else ()
    hidden = {*_UNSHOWN, *tuned, *([] if uses_folds else ["folds"])}
    return {name: value for name, value in spec.items() if name not in hidden}


def _in_words(name: str, value: Any) -> str:
    """One setting as it follows "used"; or "", if it goes without saying."""
    text = wording.listed(map(settings, value)) if isinstance(value, list) else settings(value)
    if name == "model":
        return ""
    if (name, text) in _CHOICES:
        return _CHOICES[name, text]
    return _SETTINGS.get(name, f"{name} = {{}}").replace("{}", text, 1)


def _as_stated(name: str, value: Any) -> str:
    """A setting of a user's function, whose meaning is theirs."""
    return "" if name == "function" else f"{name} = {settings(value)}"
