"""Whole commands on large inputs, on two cores."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from small import TRIAL
from tools import command, figure, show_header, show_row

_POWER = {"targets": {"power": {"at_least": 0.9, "effect": "arm"}}}
_ROLES = ("--time", "time", "--event", "event")


def large() -> None:
    """Seconds on the clock with the report, and the peak memory of the largest process."""
    show_header("Command", "Seconds", "MB")
    test = {"models": {"test": "logrank"}}
    followed = TRIAL | {"censoring": {"accrual": 12, "follow_up": 12}}
    effects = {"evaluate": {"effects": ["arm"], "measures": ["effects"]}}
    with TemporaryDirectory() as scratch:
        trials, plan, tall, wide = (
            Path(scratch, x) for x in ("a.toml", "b.toml", "c.csv", "d.csv")
        )
        trials.write_text(_toml({"replicates": 10**6, "scenario": TRIAL} | test | effects))
        plan.write_text(_toml({"scenario": followed, "plan": _POWER} | test))
        _cohort(300_000, 10, gaps=0.1).to_csv(tall, index=False)
        _cohort(200, 50_000, gaps=0).to_csv(wide, index=False)
        commands = {
            "`run` of a million trials": ("run", trials),
            "`plan` of a trial": ("plan", plan),
            "`explore` of 300,000 by 10, with one column a tenth missing": (
                "explore",
                tall,
                *_ROLES,
            ),
            "`explore` of 200 by 50,000": ("explore", wide, *_ROLES),
            "`compare` of the same, by ten folds": ("compare", wide, *_ROLES, "--repeats", 1),
        }
        for number, (label, words) in enumerate(commands.items()):
            used = command(*words, "--out", Path(scratch, f"out{number}"))
            show_row(label, figure(used.seconds), figure(used.megabytes))


def _toml(fields: dict) -> str:
    def inline(value: object) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{" + ", ".join(f"{key} = {inline(each)}" for key, each in value.items()) + "}"

    return "".join(f"{key} = {inline(value)}\n" for key, value in fields.items())


def _cohort(rows: int, columns: int, gaps: float) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    X = generator.normal(size=(rows, columns)).round(4)
    death = generator.exponential(np.exp(-0.8 * X[:, 0] - 0.3 * X[:, 1] * X[:, 2]))
    leaving = generator.exponential(2, rows)
    X[generator.random(rows) < gaps, -1] = np.nan
    outcome = {"time": np.minimum(death, leaving).round(4), "event": 1 * (death < leaving)}
    return pd.concat([pd.DataFrame(outcome), pd.DataFrame(X).add_prefix("x")], axis="columns")
