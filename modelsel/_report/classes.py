"""How well a classifier's probabilities rank the test rows, and whether they can be taken at their word.

`probabilities` has a column for each class, and `observed` holds each row's column.
"""

import attrs
import numpy as np
from sklearn.metrics import roc_auc_score

from modelsel._interfaces.arrays import Floats, Ints

_MOST_BINS = 10
_ROWS_PER_BIN = 20


@attrs.frozen(eq=False)
class Calibration:
    """Rows in bins by a predicted probability: the second class's of two, or else the likeliest class's.

    Attributes:
        predicted: Each bin's mean probability.
        observed: The share of each bin's rows in which that class came true.
        n_rows: How many rows each bin has.
        error: The mean distance between the two, which is known as the expected calibration error.
        by_chance: The mean of that error over test rows like these, if the probabilities were exactly right.
    """

    predicted: Floats
    observed: Floats
    n_rows: Ints
    error: float
    by_chance: float


def auc(probabilities: Floats, observed: Ints, weights: Floats) -> float | None:
    """Average each observed class's AUC against the rest. One class alone has none."""
    present = np.unique(observed)
    if len(present) < 2:
        return None
    scored = [1] if probabilities.shape[1] == 2 else present
    areas = [
        roc_auc_score(observed == each, probabilities[:, each], sample_weight=weights) for each in scored
    ]
    return float(np.mean(areas))


def calibration(probabilities: Floats, observed: Ints, weights: Floats) -> Calibration:
    """Compare probabilities with shares in bins that have equally many rows, as far as ties allow."""
    claimed = np.ones_like(observed) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    chances = probabilities[np.arange(len(observed)), claimed].clip(0, 1)
    n_bins = min(max(len(observed) // _ROWS_PER_BIN, 2), _MOST_BINS)
    edges = np.quantile(chances, np.arange(1, n_bins) / n_bins)
    bins = np.unique(edges.searchsorted(chances), return_inverse=True)[1]
    shares = weights / weights.sum()
    masses, expected, happened, variances = (
        np.bincount(bins, shares * each)
        for each in (1, chances, observed == claimed, shares * chances * (1 - chances))
    )
    return Calibration(
        predicted=expected / masses,
        observed=happened / masses,
        n_rows=np.bincount(bins),
        error=float(np.abs(happened - expected).sum()),
        by_chance=float(np.sqrt(2 / np.pi * variances).sum()),  # the mean size of a normal variable
    )
