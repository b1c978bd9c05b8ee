"""The first pass over X: each part's moments, and a sample of the rows. Least squares needs no other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._data.chunks.chunks import Chunk, Chunks
from modelsel._data.chunks.drawing import are_sampled, positions_of, sampled_share, uniforms
from modelsel._data.chunks.stacking import rows_at, stacked
from modelsel._data.dataset import moderate
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, as_matrix, issparse
from modelsel._objective.chunked.blocks import Block, ChunkRows, Reader
from modelsel._objective.moments import Moments, joined

_LARGEST_VARIANCE = 1e130  # beyond it, some value may be past the limit on X
_ROWS_TO_JUDGE = 100


@attrs.frozen(eq=False)
class Survey:
    """By part, the number of rows with weight and their centred moments.

    Attributes:
        ranges: Each feature's least and greatest value, in two rows. Least squares does without them.
        sample: By a field of `Chunk`, its values in the sampled rows. Beside those are "key", "part" and "kind".
    """

    counts: Counter[int]
    moments: dict[int, Moments]
    ranges: Floats
    sample: dict[str, Any]


def survey_of(chunks: Chunks, reader: Reader) -> Survey:
    share = sampled_share(chunks.n_rows, chunks.n_columns)
    survey: Survey = chunks.sum(
        partial(_of_chunk, reader, share), partial(_joined, share), "measuring the columns"
    )
    return survey


def _of_chunk(reader: Reader, share: float, chunk: Chunk) -> Survey:
    rows, counts, grams = reader.rows_of(chunk), Counter[int](), dict[int, _Gram]()
    ranges = list[Floats]()
    with np.errstate(all="ignore"):
        for block in rows.blocks():
            if not capabilities.is_squared_error(reader.loss):
                ends = block.features.min(axis=0), block.features.max(axis=0)
                ranges += [each.toarray().ravel() if issparse(each) else each for each in ends]
            counts[block.part] += len(block.targets)
            grams[block.part] = gram = grams.get(block.part) or _Gram(block)
            gram.add(block)
        moments = {part: gram.moments() for part, gram in grams.items()}
        if not all(
            (each.xx.diagonal() + each.x_centre**2 < _LARGEST_VARIANCE).all() for each in moments.values()
        ):
            moderate(as_matrix(reader.encoded(rows.X), "X"), "X")
    return Survey(counts, moments, _ends(ranges), _sample_of(chunk, rows, share))


def _ends(rows: Sequence[Floats]) -> Floats:
    return np.array([np.min(rows, axis=0), np.max(rows, axis=0)] if len(rows) else [])


class _Gram:
    """Sums of products about one of the rows, so that large means do not cancel and a constant is exactly 0."""

    def __init__(self, first: Block) -> None:
        n_columns, n_outputs = first.features.shape[1], first.targets.shape[1]
        self._is_shifted = not (issparse(first.features) or _is_about_zero(first.features))
        self._x = first.features[0].copy() if self._is_shifted else np.zeros(n_columns)
        self._y = first.targets[0].copy()
        # The side has the targets, and then a column of ones.
        self._xx, self._x_side = np.zeros((n_columns, n_columns)), np.zeros((n_columns, n_outputs + 1))
        self._side_side = np.zeros((n_outputs + 1,) * 2)

    def add(self, block: Block) -> None:
        x, side = block.features, np.ones((len(self._y) + 1, len(block.targets)))
        np.subtract(block.targets, self._y, out=side[:-1].T)
        if self._is_shifted:
            x -= self._x
        if block.weights is not None:
            side *= np.sqrt(block.weights)
            x = x * side[-1][:, None]
        self._xx += (x.T @ x).toarray() if issparse(x) else x.T @ x
        # With one target, two products with a vector take half the time of one with a matrix.
        self._x_side += (side @ x if len(side) > 2 else np.array([each @ x for each in side])).T
        self._side_side += side @ side.T

    def moments(self) -> Moments:
        mass = float(self._side_side[-1, -1])
        dx, dy = self._x_side[:, -1] / mass, self._side_side[:-1, -1] / mass
        return Moments(
            mass,
            self._x + dx,
            self._y + dy,
            self._xx / mass - np.outer(dx, dx),
            self._x_side[:, :-1] / mass - np.outer(dx, dy),
            self._side_side.diagonal()[:-1] / mass - dy**2,
        )


def _is_about_zero(features: Floats) -> bool:
    """Whether no column's mean is large enough against its spread to cost more than two digits."""
    some = features[:_ROWS_TO_JUDGE]
    return bool((np.abs(some.mean(axis=0)) <= 10 * some.std(axis=0)).all())


def _sample_of(chunk: Chunk, rows: ChunkRows, share: float) -> dict[str, Any]:
    """Sample a chunk's rows. Each part keeps a row of each class, or a target that is not 0, however rare."""
    classes, kinds = rows.reader.classes, rows.parts + 1
    if classes is None:
        kinds = 2 * kinds + (rows.targets[:, 0] != 0)
    else:
        kinds = kinds * len(classes) + pd.Index(classes).get_indexer(rows.y.ravel())
    keys: Floats = uniforms(positions_of(chunk), rows.reader.parting.seed, 18)
    chosen = np.flatnonzero(are_sampled(keys, share, kinds) & (rows.parts >= 0))
    X = rows_at(rows.X, chosen)
    sample = {"key": keys[chosen], "part": rows.parts[chosen], "kind": kinds[chosen], "y": rows.y[chosen]}
    sample["X"] = X.toarray() if issparse(X) else X
    for field in ("sample_weight", "groups", "offset"):
        if (values := getattr(chunk, field)) is not None:
            sample[field] = np.asarray(values)[chosen]
    return sample


def _joined(share: float, first: Survey, second: Survey) -> Survey:
    moments = first.moments | second.moments
    for part in first.moments.keys() & second.moments.keys():
        moments[part] = joined(first.moments[part], second.moments[part])
    keys, kinds = (np.concatenate([first.sample[name], second.sample[name]]) for name in ("key", "kind"))
    chosen = np.flatnonzero(are_sampled(keys, share, kinds))
    sample = {
        name: rows_at(stacked(first.sample[name], second.sample[name]), chosen) for name in first.sample
    }
    return Survey(first.counts + second.counts, moments, _ends([*first.ranges, *second.ranges]), sample)
