"""Tables of a validation, in which each estimate has its 95% interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy import analysis
from simstudy.analysis import results as about
from simstudy.analysis.variables import measure, require_models
from simstudy.core import wording
from simstudy.core.errors import InputError
from simstudy.tables import estimates
from simstudy.tables.frames import key_columns, tidy
from simstudy.tables.names import Names
from simstudy.tables.table import PaperTable, finished, unused

_FIRST = ("c_index", "uno_c", "auc", "brier", "ipa", "observed_expected", "calibration_slope")
_COARSE = ("observed_expected", "calibration_slope", "recalibrated_intercept")  # two decimals


def with_limits(row: Any, name: str) -> str:
    """Such as "0.712 (0.680 to 0.741)", from anything that has a `mean`, `lower` and `upper`."""
    mean, lower, upper = (float(row[part]) for part in ("mean", "lower", "upper"))
    places = decimals_of(name, upper - lower)
    text = wording.number(mean, places)
    return f"{text} ({wording.interval(lower, upper, places)})" if upper >= lower else text


def decimals_of(name: str, width: float) -> int:
    usual = 2 if name in _COARSE else 3
    return max(usual, min(wording.decimals_for(width), 5)) if width > 0 else usual


def validated(results: xr.Dataset) -> xr.Dataset:
    results = estimates.whole(results)
    if not about.is_validation(results):
        raise InputError(
            "these results are not of a validation. Compare with test, centre or resampling = "
            '"optimism".'
        )
    return results


def headline_measures(results: xr.Dataset) -> list[str]:
    """In the order of a paper: discrimination, overall accuracy, calibration, and any others."""
    names = about.scalar_measures(results)
    return [*(name for name in _FIRST if name in names), *(x for x in names if x not in _FIRST)]


def _rows(results: xr.Dataset, summaries: dict[str, xr.Dataset]) -> pd.DataFrame:
    """By measure, horizon and model, with a `label` of the first two and an estimate's `text`."""
    names = Names.of(results)
    frames = []
    for name, summary in summaries.items():
        frame = tidy(summary.transpose(..., "model"))
        label = about.label_of(results, name)
        labels = [f"{label} at {names.time(each)}" for each in frame.get("horizon", ())]
        texts = [with_limits(row, name) for _, row in frame.iterrows()]
        frames.append(frame.assign(measure=name, label=labels or label, text=texts))
    return pd.concat(frames, ignore_index=True)


def _by_model(results: xr.Dataset, rows: pd.DataFrame, caption: str) -> PaperTable:
    columns = {"Measure": list(rows["label"][rows["model"] == rows["model"].iloc[0]])}
    for model, own in rows.groupby("model", sort=False):
        columns[unused(Names.of(results).title(model), columns)] = list(own["text"])
    return finished(columns, caption)


def validation(results: xr.Dataset, names: Sequence[str] | None = None) -> PaperTable:
    """Each model's performance in a validation, as text such as "0.712 (0.680 to 0.741)".

    Parameters
    ----------
    results : xarray.Dataset
        From `compare` with a `test` table, a `centre`, or the resampling "optimism".
    names : list of str, optional
        The measures. By default, all on which a model can be better or worse.

    Returns
    -------
    PaperTable
        A row for each measure, and a column for each model.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> list(tables.validation(examples.validation()).columns)
    ['Measure', 'Cox', 'Weibull regression']
    """
    results = validated(results)
    names = names or headline_measures(results)
    rows = _rows(results, {name: analysis.summarise(results, name) for name in names})
    return _by_model(results, rows, f"{_subject(results)}, with 95% intervals.")


def _subject(results: xr.Dataset) -> str:
    if "centre" in results.coords:
        return "Performance in the centres that were left out, pooled"
    if "c_index_apparent" in results:
        return "Performance corrected for optimism"
    return "Performance in the validation cohort"


