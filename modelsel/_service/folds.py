"""The trainers of one problem, in the form that suits its size, with the caches that they share."""

from collections.abc import Sequence

import numpy as np

from modelsel._interfaces.arrays import Ints, read_only
from modelsel._parts.validation import Split
from modelsel._service import plan
from modelsel._service.dual.kernels import Kernels
from modelsel._service.dual.trainers import DualNewton, DualRidge
from modelsel._service.iterative import Iterative
from modelsel._service.least_squares import FromMoments
from modelsel._service.matrix_free.trainer import MatrixFree
from modelsel._service.moments import MomentSource
from modelsel._service.origin import Origin
from modelsel._service.sample import Sample
from modelsel._service.tall import TallSample
from modelsel._service.task import Task
from modelsel._service.trainer import Trainer


class Folds:
    """Nothing is computed before the first fit.

    Attributes:
        whole: The trainer on all rows.
        pairs: Each fold's trainer and validation rows.
        shares: Each fold's part of the validation error.
    """

    def __init__(self, task: Task, splits: Sequence[Split]) -> None:
        self._task, self._form = task, plan.form_of(task)
        validated = [rows for _, rows in splits]
        self._moments, self._kernels, self.origin = MomentSource(task, validated), Kernels(task), Origin(task)
        self.whole = self._trainer(task.rows)
        self.pairs = [(self._trainer(train), self._sample(held_out)) for train, held_out in splits]
        self.n_validation_rows = int(np.count_nonzero(np.bincount(np.concatenate(validated or [task.rows]))))
        masses = np.array([held_out.mass for _, held_out in self.pairs] or [1.0])
        self.shares = read_only(masses / masses.sum())

    def _sample(self, rows: Ints) -> Sample:
        task = self._task
        has_moments = self._form is plan.Form.DENSE and plan.is_ridge(task) and plan.is_tall(task, len(rows))
        return TallSample(task, rows, self._moments) if has_moments else Sample(task, rows)

    def _trainer(self, rows: Ints) -> Trainer:
        sample, is_ridge = self._sample(rows), plan.is_ridge(self._task)
        if self._form is plan.Form.MATRIX_FREE:
            return MatrixFree(sample, self.origin)
        if self._form is plan.Form.DUAL:
            return (
                DualRidge(sample, self._kernels)
                if is_ridge
                else DualNewton(sample, self.origin, self._kernels)
            )
        return FromMoments(sample, self._moments) if is_ridge else Iterative(sample, self.origin)
