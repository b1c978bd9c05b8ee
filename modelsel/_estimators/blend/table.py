"""The rows of one fit of the default model, with the work that its candidates share."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import attrs
import numpy as np

from modelsel._data.splits import Split
from modelsel._estimators.blend.candidate import TrainingRows
from modelsel._estimators.cross_fitting import Summary, covering, cross_fitted
from modelsel._estimators.outcome import Outcome
from modelsel._estimators.predictor import blended_losses, bounded, made_dense
from modelsel._estimators.setup import Setup
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._models.linear import Linear
from modelsel._problem.problem import task_of

_Shared = TypeVar("_Shared")

_ENOUGH_TO_VALIDATE = 2000  # rows: further folds would not change the shares
_TRIED_SHARE, _CLEAR_GAIN = 0.15, 0.998
_MARGIN = 0.25  # of the targets' range, by which a flexible model may go beyond it


@attrs.frozen(eq=False, kw_only=True, slots=False, repr=False)
class Table(TrainingRows):
    """X is the encoded rows.

    Attributes:
        linear: The linear model of all rows, which is fitted before any candidate.
        all_folds: `folds`, and those that were left out because they would add nothing to the validation.
        rivals: The outputs for `held_out` of each variant that has been validated so far.
    """

    setup: Setup
    linear: Outcome
    all_folds: Sequence[Split]
    rivals: list[Floats] = attrs.Factory(list)
    _shared: dict[object, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, setup: Setup, linear: Outcome) -> "Table":
        setup = attrs.evolve(setup, loss=linear.results[0].loss)
        pairs = task_of(setup.problem(Linear(), leave_one_out=False)[0]).splits.pairs
        return cls(
            X=setup.X,
            y=setup.y,
            targets=setup.loss.targets(setup.y),
            weights=setup.weights,
            groups=setup.groups,
            loss=setup.loss,
            folds=_enough(pairs[::-1], _ENOUGH_TO_VALIDATE)[::-1],  # in time order, the last are the latest
            seed=setup.seed,
            setup=setup,
            linear=linear,
            all_folds=pairs,
        )

    @cached_property
    def counted(self) -> Ints:
        return np.flatnonzero(self.weights)

    @cached_property
    def held_out(self) -> Ints:
        return np.concatenate([rows for _, rows in self.folds])

    @cached_property
    def covering_folds(self) -> list[Split]:
        """Every row that counts is left out of one of these."""
        return covering(self.all_folds, self.setup)

    @property
    def n_outputs(self) -> int:
        return self.setup.n_outputs

    @cached_property
    def summary(self) -> Summary:
        return Summary.for_blend(self.setup.encoding, self.n_outputs)

    @cached_property
    def cross_fit(self) -> tuple[Setup, Floats]:
        """The rows with effects in place of many levels, and the linear model's outputs for rows left out."""
        setup = attrs.evolve(self.setup, deadline=time.time() + self.seconds_left)
        return cross_fitted(setup, self.linear.results[0], self.summary)

    @cached_property
    def dense(self) -> Setup:
        return self.cross_fit[0] if self.summary.blocks else attrs.evolve(self.setup, X=made_dense(self.X))

    def first_folds(self, n_rows: int) -> Sequence[Split]:
        """As many as it takes to validate on so many rows."""
        return _enough(self.folds, n_rows)

    def shared(self, work: Callable[["Table"], _Shared]) -> _Shared:
        """Do it once, whichever candidate asks first."""
        if work not in self._shared:
            self._shared[work] = work(self)
        answer: _Shared = self._shared[work]
        return answer

    def has_shared(self, work: Callable[["Table"], object]) -> bool:
        return work in self._shared

    def sample(self, most: float, among: Ints | None = None) -> Ints:
        """About so many of the rows that count, in order, with one of each class."""
        rows = self.counted if among is None else among
        if len(rows) <= most:
            return rows
        drawn = np.random.default_rng([self.seed, 4]).choice(rows, int(most), replace=False)
        ends = np.concatenate([self.targets[rows].argmax(axis=0), self.targets[rows].argmin(axis=0)])
        return np.union1d(drawn, rows[ends])

    def error(self, outputs: Floats) -> float:
        """Of outputs for the first rows of `held_out`."""
        return self._blended_error(outputs[None], np.ones(1))

    def is_promising(self, outputs: Floats) -> bool:
        """Whether outputs for the first rows of `held_out` improve on the best rivals when mixed into them."""
        if not self.rivals:
            return True
        best = [each[: len(outputs)] for each in sorted(self.rivals, key=self.error)[:2]]
        shares = np.full(len(best), 1 / len(best))
        mixed = np.append((1 - _TRIED_SHARE) * shares, _TRIED_SHARE)
        with_it = self._blended_error(np.array([*best, outputs]), mixed)
        return with_it < _CLEAR_GAIN * self._blended_error(np.array(best), shares)

    @cached_property
    def bounds(self) -> tuple[float | None, float | None]:
        """For the outputs of a flexible model. One wild log rate, for one, would swamp the mean rate."""
        loss, targets = self.loss, self.targets[self.counted]
        if loss.is_categorical:
            return None, None
        if not capabilities.has_link(loss):
            room = _MARGIN * np.ptp(targets)
            return float(targets.min() - room), float(targets.max() + room)
        usual, highest = capabilities.link(loss, np.array([targets.mean(axis=0), targets.max(axis=0)]))
        return None, float(highest.max()) if np.isfinite(highest).all() and (usual <= highest).all() else None

    def bounded(self, outputs: Floats) -> Floats:
        return bounded(outputs, *self.bounds)

    def _blended_error(self, outputs: Floats, shares: Floats) -> float:
        rows = self.held_out[: outputs.shape[1]]
        losses = blended_losses(self.loss, outputs, shares, self.targets[rows])
        return float(np.average(losses, weights=self.weights[rows]))


def _enough(folds: Sequence[Split], n_rows: int) -> Sequence[Split]:
    return folds[: 1 + int(np.searchsorted(np.cumsum([len(rows) for _, rows in folds]), n_rows))]
