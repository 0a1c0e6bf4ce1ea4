"""A record is stored only under the key of the code that computed it."""

import importlib
import shutil
import sys
from pathlib import Path

import numba
import pytest
from helpers import run, study
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer

import simstudy
from simstudy.core.fingerprint import fingerprint

IMPORTS = {
    "plain": "import lazy_helper as helper",
    "package": "import lazy_package.inner as helper",
    "namespace": "from lazy_space import inner as helper",
    "by name": "helper = importlib.import_module('lazy_helper')",
    "renamed": "from importlib import import_module as load; helper = load('lazy_helper')",
    "computed": "helper = importlib.import_module('_'.join(['lazy', 'helper']))",
}
MEASURE = "import importlib\ndef measure(test):\n    {}\n    return helper.value()\n"
WRAPPERS = {
    "cache": "import functools; measure = functools.lru_cache(0)(measure)",
    "vectorize": "import numpy; measure = numpy.vectorize(measure, otypes=[float])",
    "method": "import types; measure = types.MethodType(lambda f, test: f(test), measure)",
}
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


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_function_is_keyed_by_its_code(wrapper):
    Path("lazy_user.py").write_text(MEASURE.format(IMPORTS["plain"]) + WRAPPERS[wrapper])
    write_helpers(1)
    first = measured()
    write_helpers(2)
    assert values(first) == {1}
    assert values(measured()) == {2}


@pytest.mark.parametrize("holder", [make_scorer, numba.njit])
def test_a_function_inside_a_librarys_object_is_keyed_by_its_code(holder, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())

    def key(value):
        write_helpers(value)
        sys.modules.pop("lazy_helper", None)
        return fingerprint(holder(importlib.import_module("lazy_helper").value))

    assert key(1) == key(1) != key(22)


def test_a_fitted_model_is_keyed_by_what_it_has_learnt():
    def key(slope):
        model = LinearRegression().fit([[0], [1]], [0, slope])
        return fingerprint(lambda X: model.predict(X))

    assert key(1) == key(1) != key(2)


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
