"""What the built-in candidates have in common."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import attrs
import numpy as np

from modelsel._data import limits
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._learners.candidate import Candidate
from modelsel._learners.inputs import Summary
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.rows import TrainingRows, counted, held_out, with_offset
from modelsel._prediction.predictor import blended_losses

_FEWEST_ROWS = 25
_MOST_WEIGHTS_OF_A_SLOPE_EACH = 2000
_MARGIN = 0.25  # of the targets' range, by which a flexible model may go beyond it
_LINK_STEP = 0.25


class Learner(Candidate):
    """A candidate that reads a table's values, and learns a `Learnt`."""

    reads_values: ClassVar[bool] = True
    accepts_offset: ClassVar[bool] = True
    is_blend: ClassVar[bool] = False

    @property
    def one_model(self) -> Model | None:
        """The model that it trains, if that is known beforehand."""
        return None

    @property
    def needs_folds(self) -> bool:
        return True

    def cost(self, rows: TrainingRows) -> float:
        """Estimate the time of a linear model."""
        return 0.05 + 3e-7 * len(counted(rows)) * rows.shared(Summary.for_blend).width * rows.n_outputs

    def outputs(self, learnt: Learnt, X: Floats, loss: Loss) -> Floats:
        return learnt.outputs(X)


class Flexible(Learner):
    """A learner that needs some rows and a dense table of modest width. It learns as it validates."""

    @abstractmethod
    def seconds(self, rows: TrainingRows) -> float: ...

    def cost(self, rows: TrainingRows) -> float:
        width = rows.shared(Summary.for_blend).width
        suits = (
            len(counted(rows)) >= _FEWEST_ROWS
            and not rows.design.reads_sparse
            and (width + 1) * rows.n_outputs <= _MOST_WEIGHTS_OF_A_SLOPE_EACH
            and width * len(rows.y) <= limits.MOST_CELLS
        )
        return self.seconds(rows) if suits else math.inf

    def fit(self, rows: TrainingRows) -> Any:
        return next(self.cross_validate(rows))[1]()


def bounds(rows: TrainingRows) -> tuple[float | None, float | None]:
    """Give the limits of a flexible model's outputs. One wild log rate, for one, would swamp the mean rate.

    They lie whole steps from the mean, since a saved model must not give the extreme targets away.
    """
    if (loss := rows.loss).is_categorical or loss.predictors:
        return None, None
    at, targets = counted(rows), rows.targets[counted(rows)]
    if not capabilities.has_link(loss):
        outputs = with_offset(rows, targets, at, -1)
        mean, margin, step = outputs.mean(), _MARGIN * np.ptp(outputs), outputs.std()
        return _rounded(mean, outputs.min() - margin, step), _rounded(mean, outputs.max() + margin, step)
    is_high = (targets >= targets.mean(axis=0)).all(axis=1) | (targets == targets.max(axis=0)).any(axis=1)
    usual, outputs = (
        capabilities.link(loss, each) for each in (targets.mean(axis=0)[None], targets[is_high])
    )
    if not (np.isfinite(outputs).all() and (usual <= outputs.max(axis=0)).all()):
        return None, None
    highest = with_offset(rows, outputs, at[is_high], -1).max()
    return None, _rounded(with_offset(rows, usual, at, -1).mean(), highest, _LINK_STEP)


def _rounded(centre: float, value: float, step: float) -> float:
    """Move a value away from a centre, to a whole number of steps."""
    return float(
        centre + np.copysign(np.ceil(abs(value - centre) / step - 1e-9) * step, value - centre)
        if step
        else value
    )


def error_of(rows: TrainingRows, *outputs: Floats, shares: Floats | None = None) -> float:
    """Give the mean loss of a blend of outputs, which are for the first of the validation rows."""
    at, shares = held_out(rows)[: len(outputs[0])], np.ones(1) if shares is None else shares
    losses = blended_losses(
        rows.loss, with_offset(rows, np.array(outputs), at), shares, rows.targets[at], rows.weights[at]
    )
    return float(np.average(losses, weights=rows.weights[at]))


def finished(rows: TrainingRows, learnt: Learnt, outputs: Floats, **changes: Any) -> Learnt:
    """Give the members their bounds and `changes`, and the results the validation error of `outputs`."""
    (floor, ceiling), error = rows.shared(bounds), error_of(rows, outputs)
    results = [attrs.evolve(each, validation_error=error) for each in learnt.results]
    return with_members(
        attrs.evolve(learnt, results=results), **{"floor": floor, "ceiling": ceiling, **changes}
    )
