"""A neural network for a binary outcome."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from simstudy.kernels.network.likelihood import Targets
from simstudy.models.base import Classifier
from simstudy.models.neural.ensemble import NetworkEnsemble
from simstudy.outcomes import Predictions


class ClassificationNetwork(NetworkEnsemble, Classifier):
    """A multilayer perceptron for the log odds, with early stopping.

    It standardises its own inputs. See docs/methods.md, "Neural networks".

    Parameters
    ----------
    hidden_layer_sizes : list of int, default (32, 32)
        The number of units in each hidden layer.
    n_networks : int, default 5
        How many are averaged. Each is stopped early on another fifth of the rows.
    learning_rate : float, default 0.01
        Adam's.
    weight_decay : float, default 0
        Each step shrinks every weight by this share of the learning rate, as in AdamW.
    input_penalty : float, default 1
        The strength of a group lasso on each input's weights, which mutes useless covariates. It
        fades as the events grow in number. 0 turns it off.
    max_epochs : int, default 500
        The most passes over the rows.
    random_state : int, optional
        Fixes the folds, the first weights and the batches.

    Attributes
    ----------
    epochs_ : ndarray of shape (n_networks,)
        The pass at which each network's held-out loss was least.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> network = ClassificationNetwork(random_state=0).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> network.predict([[1, 1], [1, -1], [-1, -1]])
    array([ True, False,  True])
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (32, 32),
        n_networks: int = 5,
        learning_rate: float = 0.01,
        weight_decay: float = 0.0,
        input_penalty: float = 1.0,
        max_epochs: int = 500,
        random_state: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_networks = n_networks
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.input_penalty = input_penalty
        self.max_epochs = max_epochs
        self.random_state = random_state

    def _fit(self, values: NDArray, event: NDArray) -> None:
        trials = np.ones((len(event), 1))
        targets = Targets(event.reshape(-1, 1).copy(), trials, np.ones((1, 1)), logistic=True)
        rarer = event if event.mean() <= 0.5 else ~event
        self._train(values, rarer, targets)

    def _predict(self, values: NDArray) -> Predictions:
        intercept = np.mean([network.intercepts[0] for network in self.networks_], dtype=float)
        log_odds = intercept + self._outputs(values)[:, 0]
        return Predictions(log_odds, expit(log_odds))
