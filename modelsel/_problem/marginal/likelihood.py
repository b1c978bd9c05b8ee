"""`MarginalLikelihood`: what strategies see of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Floats, as_floats, read_only
from modelsel._interfaces.errors import InputError
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.fit_state import FitState
from modelsel._problem.folds import Folds
from modelsel._problem.marginal.ascent import Ascent
from modelsel._problem.marginal.criterion import Criterion
from modelsel._problem.marginal.laplace import Laplace, Position
from modelsel._problem.marginal.system import Systems
from modelsel._solvers.choice import blas_threads
from modelsel._solvers.solver import Solution


class MarginalLikelihood:
    """The probability of y when weights are integrated out, with the regularizer as their normal prior.

    `Problem.marginal_likelihood` makes these. It uses Laplace's approximation, which is exact under the squared loss.

    Attributes
    ----------
    value : float
        Minus its logarithm. The restricted likelihood lacks a constant.
    score : float
        `value`, plus what the prior that `climb` was given says against kappa.
    is_restricted : bool
        Whether all weights are integrated out, and not only the random effects.
    is_maximum : bool
        Whether `climb` ended here because no step gains anything.
    """

    def __init__(
        self, point: Laplace, charge: Callable[[], None], score: float | None = None, is_maximum: bool = False
    ) -> None:
        self._point, self._charge = point, charge
        self.value, self.score = point.value, point.value if score is None else score
        self.is_restricted, self.is_maximum = point.criterion.restricted, is_maximum

    def __repr__(self) -> str:
        return f"<MarginalLikelihood of {len(self.parameters)} parameters, minus its log {self.value:.6g}>"

    @property
    def parameters(self) -> Floats:
        """The log of each kappa that acts on the weights which are integrated out.

        Unless it is restricted, there follow the log of any dispersion, the loss's `free_parameters` if they were
        left open, and the other weights, with the bias taken at the columns' means.
        """
        return read_only(self._point.parameters)

    @property
    def gradient(self) -> Floats:
        """The derivative of `value` in `parameters`."""
        with blas_threads(self._point.task):
            return read_only(self._point.gradient)

    @cached_property
    def fit(self) -> Fit:
        """The weights. Those that are integrated out are at their mode, given the others."""
        return fit_of(self._point)

    def moved(self, step: ArrayLike) -> MarginalLikelihood:
        """Give the likelihood at `parameters + step`.

        Parameters
        ----------
        step : array-like of the shape of `parameters`
        """
        if (move := as_floats(step, "step")).shape != self.parameters.shape:
            raise InputError(f"step must have {len(self.parameters)} entries, but its shape is {move.shape}.")
        self._charge()
        with blas_threads(self._point.task):
            return MarginalLikelihood(self._point.moved(move), self._charge)

    def climb(
        self, tol: float = 1e-4, pull: ArrayLike | None = None, quadrature: bool = True
    ) -> Iterator[MarginalLikelihood]:
        """Yield the points on the way from here to the maximum.

        Parameters
        ----------
        tol : float, default 1e-4
            It ends when a step promises to raise the log likelihood by less.
        pull : array-like of shape (kappa, kappa), optional
            The precision of a normal prior on the log of kappa over its default.
        quadrature : bool, default True
            Whether to finish by adaptive quadrature, if the random effects fall into sets of at most three that share
            no row. It takes as many points as change the answer.
        """
        for each in Ascent(tol, None if pull is None else as_floats(pull, "pull"), quadrature).climb(
            self._point
        ):
            yield MarginalLikelihood(each.point, self._charge, each.score, each.is_maximum)
            if not each.is_maximum:
                self._charge()


def laplace_at(
    systems: Systems, kappa: Floats, mask: Bools, start: Fit | Solution | None, restricted: bool
) -> Laplace:
    """The full likelihood takes its outer weights from `start`, or else from the mode of all weights."""
    task, earlier = systems.task, state_of(start).marginal if isinstance(start, Fit) else None
    if not restricted and (earlier is None or not np.array_equal(earlier.criterion.mask, mask)):
        earlier = laplace_at(systems, kappa, mask, start, restricted=True)
    criterion = Criterion(systems, mask, restricted)
    if earlier is not None:
        weights = earlier.criterion.system.coordinates.to_weights(earlier.weights)
    else:
        solution = state_of(start).solution if isinstance(start, Fit) else start
        saves_passes = task.data.is_sample and not task.has_constant_hessian
        weights = (
            solution.weights if solution else systems.starts.weights if saves_passes else systems.starts.zeros
        )
    weights = criterion.system.coordinates.from_weights(weights) * mask
    dispersion = task.data.n_rows / earlier.precision if earlier and criterion.has_dispersion else 1.0
    is_alike = earlier is not None and earlier.criterion.task is task
    own = earlier.task if earlier and is_alike else task
    position = Position(kappa=kappa, weights=weights, task=own, dispersion=dispersion)
    return Laplace(criterion, position, earlier if is_alike else None)


def fit_of(point: Laplace) -> Fit:
    criterion = point.criterion
    systems = criterion.systems if point.task is criterion.task else Folds(point.task).systems
    solution = Solution(criterion.system.coordinates.to_weights(point.weights), point.converged)
    kappa = read_only(np.array(point.position.kappa))
    return Fit(FitState(systems.solvers, systems.whole, None, kappa, criterion.mask, solution, point))
