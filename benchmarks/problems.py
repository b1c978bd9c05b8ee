"""Synthetic problems that the benchmarks share."""

from typing import NamedTuple

import numpy as np


class Grouped(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    labels: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def grouped_ridge(n_rows, n_columns, n_groups, seed=0, n_test=4000):
    """Equal groups of columns, a quarter of them relevant. y has variance 1, and half of it is noise.

    Two columns that are k places apart have the correlation 0.5^k.
    """
    rng = np.random.default_rng(seed)
    X = _chained_columns(rng, n_rows + n_test, n_columns)
    labels = np.arange(n_columns) * n_groups // n_columns
    relevant = rng.choice(n_groups, n_groups // 4, replace=False)
    signal = X @ (rng.normal(size=n_columns) * np.isin(labels, relevant))
    y = (signal / signal.std() + rng.normal(size=len(X))) / np.sqrt(2)
    return Grouped(X[:n_rows].copy(), y[:n_rows], labels, X[n_rows:], y[n_rows:])


def unequal_groups(n_rows, n_columns, n_groups, seed=0, n_test=4000):
    """Columns as in `grouped_ridge`. A quarter of y's variance is noise.

    Half of the first group's columns are relevant, and each further group has 0.7 times the share before it.
    """
    rng = np.random.default_rng(seed)
    X = _chained_columns(rng, n_rows + n_test, n_columns)
    labels = np.arange(n_columns) * n_groups // n_columns
    signal = X @ (rng.normal(size=n_columns) * (rng.random(n_columns) < 0.5 * 0.7**labels))
    y = (np.sqrt(3) * signal / signal.std() + rng.normal(size=len(X))) / 2
    return Grouped(X[:n_rows].copy(), y[:n_rows], labels, X[n_rows:], y[n_rows:])


def _chained_columns(rng, n_rows, n_columns):
    X = rng.normal(size=(n_rows, n_columns))
    for column in range(1, n_columns):
        X[:, column] = 0.5 * X[:, column - 1] + np.sqrt(0.75) * X[:, column]
    return X
