"""Print what the crossed simulation finds: coverage, bias, false verdicts, and power."""

import numpy as np
import pandas as pd
from crossed import simulate
from joblib import Parallel, delayed
from tables import COVARIATES, RECORDINGS, Population

import simstudy
from simstudy import analysis

SEED, TABLES = 3, 1600  # the methods were developed on the seeds 1 and 2
LEAST_COVERAGE, MOST_FALSE, MOST_BIAS = 0.92, 0.07, 0.25
_POWER_TABLES = 300


def means(rows: pd.DataFrame, by: list[str], value: str) -> pd.DataFrame:
    """The `mean` of a value in each group, with its Monte Carlo `sem`. The table is the unit."""
    by_table = rows.dropna(subset=value).astype({value: float}).groupby([*by, "number"])[value]
    return by_table.mean().groupby(by).agg(["mean", "sem", "count"])


def misses(rows: pd.DataFrame, by: list[str], errors: float) -> pd.DataFrame:
    """The groups that miss a target by more than so many Monte Carlo errors."""
    covers = means(rows, ["check", *by], "covers")
    bias = means(rows[rows["check"] == "estimate"], ["check", *by], "error")
    false = means(rows, ["check", *by], "is_false")

    def margin(found: pd.DataFrame, share: float) -> pd.Series:
        return errors * np.sqrt(share * (1 - share) / found["count"])

    found = {
        "coverage": covers[covers["mean"] < LEAST_COVERAGE - margin(covers, LEAST_COVERAGE)],
        "bias": bias[bias["mean"].abs() > MOST_BIAS + errors * bias["sem"]],
        "false": false[false["mean"] > MOST_FALSE + margin(false, MOST_FALSE)],
    }
    return pd.concat(found)


def _features(rows: pd.DataFrame) -> dict[str, pd.Series]:
    is_timed = rows["outcome"].isin(["survival", "competing"])
    return {
        "All": rows["number"] >= 0,
        **{f"Scheme: {each}": rows["scheme"] == each for each in rows["scheme"].unique()},
        **{f"Outcome: {each}": rows["outcome"] == each for each in rows["outcome"].unique()},
        "With a forest or boosting": rows["other_model"].isin(["forest", "boosting"]),
        "Under 300 rows": rows["rows"] < 300,
        "A risk under 15%": (rows["risk"] < 0.15) & (rows["outcome"] != "continuous"),
        "Noise": rows["signal"] == 0,
        "Groups": rows["group_sd"] > 0,
        "Missing values": rows["missing"] > 0,
        "Dependent dropout": is_timed & (rows["dropout_effect"] > 0),
        "Whole years": is_timed & rows["is_coarse"],
        **{f"Follow-up: {each}": rows["recording"] == each for each in RECORDINGS[1:]},
    }


def _percent(rows: pd.DataFrame, check: str, value: str) -> str:
    found = means(rows[rows["check"] == check], ["check"], value)
    return "–" if found.empty else "{:.1f} ({:.1f})".format(*100 * found.iloc[0])


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def report(rows: pd.DataFrame) -> None:
    checks = (("estimate", "covers"), ("difference", "covers"), ("verdict", "is_false"))
    _print_table(
        ["Designs", "Tables", "Estimates cover", "Differences cover", "False verdicts"],
        [
            [
                name,
                f"{rows['number'][kept].nunique():,}",
                *(_percent(rows[kept], *x) for x in checks),
            ]
            for name, kept in _features(rows).items()
        ],
    )
    estimates = rows[rows["check"] == "estimate"]
    coverage = means(estimates, ["measure", "scheme"], "covers")["mean"].unstack()
    bias = means(estimates, ["measure"], "error")["mean"]
    _print_table(
        ["Measure", *coverage.columns, "Bias"],
        [
            [
                f"`{name}`",
                *("" if pd.isna(x) else f"{100 * x:.0f}" for x in own),
                f"{bias[name]:z.2f}",
            ]
            for name, own in coverage.iterrows()
        ],
    )
    _print_table(
        ["Verdict", "Tables", "False"],
        [
            [str(name), f"{own['number'].nunique():,}", _percent(own, "verdict", "is_false")]
            for name, own in rows[rows["check"] == "verdict"].groupby("measure")
        ],
    )
    lacking = 1 - estimates["has_interval"].astype(float).mean()
    refused = np.sum(rows["check"] == "refused")
    print(f"{lacking:.1%} of the estimates had no interval, and {refused} tables were refused.\n")
    for error, times in rows["measure"][rows["check"] == "error"].value_counts().items():
        print(f"In {times} tables: {error}\n")
    print("These miss a target by over two Monte Carlo errors:\n")
    print(misses(rows, ["measure", "scheme"], 2).round(3).to_string())


def _gain(number: int, rows: int = 500) -> tuple[float, bool]:
    """The gain in C from one more covariate, and whether it is called clear."""
    population = Population("survival", 0.35, 0.95, False, 0, 0, 0, 0, False)  # a gain of 0.028
    table = population.table(np.random.default_rng([SEED, number]), rows)
    fewer = {"kind": "cox", "covariates": COVARIATES[:2]}
    models = {"fewer": fewer, "more": {"kind": "cox", "covariates": COVARIATES[:3]}}
    results = simstudy.compare(
        table, models=models, measures=[], jobs=1, progress=False, **population.roles
    )
    gain = analysis.contrasts(results).sel(model="more", versus="fewer")["mean"].item()
    return gain, bool(gain > 0 and not analysis.winners(results)["tied"].item())


def power() -> None:
    gains, found = np.transpose(Parallel(-1)(map(delayed(_gain), range(_POWER_TABLES))))
    error = np.sqrt(found.mean() * (1 - found.mean()) / len(found))
    print(
        f"\nAmong 500 patients, a gain in C of {gains.mean():.3f} is found in {found.mean():.1%} "
        f"of {len(found)} tables (MCSE {error:.1%})."
    )


def main() -> None:
    report(simulate(SEED, range(TABLES)))
    power()
