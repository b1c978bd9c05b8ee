"""A short path in kappa, which finds where to start under a regularizer such as the lasso.

The gradient cannot: the validation error is flat where all weights are 0, and has small dips elsewhere.
"""

import numpy as np

import modelsel as ms
from modelsel_tuning._objective import Objective, Trial
from modelsel_tuning._spaces import Floats

_FACTOR = 0.5
_USUAL_POINTS = 11  # down to a thousandth of the zeroing kappa
_MOST_POINTS = 30
_PATIENCE = 2
_LEAST_GAIN = 1e-4  # of the error


def has_kinks(problem: ms.Problem) -> bool:
    return bool(np.isfinite(problem.zeroing_kappa).any())


def starting_point(
    objective: Objective, run: ms.Run, kappa: Floats, start: ms.Evaluation | ms.Fit | None
) -> ms.Evaluation:
    """The best point of a scan. A kappa that someone chose is kept, unless it has no gradient to follow."""
    default = objective.problem.default_kappa
    if np.array_equal(kappa, default):
        return scan(objective, run, kappa).evaluation
    given = objective.begin(kappa, start)
    is_flat = given.evaluation.gradient == 0
    if not is_flat.any():
        return given.evaluation
    run.record(given.evaluation, given.score)
    found = scan(objective, run, np.where(is_flat, default, kappa))
    return min(given, found, key=lambda trial: trial.score).evaluation


def scan(objective: Objective, run: ms.Run, kappa: Floats) -> Trial:
    """Record a path on which `kappa` is halved from where all weights are 0, and give its best point.

    Entries that hold no weight at 0, such as decays, stay as they are.
    """
    zeroing = objective.problem.zeroing_kappa
    moves = np.isfinite(zeroing) & (kappa > 0)
    top = np.max(zeroing[moves] / kappa[moves], initial=0) or 1.0
    best = trial = objective.begin(np.where(moves, top * kappa, kappa), None)
    run.record(trial.evaluation, trial.score)
    last_gain = 0
    for point in range(1, _MOST_POINTS):
        trial = objective.begin(np.where(moves, top * _FACTOR**point * kappa, kappa), trial.evaluation)
        run.record(trial.evaluation, trial.score)
        if trial.evaluation.error < (1 - _LEAST_GAIN) * best.evaluation.error:
            last_gain = point
        best = min(best, trial, key=lambda each: each.score)
        if trial.evaluation.error > best.evaluation.error + best.evaluation.standard_error:
            break
        # A small rise proves nothing, since correlated columns may help only together, at a smaller kappa.
        is_far_down = point >= _USUAL_POINTS - 1 or _is_saturated(objective.problem, trial.evaluation)
        if is_far_down and point - last_gain >= _PATIENCE:
            break
    return best


def _is_saturated(problem: ms.Problem, evaluation: ms.Evaluation) -> bool:
    """Whether there are fewer than two targets for each active weight."""
    return bool(2 * evaluation.fits[0].active.sum() > problem.n_rows * problem.n_outputs)
