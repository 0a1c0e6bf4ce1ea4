"""The published designs in examples/ are short, and run."""

import pytest
from helpers import ROOT, run
from own_study import needs_r

from simstudy import analysis, load_study

EXAMPLES = [
    pytest.param(folder, id=folder.name, marks=[needs_r] * any(folder.glob("*.R")))
    for folder in sorted((ROOT / "examples").iterdir())
]


@pytest.mark.parametrize("folder", EXAMPLES)
def test_an_example_is_short_and_every_method_estimates_or_predicts(folder):
    for file in folder.glob("*.*"):
        assert len(file.read_text(encoding="utf-8").splitlines()) <= 40
    results = run(load_study(folder / "study.toml").replace(replicates=2))
    assert results["status"].isin(["ok", "warning"]).all()
    if "risk_error" in results:
        assert (results["risk_error"] < 0.25).all()
        return
    assert results["true_effect"].notnull().all()
    assert (analysis.effect_performance(results)["n"].max("effect") == 2).all()
