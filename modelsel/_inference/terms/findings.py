"""What a fitted model of terms keeps of its tests, its variances and its residuals."""

import attrs
import numpy as np

from modelsel._inference.terms.components import Variance
from modelsel._interfaces.arrays import Floats

_MOST_BINS, _FEWEST_ROWS, _MOST_POINTS = 40, 8, 2000


@attrs.frozen(eq=False)
class Residuals:
    """Residuals in units of the noise that the model expects, in bins of equally many rows.

    Attributes:
        bins: For each, in the order of the predictions: their mean, and the residuals' mean and standard deviation.
        ordered: The residuals' mean in each, in the residuals' own order.
        points: Some single predictions and residuals. They would give targets away, and are never saved.
    """

    bins: Floats
    ordered: Floats
    n_rows: int
    points: Floats | None = None

    @classmethod
    def of(cls, means: Floats, residuals: Floats) -> "Residuals":
        count, order = min(len(means) // _FEWEST_ROWS, _MOST_BINS), np.argsort(means)
        codes = np.arange(len(means)) * count // len(means)
        columns = means[order], residuals[order], np.square(residuals[order]), np.sort(residuals)
        centres, own, squares, ordered = (
            (np.bincount(codes, each) / np.bincount(codes))[:count] for each in columns
        )
        points = np.column_stack([means, residuals])[:: 1 + len(means) // _MOST_POINTS]
        return cls(
            np.column_stack([centres, own, np.sqrt((squares - own**2).clip(0))]), ordered, len(means), points
        )


@attrs.frozen(eq=False)
class Findings:
    p_values: tuple[float, ...]
    variances: tuple[Variance, ...]
    residuals: Residuals | None
    errors_of_intercepts: tuple[float, ...] = ()  # if the loss names its own

    def without_rows(self) -> "Findings":
        return attrs.evolve(self, residuals=self.residuals and attrs.evolve(self.residuals, points=None))
