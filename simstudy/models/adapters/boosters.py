"""What XGBoost and LightGBM need that scikit-learn's own estimators do not."""

import re
import warnings
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from simstudy.core.errors import InputError, abridge, refuse, suggest

_BOOSTERS = {"xgboost", "lightgbm"}
_UNSAFE = re.compile(r'[\[\]<>{}":,\s]')  # one or the other refuses these in a column's name
# Settings that cannot be tried without the study's own columns, or that run a user's code.
_UNTRIED = re.compile("constraint|feature_(types|weights|contri)|categorical|by_feature|callbacks")
_POSITIVE: dict[str, tuple[Any, str]] = {  # the libraries do not check these
    "n_estimators": (Integral, "a whole number"),
    "early_stopping_rounds": (Integral, "a whole number"),
    "aft_loss_distribution_scale": (Real, "a number"),
}


def library_of(model: Any) -> str:
    """The package in which a class's or an object's `fit` is written."""
    return str(getattr(getattr(model, "fit", None), "__module__", "")).partition(".")[0]


def is_booster(model: Any) -> bool:
    return library_of(model) in _BOOSTERS


def parts_of(model: Any) -> Iterator[Any]:
    """A model, and the estimators inside it if it is a pipeline, a search or the like."""
    yield model
    settings = model.get_params().values() if hasattr(model, "get_params") else ()
    yield from (each for each in settings if hasattr(each, "fit") and not isinstance(each, type))


def confine(model: Any) -> None:
    """Keep each booster in a model to one thread, and quiet, unless its settings say otherwise."""
    for booster in filter(is_booster, parts_of(model)):
        stated = {name for name, value in booster.get_params().items() if value is not None}
        if not stated & {"n_jobs", "nthread", "num_threads"}:
            booster.set_params(n_jobs=1)
        if library_of(booster) == "lightgbm" and not stated & {"verbose", "verbosity"}:
            booster.set_params(verbose=-1)


def accepted_names(model: Any, names: list[Any]) -> list[Any]:
    """The columns' names, respelt for a booster. A pipeline may ask for them, so it keeps them."""
    parts = list(parts_of(model))
    if not any(map(is_booster, parts)) or any(isinstance(each, Pipeline) for each in parts):
        return names
    safe: dict[str, None] = {}
    for name in names:
        candidate = _UNSAFE.sub("_", str(name))
        while candidate in safe:
            candidate += "_"
        safe[candidate] = None
    return list(safe)


def check_booster(booster: Any) -> None:
    """Refuse a misspelt setting, which a booster would ignore, and a value that it would refuse."""
    given = {name: value for name, value in booster.get_params().items() if value is not None}
    defaults = type(booster)().get_params()
    unknown = _unknown_settings(booster, [name for name in given if name not in defaults])
    if unknown:
        raise refuse(unknown[0], f"unknown setting. {suggest(unknown[0], defaults)}")
    for name, (kind, rule) in _POSITIVE.items():
        value = given.get(name, 1)
        if not (isinstance(value, kind) and 0 < float(value) < np.inf):
            raise refuse(name, f"should be {rule} above 0, but is {abridge(value)}")

    tried = {name: value for name, value in given.items() if not _UNTRIED.search(name)}
    complaint = _complaint(type(booster), tried)
    if not complaint:
        return
    for name in sorted(tried, key=lambda name: name == "objective"):
        others = {other: value for other, value in tried.items() if other != name}
        if tried[name] != defaults.get(name) and not _complaint(type(booster), others):
            raise refuse(name, complaint)
    raise InputError(f"cannot make the model: {complaint}")


def _unknown_settings(booster: Any, names: list[str]) -> list[str]:
    """Both take more settings than their constructors list, so the library itself is asked."""
    if not names:
        return []
    if library_of(booster) == "lightgbm":
        from lightgbm import basic

        aliases = getattr(basic, "_ConfigAliases", None)  # it has no public list
        return [name for name in names if aliases and not _lists(aliases, name)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        settings = {name: booster.get_params()[name] for name in ["objective", "booster", *names]}
        _complaint(type(booster), settings)
    remarks = " ".join(str(each.message) for each in caught if "not used" in str(each.message))
    return [name for name in names if f'"{name}"' in remarks]


def _lists(aliases: Any, name: str) -> bool:
    return any(name in spellings for spellings in aliases._get_all_param_aliases().values())


def _complaint(kind: type, settings: dict[str, Any]) -> str:
    """The first line of the library's error, in one round on a few made-up rows; or nothing."""
    X = np.arange(40.0).reshape(20, 2)
    labels = np.arange(20) % 2
    try:
        trial = kind(**settings | {"n_estimators": 1, "n_jobs": 1})
        confine(trial)
        if library_of(trial) == "lightgbm":
            trial.fit(X, labels)
        else:
            import xgboost

            bounds = {"label_lower_bound": labels + 1, "label_upper_bound": labels + 1}
            rows = xgboost.DMatrix(X, labels, **bounds, nthread=1)
            xgboost.train(trial.get_xgb_params(), rows, 1)
    except Exception as error:
        return re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).strip().partition("\n")[0])
    return ""
