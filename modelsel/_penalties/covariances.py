"""The penalties of random effects that are correlated: within a level, or along time.

Their kappa is not a strength. Its logarithm is a signed parameter, in which a singular covariance is an ordinary point.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints, Matrix
from modelsel._interfaces.layout import Layout
from modelsel._penalties.diagonal import DiagonalPenalties

# In units of the variance of one level's estimate. It changes no answer, and keeps the precision finite.
LEAST_VARIANCE = 1e-7
_LEAST_INNOVATION = 1e-9
_FIRST_ROOT, _FIRST_CORRELATION = 1.3, 0.6  # as parameters


class Entries(NamedTuple):
    """A precision's entries, their derivative in each parameter, and the covariance at the same entries.

    `logs` has each weight's part of the precision's log determinant.
    """

    values: Floats
    slopes: Floats
    covariances: Floats
    logs: Floats


class Structure(ABC):
    """A covariance of a term's weights, in units of the variance with which the data tell one of them."""

    @property
    @abstractmethod
    def start(self) -> dict[str, float]:
        """Its parameters by name, with their values at the start of a search."""

    @property
    @abstractmethod
    def pattern(self) -> tuple[Ints, Ints]:
        """The rows and columns of its precision's entries."""

    @abstractmethod
    def entries(self, parameters: Floats) -> Entries: ...


@attrs.frozen(eq=False, slots=False)
class Unstructured(Structure):
    """Each level has `size` effects with the covariance L L', as in lme4. The parameters are the arsinh of L.

    The weights of one effect stand together, in the order of the levels.
    """

    size: int
    n_levels: int

    @property
    def start(self) -> dict[str, float]:
        return {f"root {i + 1},{j + 1}": _FIRST_ROOT * (i == j) for i, j in zip(*self._lower, strict=True)}

    @property
    def pattern(self) -> tuple[Ints, Ints]:
        rows, columns, levels = np.indices((self.size, self.size, self.n_levels)).reshape(3, -1)
        return rows * self.n_levels + levels, columns * self.n_levels + levels

    def root(self, parameters: Floats) -> Floats:
        root = np.zeros((self.size, self.size))
        root[self._lower] = np.sinh(parameters)
        return root

    def entries(self, parameters: Floats) -> Entries:
        root, (rows, columns) = self.root(parameters), self._lower
        turns, sizes, _ = np.linalg.svd(root)
        variances = np.square(sizes) + LEAST_VARIANCE
        precision = turns / variances @ turns.T
        halves = (
            precision[rows, :, None]
            * (precision @ root).T[columns, None]
            * np.cosh(parameters)[:, None, None]
        )
        parts = (
            precision.ravel(),
            -(halves + halves.mT).reshape(len(rows), -1),
            (turns * variances @ turns.T).ravel(),
            -np.log(variances),
        )
        return Entries(*(each.repeat(self.n_levels, axis=-1) for each in parts))

    @cached_property
    def _lower(self) -> tuple[Ints, Ints]:
        return np.tril_indices(self.size)


@attrs.frozen(eq=False, slots=False)
class Autoregressive(Structure):
    """Weights that are so many steps apart have the correlation to that power.

    The parameters are the arsinh of the standard deviation, and the artanh of the correlation.

    Attributes:
        earlier, later, steps: The weights that follow each other in a series, and the time between them.
    """

    size: int
    earlier: Ints
    later: Ints
    steps: Floats

    @property
    def start(self) -> dict[str, float]:
        return {"root": _FIRST_ROOT / 2, "correlation": _FIRST_CORRELATION}

    @property
    def pattern(self) -> tuple[Ints, Ints]:
        every = np.arange(self.size)
        return np.concatenate([every, self.earlier, self.later]), np.concatenate(
            [every, self.later, self.earlier]
        )

    def correlation(self, parameters: Floats) -> float:
        """Steps that are not whole leave no meaning for a sign."""
        correlation = float(np.tanh(parameters[1]))
        return correlation if self._is_whole else abs(correlation)

    def entries(self, parameters: Floats) -> Entries:
        variance, correlation = (
            np.sinh(parameters[0]) ** 2 + LEAST_VARIANCE,
            self.correlation(parameters) or 1e-12,
        )
        links = (1 - _LEAST_INNOVATION) * correlation**self.steps
        rate = (1 - correlation**2) * (1 if self._is_whole else np.sign(parameters[1]))
        changes, rests = rate * self.steps * links / correlation, 1 - links**2
        values = self._spread(1, links**2 / rests, -links / rests) / variance
        slopes = (
            self._spread(0, 2 * links * changes / rests**2, -(1 + links**2) * changes / rests**2) / variance
        )
        in_root = -values * np.sinh(2 * parameters[0]) / variance
        logs = -np.log(variance) - np.bincount(self.later, np.log(rests), self.size)
        return Entries(
            values, np.array([in_root, slopes]), variance * self._spread(1, 0 * links, links), logs
        )

    def _spread(self, base: float, at_both_ends: Floats, between: Floats) -> Floats:
        ends = (np.bincount(each, at_both_ends, self.size) for each in (self.earlier, self.later))
        return np.concatenate([base + sum(ends), between, between])

    @cached_property
    def _is_whole(self) -> bool:
        return not (self.steps % 1).any()


