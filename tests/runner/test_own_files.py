"""A command replaces or moves only its own files, and otherwise refuses before any work."""

import shutil
from pathlib import Path

import pytest
from helpers import DATA, cli, contents, run, study, write_study

import simstudy
from simstudy import InputError, api

OUT = Path("out")
OLD = DATA / "stored-0.1.0"
COLUMNS = {"time": "years", "event": "died"}
DESIGN = study(models={"cox": "cox"}, evaluate={}, replicates=2)
JOBS = {
    "run": lambda: simstudy.run(DESIGN, OUT, jobs=1),
    "plan": lambda: simstudy.plan(OLD / "plan.toml", OUT, jobs=1),
    "compare": lambda: simstudy.compare(OLD / "cohort.csv", OUT, jobs=1, **COLUMNS),
    "explore": lambda: simstudy.explore(OLD / "cohort.csv", OUT, **COLUMNS),
    "reproduce": lambda: api.reproduction(OUT, 1),
    "merge": lambda: api.merge([OLD / "sweep"], OUT),
}


def plant(name):
    (OUT / name).parent.mkdir(parents=True, exist_ok=True)
    (OUT / name).write_text("the user's own")


def assert_refused(job, match=None):
    before = contents(".")
    with pytest.raises(InputError, match=match):
        job()
    assert contents(".") == before


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    simstudy.run(DESIGN, folder := tmp_path_factory.mktemp("reported"), jobs=1)
    return folder


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(
    "name", ["", "study.json", "parts/x.npz", "tables/a.csv", "report.md", "results.nc"]
)
def test_a_folder_in_other_use_is_refused(job, name):
    plant(name)
    assert_refused(JOBS[job])


@pytest.mark.parametrize(
    "name", ["report.md", "results.nc", "figures/c_index.png", "tables/winners.csv", "plan.json"]
)
def test_an_edited_output_or_a_namesake_is_never_replaced(reported, name):
    shutil.copytree(reported, OUT)
    plant(name)
    assert_refused(lambda: api.report(OUT), name)
    assert_refused(lambda: simstudy.run(DESIGN.replace(seed=2), OUT, jobs=1), name)


@pytest.mark.parametrize("name", ["report.html", "figures", "study.json"])
def test_a_link_is_the_users_own(reported, name):
    shutil.copytree(reported, OUT)
    (OUT / name).symlink_to((OUT / name).rename("kept").resolve())
    assert_refused(JOBS["run"], name)
    assert (OUT / name).is_symlink()


def test_the_users_other_files_stay_where_they_are(reported):
    shutil.copytree(reported, OUT)
    names = ["figures/mine.png", "tables/mine.csv", "parts/x.npz", "slurm/a.sh", "earlier/notes"]
    for name in names:
        plant(name)
    simstudy.run(DESIGN.replace(seed=2), OUT, jobs=1)
    assert list(contents(OUT, *names).values()) == [b"the user's own"] * len(names)


def test_an_exploration_sets_the_last_one_aside_and_keeps_runs_out():
    JOBS["explore"]()
    first = contents(OUT, "report.md", "figures/*")
    plant("figures/mine.png")
    simstudy.explore(OLD / "cohort.csv", OUT, seed=2, **COLUMNS)
    (earlier,) = (OUT / "earlier").iterdir()
    assert contents(earlier, "report.md", "figures/*") == first
    assert (OUT / "figures/mine.png").exists()
    assert_refused(JOBS["run"], "holds an exploration")


def test_data_replace_no_file_with_another_content():
    command = ["data", write_study(), "--out", "rows.csv"]
    cli(*command)
    cli(*command)
    before = contents(".")
    assert "Remove it" in cli(*command, "--replicate", 2, expect=2).stderr
    assert contents(".") == before


def test_a_replay_writes_both_files_or_neither():
    run(DESIGN, "ran")
    plant("test.csv")
    before = contents(".")
    assert "test.csv" in cli("replay", "ran", "--model", "cox", "--out", OUT, expect=2).stderr
    assert contents(".") == before


def test_a_new_study_is_not_written_through_a_link():
    Path("mine.toml").symlink_to("nowhere")
    cli("new", "mine", expect=2)
    assert not Path("nowhere").exists()
