"""Load or compile every kernel, so that workers never race to write the cache."""

from collections.abc import Callable

import numpy as np
from numba.core import event

from simstudy.kernels.ranks import calibration, concordance
from simstudy.kernels.regression import cox, elastic_net, splines
from simstudy.kernels.squared_error import mean_squared_error
from simstudy.kernels.trees import every_cut, growth, routing


class _Announcer(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self.pending = [announce]

    def on_start(self, _: event.Event) -> None:
        while self.pending:
            self.pending.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


def warm_up(announce: Callable[[], None]) -> None:
    """Call `announce` first if anything has to be compiled."""
    x, happened, rank = np.array([3.0, 2.0, 1.0]), np.ones(3, bool), np.arange(3, dtype=np.int32)
    with event.install_listener("numba:compile", _Announcer(announce)):
        concordance.concordance(x, x, x, x)
        group = calibration.quantile_groups(x, 2)
        concordance.count_all_pairs(group, x, x)
        calibration.kaplan_meier_by_group(happened, group, np.bincount(group))
        mean_squared_error(x[:, None], x[:, None], x[:, None])
        elastic_net.Path(x[None], cox.RiskSets(x, happened), 0.5).solve(1.0, 1.0)
        splines.natural_basis(x, np.sort(x))
        training = growth.Training.of(rank[None], np.zeros(1, np.int8), x, happened)
        grove = growth.grow(training, growth.Rules(2, 2, 1, 1, 1), np.zeros(1, np.uint64))
        growth.out_of_bag(0, growth.Rules(2, 2, 1, 1, 1), 3)
        every_cut.log_rank_by_cut(x, x, happened)
        routing.sum_predictions(grove, rank[None], x, np.arange(1))
