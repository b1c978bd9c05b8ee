"""A linear model's features on some rows, as an operator."""

from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._linalg.columns import (
    are_all,
    cached_slices,
    gathered,
    spread,
    square_sums,
    times,
    transposed_times,
    weighted_gram,
)

_FEWEST_CELLS_TO_SKIP = 200_000  # a product with fewer takes no longer than finding the columns to skip
_COLUMNS_PER_COPY = 30  # a product passes over so many in the time that it takes to copy one
_FEWEST_ROWS_FOR_PAIRS = 256  # with fewer in a block, adding up the blocks takes a share of the time


@attrs.frozen(eq=False, slots=False)
class CentredRows:
    """The `rows` of a matrix, or all of them, less a `centre`. Products do not copy the matrix."""

    matrix: Matrix
    rows: Ints | None = None
    centre: Floats | None = None

    @property
    def n_columns(self) -> int:
        return int(self.matrix.shape[1])

    def times(self, columns: Floats) -> Floats:
        n_used = np.count_nonzero(columns)
        if not n_used:  # as at the start of training
            return np.zeros(
                (self.matrix.shape[0] if self.rows is None else len(self.rows), *columns.shape[1:])
            )
        is_large = isinstance(self.matrix, np.ndarray) and self.matrix.size >= _FEWEST_CELLS_TO_SKIP
        if is_large and _COLUMNS_PER_COPY * n_used < self.n_columns:  # as under a lasso
            used = np.flatnonzero(columns.reshape(self.n_columns, -1).any(axis=1))
            return self.of_columns(used).whole_times(columns[used])
        product = self.whole_times(columns)
        return product if self._chosen is None else product[self._chosen]

    def transposed_times(self, columns: Floats) -> Floats:
        rows = self._chosen
        return self.whole_transposed_times(
            columns if rows is None else spread(columns, rows, self.matrix.shape[0])
        )

    def whole_times(self, columns: Floats) -> Floats:
        """Multiply all rows of the matrix by `columns`, whichever `rows` are chosen."""
        product = times(self.matrix, columns)
        return product if self.centre is None else product - self.centre @ columns

    def whole_transposed_times(self, columns: Floats) -> Floats:
        product = transposed_times(self.matrix, columns)
        return product if self.centre is None else product - np.outer(self.centre, columns.sum(axis=0))

    def square_sums(self, weights: Floats) -> Floats:
        """Each column's sum of squares under each column of `weights`."""
        rows = np.arange(len(weights)) if self.rows is None else self.rows
        return square_sums(self.matrix, rows, weights, self.centre)

    def part(self, block: slice) -> "CentredRows":
        if self.rows is None:
            return CentredRows(self.matrix[block], None, self.centre)
        return CentredRows(self.matrix, self.rows[block], self.centre)

    def of_columns(self, columns: Ints) -> "CentredRows":
        """A copy of some of the columns."""
        centre = None if self.centre is None else self.centre[columns]
        part = self.matrix[:, columns]
        if issparse(part):
            return CentredRows(part if self._chosen is None else part[self._chosen], None, centre)
        if self.rows is None and centre is None:
            return CentredRows(part)
        return CentredRows(gathered(part, np.arange(len(part)) if self.rows is None else self.rows, centre))

    def dense(self, ones: bool) -> Floats:
        """Return an array in column order, with a last column of ones if asked. It may be the matrix itself."""
        array = self.matrix
        if self.rows is not None or self.centre is not None:
            array = gathered(array, np.arange(len(array)) if self.rows is None else self.rows, self.centre)
        return np.vstack([array.T, np.ones(len(array))]).T if ones else np.asarray(array)

    def grams(self, weights: Floats, ones: bool) -> Floats:
        """D' diag(w) D for each row w of `weights`, where D is what `dense` gives."""
        if not issparse(self.matrix):
            if len(weights) > max(self.n_columns + ones, 10):  # as for the pairs of many classes
                return _many_grams(self.dense(ones), weights)
            array, gram_of = self.dense(ones=False), _bordered_gram if ones else weighted_gram
            return np.array([gram_of(array, each) for each in weights])
        from scipy.sparse import hstack  # slow to import

        part = self.matrix if self.rows is None else self.matrix[self.rows]
        part, size = hstack([part, np.ones((part.shape[0], 1))], format="csr"), self.n_columns + ones
        grams = [(part.T @ part.multiply(each[:, None])).toarray() for each in weights]
        if self.centre is not None:  # only now, which keeps the columns sparse
            for gram in grams:
                gram[:-1] -= np.outer(self.centre, gram[-1])
                gram[:, :-1] -= np.outer(gram[:, -1], self.centre)
        return np.array([gram[:size, :size] for gram in grams])

    @cached_property
    def _chosen(self) -> Ints | None:
        """The rows, unless they are all of them in order."""
        return None if self.rows is None or are_all(self.rows, self.matrix.shape[0]) else self.rows


def _many_grams(array: Floats, weights: Floats) -> Floats:
    """Compute many weighted Gram matrices in one product with the columns' pairs, which pays only for many."""
    size = array.shape[1]
    left, right = np.triu_indices(size)
    sums = np.zeros((len(weights), len(left)))
    for rows in cached_slices(len(array), len(left), fewest=_FEWEST_ROWS_FOR_PAIRS):
        columns = array[rows].T
        pairs = columns[left]
        pairs *= columns[right]
        sums += weights[:, rows] @ pairs.T
    grams = np.empty((len(weights), size, size))
    grams[:, left, right] = grams[:, right, left] = sums
    return grams


def _bordered_gram(array: Floats, weights: Floats) -> Floats:
    """Compute the weighted Gram matrix as if `array` had a last column of ones, without copying it."""
    gram = np.empty((array.shape[1] + 1,) * 2)
    gram[:-1, :-1] = weighted_gram(array, weights)
    gram[-1] = gram[:, -1] = np.append(weights @ array, weights.sum())
    return gram
