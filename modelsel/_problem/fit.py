"""One trained set of weights, and the derivatives there."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, read_only
from modelsel._interfaces.errors import InputError
from modelsel._problem.curvature import Curvature
from modelsel._problem.fit_state import FitState
from modelsel._problem.laplace import laplace_gradient, require_laplace_gradient
from modelsel._solvers.banded.solver import BandedRidge, ByOutput
from modelsel._solvers.choice import blas_threads


class Fit:
    """The weights that minimize the training cost at one kappa and mask. `Problem.fit` makes these.

    Errors are weighted means of the loss, without the regularizer. Their gradients and Hessians cover
    pruned weights too. Everything is computed on first use, and arrays are read-only.

    Attributes
    ----------
    kappa : ndarray of shape (kappa,)
        The regularization parameters.
    mask : ndarray of bool, of shape (weights,)
        True for each weight that is kept.
    weights : ndarray of shape (weights,)
        Exactly 0 where pruned, and where a lasso holds them there.
    converged : bool
        Whether training ended in a minimum. It is False if training was cut short, or ended on a plateau,
        at a kink, or where the data leave a nonlinear model's weights undetermined. Derivatives in kappa
        hold only at a minimum.
    """

    def __init__(self, state: FitState) -> None:
        self.kappa, self.mask = state.kappa, state.mask
        self.weights = read_only(state.solution.weights)
        self.converged = state.solution.converged
        self._state = state

    def __repr__(self) -> str:
        return f"<Fit of {self.mask.sum()} weights, training error {self.training_error:.6g}>"

    @cached_property
    def active(self) -> Bools:
        """True for each weight that is kept by `mask` and not held at 0 by a regularizer such as `Lasso`."""
        return read_only(self._state.solver.active(self._state.solution, self.kappa, self.mask))

    @property
    def training_error(self) -> float:
        """The mean loss on the training rows."""
        return self._state.training.error

    @cached_property
    def dispersion(self) -> float:
        """The loss's `measure_dispersion` on the training rows, not corrected for degrees of freedom."""
        return self._state.training.dispersion

    @property
    def training_gradient(self) -> Floats:
        """The derivative of `training_error` in the weights."""
        return self._state.training.gradient

    @cached_property
    def training_hessian(self) -> Curvature:
        """The second derivative of `training_error` in the weights."""
        return Curvature(self._state.training, self._state.task.exact, self.mask)

    @property
    def validation_error(self) -> float:
        """The mean loss on the validation rows. A fit on all rows has none, and raises `InputError`."""
        return self._state.validation.error

    @property
    def validation_gradient(self) -> Floats:
        """The derivative of `validation_error` in the weights."""
        return self._state.validation.gradient

    @cached_property
    def validation_hessian(self) -> Curvature:
        """The second derivative of `validation_error` in the weights."""
        return Curvature(self._state.validation, self._state.task.exact, self.mask)

    @cached_property
    def curvature(self) -> Curvature:
        """The Hessian of the training cost, which is the training error plus the regularizer.

        Its inverse and its rank are those of the part over the `active` weights.
        """
        state = self._state
        make_factor = partial(state.solver.factor, state.solution, self.kappa, self.mask)
        return Curvature(state.training, state.task.exact, self.mask, state.penalty, make_factor)

    @property
    def gauss_newton(self) -> Curvature:
        """`curvature` without the model's second derivatives."""
        return self.curvature.gauss_newton

    @cached_property
    def by_output(self) -> ByOutput:
        """What the evidence needs of each target. Check that it can be had with `require("per_output", ...)`."""
        state = self._state
        if not isinstance(state.solver, BandedRidge) or not self.mask.all():
            raise InputError(
                "by_output needs a problem whose targets can be tuned apart, and all of its weights."
            )
        with blas_threads(state.task):
            return state.solver.by_output(state.solution, self.kappa)

    @cached_property
    def effective_parameters(self) -> float:
        """How many weights the data determine.

        This is the trace of the inverse of `gauss_newton` times the training error's Gauss-Newton Hessian.
        Where that is too large to factor, it is estimated from random probes.
        """
        state = self._state
        if state.marginal:
            return float(state.marginal.determined_weights.sum())
        if (estimate := state.solver.estimated_parameters(state.solution, self.kappa, self.mask)) is not None:
            return estimate
        if state.task.regularizer.is_separable:
            diagonal = state.solver.as_factored(state.training, state.penalty.diagonal())
            by_penalty = self.gauss_newton.inverse_diagonal() @ diagonal
        else:
            by_penalty = np.trace(self.gauss_newton.solve(state.penalty.dense()))
        return max(0.0, float(self.gauss_newton.rank - by_penalty))

    def laplace_gradient(self, precision: float) -> Floats:
        """Differentiate `precision * cost + curvature.log_determinant() / 2` in kappa, with the weights following.

        With the prior's own determinant, this is the negative log evidence by Laplace's approximation. Check
        that it can be had with `problem.require("laplace_gradient", ...)`.

        Parameters
        ----------
        precision : float
            What turns the training cost into a negative log probability, such as the number of rows.

        Returns
        -------
        ndarray of shape (kappa,)
        """
        require_laplace_gradient(self._state.task, "laplace_gradient")
        with blas_threads(self._state.task):
            return laplace_gradient(self._state, self.curvature, precision)


def state_of(fit: Fit) -> FitState:
    return fit._state