def validation_differences(results: xr.Dataset, *, versus: str | None = None) -> PaperTable:
    """Each model's measures less those of one model, on the same patients.

    Parameters
    ----------
    results : xarray.Dataset
        As for `validation`.
    versus : str, optional
        The model that the others are compared with. By default, the first.

    Returns
    -------
    PaperTable
        A row for each measure and a column for each other model, with 95% intervals.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.validation_differences(examples.validation()).attrs["caption"]
    'Each measure less that of Cox, with 95% intervals.'
    """
    results = validated(results)
    versus = versus or estimates.reference_model(results)
    require_models(measure(results, "c_index"), versus)
    others = [model for model in about.models(results) if model != versus]
    if not others:
        raise InputError("a difference needs two models, and these results have one")
    differences = {
        name: analysis.contrasts(results, name).sel(model=others).sel(versus=versus, drop=True)
        for name in headline_measures(results)
    }
    caption = f"Each measure less that of {Names.of(results).phrase(versus)}, with 95% intervals."
    return _by_model(results, _rows(results, differences), caption)


def case_mix(results: xr.Dataset) -> PaperTable:
    """The patients of a validation, beside those of the development cohort if there is one.

    Parameters
    ----------
    results : xarray.Dataset
        As for `validation`.

    Returns
    -------
    PaperTable
        Medians with quartiles and counts with shares, as text; and the difference in means over
        the root mean variance.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.case_mix(examples.validation()).iloc[0].tolist()[:3]
    ['Patients', '343', '343']
    """
    found = about.facts_of(validated(results)).validation
    assert found is not None
    headings = ["Development", "Validation"] if found.test else ["All"]
    columns: dict[str, Any] = {"Characteristic": [row.name for row in found.case_mix]}
    for position, heading in enumerate(headings):
        columns[heading] = [row.cells[position] for row in found.case_mix]
    standardised = "Standardised difference"
    if found.test:
        columns[standardised] = np.array([row.difference for row in found.case_mix], float)
    return finished(columns, "Case mix: median (quartiles), or count (share).", {standardised: 2})


def recalibration(results: xr.Dataset) -> PaperTable:
    """Each model as it is, and with its intercept, or that and its slope, fitted to the test rows.

    Parameters
    ----------
    results : xarray.Dataset
        Of a validation that has the measure `recalibration`.

    Returns
    -------
    PaperTable
        The a and b that replace a prediction p by a + b × p on the link's scale, and the Brier
        score, IPA and ICI that follow.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.recalibration(examples.validation())["Refitted"].tolist()[:3]
    ['nothing', 'intercept', 'intercept and slope']
    """
    results = validated(results)
    estimates.require(results, "recalibrated_intercept", 'the measure "recalibration"')
    means = results.drop_vars(["status", "reason"]).mean("replicate")
    zero = xr.zeros_like(means["recalibrated_intercept"].isel(update=0, drop=True))

    def after_nothing(name: str, before: Any) -> xr.DataArray:
        return xr.concat([(zero + before).expand_dims(update=["nothing"]), means[name]], "update")

    values = {"Intercept": after_nothing("recalibrated_intercept", 0)}
    if "calibration_slope" in means:
        is_kept = values["Intercept"]["update"] != results["update"].values[-1]
        values["Slope"] = xr.where(is_kept, 1 + zero, means["calibration_slope"])
    for name, heading in {"brier": "Brier score", "ipa": "IPA", "ici": "ICI"}.items():
        values[heading] = after_nothing(f"recalibrated_{name}", means.get(name, np.nan))
    frame = tidy(xr.Dataset(values).transpose(..., "model", "update"))
    dims = [dim for dim in zero.dims if dim == "model" or zero.sizes[dim] > 1]
    columns = key_columns(frame, dims, Names.of(results)) | {"Refitted": frame["update"]}
    columns |= {heading: frame[heading] for heading in values}
    caption = estimates.qualified("Recalibration", zero, Names.of(results))
    return finished(columns, f"{caption}.", dict.fromkeys(values, 3))


