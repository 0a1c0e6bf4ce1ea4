"""The published designs in examples/ are short, and run."""

import pytest
from helpers import ROOT, run
from own_study import needs_r

from simstudy import analysis, load_study
from simstudy.report.run import run_report

EXAMPLES = [
    pytest.param(folder, id=folder.name, marks=[needs_r] * any(folder.glob("*.R")))
    for folder in sorted((ROOT / "examples").iterdir())
]


@pytest.mark.parametrize("folder", EXAMPLES)
def test_an_example_is_short_and_every_method_estimates_or_predicts(folder):
    for file in folder.glob("*.*"):
        assert len(file.read_text(encoding="utf-8").splitlines()) <= 40
    results = run(load_study(folder / "study.toml").replace(replicates=3))
    assert results["status"].isin(["ok", "warning"]).all()
    if "risk_error" in results:  # neither design is linear
        forest = "rsf" if "rsf" in results["model"] else "forest"
        assert (
            results["risk_error"].sel(model=forest).mean()
            < results["risk_error"].sel(model="cox").mean()
        )
        return
    assert results["true_effect"].notnull().all()
    assert (analysis.effect_performance(results)["n"].max("effect") == 3).all()
    error = abs(results["estimate"] - results["true_effect"]) / results["std_error"]
    assert error.median() < 3
    assert "bias" in run_report(results).sections[0].blocks[0].items[0]
