"""Tables of classification at a threshold, and of DeLong's test."""

import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.summaries import describe_rate
from simstudy.core import wording
from simstudy.metrics import Confusion
from simstudy.tables import estimates
from simstudy.tables.frames import key_columns, tidy
from simstudy.tables.names import Names
from simstudy.tables.performance import measures
from simstudy.tables.table import PaperTable, finished

AT_THRESHOLD = (
    *("threshold", "accuracy", "sensitivity", "specificity", "balanced_accuracy"),
    *("ppv", "npv", "kappa", "ppv_at_prevalence", "npv_at_prevalence"),
)
_SHORT = {"Positive predictive value": "PPV", "Negative predictive value": "NPV"}


def classification(results: xr.Dataset) -> PaperTable:
    """Accuracy, sensitivity, specificity and the predictive values at the threshold.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has the measure `classification`.

    Returns
    -------
    PaperTable
        A column for each rate, as text with its standard error in brackets.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> list(tables.classification(examples.comparison()).columns[:3])
    ['Model', 'Threshold', 'Accuracy']
    """
    estimates.require(results, "threshold", 'the measure "classification"')
    table = measures(results, [name for name in AT_THRESHOLD if name in results])
    return finished(table.rename(columns=_SHORT), table.attrs["caption"])


def confusion(results: xr.Dataset) -> PaperTable:
    """Confusion matrices, pooled over the first repeat, in which no patient is tested twice.

    Parameters
    ----------
    results : xarray.Dataset
        Of a comparison on a table that has the measure `classification`.

    Returns
    -------
    PaperTable
        The four counts and the accuracy. If the rows are independent, it also has the exact 95%
        limits of the accuracy, and McNemar's test of false positives against false negatives.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.confusion(examples.comparison())[["TN", "FN", "FP", "TP"]].sum(axis=1).tolist()
    [171, 171]
    """
    results = estimates.whole(results)
    estimates.require(results, "threshold", 'the measure "classification"')
    counts = results[list(Confusion._fields)]
    is_first = counts["repeat"] == counts["repeat"].min() if "repeat" in counts.coords else None
    pooled = counts.isel(replicate=[0] if is_first is None else is_first.values).sum("replicate")
    frame = tidy(pooled)
    matrices = [Confusion(*row) for row in frame[list(Confusion._fields)].to_numpy().tolist()]
    columns = key_columns(frame, list(pooled.dims), Names.of(results))
    for heading, name in zip(("TN", "FN", "FP", "TP"), Confusion._fields, strict=True):
        columns[heading] = frame[name].astype(int)
    columns["Accuracy"] = [each.accuracy for each in matrices]
    if about.facts_of(results).independent_rows:
        limits = [wording.interval(*each.accuracy_interval) for each in matrices]
        columns["Exact 95% interval"] = limits
        columns["McNemar's p"] = [each.mcnemar_p for each in matrices]
    decimals = {"Accuracy": 3, "McNemar's p": "p"}
    return finished(columns, "Confusion matrices, pooled over the first repeat.", decimals)


def delong(results: xr.Dataset) -> PaperTable:
    """DeLong's test of each model's AUC against the reference model's, on the same test data.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that names a reference in `delong`.

    Returns
    -------
    PaperTable
        The difference and DeLong's standard error, with the p-value; or over several test sets,
        their means and the share that are significant at 5%.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.delong(examples.comparison())["Model"].tolist()
    ['Linear discriminant analysis']
    """
    results = estimates.whole(results)
    estimates.require(results, "delong_p", "delong")
    names = Names.of(results)
    reference = about.study_of(results)["evaluate"]["delong"]
    tests = results[["delong_difference", "delong_se", "delong_p"]]
    tests = tests.drop_sel(model=reference, errors="ignore")
    significant = describe_rate((tests["delong_p"] < 0.05).where(tests["delong_p"].notnull()))
    means = tests.mean("replicate").assign(share=significant["mean"])
    frame = tidy(means)
    columns = key_columns(frame, list(means.dims), names)
    columns |= {"Difference in AUC": frame["delong_difference"], "SE": frame["delong_se"]}
    if results.sizes["replicate"] == 1:
        columns["p"] = frame["delong_p"]
    else:
        columns["Share with p < 0.05"] = frame["share"]
    decimals = {"Difference in AUC": 4, "SE": 4, "p": "p", "Share with p < 0.05": 2}
    return finished(columns, f"DeLong's test against {names.phrase(reference)}.", decimals)
