"""One core: each model beside its peers, on data of the published design."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple

import rivals
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from tools import (
    BOOSTING,
    Case,
    Timed,
    figure,
    has_causes,
    peak_bytes,
    pooled,
    published,
    published_case,
    r,
    show_header,
    show_row,
    timed,
)

from simstudy import models as ours
from simstudy.runner.replicate import Batch, Block
from simstudy.runner.work import Work

DATA_SETS = {1_500: 5, 15_000: 2}  # by rows
SMALL, LARGE = DATA_SETS
REPLICATE_TARGET = 150
SHORTFALL = 0.003  # in the C-index, that is allowed
MOST_GROWTH = {"time": 15, "memory": 12}  # for ten times the rows
_WARM_UP_ROWS = 200
Peer = str | Callable[[Case, Any], NDArray]  # a work of peers.R, or a function of rivals.py


class Contest(NamedTuple):
    work: str
    model: Any
    peers: dict[str, Peer]
    target: float | None = None  # times as fast as the fastest of them
    large_peers: bool = True  # whether they are timed on the large data too


def _penalised(work: str, l1_ratio: float) -> Contest:
    peers: dict[str, Peer] = {"Coxnet": rivals.coxnet, "glmnet": f"glmnet:{l1_ratio}"}
    return Contest(work, ours.PenalisedCox(l1_ratio, random_state=0), peers, 2)


FOREST = ours.RandomSurvivalForest(random_state=0)
BOOSTERS: dict[str, Peer] = {"XGBoost": rivals.xgboost, "LightGBM": rivals.lightgbm}
BINARY_FOREST = ours.ClassificationForest(random_state=0)
TARGETS = [
    Contest("Survival forest", FOREST, {"comprisk": rivals.comprisk}, 75),
    Contest("Binary forest", BINARY_FOREST, {"ranger": "ranger_binary"}, 20),
    Contest("Binary forest", BINARY_FOREST, {"ranger, as ours": "ranger_binary_alike"}, 20),
    Contest("Survival boosting", ours.BoostedCox(**BOOSTING), {"XGBoost": rivals.xgboost}, 2),
    Contest("Binary boosting", ours.BoostedLogistic(**BOOSTING), BOOSTERS, 2),
    _penalised("Lasso", 1),
    _penalised("Elastic net", 0.5),
    _penalised("Ridge", 0),
    Contest("Weibull", ours.WeibullRegression(), {"survreg": "survreg:weibull"}, 2),
    Contest("Survival tree", ours.SurvivalTree(random_state=0), {"rpart": "rpart_survival"}, 2),
    Contest("Binary tree", ours.ClassificationTree(random_state=0), {"rpart": "rpart_binary"}, 2),
]
OTHERS = [
    Contest("Cox", ours.Cox(), {"coxph": "coxph:plain"}),
    Contest("Spline Cox", ours.Cox(spline_df=3, interactions=True), {"coxph": "coxph:curved"}),
    Contest("Log-normal", ours.LogNormalRegression(), {"survreg": "survreg:lognormal"}),
    Contest("Log-logistic", ours.LogLogisticRegression(), {"survreg": "survreg:loglogistic"}),
    Contest(
        "Oblique forest", ours.ObliqueSurvivalForest(random_state=0), {"aorsf": "aorsf"}, 10, False
    ),
    Contest("Survival forest", FOREST, {"ranger": "ranger_survival"}),
    Contest("Survival forest", FOREST, {"randomForestSRC": "rfsrc"}),
]
COMPETING_FOREST = ours.CompetingRisksForest(random_state=0)
COMPETING = [
    Contest("Forest", COMPETING_FOREST, {"comprisk": rivals.comprisk}, 30, large_peers=False),
    Contest("Forest", COMPETING_FOREST, {"randomForestSRC": "rfsrc_causes"}, 30, large_peers=False),
    Contest("Fine-Gray", ours.FineGray(), {"crr": "crr"}, 10, large_peers=False),
    Contest("Cause-specific Cox", ours.ByCause(ours.Cox()), {"CSC": "csc"}),
]


def models() -> None:
    """Each model beside its fastest peer: CPU time to fit, and to predict 4,000 rows."""
    _show_header()
    _show_replicate()
    for contest in TARGETS:
        _show_contest(contest)


def other_peers() -> None:
    """The same, for the models and the peers that have no target."""
    _show_header()
    for contest in OTHERS:
        _show_contest(contest)


def competing() -> None:
    """The same, with a competing event."""
    _show_header()
    for contest in COMPETING:
        _show_contest(contest)


@cache
def _cases(rows: int, competing: bool = False) -> list[Case]:
    return [published_case(rows, number + 1, competing) for number in range(DATA_SETS[rows])]


def _scored(risks: Callable[[], NDArray], case: Case, model: Any) -> Timed:
    seconds, risk = timed(risks)
    return Timed(seconds, case.concordance(risk, binary=is_classifier(model)))


def _time_peer(peer: Peer, cases: Sequence[Case], fitted: Sequence[Any]) -> Timed | None:
    """None if it is not installed."""
    if isinstance(peer, str):
        return r(peer, cases)
    try:
        with warnings.catch_warnings(action="ignore"):
            peer(cases[0].first(_WARM_UP_ROWS), fitted[0])
    except ModuleNotFoundError:
        return None
    pairs = zip(cases, fitted, strict=True)
    return pooled([_scored(partial(peer, case, model), case, model) for case, model in pairs])


def _show_contest(contest: Contest) -> None:
    used = {}
    for rows in DATA_SETS:
        cases = _cases(rows, has_causes(contest.model))
        fitted = [clone(contest.model) for _ in cases]
        cases[0].risks(fitted[0])  # which compiles it
        pairs = zip(cases, fitted, strict=True)
        own = pooled([_scored(partial(case.risks, model), case, model) for case, model in pairs])
        entered = contest.peers if rows == SMALL or contest.large_peers else {}
        peers = {name: _time_peer(peer, cases, fitted) for name, peer in entered.items()}
        memory = peak_bytes(partial(cases[0].risks, clone(contest.model)))
        used[rows] = {"time": own.seconds, "memory": memory}
        growth = {what: used[rows][what] / used[SMALL][what] for what in MOST_GROWTH}
        _show(contest.work, rows, own, peers, contest.target, growth if rows == LARGE else {})


def _show_replicate() -> None:
    """Data, four models, their C-indices and their deciles. The C-index shown is the forest's."""
    work, numbers = Work.of(published()), count(1)

    def once() -> float:
        task = Block(work.sources[0], [next(numbers)], work.models[0])
        return Batch(work.procedure, [task]).run().values[2, 2]

    once()
    before = [timed(once) for _ in range(5)]  # and after, as a machine's speed drifts
    theirs = r("replicate", _cases(SMALL))
    own = pooled(before + [timed(once) for _ in range(5)])
    _show("One replicate", SMALL, own, {"R": theirs}, REPLICATE_TARGET, {}, same_data=False)


