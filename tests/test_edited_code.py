"""A record is stored only under the key of the code that computed it."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest
from helpers import run, study

import simstudy

IMPORTS = {
    "plain": "import lazy_helper as helper",
    "package": "import lazy_package.inner as helper",
    "namespace": "from lazy_space import inner as helper",
    "by name": "helper = importlib.import_module('lazy_helper')",
    "computed": "helper = importlib.import_module('_'.join(['lazy', 'helper']))",
}
MEASURE = "import importlib\ndef measure(test):\n    {}\n    return helper.value()\n"
MODEL = """
class Model:
    def fit(self, X, y): return self
    def predict(self, X):
        import lazy_helper
        return lazy_helper.value() * X["x1"]
"""


@pytest.fixture(autouse=True)
def fresh_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("lazy_")]:
        del sys.modules[name]


def write_helpers(value):
    for name in ("lazy_helper", "lazy_package/__init__", "lazy_package/inner", "lazy_space/inner"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(f"{name}.py").write_text(f"def value():\n    return {value}\n")


def measured():
    evaluate = {"custom": {"value": "lazy_user:measure"}}
    return study(models={"cox": "cox"}, evaluate=evaluate, replicates=2)


def values(design, jobs=1):
    return set(run(design, "out", jobs)["value"].values.ravel())


@pytest.mark.parametrize("style, jobs", [*((each, 1) for each in IMPORTS), ("plain", 2)])
def test_an_edit_after_the_study_is_read_changes_only_the_next_study(style, jobs):
    Path("lazy_user.py").write_text(MEASURE.format(IMPORTS[style]))
    write_helpers(1)
    first = measured()
    write_helpers(2)
    assert values(first, jobs) == {1}
    assert values(measured(), jobs) == {2}


def test_a_worker_needs_none_of_the_files():
    Path("lazy_user.py").write_text(MEASURE.format(IMPORTS["namespace"]))
    write_helpers(1)
    design = measured()
    shutil.rmtree("lazy_space")
    assert values(design) == {1}


def test_a_model_in_its_child_process_imports_the_helper_of_its_key(capsys):
    Path("lazy_user.py").write_text(MODEL)
    write_helpers(1)
    first = study(models={"mine": "lazy_user:Model"}, replicates=1)
    write_helpers(-1)
    right = run(first, "out")["c_index"].item()
    second = study(models={"mine": "lazy_user:Model"}, replicates=1)
    assert right > 0.5
    assert simstudy.run(second, "out", jobs=1)["c_index"].item() == pytest.approx(1 - right)
    assert "in out: the code of lazy_helper." in capsys.readouterr().err


def test_a_helper_in_memory_is_neither_used_nor_disturbed():
    Path("lazy_user.py").write_text(MEASURE.format(IMPORTS["plain"]))
    write_helpers(1)
    measured()
    stale = importlib.import_module("lazy_helper")
    write_helpers(22)
    assert values(measured()) == {22}
    assert sys.modules["lazy_helper"] is stale


def test_a_stale_or_reloaded_helper_at_the_top_has_its_own_key():
    Path("lazy_user.py").write_text("import lazy_helper as helper\n" + MEASURE.format("pass"))
    write_helpers(1)
    measured()
    write_helpers(22)
    stale = measured()
    importlib.reload(sys.modules["lazy_helper"])
    assert values(stale) == {1}
    assert values(measured()) == {22}
