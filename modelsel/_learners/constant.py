"""The blend's simplest member: the linear model without its slopes."""

import attrs
import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._learners.candidate import Trial
from modelsel._learners.effects import linear_model
from modelsel._learners.learner import finished
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import constant_problem, over_folds
from modelsel._learners.rows import TrainingRows
from modelsel._problem.problem import folds_of
from modelsel._runtime.deadline import lifted_limit
from modelsel._search.result import details_of


def constants_of_folds(rows: TrainingRows) -> Floats:
    """Give the outputs of a model that reads no input, as a row for each fold that it is trained on."""
    # Training many classes would take long.
    if rows.loss.is_categorical and rows.offset is None and not rows.loss.predictors:
        shares = [np.average(rows.targets[at], axis=0, weights=rows.weights[at]) for at, _ in rows.folds]
        return capabilities.link(rows.loss, np.array(shares))
    with lifted_limit():  # it takes no time, and is the yardstick of all others
        problem = rows.shared(constant_problem)
        fits = over_folds(problem, rows.folds, problem.default_kappa, None, _biases(rows)).fits
    return np.array([fit.weights for fit in fits])


def constant_trial(rows: TrainingRows) -> Trial:
    outputs = rows.shared(constants_of_folds).repeat([len(own) for _, own in rows.folds], axis=0)
    biases, (result,) = _biases(rows), (linear := rows.shared(linear_model)).results
    weights = np.append(np.zeros(len(result.weights) - len(biases)), biases)
    flat = attrs.evolve(
        result,
        weights=weights,
        mask=np.arange(len(weights)) >= len(weights) - len(biases),
        effective_parameters=float(len(biases)),
        history=(),
        selection_frequency=None,
        details=attrs.evolve(details_of(result), notes=(), remarks=()),
    )
    about = {"name": "a constant", "features": linear.members[0].features, "floor": None, "ceiling": None}
    return outputs, lambda: finished(rows, Learnt.of(flat), outputs, **about)


def _biases(rows: TrainingRows) -> Floats:
    return folds_of(rows.shared(constant_problem)).starts.constant.weights
