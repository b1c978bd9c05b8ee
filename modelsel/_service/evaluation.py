"""The validation error at one kappa and mask, and its gradient."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, read_only
from modelsel._service.fit import Fit
from modelsel._service.threads import blas_threads, over_folds


class Evaluation:
    """One fit per fold, scored on the rows that it did not see. `Problem.evaluate` makes these.

    Attributes:
        kappa: The regularization parameters.
        mask: True for each weight that is kept.
        fits: One per fold.
        shares: Each fold's part of the mean. They sum to 1.
    """

    def __init__(self, fits: Sequence[Fit], shares: Floats) -> None:
        self.fits = tuple(fits)
        self.shares = shares
        self.kappa, self.mask = fits[0].kappa, fits[0].mask

    def __repr__(self) -> str:
        return f"<Evaluation of {self.mask.sum()} weights, validation error {self.error:.6g}>"

    @cached_property
    def error(self) -> float:
        """The weighted mean of the loss over the validation rows of all folds."""
        error = self._error()
        return 0.0 if abs(error) <= self.fits[0]._task.rounding_error else error

    @cached_property
    def gradient(self) -> Floats:
        """d error / d kappa, from one solve per fold."""
        return read_only(self._gradient())

    @cached_property
    def standard_error(self) -> float:
        """Of `error`, from the spread of the loss over the validation rows. A row counts once."""
        rows, shares, outputs = self._held_out_outputs()
        task = self.fits[0]._task
        losses = task.loss.value(outputs, task.targets[rows])
        terms = np.bincount(rows, shares * (losses - shares @ losses))
        count = len(np.unique(rows))
        return float(np.sqrt(terms @ terms * count / max(count - 1, 1)))

    def _held_out_outputs(self) -> tuple[Ints, Floats, Floats]:
        """Each validated row, its part of the mean, and its outputs under the fit that did not see it."""
        points = [fit._validation for fit in self.fits]
        return (
            np.concatenate([point.sample.rows for point in points]),
            np.concatenate([s * point.sample.shares for s, point in zip(self.shares, points, strict=True)]),
            np.concatenate([point.outputs for point in points]),
        )

    def _error(self) -> float:
        return float(self.shares @ [fit.validation_error for fit in self.fits])

    def _gradient(self) -> Floats:
        task = self.fits[0]._task
        with blas_threads(task):
            gradients = over_folds(task, lambda fit: fit._kappa_gradient(fit.validation_gradient), self.fits)
        return np.asarray(self.shares @ gradients)

    def _bare(self) -> "Evaluation":
        """The same evaluation without its caches, cheap to keep."""
        return type(self)([fit._bare() for fit in self.fits], self.shares)
