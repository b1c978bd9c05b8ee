"""The columns that turn a target into the time to an event."""

import numpy as np
import pandas as pd

from modelsel._files.cells import CellReader, as_text
from modelsel._files.spelling.numbers import is_number
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._losses.cox import check_follow_up

_WORDS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)
_GAPS = ("na", "nan", "n/a", "null")


def read_events(reader: CellReader, cells: pd.Series) -> pd.Series:
    """Read 1 and 0, or words for yes and no. An empty cell is NaN."""
    texts = as_text(cells).dropna().map(str).str.casefold()
    words = texts[~texts.isin(_GAPS) & ~texts.isin([each for each in texts.unique() if is_number(each)])]
    for row in words.index[~words.isin(list(_WORDS))]:
        raise InputError(
            f"--event needs 1 or yes where the event happened, and 0 or no where it did not, but row {row} of "
            f"{cells.name!r} has {cells[row]!r}."
        )
    numbers = reader.numbers(cells.drop(words.index))
    return pd.concat([numbers, words.map(_WORDS)]).astype(float).reindex(cells.index).rename(cells.name)


def checked_follow_up(times: pd.Series, events: pd.Series, starts: pd.Series | None = None) -> Floats:
    """Give the events and the starts as columns. A refusal names the row as the file does."""
    given = [times, events, times * 0 if starts is None else starts]
    targets = np.column_stack(given).astype(np.float64)
    check_follow_up(targets, times.index, tuple(str(each.name) for each in given))
    return targets[:, 1:]
