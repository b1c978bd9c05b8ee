"""The pictures of an input's effect, without rare levels and extreme rows."""

from collections.abc import Callable, Iterator

import attrs
import numpy as np

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Input, Sweep
from modelsel._design.columns.number import Number
from modelsel._design.few_rows import FEWEST_ROWS, TOO_FEW, inner_range, level_counts
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import counted

Heights = Callable[[Floats], Floats]


def safe_sweeps(column: Input, every: Floats, sample: Floats, heights: Heights) -> Iterator[Sweep]:
    """Choose pictures as `Input.sweeps` does, but none of what only a few rows have."""
    if isinstance(column, Category):
        return _of_common_levels(column, every, sample, heights)
    assert isinstance(column, Number)
    return _of_inner_values(column, every, sample, heights)


def _of_common_levels(column: Category, every: Floats, sample: Floats, heights: Heights) -> Iterator[Sweep]:
    common = np.flatnonzero(level_counts(column, every) >= FEWEST_ROWS)
    if not common.size:
        return
    n_rare = len(column.levels) - len(common)
    rest = f", without {counted(n_rare, 'level')} of {TOO_FEW}" if n_rare else ""
    shown = attrs.evolve(
        column,
        levels=tuple(column.levels[code] for code in common),
        shares=tuple(column.shares[code] for code in common),
    )

    def codes(positions: Floats) -> Floats:
        return common[positions.astype(np.intp)].astype(float)

    for sweep in shown.sweeps(every, sample, lambda positions: heights(codes(positions))):
        yield sweep._replace(title=sweep.title + rest, values=codes(sweep.values))


def _of_inner_values(column: Number, every: Floats, sample: Floats, heights: Heights) -> Iterator[Sweep]:
    (low, high), has_many_gaps = inner_range(every), np.isnan(every).sum() >= FEWEST_ROWS
    if has_range := low < high:
        column, every = attrs.evolve(column, low=low, high=high), every.clip(low, high)
    for sweep in column.sweeps(every, sample, heights):
        is_about_gaps = np.isnan(sweep.values).any()
        if has_many_gaps if is_about_gaps else has_range:
            yield sweep
