"""The points at which a term's effect is shown."""

import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.number import Number
from modelsel._design.terms.kinds import Missing, Plain, Smooth, Term
from modelsel._design.terms.values import Values
from modelsel._interfaces.arrays import Floats

_POINTS = {1: 100, 2: 30, 3: 12}  # along each column of numbers, by how many there are
_MOST_POINTS = 100_000


def grid_of(term: Term) -> tuple[Values, pd.Index]:
    """Combine all levels with evenly spaced numbers, which run fastest. Return the values and their labels."""
    if isinstance(term, Missing):
        name = term.column.name
        return Values(1, {name: np.array([np.nan])}), pd.Index(["(empty)"], name=name)
    categories = [each for each in term.inputs if isinstance(each, Category)]
    times = term.times if isinstance(term, Smooth) else None  # a varying coefficient is shown for one unit
    measures = [each for each in term.inputs if isinstance(each, Number) and each is not times]
    period = term.splines[0].period if isinstance(term, Smooth) else None
    count = _POINTS.get(len(measures)) or max(int(_MOST_POINTS ** (1 / max(len(measures), 1)) / 4), 2)
    axes = [_axis(each, period, count) for each in measures]
    labels = [
        *map(_levels, categories),
        *(each.labels(axis) for each, axis in zip(measures, axes, strict=True)),
    ]
    if isinstance(term, Plain) and len(term.inputs) == len(measures) == 1:  # a slope counts from the mean
        axes[0] = axes[0] - measures[0].mean
    positions = np.indices([len(each) for each in labels]).reshape(len(labels), -1)
    along = zip(measures, axes, positions[len(categories) :], strict=True)
    codes = {each.name: at for each, at in zip(categories, positions, strict=False)}
    values = Values(positions.shape[1], {each.name: axis[at] for each, axis, at in along}, codes)
    if times is not None:
        values.numbers[times.name] = np.ones(values.n_rows)
    return values, labels[0] if len(labels) == 1 else pd.MultiIndex.from_product(labels)


def _axis(column: Number, period: float | None, count: int) -> Floats:
    return np.linspace(column.low, column.high if period is None else column.low + period, count)


def _levels(column: Category) -> pd.Index:
    return pd.Index(column.level_names, name=column.name)
