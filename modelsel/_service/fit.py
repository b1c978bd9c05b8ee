"""One trained set of weights, and the derivatives there."""

from functools import cached_property, partial

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, read_only
from modelsel._interfaces.errors import InputError
from modelsel._service.curvature import Curvature
from modelsel._service.penalty import Penalty
from modelsel._service.sample import Point, Sample
from modelsel._service.trainer import Solution, Trainer


class Fit:
    """The weights that minimize the training cost at one kappa and mask. `Problem` makes these.

    Errors are weighted means of the loss, without the regularizer. Their gradients and Hessians cover
    pruned weights too. Everything is computed on first use, and arrays are read-only.

    Attributes:
        kappa: The regularization parameters.
        mask: True for each weight that is kept.
        weights: Exactly 0 where pruned.
        converged: Whether training reached a minimum. Derivatives in kappa hold only if it did.
    """

    def __init__(
        self, trainer: Trainer, held_out: Sample | None, kappa: Floats, mask: Bools, solution: Solution
    ) -> None:
        self.kappa, self.mask = kappa, mask
        self.weights = read_only(solution.weights)
        self.converged = solution.converged
        self._trainer, self._held_out, self._solution = trainer, held_out, solution
        self._task = trainer.task

    def __repr__(self) -> str:
        return f"<Fit of {self.mask.sum()} weights, training error {self.training_error:.6g}>"

    @property
    def training_error(self) -> float:
        return self._training.error

    @property
    def training_gradient(self) -> Floats:
        return self._training.gradient

    @cached_property
    def training_hessian(self) -> Curvature:
        return Curvature(self._training, self._task.exact, self.mask)

    @property
    def validation_error(self) -> float:
        return self._validation.error

    @property
    def validation_gradient(self) -> Floats:
        return self._validation.gradient

    @cached_property
    def validation_hessian(self) -> Curvature:
        return Curvature(self._validation, self._task.exact, self.mask)

    @cached_property
    def curvature(self) -> Curvature:
        """J, the Hessian of the training error plus the regularizer."""
        return self._cost_hessian(self._task.exact)

    @property
    def gauss_newton(self) -> Curvature:
        """J without the model's second derivatives."""
        return self.curvature.gauss_newton

    @cached_property
    def effective_parameters(self) -> float:
        """How many weights the data determine: the trace of `J^-1 H`, both in Gauss-Newton form.

        Where J is too large to factor, this is an estimate from random probes.
        """
        if (
            estimate := self._trainer.estimated_parameters(self._solution, self.kappa, self.mask)
        ) is not None:
            return estimate
        if self._task.regularizer.is_separable:
            stiffness = self._trainer.as_factored(self._training, self._penalty.diagonal())
            by_penalty = self.gauss_newton.inverse_diagonal() @ stiffness
        else:
            by_penalty = np.trace(self.gauss_newton.solve(self._penalty.dense()))
        return max(0.0, float(self.gauss_newton.rank - by_penalty))

    def _kappa_gradient(self, weight_gradient: Floats) -> Floats:
        """Turn a function's gradient in the trained weights into its gradient in kappa."""
        return -self._penalty.mixed_product(self.curvature.solve(weight_gradient))

    def _bare(self) -> "Fit":
        """The same fit without its caches, cheap to keep."""
        return Fit(self._trainer, self._held_out, self.kappa, self.mask, self._solution.bare())

    def _cost_hessian(self, exact: bool) -> Curvature:
        make_factor = partial(self._trainer.factor, self._solution, self.kappa, self.mask)
        return Curvature(self._training, exact, self.mask, self._penalty, make_factor)

    @cached_property
    def _penalty(self) -> Penalty:
        return Penalty(self._task, self.weights, self.kappa)

    @cached_property
    def _training(self) -> Point:
        point = self._solution.point
        if point is not None and point.sample is self._trainer.sample:
            return point
        return self._trainer.sample.at(self.weights)

    @cached_property
    def _validation(self) -> Point:
        if self._held_out is None:
            raise InputError(
                "This fit trained on all rows, so it has no validation error or derivatives of it."
            )
        return self._held_out.at(self.weights)
