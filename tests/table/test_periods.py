"""Tables with delayed entry, start-stop rows, a row for each visit, landmarks or intervals."""

import numpy as np
import pandas as pd
import pytest
from helpers import run

import simstudy
from simstudy import InputError, Scenario, Study
from simstudy.api.cohorts import comparison_of
from simstudy.sources.table.checks.findings import DoubtError
from simstudy.study.seeds import Seeds

ROLES = {"entry": "entry", "time": "time", "event": "event", "group": "id"}
CHANGING = {
    "x1": "normal",
    "graft": {"kind": "switch", "rate": 0.4},
    "marker": {"kind": "trajectory", "value": "x1*t/4", "every": 2, "error_sd": 1},
}


def drawn(**fields):
    design = {"n_train": 300, "linear": "0.7*x1", "censoring": {"follow_up": 6, "accrual": 2}}
    return simstudy.draw(Study(Scenario(**design | {"covariates": 2} | fields), {"o": "oracle"}))


@pytest.fixture(scope="module")
def rows():
    return drawn(covariates=CHANGING)


def effects(table, **options):
    return pd.DataFrame(simstudy.fit(table, "cox", **ROLES | options).effects())


def offered(table, **options):
    with pytest.raises(DoubtError) as caught:
        simstudy.fit(table, "cox", time="time", event="event", **options)
    return [each.changes for each in caught.value.readings]


def test_the_doubts_offer_the_options(rows):
    assert offered(rows) == [{"entry": "entry", "group": "id"}]
    late = drawn(entry={"kind": "uniform", "high": 4})
    assert offered(late) == [{"entry": "entry"}, {"keep": ("entry",)}]


def test_a_row_for_each_visit_lasts_until_the_next(rows):
    ends = rows.groupby("id")[["time", "event"]].transform("last")
    visits = rows.assign(**ends).rename(columns={"entry": "day"})
    assert offered(visits) == [{"entry": "day", "group": "id"}]
    pd.testing.assert_frame_equal(effects(visits, entry="day"), effects(rows))


def test_the_order_of_rows_dates_and_carried_values_change_nothing(rows):
    expected = effects(rows)
    pd.testing.assert_frame_equal(effects(rows.sample(frac=1, random_state=1)), expected)
    gappy = rows.assign(x1=rows["x1"].mask(rows["id"].duplicated()))
    pd.testing.assert_frame_equal(effects(gappy), expected)
    days = rows.assign(entry=np.ceil(rows["entry"] * 1000), time=np.ceil(rows["time"] * 1000))
    days = days.query("entry < time")
    origin = pd.Timestamp("1990-01-01") + pd.to_timedelta(days["id"], "D")
    dates = days.assign(
        dx=origin, **{x: origin + pd.to_timedelta(days[x], "D") for x in ("entry", "time")}
    )
    pd.testing.assert_frame_equal(effects(dates, time=None, start="dx", end="time"), effects(days))


def test_no_value_from_after_the_landmark_reaches_a_prediction(rows):
    rows = rows.assign(marker=rows["marker"].mask(rows["id"] % 7 == 0))
    is_later = rows["entry"] > 3
    altered = rows.assign(marker=rows["marker"].mask(is_later, rows["event"]))
    options = ROLES | {"landmarks": [3], "models": ["cox"], "repeats": 1, "folds": 3}
    first, second = (run(comparison_of(each, **options)) for each in (rows, altered))
    np.testing.assert_array_equal(first["brier"], second["brier"])


@pytest.mark.parametrize("resampling", ["kfold", "bootstrap", "optimism"])
def test_a_patients_rows_stay_together(rows, resampling):
    study = comparison_of(rows, models=["cox"], resampling=resampling, **ROLES)
    split = study.source.prepare().draw(1, Seeds(1))
    trained = split.train.history.rows
    assert set(trained.X["x1"]) == set(split.train.X["x1"])
    assert trained.response.patients == len(split.train)
    assert resampling == "optimism" or set(trained.X["x1"]).isdisjoint(split.test.X["x1"])


