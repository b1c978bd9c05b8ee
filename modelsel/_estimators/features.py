"""Functions of the encoded columns that a model reads in their place.

Saved models rely on what each of these computes from its fields. For another formula, add another kind.
"""

from typing import Any

import attrs
import numpy as np
from scipy.sparse import issparse
from scipy.stats import yeojohnson

from modelsel._estimators.blend.candidate import Candidate
from modelsel._estimators.forest import Forest
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.loss import Loss
from modelsel._tables.decoding import as_frame, decoded, phases
from modelsel._tables.encoding import Encoding
from modelsel._tables.terms.encoding import TermEncoding

_POWERS = np.linspace(-1, 3, 17)
_MOST_TIES = 0.7  # a power would only stretch the few other values of such a column
_LEAST_SKEW = 0.5
_RAW_SHARE = 0.3
_WHITENING = 0.25  # a component's size becomes its old one to the power of 1 less this


@attrs.frozen(eq=False)
class Ranks:
    """Each of `columns` as its rank from 0 to 1, by straight lines between quantiles. Arrays have a row each."""

    columns: Ints
    knots: Floats
    levels: Floats

    def __call__(self, X: Floats) -> Floats:
        each = zip(self.columns, self.knots, self.levels, strict=True)
        return np.reshape([np.interp(X[:, column], *line) for column, *line in each], (-1, len(X))).T


@attrs.frozen(eq=False)
class Cosines:
    """The columns, then `count` cosines of each rank: a linear model of these is a sum of curves.

    Cosine k has the size 1 / k, so that one decay on them all penalizes the curve's squared slope. Only saved models
    have these, and `RankScaled`.
    """

    ranks: Ranks
    count: int

    def __call__(self, X: Floats) -> Floats:
        frequencies = np.arange(1, self.count + 1)
        cosines = np.cos(np.pi * self.ranks(X)[:, :, None] * frequencies) * (1 / frequencies)
        return np.hstack([X, cosines.reshape(len(X), -1)])


@attrs.frozen(eq=False)
class RankScaled:
    """The columns moved most of the way to their ranks, which spreads out a skewed one's crowded end."""

    ranks: Ranks

    def __call__(self, X: Floats) -> Floats:
        scaled, columns = X.copy(), self.ranks.columns
        standard = (self.ranks(X) - 0.5) * np.sqrt(12)
        scaled[:, columns] = _RAW_SHARE * X[:, columns] + (1 - _RAW_SHARE) * standard
        return scaled


@attrs.frozen(eq=False)
class Unskewed:
    """Each of `columns` under Yeo and Johnson's transform with its own power, and then standardized again."""

    columns: Ints
    powers: Floats
    means: Floats
    scales: Floats

    @classmethod
    def learn(cls, X: Floats) -> "Unskewed":
        """Each skewed column gets the power that leaves it least so."""
        found = []
        for column, values in enumerate(X.T):
            is_tied = np.unique(values, return_counts=True)[1].max() > _MOST_TIES * len(values)
            if not is_tied and _skew(values) > _LEAST_SKEW:
                power = min(_POWERS, key=lambda power: _skew(yeojohnson(values, power)))
                moved = yeojohnson(values, power)
                found.append((column, power, moved.mean(), moved.std()))
        columns, *facts = np.reshape(found, (-1, 4)).T
        return cls(columns.astype(np.intp), *facts)

    def __call__(self, X: Floats) -> Floats:
        moved = X.copy()
        for column, power, mean, scale in zip(
            self.columns, self.powers, self.means, self.scales, strict=True
        ):
            moved[:, column] = (yeojohnson(X[:, column], power) - mean) / scale
        return moved


def _skew(values: Floats) -> float:
    deviations = values - values.mean()
    squares = deviations * deviations
    return float(abs(squares @ deviations) / len(values) / squares.mean() ** 1.5)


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


@attrs.frozen(eq=False)
class Splines:
    """The design matrix of `terms`, which were learnt from the decoded rows of `encoding`."""

    encoding: Encoding
    terms: TermEncoding

    def __call__(self, X: Matrix) -> Matrix:
        return self.terms.matrix(self.terms.transform(as_frame(self.encoding, decoded(self.encoding, X)))[0])


@attrs.frozen(eq=False)
class TreeColumns:
    """The decoded rows of `encoding`, then where each date is in its cycles, then any `effects`."""

    encoding: Encoding
    effects: Effects | None

    def __call__(self, X: Matrix) -> Floats:
        values = decoded(self.encoding, X)
        return np.hstack(
            [values, phases(self.encoding, values), *([self.effects(X)] if self.effects else [])]
        )


@attrs.frozen(eq=False)
class Learnt:
    """The outputs of a plugin's candidate, from the plain `data` that it learnt."""

    candidate: Candidate
    data: Any
    loss: Loss

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(self.candidate.outputs(self.data, X, self.loss), dtype=np.float64)


Feature = Cosines | RankScaled | Unskewed | Components | Effects | Splines | TreeColumns | Forest | Learnt


def transformed(X: Matrix, features: tuple[Feature, ...]) -> Matrix:
    for feature in features:
        X = feature(X)
    return X