def optimism(results: xr.Dataset) -> PaperTable:
    """Each measure's apparent value, its optimism by the bootstrap, and what remains.

    Parameters
    ----------
    results : xarray.Dataset
        From `compare` with the resampling "optimism".

    Returns
    -------
    PaperTable
        A row for each model and measure. The corrected value has its 95% interval.

    Examples
    --------
    >>> import simstudy
    >>> options = {"models": ["cox"], "resampling": "optimism", "repeats": 10, "progress": False}
    >>> table = simstudy.tables.optimism(simstudy.compare("veteran", jobs=1, **options))
    >>> list(table.columns)
    ['Model', 'Measure', 'Apparent', 'Optimism', 'Corrected']
    """
    results = validated(results)
    if "c_index_apparent" not in results:
        raise InputError('these results have no optimism. It needs resampling = "optimism".')
    summaries = {
        name: analysis.summarise(results, name).assign(
            apparent=results[f"{name}_apparent"].mean("replicate")
        )
        for name in headline_measures(results)
    }
    rows = _model_first(_rows(results, summaries), results)
    columns = {
        "Model": rows["model"].map(Names.of(results).title),
        "Measure": rows["label"],
        "Apparent": rows["apparent"],
        "Optimism": rows["apparent"] - rows["mean"],
        "Corrected": rows["text"],
    }
    caption = "The bootstrap's correction for optimism, with 95% intervals."
    return finished(columns, caption, {"Apparent": 3, "Optimism": 3})


def _model_first(rows: pd.DataFrame, results: xr.Dataset) -> pd.DataFrame:
    order = about.models(results)
    return rows.sort_values("model", key=lambda models: models.map(order.index), kind="stable")


def centres(results: xr.Dataset, name: str = "c_index") -> PaperTable:
    """A measure in each centre that was left out, pooled, and as a new centre may find it.

    Parameters
    ----------
    results : xarray.Dataset
        From `compare` with a `centre`.
    name : str, default "c_index"
        The measure. If it has several horizons, select one first.

    Returns
    -------
    PaperTable
        A row for each centre and a column for each model, with 95% intervals.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.centres(examples.centres())["Centre"].tolist()[-2:]
    ['Pooled', 'A new centre']
    """
    found, label = by_centre(results, name)
    count = found.sizes["centre"] - 2
    columns = {"Centre": found["centre"].values.tolist()}
    for heading, coordinate in {"Rows": "test_rows", "Events": "test_events"}.items():
        sizes = results[coordinate].values
        columns[heading] = [*(f"{each:,}" for each in (*sizes, sizes.sum())), wording.NONE]
    for model in about.models(found):
        rows = [found.sel(model=model).isel(centre=at) for at in range(count + 2)]
        *cells, _ = (with_limits(row, name) for row in rows)
        lower, upper = (rows[-1][part].item() for part in ("lower", "upper"))
        cells.append(wording.interval(lower, upper, decimals_of(name, np.nan)))
        columns[unused(Names.of(results).title(model), columns)] = cells
    return finished(columns, f"{label}, with 95% intervals. The last is a prediction interval.")


def by_centre(results: xr.Dataset, name: str) -> tuple[xr.Dataset, str]:
    """`mean`, `lower` and `upper` by model and centre, with two more rows; and the label."""
    results = validated(results)
    values = measure(results, name)
    if "centre" not in results.coords or "ideal" not in values.attrs:
        raise InputError("this needs results that left out each centre, and one of their measures")
    if values.sizes.get("horizon", 1) > 1:
        raise InputError(f"{name} has several horizons. Choose one with sel(horizon=...).")
    label = estimates.qualified(about.label_of(results, name), values, Names.of(results))
    pooled = analysis.summarise(results, name)
    parts = {
        "mean": [values, pooled["mean"], np.nan * pooled["mean"]],
        "lower": [results[f"{name}_ci_lower"], pooled["lower"], pooled["new_lower"]],
        "upper": [results[f"{name}_ci_upper"], pooled["upper"], pooled["new_upper"]],
    }
    models = about.models(results)

    def stacked(pieces: list[xr.DataArray]) -> tuple[tuple[str, str], Any]:
        tables = [each.transpose("model", ...).values.reshape(len(models), -1) for each in pieces]
        return ("model", "centre"), np.hstack(tables)

    labels = {"model": models, "centre": [*results["centre"].values, "Pooled", "A new centre"]}
    return xr.Dataset({part: stacked(pieces) for part, pieces in parts.items()}, labels), label
