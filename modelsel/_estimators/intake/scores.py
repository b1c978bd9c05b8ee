"""scikit-learn's two scores. For Dask's rows they come from a few numbers for each chunk."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, mean_squared_error, r2_score

from modelsel._data.chunks.census import weights_of
from modelsel._data.chunks.chunks import Chunk
from modelsel._data.chunks.collections import as_chunks, is_dask
from modelsel._estimators.intake.targets import as_labels
from modelsel._interfaces.arrays import Floats, as_floats
from modelsel._interfaces.errors import InputError

_Predict = Callable[[Any], Any]
_Means = Callable[[Any, Any, Floats], Any]


def score(predict: _Predict, is_classifier: bool, X: Any, y: Any, sample_weight: Any) -> float:
    if is_dask(X):
        return (_accuracy if is_classifier else _r_squared)(predict, X, y, sample_weight)
    return float((_share_right if is_classifier else r2_score)(y, predict(X), sample_weight=sample_weight))


def _accuracy(predict: _Predict, X: Any, y: Any, sample_weight: Any) -> float:
    masses, shares = _by_chunk(_share_right, predict, X, y, sample_weight)
    return float(masses @ shares)


def _r_squared(predict: _Predict, X: Any, y: Any, sample_weight: Any) -> float:
    masses, moments = _by_chunk(_moments, predict, X, y, sample_weight)
    means, variances, errors = moments.swapaxes(0, 1)
    variance, error = masses @ (variances + np.square(means - masses @ means)), masses @ errors
    # As in scikit-learn, a constant target scores 1 if it is met, and 0 otherwise.
    return float(1 - np.divide(error, variance, out=(error > 0) * 1.0, where=variance > 0).mean())


def _by_chunk(means: _Means, predict: _Predict, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats]:
    """Return each chunk's share of the weight, and its means."""
    chunks = as_chunks(X, y, sample_weight=sample_weight)
    if not (found := chunks.sum(partial(_of_chunk, means, predict), add, "scoring")):
        raise InputError("sample_weight is zero in every row; at least one weight must be above zero.")
    masses, values = map(np.array, zip(*found, strict=True))
    return masses / masses.sum(), values


def _of_chunk(means: _Means, predict: _Predict, chunk: Chunk) -> list[tuple[float, Any]]:
    weights = weights_of(chunk)
    weights = np.ones(len(chunk.y)) if weights is None else weights
    return [(weights.sum(), means(np.asarray(chunk.y), predict(chunk.X), weights))] if weights.any() else []


def _share_right(y: Any, predicted: Any, sample_weight: Floats) -> Any:
    return accuracy_score(as_labels(y), predicted, sample_weight=sample_weight)


def _moments(y: Any, predicted: Any, weights: Floats) -> Any:
    y = as_floats(y, "y").reshape(len(y), -1)
    mean = np.average(y, axis=0, weights=weights)
    error = mean_squared_error(y, predicted, sample_weight=weights, multioutput="raw_values")
    return mean, np.average(np.square(y - mean), axis=0, weights=weights), error