def _show_header() -> None:
    times = ("Rows", "Ours, ms", "Peer, ms", "Times as fast", "Target")
    others = ("Our C", "Peer's C", "Time, ×", "Memory, ×", "Missed")
    show_header("Work", "Fastest peer", *times, *others, left=2)


def _show(
    work: str,
    rows: int,
    own: Timed,
    peers: dict[str, Timed | None],
    target: float | None,
    growth: dict[str, float],
    same_data: bool = True,
) -> None:
    missed = [what for what, times in growth.items() if times > MOST_GROWTH[what]]
    installed = {name: peer for name, peer in peers.items() if peer}
    names = [f"{name} is not installed" for name in peers if name not in installed]
    milliseconds = speed_up = c_index = ""
    if installed:
        name, peer = min(installed.items(), key=lambda each: each[1].seconds)
        names.insert(0, name)
        milliseconds = figure(1000 * peer.seconds)
        speed_up = figure(peer.seconds / own.seconds)
        c_index = f"{peer.value:.4f}"
        if target and peer.seconds < target * own.seconds:
            missed.append("speed")
        if same_data and own.value < peer.value - SHORTFALL:
            missed.append("C")
    show_row(
        work,
        "; ".join(names),
        f"{rows:,}",
        figure(1000 * own.seconds),
        milliseconds,
        speed_up,
        str(target or ""),
        f"{own.value:.4f}",
        c_index,
        *(figure(growth[what]) if growth else "" for what in MOST_GROWTH),
        ", ".join(missed),
    )
