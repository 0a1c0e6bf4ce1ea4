"""Compare models on a user's table, fit one to keep, or explore the table."""

import warnings
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from simstudy.api.arguments import checked
from simstudy.api.jobs import Place, ProgressReporter, prepared
from simstudy.api.publishing import publish_exploration
from simstudy.api.studies import run
from simstudy.core.errors import InputError, Note, refuse, require_known, suggest
from simstudy.core.threads import one_thread
from simstudy.core.wording import listed
from simstudy.runner.runner import Backend
from simstudy.runner.store.directory import RunDirectory
from simstudy.sources.table.kept import FittedModel, RowReader, plausible_values
from simstudy.sources.table.resampling import Resampling
from simstudy.sources.table.tables import TableSpec
from simstudy.study.comparison import comparison
from simstudy.study.evaluate import Evaluate
from simstudy.study.landmarks import Landmarks
from simstudy.study.seeds import Seeds
from simstudy.study.study import Study

if TYPE_CHECKING:
    from simstudy.exploration.result import Exploration

_OF_THE_STUDY = ("models", "screen", "seed", "equation")


@checked
def compare(
    table: pd.DataFrame | Place,
    out: Place | None = None,
    *,
    jobs: int | None = None,
    on: Backend | None = None,
    shard: str | None = None,
    progress: bool | ProgressReporter = True,
    **options: Any,
) -> xr.Dataset:
    """Compare models on a table, by cross-validation or by validating them on another table.

    Parameters
    ----------
    table : DataFrame, str or path
        One row for each patient, in a file or a table of pandas, polars or pyarrow; or the name
        of a built-in data set, such as "gbsg2".
    out, jobs, on, shard, progress
        As for `run`.
    **options
        The fields of a study's ``[data]``, such as `time`, `event`, `entry` and `test`; those of
        its ``[evaluate]``, such as `horizons` and `landmarks`; `models`, `screen` and `seed`; and
        `equation`, the `linear` and `baseline_survival` of a published model.

    Returns
    -------
    xarray.Dataset
        As from `run`, with a replicate for each split; or with `test`, just one.

    Examples
    --------
    >>> import simstudy
    >>> results = simstudy.compare("gbsg2", models=["cox"], repeats=1, jobs=1, progress=False)
    >>> round(float(results["c_index"].mean()), 1)
    0.7
    """
    with ProgressReporter.of(progress).listening():
        study = comparison_of(table, **options)
    return run(study, out, jobs=jobs, on=on, shard=shard, progress=progress)


def comparison_of(table: pd.DataFrame | Place, **options: Any) -> Study:
    """The study that `compare` runs."""
    data, options = _data_of(table, options)
    data.require_exact_times()
    return comparison(data, **options)


def _data_of(table: Any, options: dict[str, Any]) -> tuple[Resampling, dict[str, Any]]:
    """The table as its options read it, at the last of any landmarks; and the other options."""
    known = [*Resampling.model_fields, *Evaluate.model_fields, *_OF_THE_STUDY, "landmarks"]
    for name in sorted(options):
        require_known("option", name, known)
    reading = {name: each for name, each in options.items() if name in Resampling.model_fields}
    others = {name: each for name, each in options.items() if name not in reading}
    reading["landmarks"] = Landmarks(landmarks=others.get("landmarks", ())).landmarks[-1:]
    return Resampling.read({"table": table, **reading}), others


