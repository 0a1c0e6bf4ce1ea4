"""One core: a replicate, the forest and Cox beside their peers, and how the forest scales."""

from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
from tools import Timed, data, published, python, r, show, show_peer, split, timed

from simstudy.metrics import harrell_c
from simstudy.models import Cox, RandomSurvivalForest
from simstudy.runner.replicate import Batch, Task
from simstudy.runner.work import Work

FOREST = {"min_samples_split": 30, "max_features": 3, "random_state": 0}


def replicate() -> None:
    """One replicate of the published design: data, four models, C-indices and deciles."""
    work, numbers = Work.of(published()), count(1)

    def once() -> float:
        task = Task(work.sources[0], next(numbers), work.models[0])
        return Batch(work.procedure, [task]).run().values[2, 2]

    once()
    turns = [(timed(once, 40), r("replicate", 3)) for _ in range(3)]  # in turn, as speed drifts
    ours = Timed(*np.median([each for each, _ in turns], axis=0))
    show_peer("simstudy, with the forest's C", ours, ours.seconds)
    show_peer(
        "R", turns[0][1] and Timed(*np.median([each for _, each in turns], axis=0)), ours.seconds
    )

    print("  Where our time goes")
    procedure, (source,) = work.procedure, work.sources
    drawing, drawn = timed(lambda: source.draw(1, procedure.seeds), 40)
    show("  drawing the data", f"{drawing * 1000:10.1f} ms")
    for model in work.models[0]:
        fit = timed(partial(model.spec.fit, drawn, 1), 40)
        predict = timed(
            partial(fit.value.predictions, drawn.test.X, procedure.settings.horizons), 40
        )
        show(
            f"  {model.name}: fit, and prediction",
            f"{fit.seconds * 1000:10.1f} ms {predict.seconds * 1000:6.1f} ms",
        )
    scoring = (
        timed(lambda: procedure.attempt(work.models[0][-1], 1, drawn), 40).seconds - predict.seconds
    )
    show("  scoring four models", f"{4 * scoring * 1000:10.1f} ms")


def forest() -> None:
    """A forest of 300 trees: the fit, and predictions for 4,000 rows."""
    for rows in (1_500, 15_000):
        _forests(rows, repeats=3 if rows < 10_000 else 1)


def _forests(rows: int, repeats: int) -> None:
    train, test = data(rows)
    (X, y), (new, seen) = split(train), split(test)

    def scored(work: object, repeats: int, scale: float = 1) -> Timed:
        seconds, risk = timed(work, repeats)
        return Timed(seconds * scale, harrell_c(seen["time"], seen["event"], risk))

    RandomSurvivalForest(1).fit(X, y).predict(new)  # which compiles it
    ours = scored(
        lambda: RandomSurvivalForest(300, **FOREST).fit(X, y).predictions(new, [3]).risk,
        10 * repeats,
    )
    print(f"  {rows:,} rows")
    show_peer("  simstudy", ours, ours.seconds)
    show_peer("  randomForestSRC", r("rfsrc", repeats, train, test), ours.seconds)
    show_peer("  ranger", r("ranger", repeats, train, test), ours.seconds)

    from sksurv.ensemble import RandomSurvivalForest as ScikitForest

    trees = 300 if rows < 10_000 else 10
    peer = ScikitForest(trees, low_memory=True, **FOREST)
    label = "  scikit-survival" + f", scaled from {trees} trees" * (trees < 300)
    show_peer(label, scored(lambda: peer.fit(X, y).predict(new), 1, 300 / trees), ours.seconds)
    if not find_spec("comprisk"):
        return show_peer("  comprisk", None, ours.seconds)

    from comprisk import CompetingRiskForest

    def comprisk(trees: int) -> np.ndarray:
        peer = CompetingRiskForest(trees, min_samples_leaf=1, nsplit=10, n_jobs=1, **FOREST)
        return peer.fit(X, y["time"], y["event"].astype(int)).predict_risk(new, cause=1)

    comprisk(2)  # which compiles it
    return show_peer("  comprisk", scored(lambda: comprisk(300), repeats), ours.seconds)


def cox() -> None:
    """Cox with 52 ready-made columns, the fit only. C is on the training rows."""
    train, test = data(1_500)
    X, y = split(train)
    flexible = Cox(spline_df=3, interactions=True).fit(X, y)
    columns = flexible.design_.matrix(X.T)[1]
    seconds, fitted = timed(lambda: Cox().fit(columns, y), 200)
    show_peer("simstudy", Timed(seconds, fitted.score(columns, y)), seconds)
    show_peer("R's coxph", r("coxph", 30, train, test), seconds)


_FIT = """
import resource, sys, time
sys.path.insert(0, {folder!r})
from speed import *
(X, y), (new, _) = map(split, data({rows}))
RandomSurvivalForest(1).fit(X[:100], y[:100]).predict(new)
before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
start = time.perf_counter()
risk = RandomSurvivalForest({trees}, n_jobs={threads}, **FOREST).fit(X, y).predict(new)
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(seconds, peak - before, hash(tuple(risk)))
"""


def _fit_apart(rows: int, trees: int, threads: int = 1) -> tuple[float, float, float, str]:
    """Seconds, the megabytes that the fit adds, those of the whole process, and a digest."""
    used = python(
        "-c",
        _FIT.format(folder=str(Path(__file__).parent), rows=rows, trees=trees, threads=threads),
    )
    seconds, added, digest = used.output.split()
    return float(seconds), float(added), used.megabytes, digest


def scaling() -> None:
    """The forest on ten times the rows, and on a million."""
    small, large = (
        np.median([_fit_apart(rows, 300)[:2] for _ in range(3)], axis=0)
        for rows in (15_000, 150_000)
    )
    show("15,000 rows, 300 trees", f"{small[0]:.2f} s, adding {small[1]:.0f} MB")
    show(
        "150,000 rows",
        f"{large[0]:.2f} s, adding {large[1]:.0f} MB: {large[0] / small[0]:.1f} and "
        f"{large[1] / small[1]:.1f} times",
    )
    one, two = (_fit_apart(1_000_000, 100, threads) for threads in (1, 2))
    show("A million rows, 100 trees", f"{one[0]:.1f} s, {one[2]:.0f} MB in all")
    show(
        "The same on two threads",
        f"{two[0]:.1f} s, {two[2]:.0f} MB: {one[0] / two[0]:.2f} times as fast, identical: "
        f"{one[3] == two[3]}",
    )
