"""Refusing a fit whose scale has shrunk to nothing, since its likelihood has no maximum."""

from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.errors import InputError
from modelsel._learners.rows import TrainingRows, sample_of
from modelsel._prediction.predictor import Predictor

_MOST_ROWS, _MOST_ROWS_OF_A_BLEND = 200_000, 500
_LEAST_SHARE = 0.2  # of the rows, for a model whose coefficients nobody reads
_SURE, _FLAT = 1e6, 1e-2  # factors on what a row tells of the mean, and of its scale


def refuse_collapse(rows: TrainingRows, predictor: Predictor, has_coefficients: bool) -> None:
    """A loss bounds its precision. At that bound, a row tells its mean exactly and nothing of its scale."""
    if not (predictors.has_several(loss := predictor.loss) and loss.is_continuous):
        return
    at = sample_of(rows, _MOST_ROWS if has_coefficients else _MOST_ROWS_OF_A_BLEND)
    targets, guess = rows.targets[at], predictors.first_guess(loss, rows.targets[at], rows.weights[at])
    usual = capabilities.curvatures(loss, guess.repeat(len(at), axis=0), targets).mean(axis=0)
    ratios = capabilities.curvatures(loss, predictor.pooled_outputs(rows.X[at]), targets) / usual
    gone = at[(ratios[:, 0] > _SURE) & (ratios[:, 1] < _FLAT)]
    if len(gone) > _LEAST_SHARE * len(at) * (not has_coefficients):
        name = list(loss.predictors)[1]
        raise InputError(
            f"The {name} has no estimate, since the mean passes exactly through some rows, such as "
            f"row {gone[0]} when counted from 0. This happens if a level has only a row or two, or if many targets are "
            f"equal. Merge such a level or give it re() in the terms of {name}, or choose a loss that suits ties."
        )
