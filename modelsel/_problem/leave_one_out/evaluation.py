"""What `evaluate` returns under `validation="loo"`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats, as_array
from modelsel._interfaces.errors import InputError
from modelsel._objective.point import Point
from modelsel._problem.evaluation import Evaluation, HeldOut
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.leave_one_out.approximate import ApproximateLeaveOneOut
from modelsel._problem.leave_one_out.exact import ExactLeaveOneOut
from modelsel._problem.leave_one_out.flips import Flips
from modelsel._solvers.choice import blas_threads
from modelsel._solvers.ridge import Ridge


class LeaveOneOutEvaluation(Evaluation):
    """Each row's loss under a fit without it. `fits` holds the one fit on all rows.

    The error is exact for linear least squares, and comes from one Newton step otherwise. There is no
    validation gradient in the weights, so strategies that change the mask use `errors_after_flips`.
    """

    def __init__(self, fits: Sequence[Fit], shares: Floats) -> None:
        super().__init__(fits, shares)
        self._fit = state_of(fits[0])
        self._sample = self._fit.solver.sample

    def errors_after_flips(self, sets: ArrayLike) -> Floats:
        """Predict the error after removing the kept weights of a set and adding its pruned ones.

        Nothing is trained. The errors are those after retraining: exactly for linear least squares, and
        to second order otherwise.

        Parameters
        ----------
        sets : array-like of int, of shape (sets, size)
            A row of weight numbers for each set, without an output bias.

        Returns
        -------
        ndarray of shape (sets,)
        """
        numbers = as_array(sets, "sets")
        flippable = np.flatnonzero(self._fit.task.layout.penalized)
        if numbers.ndim != 2 or numbers.dtype.kind not in "iu" or not np.isin(numbers, flippable).all():
            raise InputError("sets must be a table of weight numbers, without an output bias.")
        return self._flips.errors(numbers) if numbers.size else np.full(len(numbers), self.error)

    def _error(self) -> float:
        losses = self._fit.task.loss.value(self._method.outputs, self._sample.targets)
        return float(self._sample.shares @ losses)

    def _gradient(self) -> Floats:
        # For least squares both are exact, but only the general one follows a change of the design matrix.
        return (self._by_newton_step if self._fit.task.hyperparameters.size else self._method).gradient()

    def _share_gradients(self) -> Iterator[Floats]:
        yield self._by_newton_step.share_gradient()

    def _hessian(self) -> None:
        """Return None: the Hessian in kappa would take the second derivatives of every row's leverage."""

    def _held_out(self) -> HeldOut:
        return HeldOut(self._sample.rows, self._sample.shares, self._method.outputs)

    @cached_property
    def _flips(self) -> Flips:
        return Flips(self._point, self._fit.kappa, self._fit.mask)

    @cached_property
    def _method(self) -> ExactLeaveOneOut | ApproximateLeaveOneOut:
        fit = self._fit
        with blas_threads(fit.task):
            if isinstance(fit.solver, Ridge):
                return ExactLeaveOneOut(fit.solver, fit.kappa, fit.mask, fit.penalty)
            return self._by_newton_step

    @cached_property
    def _by_newton_step(self) -> ApproximateLeaveOneOut:
        fit = self._fit
        with blas_threads(fit.task):
            factor = fit.solver.factor(fit.solution, fit.kappa, fit.mask, exact=False)
            return ApproximateLeaveOneOut(self._point, factor.inner, fit.penalty)

    @cached_property
    def _point(self) -> Point:
        return self._fit.solver.centred_point(self._fit.solution, self._fit.mask)
