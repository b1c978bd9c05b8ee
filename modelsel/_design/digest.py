"""Enough of a table's chunked rows to learn its columns from: their kinds, levels, scales and knots.

It is a sample, with a witness for all that a sample may miss: the first row of each level, of each column's least
and greatest value, and of its gaps. None of that depends on where the chunks are cut.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from modelsel._data.chunks.census import weights_of
from modelsel._data.chunks.chunks import Chunk, Chunks
from modelsel._data.chunks.drawing import positions_of, uniforms
from modelsel._data.chunks.stacking import stacked
from modelsel._design.columns.cells import factorized
from modelsel._design.columns.number import LARGEST_VALUE, numbers
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import InputError

_Answer = TypeVar("_Answer")

MOST_ROWS = 200_000
MOST_LEVELS = 5000
_MOST_CELLS = 10_000_000


@attrs.frozen(eq=False, kw_only=True)
class Digest:
    """A sample of the rows that have weight, with its witnesses.

    Attributes:
        weights: In proportion to the rows that each stands for.
        is_crowded: For each column of the table and then of y, whether it has too many values for a witness of each.
        gaps: For each column of the table, the empty cells in all rows.
        first_gaps: The name of the first chunk that has one.
    """

    table: pd.DataFrame
    y: NDArray[Any]
    weights: Floats
    is_sampled: Bools
    is_crowded: Bools
    gaps: Ints
    first_gaps: NDArray[np.object_]

    def thinned(self) -> Digest:
        """Drop the rows that are neither sampled nor witnesses."""
        is_kept, is_crowded = self.is_sampled.copy(), self.is_crowded.copy()
        columns = [*self.table.items(), *pd.DataFrame(self.y).items()]
        for position, (_, cells) in enumerate(columns if len(is_kept) else []):
            firsts = None if is_crowded[position] else _first_of_each_value(cells)
            is_kept[_extremes(cells) if firsts is None else firsts] = True
            is_crowded[position] = firsts is None
        return attrs.evolve(self._take(is_kept), is_crowded=is_crowded)

    def gaps_in_words(self) -> list[str]:
        pairs = zip(self.gaps.tolist(), self.first_gaps, strict=True)
        return [f"{count:,}, {'the first ' * (count > 1)}in {name}" for count, name in pairs]

    def _take(self, rows: Bools) -> Digest:
        table, y, weights = self.table.loc[rows], self.y[rows], self.weights[rows]
        return attrs.evolve(self, table=table, y=y, weights=weights, is_sampled=self.is_sampled[rows])


def from_digest(chunks: Chunks, seed: int, learn: Callable[[Digest], _Answer]) -> _Answer:
    """`learn` runs on a worker. Of a small table it gets all rows."""
    share = min(min(MOST_ROWS, _MOST_CELLS / max(chunks.n_columns, 1)) / chunks.n_rows, 1.0)
    return chunks.conclude(partial(_of_chunk, share, seed), _joined, learn, "learning the columns")


def as_table(X: Any) -> pd.DataFrame:
    """Give some rows of a chunk column names of type str."""
    if issparse(X):
        raise InputError("The estimators take no sparse chunks. Pass those to Problem.")
    return pd.DataFrame(X, copy=False).rename(columns=str)


def _of_chunk(share: float, seed: int, chunk: Chunk) -> Digest:
    table, y, weights = as_table(chunk.X), np.asarray(chunk.y), weights_of(chunk)
    is_sampled = uniforms(positions_of(chunk), seed, 19) < share
    digest = Digest(
        table=table,
        y=y,
        weights=np.where(is_sampled, 1.0, share) * (1.0 if weights is None else weights),
        is_sampled=is_sampled,
        is_crowded=np.zeros(table.shape[1] + y[:1].size, dtype=bool),
        gaps=table.isna().sum().to_numpy(np.intp),
        first_gaps=np.full(table.shape[1], chunk.name, dtype=object),
    )
    digest = (digest if weights is None else digest._take(weights > 0)).thinned()
    if (digest.table.select_dtypes("floating").abs() > LARGEST_VALUE).any(axis=None):
        numbers(table.select_dtypes("floating"))  # it names the cell
    labels = pd.Index([f"{row} ({chunk.name})" for row in digest.table.index], dtype=object)  # for messages
    return attrs.evolve(digest, table=digest.table.set_axis(labels))


def _joined(first: Digest, second: Digest) -> Digest:
    rows = {
        name: stacked(getattr(first, name), getattr(second, name))
        for name in ("table", "y", "weights", "is_sampled")
    }
    return Digest(
        **rows,
        is_crowded=first.is_crowded | second.is_crowded,
        gaps=first.gaps + second.gaps,
        first_gaps=np.where(first.gaps > 0, first.first_gaps, second.first_gaps),
    ).thinned()


def _first_of_each_value(cells: pd.Series) -> Ints | None:
    """Find the first row of each value, or None if they are too many, as a few rows of amounts already show."""
    for some in (cells.iloc[: 2 * MOST_LEVELS], cells):
        firsts = np.flatnonzero(~pd.Series(factorized(some)[0]).duplicated())
        if len(firsts) > MOST_LEVELS:
            return None
    return firsts


def _extremes(cells: pd.Series) -> list[int]:
    cells = cells.copy()  # an array's column is scattered, and is read several times here
    is_empty = cells.isna().to_numpy()
    has_range = cells.dtype.kind in "iufmM" and not is_empty.all()
    return [int(is_empty.argmax()), *([cells.argmin(), cells.argmax()] if has_range else [])]
