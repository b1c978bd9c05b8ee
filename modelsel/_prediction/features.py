"""What a model may read in place of a table's encoded columns."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from modelsel._design.encoding import Encoding
from modelsel._design.matrices import csr
from modelsel._design.saved import Feature, Sharing, applied
from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._interfaces.extension import Extension, kind_of
from modelsel._interfaces.loss import Loss

_POWERS = np.linspace(-1, 3, 17)
_MOST_TIES = 0.7  # a power would only stretch the few other values of such a column
_LEAST_SKEW = 0.5
_WHITENING = 0.25  # a component's size becomes its old one to the power of 1 less this


@attrs.frozen(eq=False)
class Unskewed(Feature):
    """Each of `columns` under Yeo and Johnson's transform with its own power, and then standardized again."""

    columns: Ints
    powers: Floats
    means: Floats
    scales: Floats

    saved_as = "unskewed"

    @classmethod
    def learn(cls, X: Floats) -> "Unskewed":
        """Each skewed column gets the power that leaves it least so."""
        found = []
        for column, values in enumerate(X.T):
            is_tied = np.unique(values, return_counts=True)[1].max() > _MOST_TIES * len(values)
            if not is_tied and _skew(values) > _LEAST_SKEW:
                power = min(_POWERS, key=lambda power: _skew(_yeo_johnson(values, power)))
                moved = _yeo_johnson(values, power)
                found.append((column, power, moved.mean(), moved.std()))
        columns, *facts = np.reshape(found, (-1, 4)).T
        return cls(columns.astype(np.intp), *facts)

    def __call__(self, X: Floats) -> Floats:
        moved = X.copy()
        moved[:, self.columns] = (_yeo_johnson(X[:, self.columns], self.powers) - self.means) / self.scales
        return moved


def _yeo_johnson(values: Floats, powers: Floats | float) -> Floats:
    """SciPy's takes one power at a time, and is slow to import."""
    exponents = np.where(values >= 0, powers, 2 - powers)
    exponents[exponents == 0] = 1e-100  # its limit, the logarithm
    return np.asarray(np.copysign(np.expm1(exponents * np.log1p(np.abs(values))) / exponents, values))


def _skew(values: Floats) -> float:
    deviations = values - values.mean()
    squares = deviations * deviations
    return float(abs(squares @ deviations) / len(values) / squares.mean() ** 1.5)


@attrs.frozen(eq=False)
class Components(Feature):
    """The first principal components, for a table with more columns than a small net can read."""

    centre: Floats
    axes: Floats

    saved_as = "components"

    @classmethod
    def learn(cls, X: Floats, count: int) -> "Components":
        _, sizes, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
        sizes = sizes[:count][sizes[:count] > 1e-10 * sizes[0]] / np.sqrt(len(X))
        axes = axes[: len(sizes)]
        # The sign of an axis is arbitrary, and must not follow the rounding errors.
        signs = np.sign(axes @ np.sqrt(2 + np.arange(X.shape[1])))
        scales = sizes**_WHITENING * np.sqrt(np.mean(sizes ** (2 - 2 * _WHITENING)))
        return cls(X.mean(axis=0), np.ascontiguousarray(axes.T * signs / scales))  # as a loaded model has it

    def __call__(self, X: Floats) -> Floats:
        return (X - self.centre) @ self.axes


@attrs.frozen(eq=False)
class Effects(Feature):
    """Some encoded columns as they are, and weighted sums of others, such as a category's levels.

    Result j is the sum of `factors[i]` times the column `columns[i]`, for i from `starts[j]` up to `starts[j + 1]`.
    """

    starts: Ints
    columns: Ints
    factors: Floats

    saved_as = "effects"

    def __attrs_post_init__(self) -> None:
        if (
            self.starts[0]
            or (self.sizes < 1).any()
            or not self.starts[-1] == len(self.columns) == len(self.factors)
        ):
            raise ValueError("the starts of some effects do not divide their factors")

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def sources(self) -> Ints:
        """For each result, the first encoded column that goes into it."""
        return self.columns[self.starts[:-1]]

    def only(self, is_chosen: Any) -> "Effects":
        entries = np.repeat(is_chosen, self.sizes)
        return Effects(np.cumsum([0, *self.sizes[is_chosen]]), self.columns[entries], self.factors[entries])

    def __call__(self, X: Matrix) -> Floats:
        if not issparse(X):
            return np.add.reduceat(X.take(self.columns, axis=1) * self.factors, self.starts[:-1], axis=1)
        if X.shape[1] not in self._matrices:
            matrix = csr((self.factors, self.columns, self.starts), (len(self.starts) - 1, X.shape[1]))
            matrix.check_format()  # SciPy's products trust the indices
            self._matrices[X.shape[1]] = matrix.T.tocsr()
        return np.ascontiguousarray((X @ self._matrices[X.shape[1]]).toarray())

    @cached_property
    def _matrices(self) -> dict[int, Matrix]:
        return {}


@attrs.frozen(eq=False)
class TreeColumns(Sharing):
    """From the values of `encoding`: its decoded rows, then where each date is in its cycles, then any `effects`."""

    encoding: Encoding
    effects: Effects | None

    saved_as = "tree columns"

    def sharing(self, values: Floats, known: dict[Any, Matrix]) -> Floats:
        decoded = self.encoding.decoded(values, known)
        effects = [applied((self.encoding, self.effects), values, known)] if self.effects else []
        return np.hstack([decoded, self.encoding.phases(decoded), *effects])


@attrs.frozen(eq=False)
class CandidateOutputs(Feature):
    """The outputs of a plugin's candidate, from the plain `data` that it learnt."""

    candidate: Extension
    data: Any
    loss: Loss

    saved_as = "learnt"

    def __attrs_post_init__(self) -> None:
        if kind_of(type(self.candidate)) != "candidate":
            raise ValueError(f"{self.candidate!r} is no candidate")

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(self.candidate.outputs(self.data, X, self.loss), np.float64)  # type: ignore[attr-defined]
