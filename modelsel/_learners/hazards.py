"""What a model of the time to an event needs beyond its members: the baseline hazard, and its check."""

import numpy as np

from modelsel._inference.survival import proportionality
from modelsel._inference.survival.proportionality import Proportionality
from modelsel._interfaces.arrays import Floats
from modelsel._learners.learnt import Learnt
from modelsel._learners.rows import TrainingRows, counted, sample_of, weights_as_counted
from modelsel._prediction.baseline import Baseline
from modelsel._prediction.predictor import Predictor


def baseline_of(rows: TrainingRows, predictor: Predictor, learnt: Learnt) -> Baseline:
    """A row counts with its output when it was left out, if it was. That is more like a new row's."""
    at, outputs = counted(rows), np.full((len(rows.y), 1), np.nan)
    if learnt.validated:
        outputs[learnt.validated.left_out.rows] = learnt.validated.left_out.means
    if len(rest := at[np.isnan(outputs[at, 0])]):
        outputs[rest] = predictor.predict(rows.X if len(rest) == len(outputs) else rows.X[rest])
    return Baseline.of(rows.targets[at], rows.weights[at], outputs[at])


def proportionality_of(rows: TrainingRows, predictor: Predictor, relevance: Floats) -> Proportionality | None:
    at = sample_of(
        rows, proportionality.MOST_ROWS if predictor.is_linear else proportionality.MOST_ROWS_OF_A_BLEND
    )
    weights = weights_as_counted(rows)[at]
    return Proportionality.of(
        predictor,
        rows.X[at],
        rows.targets[at],
        weights / (1 if rows.design.counts_weights else weights.mean()),
        relevance,
    )
