"""What must be known before rows can be put into folds. Finding it reads y, the weights and the groups, but not X."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from modelsel._data.chunks.chunks import Census, Chunk, Chunks
from modelsel._data.dataset import per_row
from modelsel._data.labels import one_column
from modelsel._interfaces.arrays import Floats, as_floats, refuse_where
from modelsel._interfaces.errors import InputError

MOST_LISTED_ROWS = 200_000
MOST_LISTED_GROUPS = 10_000
_MOST_CLASSES = 1000


def is_few(n_rows: int) -> bool:
    """Tell whether the rows are so few that they get the folds and the digits that they would get in memory."""
    return n_rows <= MOST_LISTED_ROWS


def census_of(chunks: Chunks, is_categorical: bool) -> Census:
    """Count the rows, classes and groups. No pass is taken if only the lengths are needed, and they are known."""
    if chunks.lengths is not None and not is_categorical and "groups" not in chunks.pieces:
        if not is_few(chunks.n_rows):
            return Census(lengths=tuple(chunks.lengths))
        if "sample_weight" not in chunks.pieces:
            return Census(lengths=tuple(chunks.lengths), listed=pd.DataFrame(index=range(chunks.n_rows)))
    work = partial(_of_chunk, is_categorical, len(chunks.names), MOST_LISTED_ROWS)
    join: Callable[[Census, Census], Census] = partial(_joined, MOST_LISTED_ROWS)
    return chunks.sum(work, join, "counting the rows", reads_inputs=False)


def weights_of(chunk: Chunk) -> Floats | None:
    if chunk.sample_weight is None:
        return None
    weights = as_floats(per_row(chunk.sample_weight, "sample_weight", len(chunk.y)), "sample_weight")
    refuse_where(weights < 0, weights, "sample_weight must be 0 or more")
    return weights


def _of_chunk(is_categorical: bool, n_chunks: int, most_listed: int, chunk: Chunk) -> Census:
    n_rows, weights, masses, groups = len(chunk.y), weights_of(chunk), None, None
    columns = pd.DataFrame({} if weights is None else {"sample_weight": weights > 0}, index=range(n_rows))
    if is_categorical:
        columns["y"] = labels = one_column(per_row(chunk.y, "y", n_rows, max_dimensions=2))
        refuse_where(pd.isna(labels), labels, "y must have a class label in every row")
        masses = _by_class(pd.Series(np.ones(n_rows) if weights is None else weights, index=labels))
    if chunk.groups is not None:
        columns["groups"] = labels = per_row(chunk.groups, "groups", n_rows)
        refuse_where(pd.isna(labels), labels, "groups must have a label in every row")
        groups = pd.Index(pd.unique(labels if weights is None else labels[weights > 0]))
    return Census(
        lengths=tuple(n_rows * (number == chunk.number) for number in range(n_chunks)),
        class_masses=masses,
        groups=groups if groups is not None and len(groups) <= MOST_LISTED_GROUPS else None,
        listed=columns if n_rows <= most_listed else None,
    )


def _by_class(masses: pd.Series) -> pd.Series:
    sums = masses.groupby(level=0).sum()
    if len(sums) > _MOST_CLASSES:
        raise InputError(
            f"y has more than {_MOST_CLASSES:,} classes. For amounts, use a loss for regression."
        )
    return sums


def _joined(most_listed: int, first: Census, second: Census) -> Census:
    lengths, masses, groups, listed = np.add(first.lengths, second.lengths), None, None, None
    if first.class_masses is not None:
        masses = pd.concat([first.class_masses, second.class_masses]).groupby(level=0).sum()
    if first.groups is not None and second.groups is not None:
        groups = first.groups.append(second.groups).unique()
    if lengths.sum() <= most_listed:
        listed = pd.concat([first.listed, second.listed], ignore_index=True)
    return Census(
        lengths=tuple(lengths.tolist()),
        class_masses=masses,
        groups=groups if groups is not None and len(groups) <= MOST_LISTED_GROUPS else None,
        listed=listed,
    )