@pytest.mark.parametrize("competing", [{}, {"competing": {"linear": "x2"}}])
def test_horizons_count_from_entry(competing):
    """On the scale of age, which then ranks patients although it is no covariate."""
    covariates = {"x1": "normal", "x2": "normal", "age": {"kind": "uniform", "low": 4, "high": 9}}
    weibull = {"kind": "weibull", "shape": 5, "rate": 2e-5}
    table = drawn(
        covariates=covariates, entry="age", baseline=weibull, n_train=2_000, missing={"x1": 0.3},
        **competing,
    )  # fmt: skip
    roles = {"entry": "entry", "time": "time", "event": "event", "covariates": ["x1", "x2"]}
    models = {"cox": "cox", "null": "aalen_johansen" if competing else "kaplan_meier"}
    options = {"competing": 2, "event_value": 1} if competing else {}
    measures = ["observed_expected"]
    study = comparison_of(
        table, models=models, horizons=[2], measures=measures, curve_until=None, folds=2, repeats=1,
        **roles | options,
    )  # fmt: skip
    results = run(study).mean("replicate")
    assert results["observed_expected"].values.ravel() == pytest.approx([1, 1], abs=0.07)
    assert results["c_index"].sel(model="null") > 0.55


def test_several_landmarks_share_their_folds_and_a_horizon(rows):
    study = comparison_of(rows, models=["cox"], landmarks=[0.5, 4], repeats=1, **ROLES)
    results = run(study)
    assert results["landmark"].values.tolist() == [0.5, 4]
    assert results["brier"].notnull().all()
    with pytest.raises(InputError, match="one landmark at a time"):
        simstudy.fit(rows, "cox", landmarks=[1, 2], **ROLES)


def test_a_column_that_tells_the_future_is_still_doubted(rows):
    ever = rows.groupby("id")["graft"].transform("max")
    for name, column in {"ever": ever, "copy": rows["event"]}.items():
        with pytest.raises(DoubtError, match=f"- {name}: "):
            effects(rows.assign(**{name: column}))


def changed(rows, row, **values):
    rows = rows.copy()
    rows.loc[row, list(values)] = list(values.values())
    return rows


def test_rows_that_cannot_be_right_are_named(rows):
    second = rows.index[rows["id"].duplicated()][0]
    entry = rows.loc[second, "entry"]
    faults = {
        "must not overlap": changed(rows, second, entry=entry / 2),
        "comes before the entry": changed(rows, second, entry=rows.loc[second, "time"] + 1),
        "the time of that row's event": changed(rows, second, time=entry, event=1),
        "Recurrent events are not supported": changed(rows, second - 1, event=1),
        "it is empty in 1 row": changed(rows, second, entry=np.nan),
        "start-stop rows, and a patient's must stay together": rows.drop(columns="id"),
    }
    for message, table in faults.items():
        with pytest.raises(InputError, match=message):
            effects(table, group="id" if "id" in table else None)


def test_a_kept_model_refuses_a_time_before_anyone_is_followed():
    table = drawn(entry={"kind": "uniform", "low": 3, "high": 5})
    model = simstudy.fit(table, "cox", **ROLES | {"group": None})
    with pytest.raises(InputError, match="nobody in its table is followed before about 3"):
        model.predict_survival({"x1": 0, "x2": 0}, [2])
    with pytest.raises(InputError, match=r"follow-up ends .* after its entry"):
        model.predict_survival({"x1": 0, "x2": 0, "entry": 8}, [7])


def test_fit_takes_intervals_as_they_are_written_and_compare_refuses(tmp_path):
    table = drawn(censoring={"follow_up": 9, "visits": {"every": 3}})
    expected = simstudy.fit(table, "weibull", interval=["left", "right"]).effects()
    written = table.assign(
        left=table["left"].replace(0, np.nan), right=table["right"].fillna("Inf")
    )
    written.to_csv(path := tmp_path / "visits.csv", index=False)
    found = simstudy.fit(path, "weibull", interval="left,right").effects()
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected))
    assert expected["x1"].lower < 0.7 < expected["x1"].upper
    with pytest.raises(InputError, match="models cannot be compared on this table"):
        simstudy.compare(path, interval="left,right")
    with pytest.raises(InputError, match="after the interval's end"):
        simstudy.fit(table, "weibull", interval="right,left")


