"""Symmetric matrices with large diagonal blocks, and how to find those blocks."""

from functools import cached_property

import attrs
import numpy as np
from scipy.sparse import block_array, csr_array, diags_array, vstack

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.columns import pattern_of, sparse_blocks
from modelsel._linalg.mixed import Mixed

# With less, a block saves less dense work than its own sparse products cost.
_FEWEST_COLUMNS = 100
_LEAST_SHARE = 0.05  # of the columns that are left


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


@attrs.frozen(eq=False, slots=False)
class Order:
    """The positions of the blocks, in the order of their elimination, and of the border that they leave."""

    blocks: list[Ints]
    size: int

    @cached_property
    def shaft(self) -> Ints:
        """The positions of all blocks together."""
        return np.concatenate([np.arange(0), *self.blocks])

    @cached_property
    def border(self) -> Ints:
        return np.delete(np.arange(self.size), self.shaft)

    @cached_property
    def later_blocks(self) -> list[slice]:
        """Where each block but the first is in the shaft."""
        ends = np.cumsum([len(block) for block in self.blocks]).tolist()
        return list(map(slice, ends, ends[1:]))


@attrs.frozen(eq=False)
class Arrowhead:
    """The symmetric matrix [[shaft, coupling], [coupling', corner]], whose rows stand where `order` says.

    Attributes:
        diagonal: The diagonal of the shaft.
        links: The rest of the shaft: for each block but the first, its sparse entries with those before.
    """

    order: Order
    diagonal: Floats
    links: list[Matrix]
    coupling: Mixed
    corner: Floats

    @classmethod
    def of(cls, symmetric: Matrix, order: Order) -> "Arrowhead":
        rows = symmetric[order.shaft]
        return cls(
            order,
            symmetric.diagonal()[order.shaft],
            [rows[block][:, order.shaft[: block.start]] for block in order.later_blocks],
            Mixed.of(rows[:, order.border]),
            symmetric[order.border][:, order.border].toarray(),
        )

    def times(self, vector: Floats) -> Floats:
        on_shaft, on_border = vector[self.order.shaft], vector[self.order.border]
        of_shaft = self.diagonal * on_shaft + self.coupling.times(on_border)
        for block, links in zip(self.order.later_blocks, self.links, strict=True):
            of_shaft[block] += links @ on_shaft[: block.start]
            of_shaft[: block.start] += links.T @ on_shaft[block]
        product = np.empty_like(vector)
        product[self.order.shaft] = of_shaft
        product[self.order.border] = self.coupling.transposed_times(on_shaft) + self.corner @ on_border
        return product

    def as_sparse(self) -> Matrix:
        shaft = diags_array(self.diagonal, format="csr")
        for block, links in zip(self.order.later_blocks, self.links, strict=True):
            entries = links.tocoo()
            lower = csr_array((entries.data, (entries.row + block.start, entries.col)), shaft.shape)
            shaft = shaft + lower + lower.T
        coupling = self.coupling.as_sparse()
        whole = block_array([[shaft, coupling], [coupling.T, csr_array(self.corner)]], format="csr")
        places = np.argsort(np.concatenate([self.order.shaft, self.order.border]))
        return whole[places][:, places]
