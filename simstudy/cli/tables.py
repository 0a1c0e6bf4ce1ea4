"""Commands for a user's own table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simstudy import api
from simstudy.cli.options import (
    Listed,
    Out,
    Seed,
    given,
    grouped,
    naming_options,
    offering_safe_reading,
    option,
    out_folder,
)
from simstudy.cli.placement import Placement
from simstudy.core.errors import InputError


def _column(text: str) -> Any:
    return Option(metavar="COL", help=text)


def _columns(text: str) -> Any:
    return Option(metavar="COL,...", help=text)


def _values(text: str) -> Any:
    return Option(metavar="V,...", help=text)


@dataclass(frozen=True)
class TableArguments:
    """The fields of `TableOptions`, which is too slow to import for a command's help."""

    table: Annotated[
        str,
        Argument(
            metavar="TABLE",
            help="A CSV, xlsx, Parquet, Stata, SPSS or SAS file; or gbsg2, veteran or wisconsin.",
        ),
    ]
    where: Annotated[
        list[str] | None, option("COL=VALUE", "Use only these rows, as for PARAMCD=OS. Repeatable.")
    ] = None
    time: Annotated[Listed, _columns("The follow-up time: the first of these that is filled.")] = (
        None
    )
    start: Annotated[Listed, _columns("In place of --time: the date of entry,")] = None
    end: Annotated[Listed, _columns("and that of the event or censoring.")] = None
    entry: Annotated[
        str | None, _column("At risk from this time. With --group, the rows are start-stop.")
    ] = None
    landmarks: Annotated[
        list[float] | None, option("T", "Predict from this time. Repeatable.", "--landmark")
    ] = None
    interval: Annotated[
        Listed, option("LEFT,RIGHT", "The event lies between. Only simstudy.fit takes this.")
    ] = None
    event: Annotated[str | None, _column("The status: whether the event happened.")] = None
    event_value: Annotated[Listed, _values("Its values that are the event.")] = None
    censored: Annotated[Listed, _values("Its values that are censored.")] = None
    competing: Annotated[Listed, _values("Its values that are a competing event.")] = None
    outcome: Annotated[str | None, _column("A binary outcome, or a continuous one.")] = None
    positive: Annotated[Listed, _values("Its positive class.")] = None
    continuous: Annotated[bool | None, Option("--continuous", help="It is a number.")] = None
    group: Annotated[str | None, _column("The patient, whose rows stay together.")] = None
    covariates: Annotated[Listed, _columns("Use these, and no others.")] = None
    keep: Annotated[Listed, _columns("Use these, in spite of a doubt.")] = None
    exclude: Annotated[Listed, _columns("Leave these out.")] = None
    factors: Annotated[Listed, _columns("Numbers that stand for categories.")] = None
    at_limit: Annotated[
        list[str] | None, _columns("In these, a cell such as <0.5 counts as its limit.")
    ] = None
    missing: Annotated[
        Listed, option("TEXT,...", "Also missing: in any column, or as COL=TEXT in one.")
    ] = None
    encoding: Annotated[str | None, option("NAME", "Such as cp1251, if it is not a usual one.")] = (
        None
    )
    decimal: Annotated[str | None, option(".|,", "The decimal mark, if it is unclear.")] = None
    dates: Annotated[str | None, option("ORDER", "day_first or month_first, if it is unclear.")] = (
        None
    )
    time_unit: Annotated[
        str | None, option("UNIT", "What the report calls a time, such as days.")
    ] = None


def _split(values: list[str] | None) -> list[str] | None:
    return [part.strip() for value in values for part in value.split(",")] if values else None


def _threshold(text: str | None) -> Any:
    name, _, value = (text or "").partition("=")
    return {name: value} if value else text


def _equation(linear: str | None, baseline: list[str] | None) -> dict[str, Any] | None:
    pairs = [each.partition("=") for each in _split(baseline) or ()]
    if pairs and not (linear and all(value for _, _, value in pairs)):
        raise InputError("--baseline-survival goes with --equation, and is written as 1825=0.78")
    survival = {time.strip(): value.strip() for time, _, value in pairs}
    return given({"linear": linear, "baseline_survival": survival or None}) or None


