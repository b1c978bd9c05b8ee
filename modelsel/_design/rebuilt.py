"""Turning a design's values back into a table, for a model that reads tables itself."""

from typing import Any

import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Column
from modelsel._design.columns.number import Number
from modelsel._design.design import Design
from modelsel._interfaces.arrays import Floats, Matrix, issparse


def rebuilt(design: Design, values: Matrix) -> Any:
    """Give a table with the names and the order of the training columns, or an array if they came as one.

    Levels are text, and a column that the design does not read is 0. So is one of a plugin's kind, such as text,
    whose numbers follow the table's columns. What training never showed, such as a new level
    or a first empty cell, becomes the column's usual value.
    """
    if issparse(values):
        return values
    known = {each.name: values[:, at] for at, each in enumerate(design.inputs)}
    gaps = np.full(len(values), np.nan)
    table = pd.DataFrame(
        {each.name: _cells(each.as_given, known.get(each.name, gaps)) for each in design.columns}
        | {
            each.name: known[each.name]
            for column in design.columns
            for each in column.inputs
            if each.name != column.name and each.name in known
        }
    )
    is_array = design.names == list(map(str, range(len(design.names)))) and not design.takes_text
    return table.to_numpy() if is_array else table


def _cells(column: Column, values: Floats) -> Any:
    if isinstance(column, Category):
        codes = np.nan_to_num(values, nan=column.commonest).astype(np.intp)
        levels = np.array([np.nan if each is None else each for each in column.levels], dtype=object)
        # Only a category that was declared as one minds the case of its levels.
        return (
            levels[codes] if column.ignores_case else pd.Categorical(levels[codes], pd.Index(levels).dropna())
        )
    if isinstance(column, Number):
        is_empty = np.isnan(values)
        return column.labels(np.where(is_empty, column.mean, values)).where(
            ~(is_empty & column.has_indicator)
        )
    return np.zeros(len(values))
