"""Neural networks, for each outcome (docs/methods.md, "Neural networks")."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import expit

from simstudy.core.errors import InputError, Note
from simstudy.core.spec import NonNegative, Number, Several, Whole
from simstudy.kernels.network.likelihood import Targets
from simstudy.kernels.network.training import Rules, train
from simstudy.kernels.regression.cox import RiskSets
from simstudy.models.base import TabularEstimator, with_parameters
from simstudy.models.design import Design
from simstudy.models.interface import BinaryModel, SurvivalModel
from simstudy.models.kind import Kind
from simstudy.models.periods import PeriodBaseline, period_ends, period_of
from simstudy.models.settings import Grid
from simstudy.outcomes import Binary, Predictions, Response, Survival
from simstudy.outcomes.folds import stratified_folds

Units = Annotated[Whole, Field(ge=1, le=1_024)]
_SEARCH_NETWORKS = 2  # enough to order the settings
_FOLDS = 5
_TAIL = 3  # SDs, beyond which an input grows only as its logarithm
_PULL = 6  # over the square root of the events, as the noise in a gradient goes
_PERIODS = 8
_LARGEST = 300.0  # log hazard ratio, in either direction, so that its exponential is finite


class NetworkEnsemble(TabularEstimator):
    """Several networks, each stopped early on another fold of the training rows, and averaged."""

    hidden_layer_sizes: Sequence[int]
    n_networks: int
    learning_rate: float
    weight_decay: float
    input_penalty: float
    max_epochs: int
    random_state: int | None

    def _train(
        self, values: NDArray, response: Response, counted: NDArray, targets: Targets
    ) -> None:
        """`counted` marks the rows that precision rests on, which each fold must share."""
        hidden = self._hidden()
        rules = self._rules(response.effective_events)
        self._require_whole("n_networks", 1)
        self._learn_inputs(values)
        X = self._inputs(values)
        folds = stratified_folds(counted, _FOLDS, self.random_state, response.cluster)
        generators = np.random.default_rng(self.random_state).spawn(self.n_networks)
        self.networks_ = [
            train(X, targets, folds[number % len(folds)], hidden, rules, generator)
            for number, generator in enumerate(generators)
        ]
        self.epochs_ = np.array([network.epochs for network in self.networks_])
        if not self.epochs_.all():
            raise InputError("the network's training diverged. Lower its learning_rate.")
        if not all(network.stopped for network in self.networks_):
            warnings.warn("the network was still improving at max_epochs", Note, stacklevel=2)

    def _outputs(self, values: NDArray) -> NDArray:
        """The mean over the networks: rows by outputs."""
        X = self._inputs(values)
        return np.mean([network.outputs(X) for network in self.networks_], axis=0)

    def _learn_inputs(self, values: NDArray) -> None:
        """A term of two values is scaled by their gap, since a rare level's SD is tiny."""
        self.design_ = Design.learn(self.columns_, values)
        terms = self.design_.matrix(values)[1]
        low = terms.min(axis=0)
        high = terms.max(axis=0)
        is_two_valued = ((terms == low) | (terms == high)).all(axis=0)
        scale = np.where(is_two_valued, (high - low) / 2, terms.std(axis=0))
        self.centre_ = terms.mean(axis=0)
        self.scale_ = np.where(scale > 0, scale, np.inf)

    def _inputs(self, values: NDArray) -> NDArray:
        """Standardised, with the tails drawn in so that an outlier cannot steer the fit."""
        standardised = (self.design_.matrix(values)[1] - self.centre_) / self.scale_
        return np.ascontiguousarray(_TAIL * np.arcsinh(standardised / _TAIL), np.float32)

    def _hidden(self) -> list[int]:
        sizes = np.atleast_1d(self.hidden_layer_sizes)
        if sizes.dtype.kind not in "iu" or sizes.ndim != 1 or not (sizes >= 1).all():
            raise InputError(
                "hidden_layer_sizes must list whole numbers of at least 1, "
                f"not {self.hidden_layer_sizes!r}"
            )
        return sizes.tolist()

    def _rules(self, events: int) -> Rules:
        self._require_whole("max_epochs", 1)
        for name in ("learning_rate", "weight_decay", "input_penalty"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
                raise InputError(f"{name} must be a number that is not negative, not {value!r}")
        if not self.learning_rate:
            raise InputError("learning_rate must be above zero")
        return Rules(
            float(self.learning_rate),
            float(self.weight_decay),
            float(self.input_penalty * _PULL / np.sqrt(events)),
            int(self.max_epochs),
        )


@with_parameters
class ClassificationNetwork(BinaryModel, NetworkEnsemble):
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

    hidden_layer_sizes: Sequence[int] = (32, 32)
    n_networks: int = 5
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    input_penalty: float = 1.0
    max_epochs: int = 500
    random_state: int | None = None

    def _fit(self, values: NDArray, response: Binary) -> None:
        event = response.event
        trials = np.ones((len(event), 1))
        targets = Targets(event.reshape(-1, 1).copy(), trials, np.ones((1, 1)), logistic=True)
        rarer = event if event.mean() <= 0.5 else ~event
        self._train(values, response, rarer, targets)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        intercept = np.mean([network.intercepts[0] for network in self.networks_], dtype=float)
        log_odds = intercept + self._outputs(values)[:, 0]
        return Predictions(log_odds, expit(log_odds))


@with_parameters
class SurvivalNetwork(SurvivalModel, NetworkEnsemble):
    """A multilayer perceptron for the log hazard, with early stopping.

    The hazard is h(t | x) = h0(t) exp(f(x) + g(x) z(t)), where f and g are the network's outputs
    and z rises over eight periods. It standardises its own inputs. See docs/methods.md, "Neural
    networks".

    Parameters
    ----------
    hidden_layer_sizes : list of int, default (32, 32)
        The number of units in each hidden layer.
    proportional : bool, default False
        Leave out g, which gives DeepSurv's model. The risk is then f, and otherwise minus the mean
        survival at the periods' ends.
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
    >>> from simstudy import survival_outcome
    >>> generator = np.random.default_rng(0)
    >>> X = generator.normal(size=(500, 1))
    >>> y = survival_outcome(generator.exponential(np.exp(-(X[:, 0] ** 2))), np.ones(500))
    >>> network = SurvivalNetwork(random_state=0).fit(X, y)
    >>> int(network.predict([[-1.5], [0], [1.5]]).argmin())
    1
    """

    hidden_layer_sizes: Sequence[int] = (32, 32)
    proportional: bool = False
    n_networks: int = 5
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    input_penalty: float = 1.0
    max_epochs: int = 500
    random_state: int | None = None

    takes_entry = True

    def _fit(self, values: NDArray, response: Survival) -> None:
        time, event = response.time, response.event
        ends = period_ends(time[event], _PERIODS)
        self.basis_ = _time_basis(len(ends), self.proportional)

        # Time at risk is counted in Nelson-Aalen hazard, so neither its unit nor its scale matters.
        hazard = _nelson_aalen(response, ends)
        exposure = hazard.accrued(time)
        if (entry := response.late_entry) is not None:
            exposure -= hazard.accrued(entry) * (entry > 0)[:, None]
        events = event[:, None] & (period_of(ends, time)[:, None] == np.arange(len(ends)))
        self._train(values, response, event, Targets(events, exposure, self.basis_, logistic=False))
        self.baseline_ = _baseline(response.likelihood(), ends, self._ratios(self._outputs(values)))

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        outputs = self._outputs(values)
        ratios = self._ratios(outputs)
        if self.proportional:
            return Predictions(outputs[:, 0], self.baseline_.survival(ratios, times))
        return self.baseline_.predictions(ratios, times)

    def _ratios(self, outputs: NDArray) -> NDArray:
        """Hazard ratios: rows by periods."""
        log_ratios = (outputs[:, :, None] * self.basis_).sum(axis=1)
        return np.exp(log_ratios.clip(-_LARGEST, _LARGEST))


def _time_basis(periods: int, proportional: bool) -> NDArray:
    """Outputs by periods: a level, and unless hazards are proportional, a trend."""
    level = np.ones(periods)
    trend = (2 * np.arange(periods) + 1) / periods - 1
    return np.array([level] if proportional else [level, trend / 2])


def _nelson_aalen(follow_up: Survival, ends: NDArray) -> PeriodBaseline:
    times, at_risk, events, _ = follow_up.life_table
    happened = events > 0
    return PeriodBaseline(ends, times[happened], (events / at_risk)[happened])


def _baseline(risk_sets: RiskSets, ends: NDArray, ratios: NDArray) -> PeriodBaseline:
    """Each event adds one over the sum of its period's ratios among those at risk, as in `Cox`."""
    event_times = risk_sets.time[risk_sets.event]
    by_period = risk_sets.table.sum_at_risk(risk_sets.weights, ratios[risk_sets.order].T.copy())
    totals = by_period[period_of(ends, event_times), np.arange(len(event_times))]
    times, place = np.unique(event_times, return_inverse=True)
    return PeriodBaseline(ends, times, np.bincount(place, 1 / totals))


class NetworkKind(Kind):
    kind: Literal["neural"] = "neural"
    hidden_layer_sizes: Annotated[Several[Units], Field(min_length=1, max_length=10)] = (32, 32)
    n_networks: Annotated[Whole, Field(ge=1, le=100)] = 5
    learning_rate: Annotated[Number, Field(gt=0, le=1)] = 0.01
    weight_decay: NonNegative = 0
    input_penalty: NonNegative = 1
    max_epochs: Annotated[Whole, Field(ge=1, le=100_000)] = 500

    estimators: ClassVar = {Binary: ClassificationNetwork}
    noun = "the neural network"
    memorises = True

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        return {"hidden_layer_sizes": ((32, 32), (16,)), "input_penalty": (1, 0.3, 2)}

    def stand_in(self) -> Self:
        return self._at_most("n_networks", _SEARCH_NETWORKS)


class SurvivalNetworkKind(NetworkKind):
    proportional: bool = False

    estimators: ClassVar = {Survival: SurvivalNetwork}
