"""Symmetric matrices with large diagonal blocks."""

import attrs
import numpy as np
from scipy.sparse import coo_array, csr_array

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._linalg.mixed import Mixed
from modelsel._linalg.order import Order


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
            [rows[block][:, order.shaft[: block.start]] for block in order.spans[1:]],
            Mixed.of(rows[:, order.border]),
            symmetric[order.border][:, order.border].toarray(),
        )

    @classmethod
    def of_dense(cls, symmetric: Floats, order: Order) -> "Arrowhead":
        """`order` must have no blocks."""
        return cls(order, np.zeros(0), [], Mixed.of_dense(np.empty((0, order.size))), symmetric)

    def plus(self, rows: Ints, columns: Ints, values: Floats) -> "Arrowhead":
        """Add distinct entries off the diagonal. Each is given on both of its sides."""
        if not len(values):
            return self
        i, j, size = self.order.places[rows], self.order.places[columns], len(self.diagonal)
        links, coupling, corner = [], self.coupling, self.corner
        for block, own in zip(self.order.spans[1:], self.links, strict=True):
            at = (block.start <= i) & (i < block.stop) & (j < block.start)
            links.append(own + csr_array((values[at], (i[at] - block.start, j[at])), own.shape))
        if (at := (i < size) & (j >= size)).any():
            coupling = coupling.plus(i[at], j[at] - size, values[at])
        if (at := (i >= size) & (j >= size)).any():
            corner = corner.copy()
            corner[i[at] - size, j[at] - size] += values[at]
        return Arrowhead(self.order, self.diagonal, links, coupling, corner)

    def times(self, columns: Floats) -> Floats:
        on_shaft, on_border = columns[self.order.shaft], columns[self.order.border]
        of_shaft = (self.diagonal * on_shaft.T).T + self.coupling.times(on_border)
        for block, links in zip(self.order.spans[1:], self.links, strict=True):
            of_shaft[block] += links @ on_shaft[: block.start]
            of_shaft[: block.start] += links.T @ on_shaft[block]
        product = np.empty_like(columns)
        product[self.order.shaft] = of_shaft
        product[self.order.border] = self.coupling.transposed_times(on_shaft) + self.corner @ on_border
        return product

    def triangle(self) -> tuple[Ints, Ints, Floats]:
        """Give the rows, columns and values of the entries on and above the diagonal."""
        shaft, border, coupling = self.order.shaft, self.order.border, self.coupling
        full = border[coupling.dense_at]
        parts = [
            (shaft, shaft, self.diagonal),
            (shaft.repeat(len(full)), np.tile(full, len(shaft)), coupling.dense.ravel()),
        ]
        for rows, columns, part in (
            *zip(self.order.blocks[1:], [shaft] * len(self.links), self.links, strict=True),
            (shaft, border[coupling.sparse_at], coupling.sparse),
            (border, border, np.triu(self.corner)),
        ):
            entries = coo_array(part)
            parts.append((rows[entries.row], columns[entries.col], entries.data))
        i, j, values = map(np.concatenate, zip(*parts, strict=True))
        return np.minimum(i, j), np.maximum(i, j), values

    def as_sparse(self) -> Matrix:
        rows, columns, values = self.triangle()
        upper = csr_array((values / (1 + (rows == columns)), (rows, columns)), (self.order.size,) * 2)
        return csr_array(upper + upper.T)
