"""The validation error at one kappa and mask, and its derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._interfaces.capabilities import is_squared_error
from modelsel._interfaces.errors import InputError
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.hyperparameters import HyperparameterGradient
from modelsel._problem.second_derivatives import hessians_in_kappa
from modelsel._solvers.choice import blas_threads, has_hessian_in_kappa


class HeldOut(NamedTuple):
    """Each validated row, its part of the mean, and its outputs under the fit that did not see it."""

    rows: Ints
    shares: Floats
    outputs: Floats


class Evaluation:
    """One fit per fold, scored on the rows that it did not see. `Problem.evaluate` makes these.

    Attributes
    ----------
    kappa : ndarray of shape (kappa,)
        The regularization parameters.
    mask : ndarray of bool, of shape (weights,)
        True for each weight that is kept.
    fits : tuple of Fit
        One for each fold.
    shares : ndarray of shape (folds,)
        Each fold's part of the mean. They sum to 1.
    """

    def __init__(self, fits: Sequence[Fit], shares: Floats) -> None:
        self.fits, self.shares = tuple(fits), shares
        self.kappa, self.mask = fits[0].kappa, fits[0].mask
        self._task = state_of(fits[0]).task

    def __repr__(self) -> str:
        return f"<Evaluation of {self.mask.sum()} weights, validation error {self.error:.6g}>"

    @cached_property
    def error(self) -> float:
        """The weighted mean of the loss over the validation rows of all folds."""
        error = self._error()
        return 0.0 if abs(error) <= self._task.rounding_error else error

    @cached_property
    def gradient(self) -> Floats:
        """The derivative of `error` in each kappa, from one linear solve per fold."""
        with blas_threads(self._task):
            return read_only(self._gradient())

    @cached_property
    def output_errors(self) -> Floats:
        """Under the squared loss, each output's part of `error`, shaped (outputs,)."""
        if not is_squared_error(self._task.loss):
            raise InputError(f"output_errors needs the squared loss, unlike {self._task.loss}.")
        rows, shares, outputs = self._held_out()
        return read_only(shares @ np.square(outputs - self._task.data.targets[rows]))

    @cached_property
    def sample_weight_gradient(self) -> Floats:
        """The derivative of `error` in each row's `sample_weight` as a training row, shaped (rows,).

        The row's weight in the validation error, and kappa, stay as they are. A row with a large derivative harms the
        predictions for others. It costs the same solves as `gradient`, and is 0 for a row of weight 0.
        """
        data = self._task.data
        if data.is_sample:
            raise InputError(
                "sample_weight_gradient needs all rows in one place. Compute a sample of Dask's rows."
            )
        gradient = np.zeros(len(data.weights))
        with blas_threads(self._task):
            for fit, share, slopes in zip(self.fits, self.shares, self._share_gradients(), strict=True):
                sample = state_of(fit).solver.sample
                # The training error is a mean, so what one row gains the others lose.
                np.add.at(gradient, sample.rows, share * (slopes - sample.shares @ slopes) / sample.mass)
        return read_only(gradient / data.weight_scale)

    @cached_property
    def hessian(self) -> Floats | None:
        """The second derivatives of `error` in kappa, from one more solve per fold and kappa, or None.

        It is None where they are not known or would cost much more than the evaluation. They are given on
        folds, for a linear model whose Hessian is factored, with a quadratic regularizer, no hyperparameters
        and a moderate number of kappa.
        """
        with blas_threads(self._task):
            hessian = self._hessian()
        return None if hessian is None else read_only(hessian)

    @cached_property
    def standard_error(self) -> float:
        """The standard error of `error`, from the spread of the loss over the rows. A row counts once."""
        (rows, shares, _), losses = self._held_out(), self._row_errors()
        terms = np.bincount(rows, shares * (losses - shares @ losses))
        count = len(np.unique(rows))
        return float(np.sqrt(terms @ terms * count / max(count - 1, 1) * self._task.data.share_at_hand))

    # The methods below are those of folds, and leave-one-out overrides them.

    def _error(self) -> float:
        return float(self.shares @ [fit.validation_error for fit in self.fits])

    def _gradient(self) -> Floats:
        """Differentiate the error in kappa. The weights follow kappa so that the cost's gradient in them stays 0."""
        task, adjoints = self._task, self._adjoints
        states, own = [state_of(fit) for fit in self.fits], HyperparameterGradient(task)
        by_fold = [state.penalty.mixed_product(each) for state, each in zip(states, adjoints, strict=True)]
        if task.hyperparameters.size:
            for state, adjoint, share in zip(states, adjoints, self.shares, strict=True):
                held_out = state.validation
                own.add_outputs(held_out.sample, held_out.weights, share * held_out.cotangent)
                own.add_training(state.training, share * adjoint)
        return np.asarray(own.in_kappa() - self.shares @ by_fold)

    def _share_gradients(self) -> Iterator[Floats]:
        """For each fit, differentiate its validation error in each training row's share of the training error."""
        for fit, adjoint in zip(self.fits, self._adjoints, strict=True):
            point = state_of(fit).training
            yield -point.row_slopes(point.forward.jvp(adjoint))

    def _row_errors(self) -> Floats:
        if not self._task.is_coupled:
            rows, _, outputs = self._held_out()
            return self._task.loss.value(outputs, self._task.data.targets[rows])
        points = [state_of(fit).validation for fit in self.fits]
        return np.concatenate([point.row_errors()[point.sample.own] for point in points])

    def _hessian(self) -> Floats | None:
        if not has_hessian_in_kappa(self._task):
            return None
        return np.tensordot(self.shares, np.array(hessians_in_kappa(self.fits, self._adjoints)), axes=1)

    def _held_out(self) -> HeldOut:
        points = [state_of(fit).validation for fit in self.fits]
        parts = [
            [
                each[point.sample.own]
                for each in (point.sample.rows, share * point.sample.shares, point.outputs)
            ]
            for share, point in zip(self.shares, points, strict=True)
        ]
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _adjoints(self) -> list[Floats]:
        solvers = state_of(self.fits[0]).solvers
        return solvers.over_folds(lambda fit: fit.curvature.solve(fit.validation_gradient), self.fits)


def held_out_of(evaluation: Evaluation) -> HeldOut:
    return evaluation._held_out()


def without_caches(trained: Evaluation | Fit) -> Evaluation | Fit:
    """Return a copy of a fit or an evaluation without its caches, which is cheap to keep."""
    if isinstance(trained, Fit):
        return Fit(state_of(trained).without_caches())
    return type(trained)([Fit(state_of(fit).without_caches()) for fit in trained.fits], trained.shares)
