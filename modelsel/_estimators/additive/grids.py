"""The points at which a term's effect is shown."""

import numpy as np
import pandas as pd

from modelsel._interfaces.arrays import Floats
from modelsel._tables.columns import Category, Date, as_number, level_name
from modelsel._tables.terms.kinds import Missing, Random, Smooth, Term
from modelsel._tables.terms.values import Measure, Values

_POINTS = {1: 100, 2: 30, 3: 12}  # along each column of numbers, by how many there are
_MOST_POINTS = 100_000


def grid_of(term: Term) -> tuple[Values, pd.Index]:
    """Every combination of levels and of evenly spaced numbers, the numbers running fastest, and their labels."""
    if isinstance(term, Missing):
        return Values(1, {term.column.name: np.array([np.nan])}), pd.Index(
            [level_name(None)], name=term.column.name
        )
    if isinstance(term, Random):  # with a slope, the effect is that of one unit
        slope = {} if term.slope is None else {term.slope.name: np.ones(term.width)}
        return Values(term.width, slope, {term.group.name: np.arange(term.width)}), _levels(term.group)
    categories = [each for each in term.inputs if isinstance(each, Category)]
    measures = [each for each in term.inputs if not isinstance(each, Category)]
    period = term.splines[0].period if isinstance(term, Smooth) else None
    count = _POINTS.get(len(measures)) or max(int(_MOST_POINTS ** (1 / max(len(measures), 1)) / 4), 2)
    axes = [_axis(each, period, count) for each in measures]
    labels = [*map(_levels, categories), *map(_labels, measures, axes)]
    positions = np.indices([len(each) for each in labels]).reshape(len(labels), -1)
    values = Values(
        positions.shape[1],
        {
            each.name: axis[at]
            for each, axis, at in zip(measures, axes, positions[len(categories) :], strict=True)
        },
        {each.name: at for each, at in zip(categories, positions, strict=False)},
    )
    return values, labels[0] if len(labels) == 1 else pd.MultiIndex.from_product(labels)


def _axis(column: Measure, period: float | None, count: int) -> Floats:
    low, high = as_number(column).low, as_number(column).high
    return np.linspace(low, high if period is None else low + period, count)


def _levels(column: Category) -> pd.Index:
    return pd.Index([level_name(level) for level in column.levels], name=column.name)


def _labels(column: Measure, axis: Floats) -> pd.Index:
    if not isinstance(column, Date):
        return pd.Index(axis, name=column.name)
    spans = np.round(axis * 86_400e3).astype(np.int64).astype("timedelta64[ms]")
    return pd.Index(spans if column.is_time_of_day else np.datetime64(0, "ms") + spans, name=column.name)