def visit_rows():
    """A row at each whole year, in days, that repeats the patient's final time and status."""
    patients = drawn(censoring={"follow_up": 6})[:200]
    patients = patients.assign(id=range(200), time=np.ceil(365 * patients["time"]) + 2)
    visits = patients.loc[patients.index.repeat(np.ceil((patients["time"] - 2) / 365).astype(int))]
    number = visits.groupby("id").cumcount().to_numpy()
    noise = np.random.default_rng(0).normal(size=len(visits))
    return visits.assign(entry=365 * number, x2=noise).reset_index(drop=True), number


def test_visits_and_their_outcome_may_be_written_in_the_usual_ways():
    visits, number = visit_rows()
    is_last = ~visits["id"].duplicated(keep="last")
    periods = visits.assign(time=visits["time"].where(is_last, visits["entry"] + 365))
    periods["event"] *= is_last
    outcome = ["time", "event"]
    ways = [
        periods,
        periods.assign(event=periods["event"].where(is_last)),
        periods.assign(entry=periods["entry"] + (number > 0)),  # days 0 to 365, and then from 366
        visits.assign(**visits[outcome][number == 0]),
        visits.assign(**visits[outcome][is_last]),
        visits.assign(event=visits["event"] * is_last),
    ]
    expected = simstudy.fit(visits, "cox", **ROLES, landmarks=[730]).effects()
    for table in ways:
        assert simstudy.fit(table, "cox", **ROLES, landmarks=[730]).effects() == expected


def test_visits_that_would_be_misread_raise_a_doubt():
    visits, number = visit_rows()
    is_last = ~visits["id"].duplicated(keep="last")
    short = visits["time"].where(is_last, visits["entry"] + 300)
    numbered = visits.rename(columns={"entry": "ady"}).assign(visit=number)
    faults = [
        ("covers only the very start", visits.assign(entry=number), {}),
        ("unlike another row of that id", changed(visits, number.argmax(), time=2100), {}),
        ("only until such a gap", visits.assign(time=short, event=visits["event"] * is_last), {}),
        ("These seem to be visits", visits.drop(columns=["id", "x1"]), {"group": None}),
        ('entry = "ady"', numbered, {"entry": None}),
        (
            "which values came first",
            visits.drop(columns="entry"),
            {"entry": None, "landmarks": [400]},
        ),
    ]
    for message, table, roles in faults:
        with pytest.raises(InputError, match=message):
            simstudy.fit(table, "cox", **ROLES | roles)


def test_a_date_of_entry_raises_a_doubt():
    table, origin = drawn(entry={"kind": "uniform", "high": 3}), pd.Timestamp("2001-01-01")
    entry, end = (origin + pd.to_timedelta(np.ceil(365 * table[x]), "D") for x in ("entry", "time"))
    dated = table[["x1", "event"]].assign(diagnosed=origin, enrolled=entry, left=end)
    with pytest.raises(InputError, match='entry = "enrolled"'):
        simstudy.fit(dated, "cox", start="diagnosed", end="left", event="event")


def test_an_equation_says_where_its_time_counts_from():
    table, roles = drawn(entry={"kind": "uniform", "low": 3, "high": 5}), ROLES | {"group": None}
    model = simstudy.fit(table, "cox", **roles)
    assert "enters at time e" in str(model.equation())
    assert model.equation().baseline_survival.index.min() > 3
    with pytest.raises(InputError, match="cannot know time 2,"):
        model.predict_survival({"x1": 0, "x2": 0}, [2, 6])
    assert "landmark of 5" in str(simstudy.fit(table, "cox", **roles, landmarks=[5]).equation())
