"""What `evaluate` returns under `validation="loo"`."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats, Ints, as_array
from modelsel._interfaces.errors import InputError
from modelsel._service.evaluation import Evaluation
from modelsel._service.least_squares import LeastSquares
from modelsel._service.left_out.flips import Flips
from modelsel._service.left_out.newton import NewtonLeftOut
from modelsel._service.left_out.ridge import RidgeLeftOut
from modelsel._service.sample import Point
from modelsel._service.threads import blas_threads


class LeaveOneOutEvaluation(Evaluation):
    """Each row's loss under a fit without it. `fits` holds the one fit on all rows.

    The error is exact for linear least squares, and from one Newton step otherwise. There is no validation
    gradient in the weights, so strategies that change the mask use `errors_after_flips`.
    """

    def errors_after_flips(self, sets: ArrayLike) -> Floats:
        """For each row of weight numbers, the error after removing its kept weights and adding its pruned ones.

        Nothing is retrained. The errors are exact for linear least squares, and to second order otherwise.
        """
        numbers, flippable = as_array(sets, "sets"), np.flatnonzero(self.fits[0]._task.layout.penalized)
        if numbers.ndim != 2 or numbers.dtype.kind not in "iu" or not np.isin(numbers, flippable).all():
            raise InputError("sets must be a table of weight numbers, without an output bias.")
        return self._flips.errors(numbers) if numbers.size else np.full(len(numbers), self.error)

    @cached_property
    def _method(self) -> RidgeLeftOut | NewtonLeftOut:
        (fit,) = self.fits
        with blas_threads(fit._task):
            if isinstance(fit._trainer, LeastSquares):
                return RidgeLeftOut(fit._trainer, self.kappa, self.mask, fit._penalty)
            factor = fit._trainer.factor(fit._solution, self.kappa, self.mask, exact=False)
            return NewtonLeftOut(self._point, factor.inner, fit._penalty)

    @cached_property
    def _point(self) -> Point:
        return self.fits[0]._trainer.centred_point(self.fits[0]._solution, self.mask)

    @cached_property
    def _flips(self) -> Flips:
        return Flips(self._point, self.kappa, self.mask)

    def _held_out_outputs(self) -> tuple[Ints, Floats, Floats]:
        sample = self.fits[0]._trainer.sample
        return sample.rows, sample.shares, self._method.outputs

    def _error(self) -> float:
        sample = self.fits[0]._trainer.sample
        return float(sample.shares @ sample.task.loss.value(self._method.outputs, sample.targets))

    def _gradient(self) -> Floats:
        with blas_threads(self.fits[0]._task):
            return self._method.gradient()
