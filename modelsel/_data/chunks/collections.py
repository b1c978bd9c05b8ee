"""Dask's arrays and data frames as `Chunks`, and lazy answers for their rows."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from modelsel._data.chunks.chunks import FROM_ONE_FRAME, Chunk, Chunks
from modelsel._data.chunks.graphs import is_dask_frame, pieces_of
from modelsel._data.dataset import per_row
from modelsel._interfaces.errors import InputError


def is_dask(values: object) -> bool:
    return hasattr(type(values), "__dask_graph__") and hasattr(values, "to_delayed")


def as_chunks(X: Any, y: Any, **others: Any) -> Chunks:
    """Cut y and the `others`, which are further fields of `Chunk`, at the same rows as X."""
    X = _whole_rows(X)
    lengths = _known_lengths(X)
    given = {name: each for name, each in {"y": y, **others}.items() if each is not None or name == "y"}
    pieces = _pieces(X, given)
    names = [f"{'partition' if is_dask_frame(X) else 'chunk'} {number}" for number in range(len(pieces["X"]))]
    if is_dask_frame(X):
        check = partial(_with_columns, list(X.columns))
        return Chunks(pieces=pieces, names=names, n_columns=len(X.columns), prepare=[check])
    return Chunks(pieces=pieces, names=names, n_columns=X.shape[1], lengths=lengths)


def lazily(answer: Callable[..., Any], like: Any, X: Any, **others: Any) -> Any:
    """A Dask array of `answer(X, **others)` for each chunk. Its rows have the shape and type of those of `like`."""
    from dask import array
    from dask.delayed import delayed

    X = _whole_rows(X)
    job = delayed(_Answer(answer, like[:0], tuple(others)), traverse=False)
    lengths = _known_lengths(X) or [math.nan] * X.npartitions
    blocks = [
        array.from_delayed(job(number, *values), (length, *like.shape[1:]), meta=like[:0])
        for number, (length, *values) in enumerate(zip(lengths, *_pieces(X, others).values(), strict=True))
    ]
    return array.concatenate(blocks, allow_unknown_chunksizes=True)


class _Answer:
    def __init__(self, answer: Callable[..., Any], empty: Any, names: tuple[str, ...]) -> None:
        self._answer, self._empty, self._names = answer, empty, names

    def __call__(self, number: int, X: Any, *values: Any) -> Any:
        try:
            others = dict(zip(self._names, values, strict=True))
            return self._answer(X, **others) if X.shape[0] else self._empty
        except InputError as error:
            raise InputError(f"In chunk {number}: {error}") from None


def _with_columns(expected: list[Any], chunk: Chunk) -> Chunk:
    """Check a partition's columns. Dask takes a frame's from its first partition, and may not check the others."""
    if chunk.X is not None and (found := list(chunk.X.columns)) != expected:
        raise InputError(f"X has the columns {found}, but the data frame has {expected}.")
    return chunk


def _whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise InputError(f"X must have rows and columns, but it has {X.ndim} dimension{'s' * (X.ndim != 1)}.")
    return X if is_dask_frame(X) else X.rechunk({1: -1})


def _known_lengths(values: Any) -> tuple[int, ...] | None:
    return None if is_dask_frame(values) or math.isnan(values.shape[0]) else values.chunks[0]


def _pieces(X: Any, others: Mapping[str, Any]) -> dict[str, list[Any]]:
    return pieces_of({"X": X} | {name: _cut_as(X, each, name) for name, each in others.items()})


def _cut_as(X: Any, values: Any, name: str) -> Any:
    from dask import array

    lengths = _known_lengths(X)
    if not is_dask(values) and lengths is not None:
        values = (
            np.broadcast_to(values, sum(lengths)) if name == "offset" and np.ndim(values) == 0 else values
        )
        values = array.from_array(
            per_row(values, name, sum(lengths), 2), ((*lengths,), *np.shape(values)[1:])
        )
    if is_dask(values) and not is_dask_frame(values):
        if values.ndim not in (1, 2):
            raise InputError(f"{name} must have one entry per row of X, but its shape is {values.shape}.")
        values = values.rechunk({1: -1}) if values.ndim == 2 else values
        if lengths is not None and _known_lengths(values) is not None:
            if len(values) != sum(lengths):
                raise InputError(f"X has {sum(lengths)} rows, but {name} has {len(values)}.")
            values = values.rechunk({0: lengths})
    if not is_dask(values) or values.npartitions != X.npartitions:
        raise InputError(
            f"{name} must be a Dask series or array that is cut into the same {X.npartitions} chunks as X. "
            f"{FROM_ONE_FRAME}"
        )
    return values
