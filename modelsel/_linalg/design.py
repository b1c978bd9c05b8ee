"""A linear model's features on some rows, as an operator."""

import attrs
import numpy as np
from scipy.sparse import hstack, issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.columns import gathered, square_sums, times, transposed_times


@attrs.frozen(eq=False)
class Design:
    """The `rows` of a matrix, or all of them, less a `centre`. Products do not copy the matrix."""

    matrix: Matrix
    rows: Ints | None = None
    centre: Floats | None = None

    @property
    def n_columns(self) -> int:
        return int(self.matrix.shape[1])

    def times(self, columns: Floats) -> Floats:
        product = times(self.matrix, columns)
        product = product if self.rows is None else product[self.rows]
        return product if self.centre is None else product - self.centre @ columns

    def transposed_times(self, columns: Floats) -> Floats:
        spread = columns
        if self.rows is not None:
            by_row = [np.bincount(self.rows, each, self.matrix.shape[0]) for each in columns.T]
            spread = np.asarray(np.column_stack(by_row), dtype=np.float64)
        product = transposed_times(self.matrix, spread)
        return product if self.centre is None else product - np.outer(self.centre, columns.sum(axis=0))

    def square_sums(self, weights: Floats) -> Floats:
        """Each column's sum of squares under each column of `weights`."""
        rows = np.arange(len(weights)) if self.rows is None else self.rows
        return square_sums(self.matrix, rows, weights, self.centre)

    def part(self, block: slice) -> "Design":
        if self.rows is None:
            return Design(self.matrix[block], None, self.centre)
        return Design(self.matrix, self.rows[block], self.centre)

    def dense(self, ones: bool) -> Floats:
        """As an array in column order, with a last column of ones if asked. It may be the matrix itself."""
        array = self.matrix
        if self.rows is not None or self.centre is not None:
            array = gathered(array, np.arange(len(array)) if self.rows is None else self.rows, self.centre)
        return np.vstack([array.T, np.ones(len(array))]).T if ones else np.asarray(array)

    def grams(self, weights: Floats, ones: bool) -> Floats:
        """D' diag(w) D for each row w of `weights`, where D is what `dense` gives."""
        if not issparse(self.matrix):
            array = self.dense(ones)
            if len(weights) > max(array.shape[1], 10):  # as for the pairs of many classes
                return _many_grams(array, weights)
            return np.array([_weighted_gram(array, each) for each in weights])
        part = self.matrix if self.rows is None else self.matrix[self.rows]
        part, size = hstack([part, np.ones((part.shape[0], 1))], format="csr"), self.n_columns + ones
        grams = [(part.T @ part.multiply(each[:, None])).toarray() for each in weights]
        if self.centre is not None:  # only now, which keeps the columns sparse
            for gram in grams:
                gram[:-1] -= np.outer(self.centre, gram[-1])
                gram[:, :-1] -= np.outer(gram[:, -1], self.centre)
        return np.array([gram[:size, :size] for gram in grams])


def _many_grams(array: Floats, weights: Floats) -> Floats:
    """In one product with the columns' pairs, which would take more memory than it saves time for a few."""
    left, right = np.triu_indices(array.shape[1])
    grams = np.empty((len(weights), array.shape[1], array.shape[1]))
    grams[:, left, right] = grams[:, right, left] = weights @ (array[:, left] * array[:, right])
    return grams


def _weighted_gram(array: Floats, weights: Floats) -> Floats:
    """Weights of one sign allow a symmetric product, which is half the work."""
    if weights.min() < 0 < weights.max():
        return (array.T * weights) @ array
    scaled = array.T * np.sqrt(np.abs(weights))
    gram: Floats = scaled @ scaled.T
    return -gram if weights.min() < 0 else gram
