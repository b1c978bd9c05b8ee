"""A quick test of whether a linear model misses anything, for so many classes that trying the others takes long.

Rows that are alike by some nonlinear features must have residuals that are alike too. The features stand for the
other learners: bends for the additive model, products for the trees, and bumps for the kernel and the nets.
"""

from collections.abc import Iterator

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel._learners.effects import dense, linear_model
from modelsel._learners.rows import TrainingRows, counted
from modelsel._models.matern import matern, right_factor

_FEWEST_CLASSES, _FEWEST_CELLS = 8, 25_000  # rows times classes: with fewer, the learners are soon tried
_MOST_ROWS, _MOST_COLUMNS, _MOST_PAIRED, _BUMPS = 5000, 100, 24, 200
_FEWEST_MISSES = 300  # a line that is nearly always right leaves too few rows to show what it lacks
_CLEAR = 2.0  # standard errors. It is low, since the linear fit makes the rows' residuals a little unlike


def is_plainly_linear(rows: TrainingRows) -> bool:
    validated = rows.shared(linear_model).validated
    is_costly = rows.n_outputs >= _FEWEST_CLASSES and len(counted(rows)) * rows.n_outputs >= _FEWEST_CELLS
    if not (is_costly and rows.loss.is_categorical and validated):
        return False
    at, first = np.unique(validated.left_out.rows, return_index=True)
    some = np.random.default_rng([rows.seed, 19]).permutation(len(at))[:_MOST_ROWS]
    at, X = at[some], rows.shared(dense).X[at[some]]
    residuals = (rows.targets[at] - validated.left_out.means[first[some]]) * rows.weights[at, None]
    if X.shape[1] > _MOST_COLUMNS or np.square(residuals).sum() < _FEWEST_MISSES * np.mean(
        rows.weights[at] ** 2
    ):
        return False
    line = np.linalg.qr(np.column_stack([X, np.ones(len(X))]))[0]
    return all(
        _likeness(each - line @ (line.T @ each), residuals) < _CLEAR
        for each in _features(X, rows.targets[at])
    )


def _features(X: Floats, targets: Floats) -> Iterator[Floats]:
    yield np.hstack([np.abs(X - knots) for knots in np.quantile(X, [0.15, 0.5, 0.85], axis=0)])
    telling = np.argsort(-np.square((X - X.mean(axis=0)).T @ targets).sum(axis=1), kind="stable")[
        :_MOST_PAIRED
    ]
    first, second = np.triu_indices(len(telling))
    yield np.tanh(X[:, telling[first]]) * np.tanh(X[:, telling[second]])
    scaled = X / np.sqrt(X.var(axis=0).sum() + 1e-100)
    yield matern(scaled, right_factor(scaled[:_BUMPS]))


def _likeness(features: Floats, residuals: Floats) -> float:
    """Measure in standard errors how well a ridge fit to the other rows foretells each row's residuals."""
    gram = features.T @ features
    ridge = np.trace(gram) / len(gram) + 1e-100
    solved = features @ np.linalg.inv(gram + ridge * np.eye(len(gram)))
    others = solved @ (features.T @ residuals) - (solved * features).sum(axis=1)[:, None] * residuals
    products = (others * residuals).sum(axis=1)
    return float(
        products.sum() / np.sqrt(2 * products @ products + 1e-200)
    )  # each pair of rows is in two of them
