"""The joint distribution of the covariates: their marginals, tied by a Gaussian copula."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np
import scipy  # which imports its slow `stats` on first use
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from simstudy.core.errors import InputError, refuse, require_known, within
from simstudy.core.spec import Number, Spec, Whole
from simstudy.outcomes.sample import Schema
from simstudy.sources.description import as_text
from simstudy.sources.scenario import formula
from simstudy.sources.scenario.baselines import TIME
from simstudy.sources.scenario.changing import Trajectory
from simstudy.sources.scenario.formula import FixedPatients
from simstudy.sources.scenario.marginals import Assigned, Cluster, Marginal, Uniform

CovariateValues = dict[str, Any]  # of some patients: a column for each covariate
Correlations = tuple[tuple[int, int, float], ...]  # each with its two covariates' positions first
_REFERENCE_VALUES = 2**24
_NO_CORRELATION = 1e-12


@dataclass(frozen=True)
class Covariates:
    names: tuple[str, ...]
    marginals: tuple[Marginal, ...]
    correlation: float | Correlations = 0.0  # of the latent normal variables

    @cached_property
    def matrix(self) -> NDArray:
        matrix = np.zeros((len(self.names),) * 2)
        if isinstance(self.correlation, tuple):
            for row, column, value in self.correlation:
                matrix[row, column] = matrix[column, row] = value
        else:
            matrix[:] = self.correlation
        np.fill_diagonal(matrix, 1)
        return matrix

    @cached_property
    def factor(self) -> NDArray:
        return np.linalg.cholesky(self.matrix)

    @cached_property
    def has_factors(self) -> bool:
        return any(marginal.categories() for marginal in self.marginals)

    @cached_property
    def visible(self) -> tuple[str, ...]:
        """Those that models see."""
        return tuple(name for name, each in self.by_name.items() if not each.hidden)

    @cached_property
    def by_name(self) -> dict[str, Marginal]:
        return dict(zip(self.names, self.marginals, strict=True))

    @cached_property
    def clusters(self) -> dict[str, Cluster]:
        return {name: each for name, each in self.by_name.items() if isinstance(each, Cluster)}

    @cached_property
    def changing(self) -> dict[str, Marginal]:
        """Those that change with time."""
        return {name: each for name, each in self.by_name.items() if each.changes}

    def midway(self, end: float) -> "Covariates":
        """As they are at random times of follow-up, when those that change differ by patient."""
        if not self.changing:
            return self
        fixed = replace(self, marginals=tuple(each.midway() for each in self.marginals))
        return fixed.with_further(TIME, Uniform(high=end if end < np.inf else 1))

    def with_further(self, name: str, marginal: Marginal) -> "Covariates":
        """One more, which depends on the others only through its expressions."""
        marginals = (*self.marginals, marginal)
        return Covariates((*self.names, name), marginals, correlations_in(self.matrix))

    @cached_property
    def _in_order(self) -> list[str]:
        """The names, each after those that it depends on."""
        graph = {name: sorted(each.parents) for name, each in self.by_name.items()}
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise InputError(f"{' needs '.join(error.args[1][::-1])}, in a circle") from None

    def check_dependence(self, schema: Schema) -> None:
        """`schema` has the covariates that an expression may use."""
        for name, marginal in self.by_name.items():
            own_time = {TIME: None} if isinstance(marginal, Trajectory) else {}
            with within(name):
                for field, expression in marginal.expressions.items():
                    formula.check(expression, {**schema, **own_time}, field)
                if later := sorted(x for x in marginal.parents if self.by_name[x].changes):
                    raise InputError(f"cannot depend on {later[0]}, which changes with time")
                if marginal.per is not None:
                    self._check_shared(name, marginal)
        _ = self._in_order

    def _check_shared(self, name: str, marginal: Marginal) -> None:
        require_known("cluster", marginal.per, self.clusters.keys() - {name}, "per")
        if name in self.clusters:
            raise refuse("per", "is not for a cluster. Clusters nest if their sizes divide.")
        size = self.clusters[str(marginal.per)].size
        for parent in sorted(marginal.parents):
            if not (per := self.by_name[parent].per) or self.clusters[per].size % size:
                raise refuse("per", f"cannot hold, since {parent} varies within a {marginal.per}")

    def check(self) -> None:
        if not self.correlation:
            return
        for name, row in zip(self.names, self.matrix, strict=True):
            if np.count_nonzero(row) > 1 and not is_free(self.by_name[name]):
                raise InputError(
                    f"{name} is an allocation, is of a cluster or changes with time, and so has "
                    "none. To let one covariate depend on another, make its fields expressions."
                )
        if np.linalg.eigvalsh(self.matrix)[0] < 1e-10:
            raise InputError(
                "no covariates can have these correlations: the matrix is not positive definite"
            )

    def patients(self, normal: Callable[[str], NDArray], samples: int = 0) -> CovariateValues:
        """Patients made from each covariate's own stream of independent standard normals.

        They are independent, unless they are so many `samples` end to end, each with its clusters
        and exact allocation.
        """
        latent: list[Any] = [normal(name) for name in self.names]
        if self.correlation:
            latent = [sum(row[j] * latent[j] for j in np.flatnonzero(row)) for row in self.factor]
        patients = dict(zip(self.names, latent, strict=True))
        for name in self._in_order:
            marginal, z = self.by_name[name], patients[name]
            if marginal.expressions:
                with within(f"covariates.{name}"):
                    marginal = marginal.given(patients)
            if not samples:
                patients[name] = marginal.from_normal(z)
            elif name in self.clusters:
                patients[name] = np.tile(
                    self.clusters[name].of_rows(len(z) // samples) + 1.0, samples
                )
            else:
                arranged = self._arranged(marginal, z.reshape(samples, -1))
                patients[name] = marginal.from_normal(arranged.ravel())
        return FixedPatients(patients)

    def _arranged(self, marginal: Marginal, z: NDArray) -> NDArray:
        if marginal.per is None:
            return marginal.arranged(z)
        cluster = self.clusters[marginal.per].of_rows(z.shape[1])
        return marginal.arranged(z[:, : cluster[-1] + 1])[:, cluster]

    @cached_property
    def components(self) -> NDArray:
        """A number for each covariate. Those with different numbers are independent."""
        is_linked = self.matrix != 0
        for row, marginal in zip(is_linked, self.marginals, strict=True):
            row[[self.names.index(parent) for parent in marginal.parents]] = True
        return connected_components(is_linked)[1]

    def confounded_with(self, name: str) -> set[str]:
        """The covariates that are tied to this one other than by being drawn given it."""
        causes = {name}
        for each in reversed(self._in_order):
            if each in causes:
                causes |= self.by_name[each].parents
        _, correlated = np.nonzero(self.matrix[[self.names.index(each) for each in causes]])
        tied = {self.names[position] for position in correlated} - {name}
        for each in self._in_order:
            if each != name and self.by_name[each].parents & tied:
                tied.add(each)
        return tied

    def moved_by(self, name: str, level: str | None) -> set[str]:
        """The other covariates that change when a term is set to one value and then another."""
        if not any(name in each.parents for each in self.marginals):
            return set()
        own = reference_sample(self, 10)[0][name]
        values = (0, 1) if level else (own.min(), own.max())
        first, second = (
            reference_sample(self.with_assigned(name, level, x), 10)[0] for x in values
        )
        moved = {x for x in self.names if (first[x] != second[x]).any()}
        later = {x for x, each in self.changing.items() if each.parents & moved}
        return (moved | later) - {name}

    def with_assigned(self, name: str, level: str | None, value: float) -> "Covariates":
        """Everyone has this value of a term, and its descendants follow. 0 is a first level."""
        levels = self.by_name[name].categories()
        assigned = Assigned(
            value=(str(level) if value else levels[0]) if levels else value, levels=levels
        )
        return replace(self, marginals=tuple((self.by_name | {name: assigned}).values()))

    def bearing_on(self, names: Collection[str]) -> "Covariates":
        """The named covariates and those that depend on them: the rest can explain nothing."""
        component = self.components
        wanted = {component[position] for position, name in enumerate(self.names) if name in names}
        kept = [position for position, each in enumerate(component) if each in (wanted or {0})]
        return Covariates(
            tuple(self.names[position] for position in kept),
            tuple(self.marginals[position] for position in kept),
            correlations_in(self.matrix[np.ix_(kept, kept)]),
        )


@lru_cache(maxsize=4)
def reference_sample(
    covariates: Covariates, log2_rows: int, extra: int = 0
) -> tuple[CovariateValues, NDArray]:
    """One large, fixed, quasi-random sample, and `extra` rows of uniform numbers to go with it."""
    width = extra + len(covariates.names)
    log2_rows = min(log2_rows, int(np.log2(_REFERENCE_VALUES / width)))
    uniform = scipy.stats.qmc.Sobol(width, bits=52, rng=0).random_base2(log2_rows).T
    latent = dict(zip(covariates.names, uniform[extra:], strict=True))
    return covariates.patients(lambda name: ndtri(latent[name])), uniform[:extra].copy()


def correlations_in(matrix: NDArray) -> Correlations:
    rows, columns = np.nonzero(np.tril(matrix, -1))
    return tuple(zip(rows.tolist(), columns.tolist(), matrix[rows, columns].tolist(), strict=True))


def is_free(marginal: Marginal) -> bool:
    """Whether it is drawn for each patient alone, and so can be correlated with others."""
    return not (marginal.is_arranged or marginal.per)


class Structure(Spec):
    """Correlations by a rule, within each `block` of so many neighbours, or among all."""

    kind: Literal["ar1", "exchangeable"]
    rho: Annotated[Number, Field(gt=-1, lt=1)]
    block: Annotated[Whole, Field(ge=2)] | None = None

    def correlations(self, marginals: Sequence[Marginal]) -> Correlations:
        """Of the covariates that can have any."""
        free = np.flatnonzero([is_free(each) for each in marginals])
        place = np.arange(len(free))
        block = place // (self.block or np.inf)
        lag = np.abs(place - place[:, None]) if self.kind == "ar1" else 1
        matrix = np.zeros((len(marginals),) * 2)
        matrix[np.ix_(free, free)] = np.where(block == block[:, None], self.rho**lag, 0)
        return correlations_in(matrix * (np.abs(matrix) > _NO_CORRELATION))

    def describe(self) -> str:
        within_blocks = f", within blocks of {as_text(self.block)}" if self.block else ""
        power = " to the power of their distance in the list" if self.kind == "ar1" else ""
        return f"{as_text(self.rho)}{power}{within_blocks}"


def read_correlation(stated: Any, marginals: Mapping[str, Marginal]) -> float | Correlations:
    """One number for all pairs, a structure, a table such as ``{ age.bmi = 0.3 }``, or a matrix."""
    names = tuple(marginals)
    if not isinstance(stated, Mapping | list | tuple) and not all(map(is_free, marginals.values())):
        stated = {"kind": "exchangeable", "rho": _coefficient(stated)}
    if isinstance(stated, Mapping) and isinstance(stated.get("kind"), str):
        return Structure.read(stated).correlations(list(marginals.values()))
    if isinstance(stated, Mapping):
        return _read_pairs(stated, names)
    if not isinstance(stated, list | tuple):
        return _coefficient(stated)
    size = len(names)
    if len(stated) != size or any(
        not isinstance(row, list | tuple) or len(row) != size for row in stated
    ):
        raise InputError(f"a matrix should have {size} rows of {size} numbers")
    matrix = np.array(
        [
            [each if each == 1 and i == j else _coefficient(each) for j, each in enumerate(row)]
            for i, row in enumerate(stated)
        ]
    )
    if not np.allclose(matrix, matrix.T) or (np.diag(matrix) != 1).any():
        raise InputError("a matrix should be symmetric, with 1 on its diagonal")
    return correlations_in(matrix)


def _read_pairs(stated: Mapping[str, Any], names: tuple[str, ...]) -> Correlations:
    pairs: dict[tuple[int, ...], float] = {}
    for first, partners in stated.items():
        if not isinstance(partners, Mapping):
            raise InputError("name both covariates of a pair, as in { age.bmi = 0.3 }")
        for second, value in partners.items():
            require_known("covariate", first, names)
            require_known("covariate", second, names)
            pair = tuple(sorted((names.index(first), names.index(second))))
            if first == second or pair in pairs:
                raise InputError(f"state the correlation of {first} and {second} once only")
            pairs[pair] = _coefficient(value)
    return tuple((row, column, value) for (row, column), value in pairs.items())


def _coefficient(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not -1 < value < 1:  # type: ignore[operator]
        raise InputError("a correlation should be a number strictly between -1 and 1")
    return float(value)