@dataclass(frozen=True)
class ComparisonOptions:
    models: Annotated[
        Listed,
        option("NAME,...", "Such as cox, spline_cox, rsf, lasso or logistic. [default: several]"),
    ] = None
    test: Annotated[
        str | None, option("TABLE", "Fit to all the rows, and validate on this table.")
    ] = None
    centre: Annotated[str | None, _column("Leave out one of its centres at a time.")] = None
    linear: Annotated[
        str | None, option("TEXT", "The linear predictor of a published model.", "--equation")
    ] = None
    baseline_survival: Annotated[
        Listed, option("T=S,...", "Its survival at a predictor of zero.")
    ] = None
    resampling: Annotated[
        str | None, option("SCHEME", "kfold, holdout, loo, bootstrap or optimism. [default: kfold]")
    ] = None
    folds: Annotated[int | None, option("N", "For kfold. [default: 10, or fewer]")] = None
    repeats: Annotated[int | None, option("N", "Of the resampling. [default: 5 for kfold]")] = None
    test_share: Annotated[float | None, option("X", "For holdout. [default: 0.3]")] = None
    horizons: Annotated[
        list[float] | None,
        option(
            "T",
            "The time at which risks are scored. Repeatable. [default: the median time]",
            "--horizon",
        ),
    ] = None
    censoring_weights: Annotated[
        str | None, Option(metavar="W", help="auto, kaplan_meier or cox. [default: auto]")
    ] = None
    threshold: Annotated[
        str | None,
        option("RULE", "Binary: a probability, youden, or sensitivity=X. [default: 0.5]"),
    ] = None
    prevalence: Annotated[
        float | None, option("X", "Binary: for predictive values in another population.")
    ] = None
    correlation: Annotated[
        float | None, option("X", "Screen out correlated covariates.", "--max-correlation")
    ] = None
    vif: Annotated[float | None, option("X", "Screen by variance inflation.", "--max-vif")] = None
    outliers: Annotated[float | None, option("X", "Screen out this share of training rows.")] = None

    def fields(self) -> dict[str, Any]:
        """The keywords of `simstudy.compare`."""
        fields = dict(vars(self))
        fields |= {"models": _split(self.models), "threshold": _threshold(self.threshold)}
        fields["equation"] = _equation(fields.pop("linear"), fields.pop("baseline_survival"))
        fields["screen"] = given({x: fields.pop(x) for x in ("correlation", "vif", "outliers")})
        return given(fields)


@offering_safe_reading
@grouped(reading=TableArguments, comparison=ComparisonOptions, placement=Placement)
def compare(
    reading: TableArguments,
    out: Out = None,
    *,
    comparison: ComparisonOptions,
    seed: Seed = 1,
    placement: Placement,
) -> None:
    """Compare models on your own table, by cross-validation or on a second table."""
    folder = out_folder(out, reading.table)
    if comparison.test and not out:  # so that it displaces no comparison within the first table
        folder = folder.with_name(f"{folder.name}-on-{Path(comparison.test).stem}")
    with naming_options(compare), api.ProgressReporter().listening():
        study = api.comparison_of(seed=seed, **given(vars(reading)), **comparison.fields())
    if not placement.previewed(folder):
        api.run(study, folder, **placement.arguments())


@offering_safe_reading
@grouped(reading=TableArguments)
def explore(
    reading: TableArguments,
    out: Annotated[
        Path | None, option("DIR", "Where results go. [default: results/NAME-explore]")
    ] = None,
    tree: Annotated[
        str | None,
        option(
            "RULE", "For a time to an event: logrank (default), impurity, residual or instability."
        ),
    ] = None,
    seed: Seed = 1,
) -> None:
    """Describe your own table, and see what a tree and a forest find in it."""
    from simstudy.cli.terminal import Terminal

    folder = out or Path(f"{out_folder(None, reading.table)}-explore")
    with naming_options(explore):
        api.explore(out=folder, tree=tree, seed=seed, progress=Terminal(), **given(vars(reading)))
