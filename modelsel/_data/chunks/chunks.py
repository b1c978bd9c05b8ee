"""Rows in chunks, and the one way to reach them: a map and a sum."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate, count
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._data.chunks.fingerprints import fingerprint
from modelsel._data.chunks.tree import itself, tree_sum
from modelsel._data.dataset import is_reordered
from modelsel._interfaces.arrays import Matrix
from modelsel._interfaces.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_Sum = TypeVar("_Sum")
_Answer = TypeVar("_Answer")
_Fingerprints = dict[int, dict[str, tuple[int, int]]]  # by the chunk's number, and then by its field

FROM_ONE_FRAME = "Take both from one data frame, and if you persist it, do so before you take its columns."


@attrs.frozen(eq=False, kw_only=True)
class Chunk:
    """Some consecutive rows on a worker, unchecked.

    Attributes:
        number: The chunk's position among the chunks.
        start: The position of its first row among all rows, once those have been counted.
        name: What messages call them.
    """

    X: Any = None
    y: Any
    sample_weight: Any = None
    groups: Any = None
    offset: Any = None
    number: int = 0
    start: int = 0
    name: str = ""


@attrs.frozen(eq=False, kw_only=True)
class Census:
    """Counts of all rows, or of some chunks while they are being added up.

    Attributes:
        class_masses: The sum of the weights by class, in sorted order, if y holds classes.
        groups: The distinct ones with weight, unless there are none or too many to list.
        listed: If the rows are few, the columns that decide their folds in memory: any of y, sample_weight and groups.
    """

    lengths: tuple[int, ...]
    class_masses: pd.Series | None = None
    groups: pd.Index | None = None
    listed: pd.DataFrame | None = None

    @property
    def classes(self) -> NDArray[Any] | None:
        return None if self.class_masses is None else np.asarray(self.class_masses.index.to_numpy())


@attrs.frozen(eq=False, kw_only=True)
class Chunks:
    """All rows, as Dask's delayed values.

    Attributes:
        pieces: By the name of a field of `Chunk`, its value in each chunk.
        names: What messages call the chunks.
        n_columns: The number of columns of X, after `encode`.
        lengths: The number of rows in each chunk, or None until those have been counted.
        prepare: What a worker does to each chunk first, in order.
        encode: If X is a table, what makes a matrix of some of its rows.
        census: One that has been taken already.
        on_pass: Is told the purpose of each pass before it begins.
        seen: What earlier passes found in the chunks. Copies of this object share it.
    """

    pieces: Mapping[str, Sequence[Any]]
    names: Sequence[str]
    n_columns: int
    lengths: Sequence[int] | None = None
    prepare: Sequence[Callable[[Chunk], Chunk]] = ()
    encode: Callable[[Any], Matrix] | None = None
    census: Census | None = None
    on_pass: Callable[[str], None] | None = None
    seen: _Fingerprints = attrs.field(factory=dict)

    @property
    def n_rows(self) -> int:
        assert self.lengths is not None
        return sum(self.lengths)

    def then(self, step: Callable[[Chunk], Chunk]) -> Chunks:
        return attrs.evolve(self, prepare=(*self.prepare, step))

    def sum(
        self,
        work: Callable[[Chunk], _Sum],
        join: Callable[[_Sum, _Sum], _Sum],
        purpose: str,
        reads_inputs: bool = True,
    ) -> _Sum:
        """Sum `work` over the chunks that have rows, in one pass. `join` gets the earlier rows first."""
        return self.conclude(work, join, itself, purpose, reads_inputs)

    def conclude(
        self,
        work: Callable[[Chunk], _Sum],
        join: Callable[[_Sum, _Sum], _Sum],
        finish: Callable[[_Sum], _Answer],
        purpose: str,
        reads_inputs: bool = True,
    ) -> _Answer:
        """Sum `work` over the chunks, and return only what `finish` makes of the sum on a worker."""
        if self.on_pass:
            self.on_pass(purpose)
        pieces = {field: each for field, each in self.pieces.items() if reads_inputs or field != "X"}
        starts = accumulate(self.lengths or [0] * len(self.names), initial=0)
        arguments = zip(self.names, count(), starts, *pieces.values(), strict=False)
        of_chunk = partial(_work_on, [*self.prepare, work], tuple(pieces), dict(self.seen))
        try:
            seen, answer = tree_sum(of_chunk, arguments, partial(_joined, join), partial(_finished, finish))
        except (KeyError, ValueError) as error:
            if not isinstance(error, InputError):
                _name_unreadable(self.names, list(zip(*pieces.values(), strict=True)))
            raise
        self.seen.update(seen)
        return answer


def _name_unreadable(names: Sequence[str], pieces: Sequence[Any]) -> None:
    """Raise an error that names the first chunk that Dask itself cannot read, which is found by halving."""
    from dask.base import compute
    from dask.delayed import delayed

    def error_in(numbers: range) -> Exception | None:
        try:
            compute(*(delayed(len)(pieces[number]) for number in numbers))
        except (KeyError, ValueError) as error:
            return error
        return None

    left = range(len(names))
    while len(left) > 1:
        half = len(left) // 2
        left = left[:half] if error_in(left[:half]) else left[half:]
    if error := error_in(left):
        raise InputError(
            f"Dask cannot read {names[left[0]]}. All parts must have the same columns and types. "
            f"{type(error).__name__}: {error}"
        ) from error


def _work_on(
    steps: Sequence[Callable[[Any], Any]],
    fields: Sequence[str],
    seen: _Fingerprints,
    name: str,
    number: int,
    start: int,
    *values: Any,
) -> tuple[_Fingerprints, Any] | None:
    given = dict(zip(fields, values, strict=True))
    n_rows = len(given["y"])
    for field, each in given.items():
        if each.shape[0] != n_rows:
            raise InputError(
                f"{field} has {each.shape[0]:,} rows, but y has {n_rows:,}. They must be cut at the same rows."
            )
        if is_reordered(each, given["y"]):
            raise InputError(f"{field} and y have the same rows in different orders. {FROM_ONE_FRAME}")
    found, earlier = {field: fingerprint(each) for field, each in given.items()}, seen.get(number, {})
    was_empty = bool(seen) and not earlier
    if (was_empty and n_rows) or any(found[field] != earlier[field] for field in found.keys() & earlier):
        raise InputError(
            "The rows, or their order, differ from one pass to the next, as after a random draw or a shuffle. "
            "Persist the whole table or save it as Parquet, and then take X and y from it."
        )
    if not n_rows:
        return None
    chunk = Chunk(**given, number=number, start=start, name=name)
    return {number: earlier | found}, reduce(lambda done, step: step(done), steps, chunk)


def _joined(
    join: Callable[[_Sum, _Sum], _Sum], first: tuple[_Fingerprints, _Sum], second: tuple[_Fingerprints, _Sum]
) -> tuple[_Fingerprints, _Sum]:
    return first[0] | second[0], join(first[1], second[1])


def _finished(
    finish: Callable[[_Sum], _Answer], total: tuple[_Fingerprints, _Sum]
) -> tuple[_Fingerprints, _Answer]:
    return total[0], finish(total[1])
