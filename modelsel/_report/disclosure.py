"""What a file that is passed on may show of the table: nothing that rests on only a few rows."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modelsel._assessing.models import values_of
from modelsel._design.few_rows import FEWEST_ROWS, RowCounts
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted


class Disclosure:
    """Screens a model's classes, coefficients and effects."""

    def __init__(self, reader: Fitted | None, data: Rows) -> None:
        self._reader, self._data = reader, data

    @cached_property
    def counts(self) -> RowCounts:
        assert self._reader is not None
        return RowCounts(self._reader.predictor.design, values_of(self._reader, self._data.X))

    @cached_property
    def rare_classes(self) -> set[Any]:
        if not self._data.loss.is_categorical:
            return set()
        counts = self._data.y.value_counts()
        return set(counts.index[counts < FEWEST_ROWS])

    def class_name(self, label: object) -> str:
        return "a rare class" if label in self.rare_classes else str(label)

    def coefficients(self, table: pd.DataFrame) -> pd.DataFrame:
        """Leave out the rows of a table of coefficients that rest on too few rows."""
        return self._of_common_classes(
            table[~table.index.get_level_values(-1).isin(self.counts.unsafe_coefficients())]
        )

    def effect(self, text: str, table: pd.DataFrame) -> pd.DataFrame:
        """Leave out the points of a term's effect that rest on too few rows."""
        is_shown = self.counts.safe_points(text)
        return self._of_common_classes(table[np.tile(is_shown, len(table) // len(is_shown))])

    def _of_common_classes(self, table: pd.DataFrame) -> pd.DataFrame:
        if not self.rare_classes or table.index.nlevels == 1 or table.index.names[0] != "class":
            return table
        return table[~table.index.get_level_values(0).isin(self.rare_classes)]
