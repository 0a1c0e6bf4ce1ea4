import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import run, scenario, study

from simstudy.report.study.document import study_report
from simstudy.runner.store.outputs import Outputs, Owner


def written(results):
    document = study_report(results)
    Outputs(Path("out")).write(Owner("test"), document.files())
    return document, Path("out/report.html").read_text(encoding="utf-8")


def test_the_page_stands_alone_and_states_the_design():
    results = run(study(sweep={"nonlinearity": [0, 0.5, 1]}, replicates=8))
    document, page = written(results)
    titles = [section.title for section in document.sections]
    assert titles == [
        "Findings",
        "C-index",
        "Paired differences",
        "Where the ranking flips",
        "Calibration",
        "Failures",
        "Design",
    ]
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    for fact in (
        "rsf overtakes cox at nonlinearity",
        "min_samples_split = 30",
        "numba",
        "Seed",
        "x1*x2",
    ):
        assert fact in page
    assert {path.name for path in Path("out/figures").iterdir()} == {
        f"{name}.{kind}"
        for name in ("c_index", "differences", "calibration")
        for kind in ("svg", "png")
    }
    summary = pd.read_csv("out/tables/summary.csv").query("measure == 'c_index' and model == 'rsf'")
    assert summary["mean"].tolist() == pytest.approx(
        results["c_index"].sel(model="rsf").mean("replicate").values
    )
    assert summary[["ok", "failed", "missing"]].values.tolist() == [[8, 0, 0]] * 3


def test_users_text_stays_text():
    names = ["<script>x</script>", "=1+1", "cost $ per $", "年齢|_a_"]
    _, page = written(
        run(study(title="<b>x</b>", models=dict.fromkeys(names, "cox"), replicates=2))
    )
    assert "<script>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert r"年齢\|\_a\_" in Path("out/report.md").read_text(encoding="utf-8")
    drawing = Path("out/figures/c_index.svg").read_text(encoding="utf-8")
    assert all(text in drawing for text in ("cost $ per $", "&lt;script&gt;", "年齢"))
    assert set(pd.read_csv("out/tables/summary.csv")["model"].dropna()) == {
        names[0],
        "'=1+1",
        *names[2:],
    }


EVERYTHING = {
    "horizons": [2, 5],
    "effects": ["x4", "x1"],
    "measures": ["calibration", "instability", "calibration_slope"],
}
TWO = {"nonlinearity": [0, 1], "n_train": [60, 120]}


@pytest.mark.parametrize(
    "changes, figures",
    [
        ({"replicates": 1, "models": {"oracle": "oracle"}}, {"c_index", "calibration"}),
        ({"evaluate": EVERYTHING}, {"zip", "instability", "calibration"}),
        ({"sweep": TWO, "evaluate": {}}, {"winner", "c_index-1", "c_index-2"}),
        (
            {"sweep": TWO | {"cox.interactions": [False, True]}, "evaluate": {}},
            {"winner", "c_index-cells"},
        ),
        ({"sweep": [{"n_train": 60}, {"signal": 2}], "evaluate": {}}, {"c_index", "differences"}),
        (
            {
                "scenario": scenario(baseline={"kind": "exponential", "rate": 1e-12}),
                "sweep": TWO,
                "evaluate": EVERYTHING,
            },
            set(),
        ),
    ],
)
def test_any_shape_of_study_has_a_report(changes, figures):
    document, page = written(run(study(**changes)))
    assert figures <= {figure.name for figure in document.figures()}
    assert not re.search(r"\b(nan|inf|None)\b", re.sub(r"base64,[^\"]*", "", page))


def test_a_maps_findings_give_the_contest_behind_its_winner():
    models = {
        name: {"kind": "cox", "covariates": covariates}
        for name, covariates in {"last": ["x4"], "all": None, "first": ["x1"]}.items()
    }
    design = scenario(nonlinearity=0, linear="x1 + x2 + x3 + 0.1*x4")
    sweep = {"signal": [1, 2], "n_train": [200, 400]}
    _, page = written(run(study(scenario=design, models=models, sweep=sweep, evaluate={})))
    assert "By C-index, all is clearly best in 4 of 4 cells." in page
    assert "Without all, first is clearly best in 4 of 4 cells." in page


def test_infinite_estimates_are_counted_and_left_out_of_the_bias():
    rare = scenario(
        covariates={"rare": {"kind": "bernoulli", "p": 0.1}},
        linear="-0.7*rare",
        nonlinear=None,
        nonlinearity=None,
        signal=None,
        n_train=40,
    )
    models, evaluate = {"cox": "cox"}, {"effects": "rare"}
    results = run(study(scenario=rare, models=models, evaluate=evaluate, replicates=50))
    assert (results["status"] == "warning").any()
    assert abs(results["estimate"]).max() < 5
    lacking = int(results["estimate"].isnull().sum())
    assert f"no finite estimate for rare in {lacking} of 50 fits" in written(results)[1]
