"""Fitting random effects to a table's columns, and refusing those that its rows cannot tell."""

import math

import numpy as np

from modelsel._design.columns.category import Category
from modelsel._design.terms.columns import Columns
from modelsel._design.terms.kinds import Plain
from modelsel._design.terms.random import (
    Autoregression,
    Correlated,
    Grouped,
    Grouping,
    Random,
    slope_columns,
    times_of,
    usual_step,
)
from modelsel._design.terms.written import Written
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError

_MOST_CORRELATED = 12
_LEAST_OWN_SIZE = 1e-7  # of a slope's column, beside the others


def learn_random(written: Written, slopes: tuple[Plain, ...], columns: Columns) -> Grouped:
    text, group, values = written.text, grouping(written, columns), columns.values.take(columns.counted)
    if slopes[0].width == len(slopes) == 1 and not slopes[0].inputs:
        return Random(text, group, None)
    if (size := sum(slope.width for slope in slopes)) > _MOST_CORRELATED:
        raise InputError(
            f"{text} has {size} effects for each level, and the limit is {_MOST_CORRELATED}. For a category with many "
            "levels, write (1 | group/category)."
        )
    for slope in (slope for slope in slopes if slope.inputs):
        if is_constant_within(group.codes(values), slope_columns((slope,), values)):
            raise InputError(
                f"{text} asks for a slope of {slope.text} in each level of {group.name}, but it is constant within "
                f"every level. Use the plain term {slope.text} beside (1 | {group.name})."
            )
    if size == len(slopes[0].inputs) == 1 and not isinstance(slopes[0].inputs[0], Category):
        return Random(text, group, columns.measure(written.slopes[0][0], text))
    matrix = slope_columns(slopes, values) / math.sqrt(values.n_rows)
    root = np.asarray(np.linalg.qr(matrix, mode="r"))
    if (np.abs(root.diagonal()) <= _LEAST_OWN_SIZE * np.linalg.norm(matrix, axis=0)).any():
        raise InputError(f"The slopes of {text} are collinear, so they cannot be told apart. Leave one out.")
    basis = np.linalg.inv(root) * np.sign(root.diagonal())
    return Correlated(text, group, slopes, basis, columns.curvatures[written.output] / group.n_levels)


def learn_series(written: Written, columns: Columns) -> Autoregression:
    text, time, group = (
        written.text,
        columns.input(written.columns[0], written.text),
        grouping(written, columns),
    )
    values = columns.values.take(columns.counted)
    series, times = group.codes(values), times_of(time, values)
    order = np.lexsort([times, series])
    series, times = series[order], times[order]
    gaps, follows = np.diff(times), np.diff(series) == 0
    for at in np.flatnonzero(follows & (gaps == 0))[:1]:
        first, second = columns.frame.index[columns.counted[order[at : at + 2]]]
        where = f" within one level of {group.name}" * bool(group.categories)
        raise InputError(
            f"{text} needs one row for each time, but rows {first} and {second} have the same {time.name!r}{where}. "
            "Name the column that tells the series apart with by=, or combine such rows."
        )
    if np.count_nonzero(follows) < 2:
        raise InputError(
            f"{text} needs series of several rows, but nearly every level of {group.name} has one."
        )
    cells = columns.frame[written.columns[0].source]
    if isinstance(time, Category) and cells.dtype.kind == "O" and cells.dtype != "category":
        raise InputError(
            f"{text} needs times in order, but {time.name!r} holds text. Make it numbers, dates or a pandas category."
        )
    if cells.dtype == "category" and (np.diff(np.unique(cells.cat.codes[cells.notna()])) > 1).any():
        raise InputError(
            f"{text} would close the gaps that the unused levels of {time.name!r} leave. Make it numbers or dates."
        )
    return Autoregression(
        text,
        time,
        group,
        series,
        times,
        usual_step(gaps[follows]),
        columns.curvatures[written.output] / len(times),
    )


def is_constant_within(codes: Ints, columns: Floats) -> bool:
    one = np.empty((codes.max() + 1, columns.shape[1]))
    one[codes] = columns
    return bool((one[codes] == columns).all())


def grouping(written: Written, columns: Columns) -> Grouping:
    categories = tuple(columns.levels(each, written.text) for each in written.groups)
    if math.prod(len(each.levels) for each in categories) >= 2**53:
        raise InputError(
            f"The groups of {written.text} have too many combinations. Number them in one column."
        )
    return Grouping.learn(categories, columns.values.take(columns.counted))
