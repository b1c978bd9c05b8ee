"""Small, easy tables for a candidate to learn from."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.predictors import for_targets
from modelsel._interfaces.protocols import declares
from modelsel._learners.rows import TrainingRows
from modelsel._problem.problem import Problem
from modelsel._registry.registry import as_part
from modelsel.testing._targets import kinds, takes

LOSSES = ("squared", "logistic", "softmax", "poisson")

_N_ROWS, _N_FOLDS = 120, 3
_NOISE = 0.3
_OFFSET = 3.0
_LEVEL = 10.0  # a user's y is not centred
# One class is common, since on even ones a probability would pass for log odds.
_CLASS_EDGES = ([0.8], [0.75, 0.88])


def tables(
    losses: Sequence[Loss | str], accepts_sparse: bool, accepts_offset: bool = False
) -> Iterator[TrainingRows]:
    """Make a few for each loss. The targets follow two of the three columns, in straight lines."""
    if isinstance(losses, str | Loss) or not losses:
        raise InputError(f"losses must be a list of losses or their names, not {losses!r}.")
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(_N_ROWS, 3)).round(2), rng.uniform(0.5, 2, _N_ROWS).round(2)
    signal = X[:, :2] @ [[0.8, 0.6], [0.6, -0.8]] + _NOISE * rng.normal(size=(_N_ROWS, 2))
    parts = np.array_split(rng.permutation(_N_ROWS), _N_FOLDS)
    folds = [(np.setdiff1d(np.arange(_N_ROWS), part), np.sort(part)) for part in parts]
    for given in (as_part(each, Loss) for each in losses):
        for y in _targets_for(given, signal):
            loss = for_targets(given, y)
            rows = TrainingRows(
                X=X,
                y=y,
                targets=loss.targets(y),
                weights=weights,
                groups=None,
                loss=loss,
                folds=folds,
                validation=folds,
                seed=0,
            )
            if declares(loss, "estimate_parameters"):
                rows = attrs.evolve(rows, loss=_settled(rows))
            yield rows
            if accepts_sparse:
                yield attrs.evolve(rows, X=csr_array(X))
            if accepts_offset and not (
                loss.is_categorical or loss.predictors
            ):  # a candidate that ignores it is then far off
                yield attrs.evolve(rows, offset=np.full((_N_ROWS, 1), _OFFSET))


def constant_outputs(rows: TrainingRows) -> Floats:
    """Give the outputs of the best model that reads no column."""
    problem = Problem(
        np.zeros((len(rows.y), 1)), rows.y, loss=rows.loss, validation=None, sample_weight=rows.weights
    )
    return np.tile(problem.fit(1.0).weights[-problem.n_outputs :], (len(rows.y), 1))


def _settled(rows: TrainingRows) -> Loss:
    return rows.loss.estimate_parameters(constant_outputs(rows), rows.targets, rows.weights, 1.0)


def _targets_for(loss: Loss, signal: Floats) -> list[NDArray[Any]]:
    if loss.is_categorical:
        uneven: Iterator[NDArray[Any]] = (
            np.quantile(signal[:, 0], edges).searchsorted(signal[:, 0]) for edges in _CLASS_EDGES
        )
        if taken := [y for y in uneven if takes(loss, y)]:
            return taken[-1:]
    ys = [kind(signal.copy()) for kind in kinds(loss)]
    return [y + _LEVEL for y in ys[:2]] if capabilities.is_squared_error(loss) else ys[:1]
