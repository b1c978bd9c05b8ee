"""A candidate for the default model's blend."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_example._fields import Floats, count

_MOST_COLUMNS = 15  # with more, no row is much nearer than the others
_CAUTION = 0.02  # the share of the overall mean, which keeps a probability or a rate off 0


@attrs.frozen
class Neighbours(ms.Candidate):
    """The mean of the nearest rows, which follows any interaction among a few columns.

    Nearer rows count for more.

    Args:
        size: How many rows make a mean.
    """

    size: int = attrs.field(default=5, validator=count)

    def cost(self, rows: ms.TrainingRows) -> float:
        n_rows, n_columns = rows.X.shape
        asks_for_means = rows.loss.is_squared_error or rows.loss.is_likelihood
        if not asks_for_means or n_columns > _MOST_COLUMNS:
            return math.inf
        return float(1e-5 * (len(rows.folds) + 1) * n_rows * 1.4**n_columns)

    def fit(self, rows: ms.TrainingRows) -> dict[str, Floats]:
        return {"points": rows.X, "weights": rows.weights, "targets": rows.targets}

    def outputs(self, learnt: dict[str, Floats], X: Floats, loss: ms.Loss) -> Floats:
        distances, near = _nearest(learnt["points"], X, self.size)
        weights = (learnt["weights"][near] / (distances + 1e-9))[:, :, None]
        means = (weights * learnt["targets"][near]).sum(axis=1) / weights.sum(axis=1)
        overall = np.average(learnt["targets"], axis=0, weights=learnt["weights"])
        return loss.link(means + _CAUTION * (overall - means))


def _nearest(points: Floats, X: Floats, size: int) -> tuple[Floats, NDArray[np.intp]]:
    """For each row of X, the distances and the positions of so many points."""
    from scipy.spatial import KDTree  # type: ignore[import-untyped, unused-ignore]

    distances, near = KDTree(points).query(X, np.arange(1, min(size, len(points)) + 1))
    return np.asarray(distances), np.asarray(near)
