"""How the forest scales to many rows, and to two threads."""

from pathlib import Path

import numpy as np
from tools import python, show

_FIT = """
import sys, time
sys.path.insert(0, {folder!r})
from tools import published_case
from simstudy.models import RandomSurvivalForest
X, y, new, _ = published_case({rows})
RandomSurvivalForest(1).fit(X[:100], y[:100]).predict(new)
start = time.perf_counter()
risk = RandomSurvivalForest({trees}, n_jobs={threads}, random_state=0).fit(X, y).predict(new)
seconds = time.perf_counter() - start
print(seconds, hash(tuple(risk)))
"""


def _fit_apart(rows: int, trees: int, threads: int = 1) -> tuple[float, float, str]:
    """Seconds, the megabytes of the whole process, and a digest."""
    used = python(
        "-c",
        _FIT.format(folder=str(Path(__file__).parent), rows=rows, trees=trees, threads=threads),
    )
    seconds, digest = used.output.split()
    return float(seconds), used.megabytes, digest


def scaling() -> None:
    """The forest on ten times the rows, and on a million."""
    small, large = (
        np.median([_fit_apart(rows, 300)[0] for _ in range(3)]) for rows in (15_000, 150_000)
    )
    show("15,000 rows, 300 trees", f"{small:.2f} s")
    show("150,000 rows", f"{large:.2f} s: {large / small:.1f} times")
    one, two = (_fit_apart(1_000_000, 100, threads) for threads in (1, 2))
    show("A million rows, 100 trees", f"{one[0]:.1f} s, {one[1]:.0f} MB in all")
    show(
        "The same on two threads",
        f"{two[0]:.1f} s, {two[1]:.0f} MB: {one[0] / two[0]:.2f} times as fast, identical: "
        f"{one[2] == two[2]}",
    )
