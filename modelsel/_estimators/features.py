"""Functions of the encoded columns that a model reads in their place.

Saved models rely on what each of these computes from its fields. For another formula, add another kind.
"""

import attrs
import numpy as np
from scipy.sparse import issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix

_KNOTS = 17
_RAW_SHARE = 0.3
_WHITENING = 0.25  # a component's size becomes its old one to the power of 1 less this


@attrs.frozen(eq=False)
class Ranks:
    """Each of `columns` as its rank from 0 to 1, by straight lines between quantiles. Arrays have a row each."""

    columns: Ints
    knots: Floats
    levels: Floats

    @classmethod
    def learn(cls, X: Floats) -> "Ranks":
        """Of all columns with more than two values."""
        inner = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
        ordered = np.sort(X[:, inner], axis=0).T
        knots = ordered[:, np.linspace(0, len(X) - 1, _KNOTS).round().astype(int)]
        levels = np.empty_like(knots)
        for level, values, at in zip(levels, ordered, knots, strict=True):
            middles = values.searchsorted(at, "left") + values.searchsorted(at, "right")
            level[:] = (middles - middles[0]) / (middles[-1] - middles[0])
        return cls(np.flatnonzero(inner), knots, levels)

    def __call__(self, X: Floats) -> Floats:
        each = zip(self.columns, self.knots, self.levels, strict=True)
        return np.reshape([np.interp(X[:, column], *line) for column, *line in each], (-1, len(X))).T


@attrs.frozen(eq=False)
class Cosines:
    """The columns, then `count` cosines of each rank: a linear model of these is a sum of curves.

    Cosine k has the size 1 / k, so that one decay on them all penalizes the curve's squared slope.
    """

    ranks: Ranks
    count: int

    def __call__(self, X: Floats) -> Floats:
        frequencies = np.arange(1, self.count + 1)
        cosines = np.cos(np.pi * self.ranks(X)[:, :, None] * frequencies) * (1 / frequencies)
        return np.hstack([X, cosines.reshape(len(X), -1)])

    def labels(self, labels: list[str]) -> list[str]:
        return labels + [f"curve of {labels[column]}" for column in self.ranks.columns.repeat(self.count)]


@attrs.frozen(eq=False)
class RankScaled:
    """The columns moved most of the way to their ranks, which spreads out a skewed one's crowded end."""

    ranks: Ranks

    def __call__(self, X: Floats) -> Floats:
        scaled, columns = X.copy(), self.ranks.columns
        standard = (self.ranks(X) - 0.5) * np.sqrt(12)
        scaled[:, columns] = _RAW_SHARE * X[:, columns] + (1 - _RAW_SHARE) * standard
        return scaled

    def labels(self, labels: list[str]) -> list[str]:
        return labels


@attrs.frozen(eq=False)
class Components:
    """The first principal components, for a table with more columns than a small net can read."""

    centre: Floats
    axes: Floats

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

    def labels(self, labels: list[str]) -> list[str]:
        return [f"component {number}" for number in range(self.axes.shape[1])]


@attrs.frozen(eq=False)
class Effects:
    """Some columns as they are, and weighted sums of others, such as a category's levels. It is learnt from y.

    `matrix` is in CSC format, with a column for each of these.
    """

    matrix: Matrix

    @property
    def sources(self) -> Ints:
        """For each of its columns, the first encoded column that goes into it."""
        return np.asarray(self.matrix.indices[self.matrix.indptr[:-1]])

    def __call__(self, X: Matrix) -> Floats:
        product = X @ self.matrix
        return np.ascontiguousarray(product.toarray() if issparse(product) else product)

    def labels(self, labels: list[str]) -> list[str]:
        return [labels[source] for source in self.sources]


Feature = Cosines | RankScaled | Components | Effects


def transformed(X: Matrix, features: tuple[Feature, ...]) -> Matrix:
    for feature in features:
        X = feature(X)
    return X
