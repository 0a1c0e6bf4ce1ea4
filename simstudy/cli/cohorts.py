"""Commands for a user's own table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simstudy.cli.doubts import offering_safe_reading
from simstudy.cli.options import Out, Seed, grouped, out_folder
from simstudy.cli.where import Where
from simstudy.core.errors import FieldError, InputError
from simstudy.core.errors import Path as FieldPath

_OPTION_OF_FIELD = {
    "horizons": "horizon",
    "correlation": "max_correlation",
    "vif": "max_vif",
    "linear": "equation",
}


def _column(text: str) -> Any:
    return Option(metavar="COL", help=text)


def _columns(text: str) -> Any:
    return Option(metavar="COL,...", help=text)


def _values(text: str) -> Any:
    return Option(metavar="V,...", help=text)


@dataclass(frozen=True)
class TableArguments:
    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="A CSV, xlsx, Parquet, Stata, SPSS or SAS file; or gbsg2, veteran or wisconsin.",
        ),
    ]
    time: Annotated[
        list[str] | None, _columns("The follow-up time: the first of these that is filled.")
    ] = None
    start: Annotated[list[str] | None, _columns("In place of --time: the date of entry,")] = None
    end: Annotated[list[str] | None, _columns("and that of the event or censoring.")] = None
    event: Annotated[str | None, _column("The status: whether the event happened.")] = None
    event_value: Annotated[list[str] | None, _values("Its values that are the event.")] = None
    censored: Annotated[list[str] | None, _values("Its values that are censored.")] = None
    competing: Annotated[list[str] | None, _values("Its values that are a competing event.")] = None
    outcome: Annotated[str | None, _column("A binary outcome.")] = None
    positive: Annotated[list[str] | None, _values("Its positive class.")] = None
    group: Annotated[str | None, _column("The patient, whose rows stay together.")] = None
    covariates: Annotated[list[str] | None, _columns("Use these, and no others.")] = None
    keep: Annotated[list[str] | None, _columns("Use these, in spite of a doubt.")] = None
    exclude: Annotated[list[str] | None, _columns("Leave these out.")] = None
    factors: Annotated[list[str] | None, _columns("Numbers that stand for categories.")] = None
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT,...", help="Also missing: in any column, or as COL=TEXT in one."),
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp932, if it is not a usual one.")
    ] = None
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark, if it is unclear.")
    ] = None
    dates: Annotated[
        str | None, Option(metavar="ORDER", help="day_first or month_first, if it is unclear.")
    ] = None
    time_unit: Annotated[
        str | None, Option(metavar="UNIT", help="What the report calls a time, such as days.")
    ] = None

    def fields(self) -> dict[str, Any]:
        return _given(vars(self))


def _split(values: list[str] | None) -> list[str] | None:
    return [part.strip() for value in values for part in value.split(",")] if values else None


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value != []}


def _threshold(text: str | None) -> Any:
    name, _, value = (text or "").partition("=")
    return {name: value} if value else text


def _equation(linear: str | None, baseline: list[str] | None) -> dict[str, Any] | None:
    pairs = [each.partition("=") for each in _split(baseline) or ()]
    if pairs and not (linear and all(value for _, _, value in pairs)):
        raise InputError("--baseline-survival goes with --equation, and is written as 1825=0.78")
    survival = {time.strip(): value.strip() for time, _, value in pairs}
    return _given({"linear": linear, "baseline_survival": survival or None}) or None


def _as_option(path: FieldPath) -> FieldPath:
    """A field of the study, under the name that the user typed."""
    options = {*signature(compare).parameters, *signature(explore).parameters} - {"table", "models"}
    for field in map(str, path):
        name = _OPTION_OF_FIELD.get(field, field)
        if name in options:
            return (f"--{name.replace('_', '-')}",)
    return path


@contextmanager
def _naming_options() -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        raise FieldError(*((_as_option(path), text) for path, text in error.problems)) from None


@offering_safe_reading
@grouped(reading=TableArguments, where=Where)
def compare(
    reading: TableArguments,
    out: Out = None,
    models: Annotated[
        list[str] | None,
        Option(metavar="NAME,...", help="Default models, or kinds such as guided_cox."),
    ] = None,
    test: Annotated[
        str | None, Option(metavar="TABLE", help="Fit to all the rows, and validate on this table.")
    ] = None,
    centre: Annotated[str | None, _column("Leave out one of its centres at a time.")] = None,
    equation: Annotated[
        str | None, Option(metavar="TEXT", help="The linear predictor of a published model.")
    ] = None,
    baseline_survival: Annotated[
        list[str] | None, Option(metavar="T=S,...", help="Its survival at a predictor of zero.")
    ] = None,
    resampling: Annotated[
        str | None,
        Option(
            metavar="SCHEME", help="kfold, holdout, loo, bootstrap or optimism. [default: kfold]"
        ),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="N", help="For kfold. [default: 10, or fewer]")
    ] = None,
    repeats: Annotated[int | None, Option(metavar="N", help="[default: 5 for kfold]")] = None,
    test_share: Annotated[
        float | None, Option(metavar="X", help="For holdout. [default: 0.3]")
    ] = None,
    horizon: Annotated[
        list[float] | None, Option(metavar="T", help="Repeatable. [default: the median time]")
    ] = None,
    threshold: Annotated[
        str | None,
        Option(metavar="RULE", help="A probability, youden, or sensitivity=X. [default: 0.5]"),
    ] = None,
    prevalence: Annotated[
        float | None, Option(metavar="X", help="For predictive values in another population.")
    ] = None,
    max_correlation: Annotated[
        float | None, Option(metavar="X", help="Screen out correlated covariates.")
    ] = None,
    max_vif: Annotated[
        float | None, Option(metavar="X", help="Screen by variance inflation.")
    ] = None,
    outliers: Annotated[
        float | None, Option(metavar="X", help="The share of training rows to remove.")
    ] = None,
    seed: Seed = 1,
    *,
    where: Where,
) -> None:
    """Compare models on your own table, by cross-validation or on a second table."""
    from simstudy import api

    options = {
        "models": _split(models),
        "test": test,
        "centre": centre,
        "equation": _equation(equation, baseline_survival),
        "resampling": resampling,
        "folds": folds,
        "repeats": repeats,
        "test_share": test_share,
        "horizons": horizon,
        "threshold": _threshold(threshold),
        "prevalence": prevalence,
        "screen": _given({"correlation": max_correlation, "vif": max_vif, "outliers": outliers}),
    }
    folder = out_folder(out, reading.table)
    with _naming_options():
        study = api.comparison_of(seed=seed, **reading.fields(), **_given(options))
    if not where.previewed(folder):
        api.run(study, folder, **where.arguments())


@offering_safe_reading
@grouped(reading=TableArguments)
def explore(
    reading: TableArguments,
    out: Out = None,
    tree: Annotated[
        str | None,
        Option(
            metavar="RULE",
            help="For a time to an event: logrank (default), impurity, residual or instability.",
        ),
    ] = None,
    seed: Seed = 1,
) -> None:
    """Describe your own table, and see what a tree and a forest find in it."""
    from simstudy import api
    from simstudy.cli.audience import Terminal

    folder = out or out_folder(None, f"{Path(reading.table).stem}-explore")
    with _naming_options():
        api.explore(out=folder, tree=tree, seed=seed, progress=Terminal(), **reading.fields())
