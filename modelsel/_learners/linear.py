"""The candidate `linear`."""

import math
from collections.abc import Iterator
from contextlib import suppress

import attrs
import numpy as np

from modelsel._inference.intervals.calibration import OutOfFold
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._learners.candidate import Trial
from modelsel._learners.effects import ROUGH, ROWS_TO_TUNE_ON, blend_effects, linear_model
from modelsel._learners.inputs import encoded
from modelsel._learners.jobs import Job, is_worth_retuning
from modelsel._learners.learner import Learner, bounds
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.out_of_fold import outputs_of
from modelsel._learners.rows import TrainingRows, counted, held_out, no_outputs, sample_of, with_offset
from modelsel._learners.single import Single
from modelsel._models.linear import Linear
from modelsel._prediction.predictor import bounded
from modelsel._runtime.deadline import BudgetSpent, check_time, lifted_limit
from modelsel._search.result import details_of
from modelsel._search.strategy import SelectionStrategy, strategy

_FEWEST_ROWS, _MOST_ROWS = 25, 10_000
_ROOM = 2.0  # in the logarithm


@attrs.frozen
class LinearLearner(Learner):
    """A linear model with a decay for each column, which may keep only a few of them."""

    def fit(self, rows: TrainingRows) -> Learnt:
        return rows.shared(linear_model)

    def cross_validate(self, rows: TrainingRows) -> Iterator[Trial]:
        learnt, single = self.fit(rows), Single(rows, rows.shared(encoded), Linear())
        is_subset = learnt.results[0].selection_frequency is not None
        # Each fold chose its own subset. And on many rows, the tuning flatters none.
        is_fair = is_subset or len(counted(rows)) > ROWS_TO_TUNE_ON
        outputs = _left_out(single, learnt.validated.left_out if is_fair and learnt.validated else None)
        notes = list(details_of(learnt.results[0]).remarks)  # how it was tuned is no news here
        notes += ["The linear model uses only a subset of the inputs."] * is_subset
        ceiling = rows.shared(line_ceiling)
        yield (
            bounded(outputs, None, ceiling),
            lambda: attrs.evolve(with_members(learnt, name="a linear model", ceiling=ceiling), notes=notes),
        )


def line_ceiling(rows: TrainingRows) -> float | None:
    """Give the most that the linear model may output under a log link, where a skewed column makes it explode.

    A line that enough rows bear out may go well beyond the targets that were seen.
    """
    if capabilities.link_name(rows.loss) != "log" or (ceiling := rows.shared(bounds)[1]) is None:
        return None
    at = sample_of(rows, _MOST_ROWS)
    is_borne_out = len(at) >= _FEWEST_ROWS and rows.shared(linear_model).outputs(rows.X[at]).max() <= ceiling
    return ceiling + _ROOM * is_borne_out


def _left_out(single: Single, known: OutOfFold | None) -> Floats:
    """Predict the validation rows. The other candidates need these outputs as a yardstick, however late it is."""
    rows, at = single.rows, held_out(single.rows)
    if known and np.isin(at, known.rows).all():
        outputs = no_outputs(rows)
        outputs[known.rows] = capabilities.link(rows.loss, known.means)
        return with_offset(rows, outputs[at], at, -1)
    if len(counted(rows)) > ROWS_TO_TUNE_ON and math.isfinite(rows.seconds_left):
        # One Newton step leaves a fold out, as far as there is time for.
        (result,) = rows.shared(linear_model).results
        problem = single._replace(rows=attrs.evolve(rows, validation=list(rows.folds))).problem()[0]
        own, found = outputs_of(problem.evaluate(result.kappa, result.mask, result.weights, max_steps=1))
        outputs = no_outputs(rows)
        outputs[own] = with_offset(rows, found, own, -1)
        return np.asarray(outputs[at])
    if not rows.design.is_sparse and is_worth_retuning(rows, problem := single.problem()[0]):
        with suppress(BudgetSpent):
            outputs = _retuned(single, Job(problem, _rough()))
            check_time()
            return outputs
        with lifted_limit():  # the rows are few, so this is quick
            return rows.shared(blend_effects)[1][at]
    return rows.shared(blend_effects)[1][at]


def _rough() -> SelectionStrategy:
    return strategy("auto", tol=ROUGH, sparse=False)


def _retuned(single: Single, job: Job) -> Floats:
    fits = ((attrs.evolve(job, rows=training).run(), own) for training, own in single.rows.folds)
    return np.concatenate([Linear().outputs(fit.weights, single.inputs.X[own]) for fit, own in fits])
