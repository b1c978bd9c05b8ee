"""Keeping a fifth of Dask's rows aside. Only a sample of each side comes to the client, to be scored."""

from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._data.chunks.census import weights_of
from modelsel._data.chunks.chunks import Chunk, Chunks
from modelsel._data.chunks.drawing import Parting, are_sampled, positions_of, uniforms
from modelsel._data.chunks.stacking import stacked
from modelsel._data.splits import Holdout
from modelsel._files.roles import Rows
from modelsel._interfaces.errors import InputError

MOST_TEST_ROWS = 50_000
_MOST_TRAINING_ROWS = 20_000
_MOST_CELLS = 5_000_000

_Drawn = dict[str, Any]


def with_sample(data: Rows, chunks: Chunks) -> Rows:
    """Give the rows of Dask's chunks, with a sample of them to show effects on."""
    chunks = chunks.then(_with_weights)
    return attrs.evolve(split_chunks(data, chunks, 0.5, 0)[0], chunks=chunks)


def split_chunks(data: Rows, chunks: Chunks, test_share: float, seed: int) -> tuple[Rows, Rows]:
    """Return the training and test rows. The first keep all chunks, in which the test rows have no weight."""
    assert chunks.census is not None
    # With the seed of the folds, the test rows would be the last fold.
    parting = Parting.of(Holdout(test_share), chunks.census, seed + 1)
    counts = np.minimum([_MOST_TRAINING_ROWS, MOST_TEST_ROWS], _MOST_CELLS / chunks.n_columns)
    shares = counts / chunks.n_rows / [1 - test_share, test_share]
    drawn = chunks.sum(
        partial(_draw, parting, shares.tolist(), data.loss.is_categorical), _joined, "drawing rows"
    )
    rows = attrs.evolve(
        data,
        X=drawn["X"].reset_index(drop=True),
        y=pd.Series(drawn["y"], name=data.y.name),
        weights=drawn["sample_weight"],
        groups=pd.factorize(drawn["groups"])[0] if "groups" in drawn else None,
        chunks=None,
    )
    training, test = (rows.take(np.flatnonzero(drawn["side"] == side)) for side in (0, 1))
    for label in set(() if chunks.census.classes is None else chunks.census.classes).difference(training.y):
        raise InputError(
            f"Class {label} is so rare that all its rows fell among the test rows. Merge it with another class."
        )
    others = attrs.evolve(chunks.then(partial(_without_test_rows, parting)), census=None)
    return attrs.evolve(training, chunks=others), test


def _draw(parting: Parting, shares: list[float], is_categorical: bool, chunk: Chunk) -> _Drawn:
    """Sample each side of a chunk. The training side gets a row of each class."""
    sides = parting.parts_of(chunk)
    keys = uniforms(positions_of(chunk), parting.seed, 20) / np.take(shares, sides)
    is_drawn, is_training = keys < 1, sides == 0
    if is_categorical:
        is_drawn[is_training] = are_sampled(keys[is_training], 1, pd.factorize(chunk.y[is_training])[0])
    columns = {"side": sides, "y": chunk.y, "sample_weight": chunk.sample_weight, "groups": chunk.groups}
    drawn = {name: np.asarray(each)[is_drawn] for name, each in columns.items() if each is not None}
    return drawn | {"X": chunk.X[is_drawn]}


def _joined(first: _Drawn, second: _Drawn) -> _Drawn:
    return {name: stacked(first[name], second[name]) for name in first}


def _with_weights(chunk: Chunk) -> Chunk:
    weights = weights_of(chunk)
    return attrs.evolve(chunk, sample_weight=np.ones(len(chunk.y)) if weights is None else weights)


def _without_test_rows(parting: Parting, chunk: Chunk) -> Chunk:
    return attrs.evolve(chunk, sample_weight=chunk.sample_weight * (parting.parts_of(chunk) == 0))
