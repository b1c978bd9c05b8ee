"""What a predictor does with numbers beyond their training range."""

import math

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints


@attrs.frozen(eq=False, kw_only=True)
class Edges:
    """Models read a number only up to a `margin` beyond its range. From there on, a fading trend is added.

    Distances count in widths of the range. Over a distance d, the trend adds `slope * log(1 + fading * d) / fading`.

    Attributes:
        positions: Those of the numbers among the values.
        steps, slopes, fadings, doubts: Of shape (2, numbers, outputs), for below and above the range. A step is
            added in the course of the margin. A doubt is the standard deviation of the slope.
    """

    positions: Ints
    low: Floats
    high: Floats
    margin: float
    steps: Floats
    slopes: Floats
    fadings: Floats
    doubts: Floats

    def __attrs_post_init__(self) -> None:
        if not ((self.low < self.high).all() and (self.fadings > 0).all() and self.margin > 0):
            raise ValueError("its trends beyond the training range are impossible")

    def held(self, values: Floats) -> tuple[Floats, Floats | None]:
        """Give the values that models are to read, and what to add to their outputs, if anything."""
        rows, numbers, sides, distances = self._beyond(values)
        if not len(rows) or math.isinf(self.margin):
            return values, None
        held, added = values.copy(), np.zeros((len(values), self.slopes.shape[2]))
        room = self.margin * (self.high - self.low)
        cells = rows, self.positions[numbers]
        held[cells] = np.clip(values[cells], (self.low - room)[numbers], (self.high + room)[numbers])
        fadings, further = self.fadings[sides, numbers], np.maximum(distances - self.margin, 0)
        steps = self.steps[sides, numbers] * np.minimum(distances / self.margin, 1)
        np.add.at(added, rows, steps + self.slopes[sides, numbers] * np.log1p(fadings * further) / fadings)
        return held, added

    def doubt(self, values: Floats) -> Floats:
        """Give the standard deviation of each output, as far as it comes from lying beyond the range."""
        rows, numbers, sides, distances = self._beyond(values)
        doubts = np.zeros((len(values), self.doubts.shape[2]))
        fadings = np.minimum(self.fadings[sides, numbers], 1)  # a trend that stopped may start again
        np.hypot.at(doubts, rows, self.doubts[sides, numbers] * np.log1p(fadings * distances) / fadings)
        return doubts

    def _beyond(self, values: Floats) -> tuple[Ints, Ints, Ints, Floats]:
        """List the cells beyond the range: their rows, numbers, sides, and distances from it as a column."""
        from_middle = (values[:, self.positions] - self.low) / (self.high - self.low) - 0.5
        rows, numbers = np.nonzero(np.abs(from_middle) > 0.5)
        far = from_middle[rows, numbers]
        return rows, numbers, (far > 0).astype(np.intp), np.abs(far)[:, None] - 0.5
