"""How much each of a table's columns matters to a predictor."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, vstack

from modelsel._estimators.predictor import Predictor
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._tables.columns import Category

_MOST_ROWS = 20_000
_CELLS_AT_ONCE = 5_000_000
_MOST_PREDICTIONS = 15_000  # where each cell costs a whole prediction
_MOST_NUMBERS = 5e6  # for a linear model, in the changed outputs of all columns
_NUMBERS_PER_ROW = 50
_FEWEST_ROWS = 150


def relevance(predictor: Predictor, X: Matrix, weights: Floats) -> Floats:
    """Each column's share of the mean squared change in prediction when it is set to its mean."""
    encoding, rows = predictor.encoding, np.flatnonzero(weights)
    cells = max(X.nnz / X.shape[0] if encoding.is_of_matrix else len(encoding.columns), 1)
    most = max(_MOST_PREDICTIONS / cells, _FEWEST_ROWS)
    if predictor.has_coefficients:
        most = _MOST_NUMBERS / predictor.n_outputs / (cells if encoding.is_of_matrix else _NUMBERS_PER_ROW)
    rows = rows[:: 1 + (len(rows) - 1) // int(np.clip(most, 1, _MOST_ROWS))]
    X, weights = X[rows], weights[rows]
    usual = predictor.predict(X)
    if encoding.is_of_matrix:
        changes = _by_entries(predictor, X, weights, usual)
    else:
        moved = (predictor.blend(each) - usual for each in _outputs_at_means(predictor, X, weights))
        changes = np.array([weights @ np.square(each).sum(axis=1) for each in moved])
    rounding = 1e-28 * weights @ np.square(usual).sum(axis=1)
    return changes / changes.sum() if changes.sum() > rounding else np.zeros_like(changes)


def _outputs_at_means(predictor: Predictor, X: Matrix, weights: Floats) -> Iterator[list[Floats]]:
    """The members' outputs with each of the table's columns in turn set to its mean."""
    encoding, usual = predictor.encoding, predictor.outputs(X)
    moved = (
        _moved_slopes(predictor, X, usual[0]) if predictor.has_coefficients else _predicted_anew(predictor, X)
    )
    for column, outputs in zip(encoding.columns, moved, strict=True):
        if encoding.is_sparse and isinstance(column, Category):
            # Its mean would fill the matrix. It differs from no level at all by the levels' mean effect.
            pairs = zip(outputs, usual, strict=True)
            outputs = [new + np.average(old - new, axis=0, weights=weights) for new, old in pairs]
        yield outputs


def _moved_slopes(predictor: Predictor, X: Matrix, usual: Floats) -> Iterator[list[Floats]]:
    encoding = predictor.encoding
    means, by_column = encoding.means, X.tocsc() if encoding.is_sparse else X
    for block in encoding.blocks:
        slopes = predictor.slopes[block]
        yield [usual - (by_column[:, block] @ slopes - means[block] @ slopes)]


def _predicted_anew(predictor: Predictor, X: Matrix) -> Iterator[list[Floats]]:
    """Such an encoding is centred. Many columns share a call, since each call of a blend has a fixed cost."""
    encoding = predictor.encoding
    cells = X.nnz + X.shape[1] if encoding.is_sparse else X.size
    positions = np.arange(len(encoding.columns))
    for batch in np.array_split(positions, min(1 + len(positions) * cells // _CELLS_AT_ONCE, len(positions))):
        copies = [X * (1.0 * (encoding.owners != position)) for position in batch]
        outputs = predictor.outputs(csr_array(vstack(copies)) if encoding.is_sparse else np.vstack(copies))
        yield from map(list, zip(*(np.split(each, len(batch)) for each in outputs), strict=True))


def _by_entries(predictor: Predictor, X: Matrix, weights: Floats, usual: Floats) -> Floats:
    """A sparse matrix's column is set to 0, which changes only the rows in which it has an entry."""
    counts = np.diff(X.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    if predictor.has_coefficients:
        outputs = [predictor.outputs(X)[0][rows] - X.data[:, None] * predictor.slopes[X.indices]]
    else:
        changed = X[rows]
        changed.data[changed.indptr[:-1] + np.arange(X.nnz) - X.indptr[rows]] = 0
        outputs = predictor.outputs(changed)
    squares = weights[rows] * np.square(predictor.blend(outputs) - usual[rows]).sum(axis=1)
    owners = predictor.encoding.owners[X.indices]
    return np.asarray(np.bincount(owners, squares, len(predictor.encoding.columns)), dtype=np.float64)
