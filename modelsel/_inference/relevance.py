"""How much each of a table's columns matters to a predictor."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._prediction.predictor import Predictor

_MOST_ROWS, _FEWEST_ROWS = 10_000, 150
_CELLS_AT_ONCE = 5_000_000
_MOST_PREDICTIONS = 15_000  # where each cell costs a whole prediction
_MOST_NUMBERS = 5e6  # for a linear model, in the changed outputs of all columns
_NUMBERS_PER_ROW = 50


def relevance(predictor: Predictor, values: Matrix, weights: Floats, targets: Floats) -> Floats:
    """Give each column's share of the mean squared change in prediction when it is the same in every row.

    The outputs are then shifted back to their mean, so that it does not matter much which value the column gets.
    Named predictors count by the loss's curvature in each, so that an input which moves only a scale has a share too.
    """
    rows, cells = (
        np.flatnonzero(weights),
        max(values.nnz / values.shape[0] if issparse(values) else values.shape[1], 1),
    )
    most = max(_MOST_PREDICTIONS / cells, _FEWEST_ROWS)
    if predictor.is_linear:
        most = _MOST_NUMBERS / predictor.n_outputs / (cells if issparse(values) else _NUMBERS_PER_ROW)
    rows = rows[:: 1 + (len(rows) - 1) // int(np.clip(most, 1, _MOST_ROWS))]
    values, weights = values[rows], weights[rows] / weights[rows].sum()
    usual, factors = predictor.pool(outputs := predictor.outputs(values)), np.ones(1)
    if predictors.has_several(predictor.loss):
        factors = weights @ capabilities.curvatures(predictor.loss, usual, targets[rows])
    if issparse(values):
        changes = _by_entries(predictor, values, weights, usual, factors)
    else:
        changes = np.zeros(len(predictor.design.columns))
        for position, moves in enumerate(moves_of(predictor, values, outputs, np.arange(len(changes)))):
            moved = [each - (move - weights @ move) for each, move in zip(outputs, moves, strict=True)]
            changes[position] = weights @ (factors * np.square(predictor.pool(moved) - usual)).sum(axis=1)
    rounding = 1e-28 * weights @ np.square(usual).sum(axis=1)
    changes[(changes <= rounding) | ~predictor.kept()] = 0
    return changes / (changes.sum() or 1)


def moves_of(
    predictor: Predictor, values: Floats, outputs: list[Floats], positions: Ints
) -> Iterator[list[Floats]]:
    """For some of the table's columns, in order, give what each adds to each member's outputs, up to a constant."""
    design = predictor.design
    if predictor.is_linear and not (design.offsets and predictor.loss.predictors):
        is_asked = np.isin(np.arange(len(design.columns)), positions)
        yield from ([move] for move in compress(design.moves(values, predictor.slopes), is_asked))
        return
    # Many columns share a call, since each call of a blend has a fixed cost.
    for batch in (
        np.array_split(positions, min(1 + len(positions) * values.size // _CELLS_AT_ONCE, len(positions)))
        if len(positions)
        else ()
    ):
        changed = predictor.outputs(np.vstack([design.without(values, position) for position in batch]))
        for own in zip(*(np.split(each, len(batch)) for each in changed), strict=True):
            yield [old - new for old, new in zip(outputs, own, strict=True)]


def _by_entries(
    predictor: Predictor, values: Matrix, weights: Floats, usual: Floats, factors: Floats
) -> Floats:
    """A sparse matrix's column is set to 0, which changes only the rows in which it has an entry."""
    design = predictor.design
    X = design(values) if predictor.is_linear else values
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    if predictor.is_linear:
        outputs = [predictor.outputs(values)[0][rows] - X.data[:, None] * predictor.slopes[X.indices]]
    else:
        changed = X[rows]
        changed.data[changed.indptr[:-1] + np.arange(X.nnz) - X.indptr[rows]] = 0
        outputs = predictor.outputs(changed)
    squares = weights[rows] * (factors * np.square(predictor.pool(outputs) - usual[rows])).sum(axis=1)
    owners = design.owners[X.indices] if predictor.is_linear else X.indices
    return np.asarray(np.bincount(owners, squares, len(design.columns)), dtype=np.float64)
