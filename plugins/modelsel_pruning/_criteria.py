"""What a pruning path is ranked and scored by."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import modelsel as ms
from modelsel_pruning._saliency import Bools, Floats, Section

Trained = ms.Evaluation | ms.Fit


class Term(NamedTuple):
    """One fit's share of the error that ranks the parts, with that error's derivatives.

    Removing a part is a long move, along which a net's exact Hessian can promise an error below 0. So
    `hessian` is the Gauss-Newton one.
    """

    share: float
    fit: ms.Fit
    gradient: Floats
    hessian: ms.Curvature

    def sections(self, by_blocks: bool) -> list[tuple[slice, Section]]:
        """All weights as one, or a section for each block that the Hessians have."""
        fit = self.fit
        hessians, curvatures = (
            each.blocks() if by_blocks else [(slice(None), each)] for each in (self.hessian, fit.gauss_newton)
        )
        return [
            (span, Section(fit.weights[span], fit.mask[span], self.gradient[span], hessian, curvature))
            for (span, hessian), (_, curvature) in zip(hessians, curvatures, strict=True)
        ]


class Validated:
    """A model trained on each fold, and judged by its validation error."""

    def __init__(self, problem: ms.Problem, kappa: Floats, mask: Bools, start: Trained | None) -> None:
        self.trained = problem.evaluate(kappa, mask, start)
        self.error = self.score = self.trained.error

    def terms(self) -> Sequence[Term]:
        return [
            Term(share, fit, fit.validation_gradient, fit.validation_hessian.gauss_newton)
            for share, fit in zip(self.trained.shares, self.trained.fits, strict=True)
        ]


class Akaike:
    """A model trained on all rows, and judged by its final prediction error."""

    def __init__(self, problem: ms.Problem, kappa: Floats, mask: Bools, start: Trained | None) -> None:
        self.trained = problem.fit(kappa, mask, start)
        self.error, free = self.trained.training_error, self.trained.effective_parameters
        count = problem.n_rows * problem.n_outputs
        if problem.loss.is_likelihood:
            self.score = self.error + free / problem.n_rows
        else:
            self.score = self.error * (count + free) / (count - free) if free < count - 1e-6 else math.inf

    def terms(self) -> Sequence[Term]:
        fit = self.trained
        return [Term(1.0, fit, fit.training_gradient, fit.training_hessian.gauss_newton)]
