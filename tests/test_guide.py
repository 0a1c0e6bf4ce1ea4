"""The guide from a grant to an external validation, followed as written but at small sizes."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
from helpers import ROOT, cli

GUIDE = (ROOT / "docs/clinical-study.md").read_text(encoding="utf-8")
SMALLER = {
    "at_least = 0.9, at_most = 1.1": "at_least = 0.7, at_most = 1.4",
    "n_train = 1000": "n_train = 400\nn_test = 1500",
    "--resampling optimism": "--resampling optimism --repeats 20",
    "--out candidates": "--out candidates --folds 3 --repeats 1",
}


def follow(guide):
    files = iter(re.findall(r"Save \w+ as `(.*?)`", guide))
    for language, text in re.findall(r"^```(\w+).*?\n(.*?)^```", guide, re.S | re.M):
        if language == "toml":
            Path(next(files)).write_text(text)
        elif language == "python":
            exec(text, {})
        else:
            for line in text.splitlines():
                _, command, *words = shlex.split(line)
                cli(command, *words, *([] if command == "data" else ["--jobs", 1]))


def test_the_guide_leads_from_the_grant_to_the_validation(capsys):
    guide = GUIDE
    for stated, smaller in SMALLER.items():
        assert stated in guide
        guide = guide.replace(stated, smaller)
    follow(guide)

    assert "creatinine" in capsys.readouterr().out  # in the equation
    assert "A Cox model needs" in Path("grant/report.md").read_text(encoding="utf-8")
    found = pd.read_csv("external/tables/summary.csv").query("model == 'cox'").set_index("measure")
    assert found.loc["observed_expected", "mean"] > 1

    # What the plan foresaw for a cohort of this size, against what one such cohort gave.
    plan = json.loads(Path("validation-size/plan.json").read_text(encoding="utf-8"))
    foreseen = plan["models"]["cox"]["given"]["means"][0]
    width = found.loc["c_index", "upper"] - found.loc["c_index", "lower"]
    assert 0.9 < width / foreseen < 1.1
