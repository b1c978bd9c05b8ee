"""The one function that all gradient strategies minimize."""

import math
from functools import cached_property

import numpy as np

import modelsel as ms
from modelsel_tuning import _pooling
from modelsel_tuning._prior import has_only_strengths
from modelsel_tuning._spaces import Floats, Linear, Space

_NEARLY_ZERO = 1e-6  # of the default kappa: where a start of 0 is put if the space has no 0


def has_features_to_learn(problem: ms.Problem) -> bool:
    return problem.layout.has_hidden_units or problem.n_hyperparameters > 0


class Objective:
    """The validation error as a function of a position in `space`, with the prior of `shrink` if given.

    Attributes:
        anchor: The kappa that the prior pulls toward, in place of their mean.
        together: Whether all kappa move by one step. The prior then sets only the scale of the score.
    """

    def __init__(
        self,
        problem: ms.Problem,
        mask: np.ndarray,
        space: Space,
        shrink: float | None,
        anchor: Floats | None = None,
        together: bool = False,
    ) -> None:
        self.problem, self.space, self.shrink = problem, space, shrink
        self._mask, self.anchor, self.together = mask, anchor, together
        self._has_zero = isinstance(space, Linear) and shrink is None
        least_squares = problem.model.is_linear and not problem.loss.is_likelihood
        # A single decay may go negative for as long as the cost keeps its minimum.
        unbounded = problem.n_kappa == 1 and least_squares and has_only_strengths(problem)
        self.lowest = 0.0 if self._has_zero and not unbounded else -math.inf
        self.floor = 0.0
        # Otherwise the log of the error counts. With named predictors, the error's size is only a convention.
        self.is_absolute = problem.loss.is_likelihood and bool(shrink is not None or problem.loss.predictors)

    def begin(self, kappa: Floats, start: ms.Evaluation | ms.Fit | None) -> "Trial":
        if not self._has_zero:
            kappa = np.where(kappa > 0, kappa, _NEARLY_ZERO * self.problem.default_kappa)
        return self.begin_at(self.problem.evaluate(kappa, self._mask, start))

    def begin_at(self, evaluation: ms.Evaluation) -> "Trial":
        # Without a floor, the log of the error of noise-free or separable data would fall for ever.
        likelihood = self.problem.loss.is_likelihood
        self.floor = 1e-2 * min(evaluation.error, 1) if likelihood else 1e-16 * evaluation.error
        self.floor = max(self.floor, np.finfo(float).tiny)
        return Trial(self, self.space.position(evaluation.kappa), evaluation)

    def at(self, position: Floats, near: "Trial") -> "Trial | None":
        """Evaluate with a warm start from `near`. None where there is no such model."""
        position = np.maximum(position, self.lowest)
        kappa = self.space.kappa(position)
        n_free = self.problem.n_kappa - self.problem.n_hyperparameters if self.shrink is None else 0
        if (kappa[n_free:] <= 0).any():
            return None
        try:
            trial = Trial(self, position, self.problem.evaluate(kappa, self._mask, near.evaluation))
        except ms.InputError:
            if (kappa < 0).any():
                return None
            raise
        # Away from a minimum of the training cost, the gradient would be wrong from there on.
        usable = trial.is_trained or not near.is_trained
        return trial if usable and math.isfinite(trial.value) else None


class Trial:
    """The objective at one position. A small change of `value` is a relative change of the error."""

    def __init__(self, objective: Objective, position: Floats, evaluation: ms.Evaluation) -> None:
        self.position, self.evaluation = position, evaluation
        self._objective = objective
        problem, error, shrink = objective.problem, evaluation.error, objective.shrink
        self.value, self._per_error = math.log(error + objective.floor), 1 / (error + objective.floor)
        if objective.is_absolute:
            self.value, self._per_error = error, 1.0
        self.score, self.prior_precision, self._prior_gradient = error, 0.0, np.zeros_like(position)
        if shrink is not None:
            # A likelihood is a mean over rows. Other losses have their noise level fitted: (N / 2) log error.
            weight = problem.n_validation_rows * problem.n_outputs / 2
            if problem.loss.is_likelihood:
                weight = problem.n_validation_rows
            kappa, anchor = evaluation.kappa, objective.anchor
            deviations = _pooling.deviations(problem, kappa) if anchor is None else np.log(kappa / anchor)
            self.prior_precision = 0.0 if objective.together else 1 / (shrink**2 * weight)
            self.value += self.prior_precision * float(deviations @ deviations) / 2
            self._prior_gradient = self.prior_precision * deviations / evaluation.kappa
            self.score = weight * self.value

    @property
    def is_trained(self) -> bool:
        return all(fit.converged for fit in self.evaluation.fits)

    @property
    def is_perfect(self) -> bool:
        """Whether the error has vanished, which leaves nothing to tune."""
        return self.evaluation.error <= 1e-4 * self._objective.floor or self.evaluation.error == 0

    @cached_property
    def gradient(self) -> Floats:
        """d value / d position, with 0 where a bound is in the way."""
        in_kappa = self._per_error * self.evaluation.gradient + self._prior_gradient
        gradient = in_kappa * self._objective.space.slope(self.evaluation.kappa)
        if self._objective.together:
            return np.full_like(gradient, gradient.mean())
        return np.where((self.position <= self._objective.lowest) & (gradient > 0), 0.0, gradient)

    @cached_property
    def curvature(self) -> Floats:
        """An estimate of the second derivative of `value` in each log kappa.

        Changing log kappa_g by d moves the weights so that the error rises by at most d^2 times that
        group's penalty. Like the gradient, the penalty fades for kappa near 0 and for very large kappa.
        """
        problem, evaluation = self._objective.problem, self.evaluation
        products = [
            problem.regularizer.mixed_product(fit.weights, fit.kappa, problem.layout, fit.weights)
            for fit in evaluation.fits
        ]
        penalties = np.abs(evaluation.kappa * (evaluation.shares @ products)) / 2
        # The gradient's own size keeps a weight that is near 0 by chance from taking over the direction.
        estimate: Floats = self._per_error * penalties + self.prior_precision + 2 * np.abs(self.gradient)
        if self._objective.together:
            estimate = np.full_like(estimate, estimate.mean())
        # A net's or a kernel's features change on the way, so gains below the error's noise are not worth a long step.
        return np.maximum(
            estimate, 1 / problem.n_validation_rows if has_features_to_learn(problem) else 1e-300
        )

    @cached_property
    def hessian(self) -> Floats | None:
        """The second derivatives of `value` in log kappa, if the evaluation has those of the error."""
        objective, evaluation = self._objective, self.evaluation
        if evaluation.hessian is None or not np.isfinite(evaluation.hessian).all():
            return None
        kappa, count = evaluation.kappa, len(evaluation.kappa)
        slopes = self._per_error * kappa * evaluation.gradient
        hessian: Floats = self._per_error * kappa * evaluation.hessian * kappa[:, None] + np.diag(slopes)
        if not objective.is_absolute:
            hessian -= np.outer(slopes, slopes)
        if objective.together:
            return np.eye(count) * float(hessian.sum() / count)
        return hessian + self.prior_precision * (np.eye(count) - (objective.anchor is None) / count)

    def slope(self, direction: Floats) -> float:
        """The derivative of `value` on a line that turns at the bounds."""
        blocked = (self.position <= self._objective.lowest) & (direction < 0)
        return float(self.gradient @ np.where(blocked, 0.0, direction))
