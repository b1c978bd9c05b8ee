"""Finding the blocks of a Gram matrix that can be eliminated in turn."""

from functools import cached_property

import attrs
import numpy as np
from scipy.sparse import csr_array, vstack

from modelsel._interfaces.arrays import Ints, Matrix
from modelsel._linalg.columns import pattern_of, sparse_blocks

MOST_FACTORED = 2000  # the dense factor and inverse of so many take a fraction of a second

# With less, a block saves less dense work than its own sparse products cost.
_FEWEST_COLUMNS = 100
_LEAST_SHARE = 0.05  # of the columns that are left


@attrs.frozen(eq=False, slots=False)
class Order:
    """The positions of the blocks, in the order of their elimination, and of the border that they leave.

    Attributes:
        stages: The numbers of the blocks at which a crossed grouping begins. Its links with the blocks before
            would fill a factor, so they are left to iteration.
    """

    blocks: list[Ints]
    size: int
    stages: tuple[int, ...] = ()

    @cached_property
    def shaft(self) -> Ints:
        """The positions of all blocks together."""
        return np.concatenate([np.arange(0), *self.blocks])

    @cached_property
    def border(self) -> Ints:
        return np.delete(np.arange(self.size), self.shaft)

    @cached_property
    def places(self) -> Ints:
        """Where each position is when the border follows the shaft."""
        places = np.empty(self.size, dtype=np.intp)
        places[np.concatenate([self.shaft, self.border])] = np.arange(self.size)
        return places

    @cached_property
    def spans(self) -> list[slice]:
        """Where each block is in the shaft."""
        ends = np.cumsum([0, *map(len, self.blocks)]).tolist()
        return list(map(slice, ends, ends[1:]))

    def for_outputs(self, count: int) -> "Order":
        """Give the order of weights, if each position has one for each of so many outputs."""
        blocks = [block * count + output for block in self.blocks for output in range(count)]
        return self if count == 1 else Order(blocks, self.size * count)

    def with_crossed(self, matrix: Matrix, most: int = MOST_FACTORED) -> "Order":
        """If the border has more than `most` positions, move the groupings that it holds into the shaft."""
        order = self
        while order.blocks and len(self.border) > most:
            left = order.border[order.border < matrix.shape[1]]
            rest = matrix[:, left].sorted_indices()
            if not (found := diagonal_blocks(rest, longest_disjoint_run(rest))):
                break
            blocks = [*order.blocks, *(left[block] for block in found)]
            order = Order(blocks, self.size, (*order.stages, len(order.blocks)))
        return order


def rows_of_pairs(first: Ints, second: Ints, n_columns: int) -> Matrix:
    """Make a row for each entry of a symmetric matrix, which couples its two columns as a row of data would."""
    pairs = np.column_stack([first, second])[first < second]
    starts = np.arange(0, pairs.size + 1, 2)
    return csr_array((np.ones(pairs.size, dtype=bool), pairs.ravel(), starts), shape=(len(pairs), n_columns))


def longest_disjoint_run(matrix: Matrix) -> slice:
    """The most neighbouring columns of a CSR matrix that share no row, as the levels of a category do.

    Their block of any weighted Gram matrix is diagonal. The indices of each row must be sorted.
    """
    n_columns = matrix.shape[1]
    nearest = np.full(n_columns + 1, n_columns, dtype=matrix.indices.dtype)
    for _, part in sparse_blocks(matrix):
        following = np.roll(part.indices, -1)
        following[part.indptr[1:][np.diff(part.indptr) > 0] - 1] = n_columns  # a row's last entry has none
        np.minimum.at(nearest, part.indices, following)
    # A run from each column ends where any later column meets its nearest companion.
    ends = np.minimum.accumulate(nearest[::-1])[::-1]
    start = int(np.argmax(ends - np.arange(n_columns + 1)))
    return slice(start, int(ends[start]))


def diagonal_blocks(matrix: Matrix, run: slice) -> list[Ints]:
    """Sets of columns whose block of the Gram matrix is diagonal once the sets before are eliminated.

    The first is `run`, if it is large enough to matter. Random slopes and nested categories give the others.
    """
    blocks, left = [], np.arange(matrix.shape[1])
    while len(block := left[run]) >= max(_FEWEST_COLUMNS, _LEAST_SHARE * len(left)):
        blocks.append(block)
        left = np.delete(left, run)
        if len(left) < _FEWEST_COLUMNS:
            break
        matrix = _merged(matrix, run)
        run = longest_disjoint_run(matrix)
    return blocks


def _merged(matrix: Matrix, run: slice) -> Matrix:
    """Return the pattern left by eliminating `run`. Each eliminated column merges the rows that hold it into one."""
    pattern = pattern_of(matrix)
    members = pattern[:, run]
    merged = vstack([csr_array(members.T) @ pattern, pattern[np.diff(members.indptr) == 0]], format="csr")
    return merged[:, np.delete(np.arange(matrix.shape[1]), run)].sorted_indices()
