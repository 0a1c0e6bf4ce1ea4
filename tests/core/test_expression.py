from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from simstudy import InputError
from simstudy.core.expression import Expression

ROWS = pd.DataFrame({"x": [1.0, 4.0], "y": [-2.0, 3.0], "stage": ["I", "II"], "a b": [5.0, 6.0]})


@pytest.mark.parametrize(
    "text, expected",
    [
        ("x - y - 1", [2, 0]),
        ("-x**2 / 2", [-0.5, -8]),
        ("2*x^2 + 1", [3, 33]),
        ("(x > 2) + (y > 2)", [0, 2]),
        ("-(x > 2)", [0, -1]),
        ("x > 0 and not y > 0", [1, 0]),
        ("where(stage == 'II', x, y)", [-2, 4]),
        ('(stage != "II") * max(x, y)', [1, 0]),
        ("sqrt(x) +\n  abs(y)", [3, 5]),
        ("`a b` * 2", [10, 12]),
        ("3", [3, 3]),
    ],
)
def test_arithmetic(text, expected):
    assert_allclose(Expression(text)(ROWS), expected)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('pathlib').Path('ran').touch()",
        "open('ran', 'w')",
        "x.real",
        "x[0]",
        "[x for x in y]",
        "(lambda: 1)()",
        "(x := 1)",
        "f'{x}'",
        "exp(x, out=y)",
        "exp(*x)",
        "x # + y",
        "0.5 x",
        "0,5*x",
        "1 < x < 2",
        "x > 1 & y > 1",
        "",
        "1e999",
        "(" * 5000 + "x" + ")" * 5000,
        "-" * 9000 + "x",
        "x+" * 900 + "x",
        "x" * 30_000,
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        Expression(text)
    assert not Path("ran").exists()


def test_a_tower_of_powers_overflows_at_once():
    assert np.isinf(Expression("9**9**9**9")(ROWS)).all()


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from([*"xy12.e+-*/^(),<>='\" `", "exp", "max", "not", "and", "=="]), max_size=12
    )
)
def test_any_text_is_an_expression_or_a_refusal(tokens):
    try:
        expression = Expression("".join(tokens))
        expression.check({"x": None, "y": None})
    except InputError:
        return
    assert expression(ROWS).shape == (2,)
