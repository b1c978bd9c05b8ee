"""The prior of `shrink`, which pulls log kappa together. A model's hyperparameters are never pooled with penalties."""

import numpy as np

import modelsel as ms
from modelsel_tuning._spaces import Floats


def deviations(problem: ms.Problem, kappa: Floats) -> Floats:
    """Each log kappa less the mean of its kind. Hyperparameters count from their starts, which have their units."""
    count = problem.n_kappa - problem.n_hyperparameters
    kinds = np.log(kappa[:count]), np.log(kappa[count:] / problem.default_kappa[count:])
    return np.concatenate([logs - logs.mean() if logs.size else logs for logs in kinds])
