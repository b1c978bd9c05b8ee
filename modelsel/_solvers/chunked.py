"""The samples and the start that the usual solvers get for rows in chunks."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import attrs
import numpy as np

from modelsel._data.splits import Splits
from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._objective.chunked.dataset import ChunkedDataset
from modelsel._objective.chunked.passes import Passes
from modelsel._objective.chunked.samples import PassedSample, SurveyedSample
from modelsel._objective.sample import Sample
from modelsel._objective.task import Task
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._solvers.newton.solver import Newton
from modelsel._solvers.starts import Starts

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_STEPS_ON_THE_SAMPLE = 15


class ChunkedRows(Starts):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert isinstance(task.data, ChunkedDataset)
        self._task, self._data = task, task.data
        self._passes = Passes(task, task.data)

    def sample(self, rows: Ints) -> Sample:
        if self._task.has_constant_hessian:
            return SurveyedSample(self._task, rows, self._data)
        return PassedSample(self._task, rows, self._data.parts_of(rows), self._passes)

    def together(self, work: Callable[[_Item], _Answer], folds: Sequence[_Item]) -> list[_Answer]:
        """Call `work` for each fold, so that the folds share each pass over the chunks."""
        if self._task.has_constant_hessian:
            return [work(fold) for fold in folds]
        return self._passes.together(work, folds)

    @cached_property
    def weights(self) -> Floats:
        """The starting weights: a fit to the sample, which saves the passes of the first steps.

        It has a decay on every weight, whatever the task's penalty: a sample leaves more of them undetermined.
        """
        data = attrs.evolve(self._data.take(self._data.rows), weight_unit=None)
        small = attrs.evolve(self._task, data=data, splits=Splits(None, []), regularizer=WeightDecay("input"))
        solver, mask = Newton(Sample(small, data.rows), Starts(small)), np.ones(small.n_weights, dtype=bool)
        return read_only(solver.train(solver.starts.kappa, mask, None, _STEPS_ON_THE_SAMPLE).weights)

    def _all_rows(self, centre: Floats | None) -> Sample:
        sample = self.sample(self._data.rows)
        return sample if centre is None else sample.less(centre)
