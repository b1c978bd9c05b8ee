"""A chunk as a worker reads it: checked, encoded, and in blocks of one part each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from modelsel._data.chunks.census import weights_of
from modelsel._data.chunks.chunks import Chunk
from modelsel._data.chunks.drawing import Parting
from modelsel._data.chunks.stacking import rows_at
from modelsel._data.dataset import as_offset, moderate, per_row
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints, Matrix, as_floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._linalg.centred_rows import CentredRows
from modelsel._models.linear_pass import LinearPass

_CELLS_IN_CACHE = 2**17  # 1 MB
_FEWEST_ROWS_PER_COLUMN = 16  # with fewer in a block, adding up the blocks takes a share of the time


class Block(NamedTuple):
    """Rows of one part. `features` and `targets` are copies, which may be overwritten."""

    part: int
    features: Matrix
    targets: Floats
    weights: Floats | None
    offset: Floats | None

    def design(self, centre: Floats | None) -> CentredRows:
        if issparse(self.features):
            return CentredRows(self.features, centre=centre)
        return CentredRows(np.subtract(self.features, 0 if centre is None else centre, order="F"))

    def outputs(self, forward: LinearPass) -> Floats:
        return forward.outputs() if self.offset is None else forward.outputs() + self.offset

    def row_weights(self) -> Floats:
        return np.ones(len(self.targets)) if self.weights is None else self.weights


@attrs.frozen(eq=False, kw_only=True)
class Reader:
    """What a worker needs to read its chunks. `classes` are those of all rows, if y holds classes."""

    model: Model
    loss: Loss
    classes: NDArray[Any] | None
    parting: Parting
    n_columns: int
    encode: Callable[[Any], Matrix] | None

    def rows_of(self, chunk: Chunk) -> ChunkRows:
        """Check a chunk and assign its rows to parts. X is not searched for NaN here, since its sums will show one."""
        X = chunk.X if self.encode else self._matrix(chunk.X)
        y = per_row(chunk.y, "y", X.shape[0], max_dimensions=2)
        targets = targets_of(y, self.loss, self.classes)
        offset = None if chunk.offset is None else as_offset(chunk.offset, targets.shape, self.loss)
        if offset is not None and capabilities.is_squared_error(self.loss):
            targets, offset = targets - offset, None
        weights, parts = weights_of(chunk), self.parting.parts_of(chunk)
        parts = parts if weights is None else np.where(weights > 0, parts, -1)
        return ChunkRows(self, X, y, targets, weights, offset, parts)

    def encoded(self, X: Any) -> Matrix:
        return self.encode(X) if self.encode else X

    def _matrix(self, given: Any) -> Matrix:
        X = csr_array(given) if issparse(given) else np.asarray(given)
        if X.shape[1:] != (self.n_columns,):
            raise InputError(f"X must have {self.n_columns} columns, but its shape is {X.shape}.")
        return X if X.dtype.kind in "biuf" else as_floats(X, "X")


def targets_of(y: NDArray[Any], loss: Loss, classes: NDArray[Any] | None) -> Floats:
    """Encode a chunk's y as if it were all rows, though it may lack a class or have only counts of 0."""
    if classes is not None:
        return loss.targets(np.concatenate([y.ravel(), classes]))[: len(y)]
    values = as_floats(y, "y")
    shown = values if values.any() else np.concatenate([values, values[:1] + 1])
    return np.asarray(moderate(loss.targets(shown)[: len(y)], "y"))


class ChunkRows(NamedTuple):
    """A checked chunk, whose X is not encoded yet. A row without weight is in the part -1."""

    reader: Reader
    X: Any
    y: NDArray[Any]
    targets: Floats
    weights: Floats | None
    offset: Floats | None
    parts: Ints

    def blocks(self) -> Iterator[Block]:
        """Yield the rows in blocks of one part each, small enough to stay in the processor's cache."""
        n_parts, n_columns = self.reader.parting.n_parts, self.reader.n_columns
        in_cache = _CELLS_IN_CACHE // max(n_columns, self.targets.shape[1] ** 2)
        size = n_parts * max(in_cache, _FEWEST_ROWS_PER_COLUMN * n_columns, 1)
        for first in range(0, len(self.parts), size):
            rows = slice(first, first + size)
            X, parts = self.reader.encoded(rows_at(self.X, rows)), self.parts[rows]
            for part in range(n_parts):
                if (within := np.flatnonzero(parts == part)).size:
                    yield self._block(part, _taken(X, within), first + within)

    def _block(self, part: int, X: Matrix, rows: Ints) -> Block:
        return Block(
            part,
            self.reader.model.design_matrix(X),
            self.targets.take(rows, axis=0),
            None if self.weights is None else self.weights[rows],
            None if self.offset is None else self.offset[rows],
        )


def _taken(X: Matrix, rows: Ints) -> Matrix:
    """Copy rows of X as float64. `take` is quicker than indexing, but only along the order in which X is stored."""
    if issparse(X) or not (X.flags.c_contiguous or X.strides[0] == X.itemsize):
        return X[rows].astype(np.float64, copy=False)
    taken = X.take(rows, axis=0) if X.flags.c_contiguous else X.T[:, rows].T
    return taken.astype(np.float64, copy=False)