class Linked(NamedTuple):
    """A term's structure, the position of its first weight, and the mean loss's curvature in one of its weights."""

    name: str
    structure: Structure
    first: int
    unit: float


@attrs.frozen(eq=False, slots=False, repr=False)
class LinkedPenalties(DiagonalPenalties):
    """Diagonal penalties, and then those of the `linked` terms. The model has a bias, and each term one output."""

    linked: tuple[Linked, ...]
    n_outputs: int = 1
    is_separable: ClassVar[bool] = False

    def kappa_names(self, layout: Layout) -> tuple[str, ...]:
        own = (f"{term.name}, {name}" for term in self.linked for name in term.structure.start)
        return (*super().kappa_names(layout), *own)

    def nonlinear_kappa(self, layout: Layout) -> Bools:
        return np.arange(len(self.kappa_names(layout))) >= len(self.names)

    def value(self, weights: Floats, kappa: Floats, layout: Layout) -> float:
        return max(float(self.gradient(weights, kappa, layout) @ weights / 2), 0.0)

    def gradient(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return np.asarray(self.sparse_hessian(kappa, layout)[0] @ weights)

    def mixed_product(self, weights: Floats, kappa: Floats, layout: Layout, tangent: Floats) -> Floats:
        _, rows, columns = self._pattern
        return np.asarray(self.sparse_hessian(kappa, layout)[1] @ (weights[rows] * tangent[columns]))

    def hessian(self, weights: Floats, kappa: Floats, layout: Layout) -> Floats:
        return np.asarray(self.sparse_hessian(kappa, layout)[0].toarray())

    def initial_kappa(self, stiffness: Floats, layout: Layout) -> Floats:
        starts = [value for term in self.linked for value in term.structure.start.values()]
        return np.append(super().initial_kappa(stiffness, layout), np.exp(starts))

    def sparse_hessian(self, kappa: Floats, layout: Layout) -> tuple[Matrix, Matrix, Floats, Floats]:
        latest = vars(self).get("_latest")  # a fit asks many times at one kappa
        if latest is None or not np.array_equal(latest[0], kappa):
            vars(self)["_latest"] = latest = kappa.copy(), self._built(kappa)
        return latest[1]

    def _built(self, kappa: Floats) -> tuple[Matrix, Matrix, Floats, Floats]:
        from scipy.sparse import csr_array  # predictions do without

        (order, _, columns), first = self._pattern, len(self.names)
        decays, logs = (
            2 * (self.by_column @ kappa[:first])[self._decayed // self.n_outputs],
            np.zeros(self._n_weights),
        )
        logs[self._decayed] = np.log(positive := np.maximum(decays, 1e-300))
        values, slopes, covariances = (
            [decays],
            [2 * self.strengths.data.repeat(self.n_outputs)],
            [1 / positive],
        )
        for _, structure, start, unit in self.linked:
            own = kappa[first : (first := first + len(structure.start))]
            entries = structure.entries(np.log(own))
            values.append(unit * entries.values)
            slopes.append((entries.slopes * (unit / own[:, None])).ravel())
            covariances.append(entries.covariances / unit)
            logs[start + self.n_outputs * np.arange(len(entries.logs))] = entries.logs + np.log(unit)
        row_starts, places, kappa_starts = self._indices
        hessian = csr_array((np.concatenate(values)[order], columns, row_starts), (len(logs),) * 2)
        derivatives = csr_array((np.concatenate(slopes), places, kappa_starts), (len(kappa), len(order)))
        return hessian, derivatives, np.concatenate(covariances)[order], logs

    @cached_property
    def _decayed(self) -> Ints:
        return np.unique(self._penalized)

    @property
    def _penalized(self) -> Ints:
        """The weights of each entry of `strengths`."""
        weights: Ints = np.add.outer(
            self.n_outputs * self.strengths.indices.astype(np.intp), range(self.n_outputs)
        ).ravel()
        return weights

    @property
    def _n_weights(self) -> int:
        return int(self.strengths.shape[1] + 1) * self.n_outputs

    @cached_property
    def _pattern(self) -> tuple[Ints, Ints, Ints]:
        """The order that sorts the terms' entries by rows, and then their rows and columns."""
        parts = [
            np.array([self._decayed] * 2),
            *(self.n_outputs * np.array(term.structure.pattern) + term.first for term in self.linked),
        ]
        rows, columns = np.hstack(parts)
        order = np.lexsort([columns, rows])
        return order, rows[order], columns[order]

    @cached_property
    def _indices(self) -> tuple[Ints, Ints, Ints]:
        """Where the Hessian's rows start, the entries that each kappa changes, and where each kappa's start."""
        order, rows, _ = self._pattern
        places, done = [self._decayed.searchsorted(self._penalized)], len(self._decayed)
        counts = (self.n_outputs * np.diff(self.strengths.indptr)).tolist()
        for term in self.linked:
            own = np.arange(done, done := done + len(term.structure.pattern[0]))
            places += [own] * len(term.structure.start)
            counts += [len(own)] * len(term.structure.start)
        row_starts = rows.searchsorted(np.arange(self._n_weights + 1))
        return row_starts, np.argsort(order)[np.concatenate(places)], np.cumsum([0, *counts])
