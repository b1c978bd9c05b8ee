"""The candidate `additive`, which the trees can also start from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from modelsel._design.terms.auto import terms_on
from modelsel._design.terms.derived import Recoded
from modelsel._design.terms.learning import FEWEST_VALUES
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.predictors import has_several
from modelsel._learners.candidate import Trial
from modelsel._learners.inputs import encoding_of
from modelsel._learners.jobs import MEMORY, Job, evidence, is_worth_retuning
from modelsel._learners.learner import Flexible, bounds, finished
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.out_of_fold import covering_folds, fill_left_out
from modelsel._learners.rows import TrainingRows, counted, held_out, no_outputs, sample_of, shared_work
from modelsel._learners.terms import terms_problem
from modelsel._prediction.predictor import Member, bounded

_SPREAD = 2.0  # of log kappa, under the prior that pulls the terms' penalties together
_MOST_CELLS = 3e7  # of the design matrix
_USUAL_KNOTS = 10
# For all splines and outputs together. With fewer rows for each weight, knots only cost time.
_MOST_WEIGHTS, _FEWEST_WEIGHTS, _ROWS_PER_WEIGHT = 1000, 250, 2
_FEWEST_ROWS_TO_CORRECT = 4000


class Start(NamedTuple):
    """The additive model, and for each row the outputs of a fit that did not see it."""

    learnt: Learnt
    outputs: Floats

    @property
    def member(self) -> Member:
        return self.learnt.members[0]


@attrs.frozen
class AdditiveLearner(Flexible):
    """The terms of terms="auto": a spline for each number, and random effects for large categories."""

    def seconds(self, rows: TrainingRows) -> float:
        n_columns, n_outputs = len(encoding_of(rows).used), rows.n_outputs
        if FEWEST_VALUES * n_columns * n_outputs > _MOST_WEIGHTS:
            return math.inf
        if has_several(rows.loss) and 2 * FEWEST_VALUES * n_columns > len(counted(rows)):
            return math.inf  # its mean could follow the noise, and a scale would then shrink without end
        cells = min(len(counted(rows)) * _USUAL_KNOTS * n_columns, _MOST_CELLS)
        return 0.1 + 0.015 * n_columns + 4e-7 * cells * n_outputs

    def cross_validate(self, rows: TrainingRows) -> Iterator[Trial]:
        start = rows.shared(_fitted)
        yield start.outputs[held_out(rows)], lambda: start.learnt


def start_of(rows: TrainingRows) -> Start | None:
    """Give the additive model to one that corrects it. With few rows, that would inherit too much noise."""
    if len(counted(rows)) < _FEWEST_ROWS_TO_CORRECT or math.isinf(cost := AdditiveLearner().cost(rows)):
        return None
    if _fitted not in shared_work(rows) and cost > rows.seconds_left / 4:
        return None
    try:
        return rows.shared(_fitted)
    except InputError:  # the terms are too many
        return None


def _fitted(rows: TrainingRows) -> Start:
    encoding, n_outputs = encoding_of(rows), rows.n_outputs
    copies = len(rows.loss.predictors) or 1  # each predictor has its own terms
    at = sample_of(rows, _MOST_CELLS / (_USUAL_KNOTS * len(encoding.used) * n_outputs * copies))
    # Each pair of classes has a block of the Hessian.
    n_weights = np.clip(
        len(at) / _ROWS_PER_WEIGHT, _FEWEST_WEIGHTS, _MOST_WEIGHTS if n_outputs == 1 else _FEWEST_WEIGHTS
    )
    terms = terms_on(
        encoding, rows.X[at], rows.weights[at], rows.targets[at], rows.loss, int(n_weights / n_outputs)
    )
    features = (Recoded(encoding, terms), terms)
    problem = terms_problem(rows, terms, features[0](rows.X[at]), at=at, max_memory=MEMORY)
    mask = terms.identified(n_outputs, rows.loss.is_categorical)
    job = Job(problem, evidence(rows, shrink=_SPREAD, tol=1e-4), mask=mask)
    learnt, outputs = with_members(Learnt.of(job.run(0.5)), features=features), no_outputs(rows)
    if len(rest := np.setdiff1d(counted(rows), at)):
        outputs[rest] = learnt.outputs(rows.X[rest])
    if is_worth_retuning(rows, problem):
        rough = attrs.evolve(job, strategy=evidence(rows, shrink=_SPREAD, tol=1e-3))
        for training, own in rows.folds:
            fold = attrs.evolve(rough, rows=at.searchsorted(training)).run()
            outputs[own] = with_members(learnt, weights=fold.weights).outputs(rows.X[own])
    else:
        fill_left_out(rows, outputs, problem, at, learnt.results[0], rows.shared(covering_folds))
    outputs = bounded(outputs, *rows.shared(bounds))
    return Start(finished(rows, learnt, outputs[held_out(rows)], name="an additive model"), outputs)
