"""What a pruning path is ranked and scored by."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import modelsel as ms
from modelsel_pruning._biases import receivers
from modelsel_pruning._saliency import Bools, Floats, Section

Trained = ms.Evaluation | ms.Fit


class Term(NamedTuple):
    """One fit's share of the error that ranks the parts, with that error's derivatives.

    Removing a part is a long move, along which a net's exact Hessian can promise an error below 0. So
    `hessian` is the Gauss-Newton one.
    """

    problem: ms.Problem
    share: float
    fit: ms.Fit
    gradient: Floats
    hessian: ms.Curvature

    def sections(self, by_blocks: bool) -> list[tuple[slice, Section]]:
        """All weights as one, or a section for each block that the Hessians have."""
        fit = self.fit
        hessians, curvatures, unpenalized = (
            each.blocks() if by_blocks else [(slice(None), each)]
            for each in (self.hessian, fit.gauss_newton, fit.training_hessian.gauss_newton)
        )
        receiver, is_bias = receivers(self.problem), self.problem.layout.is_bias
        return [
            (
                span,
                Section(
                    fit.weights[span],
                    fit.mask[span],
                    self.gradient[span],
                    hessian,
                    curvature,
                    training,
                    receiver[span],
                    is_bias[span],
                ),
            )
            for (span, hessian), (_, curvature), (_, training) in zip(
                hessians, curvatures, unpenalized, strict=True
            )
        ]


class Validated:
    """A model trained on each fold, and judged by its validation error."""

    def __init__(self, problem: ms.Problem, kappa: Floats, mask: Bools, start: Trained | None) -> None:
        self._problem, self.trained = problem, problem.evaluate(kappa, mask, start)
        self.error = self.score = self.trained.error

    def terms(self) -> Sequence[Term]:
        return [
            Term(self._problem, share, fit, fit.validation_gradient, fit.validation_hessian.gauss_newton)
            for share, fit in zip(self.trained.shares, self.trained.fits, strict=True)
        ]


class Akaike:
    """A model trained on all rows, and judged by its final prediction error."""

    def __init__(self, problem: ms.Problem, kappa: Floats, mask: Bools, start: Trained | None) -> None:
        self._problem, self.trained = problem, problem.fit(kappa, mask, start)
        self.error, free = self.trained.training_error, self.trained.effective_parameters
        count = problem.n_rows * problem.n_outputs
        if problem.loss.is_likelihood:
            self.score = self.error + free / problem.n_rows
        else:
            self.score = self.error * (count + free) / (count - free) if free < count - 1e-6 else math.inf

    def terms(self) -> Sequence[Term]:
        fit = self.trained
        return [Term(self._problem, 1.0, fit, fit.training_gradient, fit.training_hessian.gauss_newton)]
