"""Taking and joining rows, whether they are in an array or a data frame."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from modelsel._interfaces.arrays import Ints


def rows_at(table: Any, rows: Ints | slice) -> Any:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def stacked(first: Any, second: Any) -> Any:
    """Stack two tables. A category stays one even if each chunk knows only its own levels."""
    if not isinstance(first, pd.DataFrame):
        return np.concatenate([first, second])
    both = pd.concat([first, second])
    for position, kinds in enumerate(zip(first.dtypes, second.dtypes, strict=True)):
        if kinds[0] != kinds[1] and all(isinstance(kind, pd.CategoricalDtype) for kind in kinds):
            columns = [each.iloc[:, position] for each in (first, second)]
            if all(len(kind.categories) for kind in kinds):
                both.isetitem(position, union_categoricals(columns, sort_categories=True, ignore_order=True))
            else:  # the levels of an empty column have no type to agree with
                both.isetitem(position, both.iloc[:, position].astype("category").array)
    return both
