"""How often a clean table raises a doubt, and how often a second endpoint raises none."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from simstudy.cohort.roles.doubts import DoubtError
from simstudy.cohort.tables import TableSpec

TABLES = 1_000
Generator = np.random.Generator

COVARIATES: dict[str, Callable[[Generator, int], np.ndarray]] = {
    "age": lambda random, rows: random.normal(62, 12, rows).round(),
    "weight": lambda random, rows: random.normal(75, 14, rows).round(1),
    "sex": lambda random, rows: random.choice(["female", "male"], rows),
    "treated": lambda random, rows: random.integers(0, 2, rows),
    "diabetes": lambda random, rows: 1 * (random.random(rows) < 0.08),
    "stage": lambda random, rows: random.choice(["I", "II", "III", "IV"], rows),
    "grade": lambda random, rows: random.integers(1, 4, rows),
    "nodes": lambda random, rows: random.negative_binomial(0.7, 0.25, rows),
    "comorbidities": lambda random, rows: random.poisson(1.2, rows),
    "karnofsky": lambda random, rows: 10 * random.integers(4, 11, rows),
    "crp": lambda random, rows: random.lognormal(1.5, 1.3, rows).round(1),
    "platelets": lambda random, rows: 1000 * random.normal(250, 60, rows).round(),
    "receptor": lambda random, rows: random.lognormal(4, 1.6, rows).round(),
    "expression": lambda random, rows: random.normal(size=rows),
    "year": lambda random, rows: random.integers(2005, 2020, rows),
    "symptom_months": lambda random, rows: random.exponential(9, rows).round(),
    "centre": lambda random, rows: random.choice(list("ABCDEFGHIJKL"), rows),
}


def covariates_and_risk(random: Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """40 to 3,000 patients, with 2 to 12 covariates and a risk whose SD is 0 to 1.5."""
    rows = int(np.exp(random.uniform(np.log(40), np.log(3_000))))
    names = random.choice(list(COVARIATES), random.integers(2, 13), replace=False)
    table = pd.DataFrame({name: COVARIATES[name](random, rows) for name in names})
    ranks = table.rank().to_numpy() / rows - 0.5
    risk = ranks @ (random.normal(size=len(names)) * random.exponential(size=len(names)))
    for name in names[random.random(len(names)) < 0.2]:
        table[name] = table[name].mask(random.random(rows) < random.uniform(0, 0.3))
    if random.random() < 0.5:
        table.insert(0, "patient_id", 1_000 + random.permutation(3 * rows)[:rows])
    return table, risk / risk.std() * random.uniform(0, 1.5)


def survival_table(random: Generator, second_endpoint: bool = False) -> pd.DataFrame:
    """Weibull times with dropout and accrual, in whole days, whole months or decimal years."""
    table, risk = covariates_and_risk(random)
    rows = len(table)
    shape = random.uniform(0.6, 2.5)
    death = random.uniform(2, 10) * (random.exponential(size=rows) * np.exp(-risk)) ** (1 / shape)
    entry = (table["year"].fillna(2012) - 2005) / 3 if "year" in table else random.random(rows)
    end = np.minimum(random.exponential(random.uniform(5, 50), rows), 9 - np.asarray(entry))
    unit, decimals = [(365.25, 0), (12, 0), (1, 2)][random.integers(3)]
    table["time"] = (unit * np.minimum(death, end)).round(decimals)
    table["event"] = 1 * (death <= end)
    if second_endpoint:
        first = np.minimum(death, random.exponential(random.uniform(3, 15), rows) * np.exp(-risk))
        table["a"] = (unit * np.minimum(first, end)).round(decimals)
        table["b"] = 1 * (first <= end)
    return table


def binary_table(random: Generator) -> pd.DataFrame:
    table, risk = covariates_and_risk(random)
    return table.assign(event=1 * (random.random(len(table)) < expit(risk - random.uniform(0, 2))))


def doubted(table: pd.DataFrame) -> dict[str, str]:
    """The evidence against each doubted column."""
    roles = {"time": "time", "event": "event"} if "time" in table else {"outcome": "event"}
    try:
        TableSpec(table=table, **roles)
    except DoubtError as error:
        return {doubt.column: doubt.evidence for doubt in error.doubts}
    return {}


def main() -> None:
    random = np.random.default_rng(1)
    kinds = {
        "Clean survival tables that raise a doubt": (survival_table, bool),
        "Clean binary tables that raise a doubt": (binary_table, bool),
        "Second endpoints, named a and b, that are not both doubted": (
            lambda random: survival_table(random, second_endpoint=True),
            lambda found: not {"a", "b"} <= found.keys(),
        ),
    }
    for title, (draw, is_wrong) in kinds.items():
        tables = (draw(random) for _ in range(TABLES))
        found = [doubted(each) for each in tables if 5 <= each["event"].sum() <= len(each) - 2]
        wrong = [each for each in found if is_wrong(each)]
        rate = len(wrong) / len(found)
        error = np.sqrt(rate * (1 - rate) / len(found))
        print(f"{title}: {len(wrong)} of {len(found):,}, or {rate:.1%} (SE {error:.1%})")
        causes = Counter(f"{name}: {text[:70]}" for each in wrong for name, text in each.items())
        for cause, count in causes.most_common(8):
            print(f"    {count} × {cause}")
