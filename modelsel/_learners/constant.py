"""The blend's simplest member: the linear model without its slopes."""

import attrs
import numpy as np

from modelsel._learners.candidate import Trial
from modelsel._learners.effects import linear_model
from modelsel._learners.learner import finished
from modelsel._learners.learnt import Learnt
from modelsel._learners.out_of_fold import constant_problem, outputs_of, over_folds
from modelsel._learners.rows import TrainingRows, held_out, with_offset
from modelsel._problem.problem import folds_of
from modelsel._runtime.deadline import lifted_limit
from modelsel._search.result import details_of

NAME = "a constant"


def constant_trial(rows: TrainingRows) -> Trial:
    with lifted_limit():  # it takes no time, and is the yardstick of all others
        problem, linear = rows.shared(constant_problem), rows.shared(linear_model)
        biases = folds_of(problem).starts.constant.weights
        outputs = outputs_of(over_folds(problem, rows.folds, problem.default_kappa, None, biases)).outputs
    outputs, (result,) = with_offset(rows, outputs, held_out(rows), -1), linear.results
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
    about = {"name": NAME, "features": linear.members[0].features, "floor": None, "ceiling": None}
    return outputs, lambda: finished(rows, Learnt.of(flat), outputs, **about)
