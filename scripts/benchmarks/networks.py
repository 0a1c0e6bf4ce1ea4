"""One core: the network beside its peers, and what other libraries' models cost in a study."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier
from tools import Timed, pooled, published_case, show_peer, timed

from simstudy.metrics import harrell_c, roc_auc
from simstudy.models import ClassificationNetwork, SurvivalNetwork
from simstudy.models.catalogue import model_spec
from simstudy.models.columns import as_frame
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Sample

SEEDS = range(3)
LAYERS = (32, 32)
XGBOOST = {"kind": "xgboost:XGBRegressor", "objective": "survival:cox", "max_depth": 3}
LIBRARIES: dict[str, dict[str, Any]] = {
    "XGBoost, Cox, 100 rounds": XGBOOST | {"n_estimators": 100},
    "XGBoost, Cox, rounds by inner folds": XGBOOST,
    "XGBoost, AFT, rounds by inner folds": XGBOOST | {"objective": "survival:aft"},
    "LightGBM over periods": {"kind": "lightgbm:LGBMClassifier", "num_leaves": 8},
    "MLPClassifier over periods": {
        "kind": "sklearn.neural_network:MLPClassifier",
        "hidden_layer_sizes": LAYERS,
        "learning_rate_init": 0.01,
        "early_stopping": True,
    },
}


def _scored(risks: Callable[[int], NDArray], concordance: Callable[[NDArray], float]) -> Timed:
    """Pooled over the seeds, after a fit that loads the code."""
    risks(0)
    runs = [timed(partial(risks, seed)) for seed in SEEDS]
    return pooled([Timed(seconds, concordance(risk)) for seconds, risk in runs])


def _deepsurv(X: NDArray, y: NDArray, new: NDArray, seed: int) -> NDArray:
    """A bare PyTorch loop: Cox's likelihood in batches of 256, stopped early on a fifth."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    order = np.argsort(-y["time"])
    inputs = torch.tensor(X[order], dtype=torch.float32)
    event = torch.tensor(y["event"][order])
    first, second = LAYERS
    network = nn.Sequential(
        nn.Linear(X.shape[1], first), nn.SiLU(), nn.Linear(first, second), nn.SiLU()
    ).append(nn.Linear(second, 1))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01, fused=True)

    def loss(rows: Any) -> Any:
        rows = rows.sort().values
        risk = network(inputs[rows])[:, 0]
        return (risk.logcumsumexp(0) - risk)[event[rows]].mean()

    held_out, kept = torch.randperm(len(X)).tensor_split([len(X) // 5])
    losses: list[float] = []
    while not losses or len(losses) - np.argmin(losses) <= 5:
        for rows in kept[torch.randperm(len(kept))].split(256):
            optimiser.zero_grad()
            loss(rows).backward()
            optimiser.step()
        with torch.no_grad():
            losses.append(loss(held_out).item())
        if losses[-1] == min(losses):
            best = {name: weights.clone() for name, weights in network.state_dict().items()}
    network.load_state_dict(best)
    return network(torch.tensor(new, dtype=torch.float32))[:, 0].detach().numpy()


def _averaged(count: int, risks: Callable[[int], NDArray], seed: int) -> NDArray:
    return np.mean([risks(count * seed + number) for number in range(count)], axis=0)


def _compare(
    ours: Callable[[int, int], NDArray],
    name: str,
    peer: Callable[[int], NDArray] | None,
    concordance: Callable[[NDArray], float],
) -> None:
    for count in (1, 5):
        own = _scored(partial(ours, count), concordance)
        show_peer(f"simstudy, {count} averaged", own, own.seconds)
        theirs = peer and _scored(partial(_averaged, count, peer), concordance)
        show_peer(f"{name}, {count} averaged", theirs, own.seconds)


def networks() -> None:
    """Fit 3,000 rows of the published design, and predict 4,000."""
    warnings.simplefilter("ignore")
    X, y, new, seen = published_case(3_000)
    c_index = partial(harrell_c, seen["time"], seen["event"])

    def survival(count: int, seed: int) -> NDArray:
        return SurvivalNetwork(n_networks=count, random_state=seed).fit(X, y).predict(new)

    def binary(count: int, seed: int) -> NDArray:
        network = ClassificationNetwork(n_networks=count, random_state=seed)
        return network.fit(X, y["event"]).predict_proba(new)[:, 1]

    def scikit_learn(seed: int) -> NDArray:
        peer = MLPClassifier(
            LAYERS, learning_rate_init=0.01, early_stopping=True, random_state=seed
        )
        return peer.fit(X.astype(np.float32), y["event"]).predict_proba(new.astype(np.float32))[
            :, 1
        ]

    def library(spec: Any, seed: int) -> NDArray:
        model = spec.fit_sample(Sample(as_frame(X), Survival.read(y)), seed)
        return model.predictions(new, [3]).risk

    print("  Survival")
    _compare(survival, "PyTorch", find_spec("torch") and partial(_deepsurv, X, y, new), c_index)
    print("  Whether the event was seen, by AUC")
    _compare(binary, "scikit-learn", scikit_learn, partial(roc_auc, seen["event"]))
    print("  Other libraries as survival models, against the default network")
    default = _scored(partial(survival, 5), c_index).seconds
    for label, fields in LIBRARIES.items():
        installed = find_spec(fields["kind"].partition(":")[0])
        found = installed and _scored(partial(library, model_spec(Survival, fields)), c_index)
        show_peer(label, found, default)
