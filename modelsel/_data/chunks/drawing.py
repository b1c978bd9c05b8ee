"""Random choices that depend on a row's position among all rows, and so not on where the chunks are cut."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._data.chunks.chunks import Census, Chunk
from modelsel._data.labels import class_codes
from modelsel._data.splits import Holdout, Split, make_splits
from modelsel._interfaces.arrays import Bools, Floats, Ints, as_count
from modelsel._interfaces.errors import InputError

FEWEST_SAMPLED, MOST_SAMPLED = 2000, 50_000
_SAMPLED_SHARE = 0.1
_MOST_SAMPLED_CELLS = 4_000_000
_NUMBERS_IN_CACHE = 2**14
_GOLDEN = 0x9E3779B97F4A7C15  # SplitMix64's step, whose mixing function pandas hashes numbers with


def uniforms(numbers: NDArray[np.uint64], *seed: int) -> Floats:
    """A draw between 0 and 1 for each number."""
    offset = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    draws = np.empty(len(numbers))
    for first in range(0, len(numbers), _NUMBERS_IN_CACHE):
        some = slice(first, first + _NUMBERS_IN_CACHE)
        hashes = pd.util.hash_array(numbers[some] * np.uint64(_GOLDEN) + offset)
        np.multiply((hashes >> np.uint64(11)).view(np.int64), 2.0**-53, out=draws[some])
    return draws


def positions_of(chunk: Chunk) -> NDArray[np.uint64]:
    return np.arange(chunk.start, chunk.start + len(chunk.y), dtype=np.uint64)


def units_of(chunk: Chunk) -> NDArray[np.uint64]:
    """A number for each row, which the rows of a group share."""
    if chunk.groups is None:
        return positions_of(chunk)
    labels = np.asarray(chunk.groups)
    return np.asarray(
        pd.util.hash_array(labels.astype(np.float64 if labels.dtype.kind in "biuf" else object))
    )


def sampled_share(n_rows: int, n_columns: int) -> float:
    most = min(MOST_SAMPLED, _SAMPLED_SHARE * n_rows, _MOST_SAMPLED_CELLS / max(n_columns, 1))
    return max(most, FEWEST_SAMPLED) / n_rows


def are_sampled(keys: Floats, share: float, *kinds: Ints) -> Bools:
    """The rows whose key is below `share`, and the lowest of each kind that has none of those.

    Applied again to the union of its answers for several chunks, it gives its answer for all of their rows.
    """
    is_sampled = keys < share
    for codes in kinds:
        is_present = np.bincount(codes[keys < share], minlength=codes.max(initial=0) + 1) > 0
        lacking = np.flatnonzero(~is_present[codes])
        lacking = lacking[np.argsort(keys[lacking], kind="stable")]
        is_sampled[lacking[np.unique(codes[lacking], return_index=True)[1]]] = True
    return is_sampled


@attrs.frozen(eq=False, kw_only=True)
class Parting:
    """Puts each row into one part. A fold validates on one part and trains on all others.

    Attributes:
        bounds: Where a uniform draw passes from one part to the next.
        by_row: If the rows are few, the part of each. They then have the folds that they would have in memory.
        by_group: If the groups are few, the part of each, so that no fold is empty.
    """

    bounds: Floats
    validated: range
    seed: int
    by_row: NDArray[np.int16] | None = None
    by_group: pd.Series | None = None

    @classmethod
    def of(cls, validation: Any, census: Census, seed: int) -> Parting:
        if validation is None:
            return cls(bounds=np.zeros(0), validated=range(0), seed=seed)
        if isinstance(validation, Holdout):
            parting = cls(bounds=np.array([1 - validation.ratio]), validated=range(1, 2), seed=seed)
        elif isinstance(validation, int | np.integer):
            count = as_count(validation, "validation", 2)
            parting = cls(bounds=np.arange(1, count) / count, validated=range(count), seed=seed)
        else:
            asked = (
                "Leave-one-out" if isinstance(validation, str) and validation == "loo" else "This validation"
            )
            raise InputError(
                f"{asked} needs all rows in one place. For Dask's rows, pass a number of folds, Holdout(ratio) "
                "or None, and keep rows together with groups."
            )
        if census.listed is not None:
            return attrs.evolve(parting, by_row=parting._as_in_memory(validation, census.listed))
        if census.groups is not None:
            groups = census.groups.sort_values()
            parts = parting._as_in_memory(validation, pd.DataFrame({"groups": groups}))
            return attrs.evolve(parting, by_group=pd.Series(parts, index=groups))
        return parting

    @property
    def n_parts(self) -> int:
        return len(self.bounds) + 1

    def parts_of(self, chunk: Chunk) -> Ints:
        if self.by_row is not None:
            return self.by_row[chunk.start : chunk.start + len(chunk.y)].astype(np.intp)
        if self.by_group is not None:
            return np.asarray(self.by_group.reindex(np.asarray(chunk.groups), fill_value=0).to_numpy(np.intp))
        parts, draws = np.zeros(len(chunk.y), dtype=np.int32), uniforms(units_of(chunk), self.seed, 17)
        for bound in self.bounds:  # for so few, this is quicker than a search
            parts += draws >= bound
        return parts.astype(np.intp)

    def pairs(self, parts: Ints) -> list[Split]:
        """The folds of rows that are in these parts."""
        return [(np.flatnonzero(parts != each), np.flatnonzero(parts == each)) for each in self.validated]

    def _as_in_memory(self, validation: Any, columns: pd.DataFrame) -> NDArray[np.int16]:
        parts = np.zeros(len(columns), dtype=np.int16)
        rows = np.flatnonzero(columns.get("sample_weight", parts == 0))
        if not rows.size:
            raise InputError("sample_weight is zero in every row; at least one weight must be above zero.")
        classes = class_codes(columns["y"].to_numpy())[1] if "y" in columns else None
        groups = pd.factorize(columns["groups"], sort=True)[0] if "groups" in columns else None
        folds = make_splits(validation, np.empty((len(parts), 0)), parts, rows, classes, groups, self.seed)
        for part, (_, held_out) in zip(self.validated, folds, strict=True):
            parts[held_out] = part
        return parts