def fit(table: pd.DataFrame | Place | Study, model: Any, **options: Any) -> FittedModel:
    """Fit the pipeline that `compare` scores to all of a table, and keep it.

    Parameters
    ----------
    table : DataFrame, str, path or Study
        As for `compare`; or a study with a ``[data]``, or its file.
    model : str, dict or estimator
        A default model of `compare` such as "cox" or "rsf", a kind, or a table of settings; or
        with a study, the name of one of its models.
    **options
        As for `compare`: the columns' roles such as `time` and `event`, `screen` and `seed`.

    Returns
    -------
    FittedModel
        It predicts for new rows as they come, and can be pickled. A regression has an `equation`.

    Examples
    --------
    >>> import simstudy
    >>> model = simstudy.fit("gbsg2", {"kind": "cox", "covariates": ["tgrade", "pnodes"]})
    >>> model.predict_survival({"tgrade": "II", "pnodes": None}, [1825]).round(2)
    array([[0.49]])
    """
    study, name = _study_of_model(table, model, options)
    data = study.data
    if data is None:
        raise InputError("the study has no [data] to fit a model to")
    if not isinstance(name, str) or name not in study.models:
        raise InputError(f"the study has no model {name!r}. {suggest(name, study.models)}")
    if "landmark" in study.sweep.paths:
        raise refuse("landmarks", "a model is fitted at one landmark at a time")
    spec = study.models[name]
    cohort = data.cohort
    if pooled := cohort.summary.pooled:
        who = "groups" if cohort.summary.group else "patients"
        message = (
            f"in {listed(pooled)}, levels of under five {who} are pooled or count as missing, and "
            "a factor that is left with one level is no covariate"
        )
        warnings.warn(message, Note, stacklevel=3)
    with one_thread():
        fitted = spec.fit_sample(cohort.sample(), Seeds(study.seed).for_model(1, name))
    needed = tuple(spec.columns_used() or cohort.coding)
    missing = data.storable["missing"]
    plausible = plausible_values(cohort.every_row)
    periods = cohort.summary.periods
    entry = periods.entry if periods and not periods.landmark else None
    reader = RowReader(cohort.coding, needed, missing, data.encoding, plausible, entry)
    earliest = float(cohort.history.response.entry.min()) if cohort.history and entry else 0.0
    times = cohort.baseline_times(study.evaluate.horizons)
    return FittedModel.keep(fitted, reader, times, cohort.summary, earliest)


def _study_of_model(table: Any, model: Any, options: dict[str, Any]) -> tuple[Study, Any]:
    if isinstance(table, Study) or (isinstance(table, str | PathLike) and _is_study_file(table)):
        if options:
            raise InputError(f"a study states its own options, so {min(options)} does not apply")
        return prepared(table), model
    if "models" in options:
        raise InputError("fit takes one model, as its second argument")
    data, options = _data_of(table, options)
    if isinstance(model, str):
        return comparison(data, [model], **options), model
    return comparison(data, {"model": model}, **options), "model"


def _is_study_file(place: Place) -> bool:
    return Path(place).suffix.lower() == ".toml"


@checked
def explore(
    table: pd.DataFrame | Place,
    out: Place | None = None,
    *,
    tree: str | None = None,
    seed: int = 1,
    progress: bool | ProgressReporter = True,
    **reading: Any,
) -> "Exploration":
    """Describe a table, and fit a regression, a tree and a forest to all of it.

    Parameters
    ----------
    table : DataFrame, str or path
        As for `compare`.
    out : str or path, optional
        A folder for the report.
    tree : {"logrank", "impurity", "residual", "instability"}, optional
        For survival, the tree's split rule. The default is "logrank".
    seed : int, default 1
        It fixes the folds and the forest.
    progress : bool, default True
        Whether to show progress on standard error.
    **reading
        The columns' roles and how the table is written, such as `time` and `event`.

    Returns
    -------
    Exploration
        Summaries, such as `regression` and `importance`. It holds no patient's row.

    Examples
    --------
    >>> import simstudy
    >>> simstudy.explore("gbsg2").importance.index[0]
    'pnodes'
    """
    from simstudy.exploration import explore as exploration
    from simstudy.kernels.waiting import around_compiling

    reporter = ProgressReporter.of(progress)
    if out is not None:
        RunDirectory(Path(out)).check_for_exploration()
    with reporter.listening(), around_compiling(reporter.progress().compiling):
        cohort = TableSpec.read({"table": table, **reading}).cohort
        found = exploration.explore(cohort, seed, tree)
    if out is not None:
        reporter.finished(publish_exploration(Path(out), found))
    return found
