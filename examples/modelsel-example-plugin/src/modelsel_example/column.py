"""A kind of column."""

from typing import Any

import attrs
import numpy as np

import modelsel as ms
from modelsel_example._fields import Floats, positive


@attrs.frozen
class Angle(ms.ColumnKind):
    """A direction, for which 359 degrees lie next to 1.

    Args:
        period: The size of a full turn.
    """

    period: float = attrs.field(default=360.0, validator=positive)

    def encode(self, learnt: None, cells: Any) -> dict[str, Floats]:
        turns = 2 * np.pi * cells.to_numpy(dtype=float, na_value=np.nan) / self.period
        return {"cos": np.cos(turns), "sin": np.sin(turns)}
