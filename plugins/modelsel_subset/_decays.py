"""From a lasso's solution to the problem's own weight decays."""

from typing import NamedTuple

import numpy as np

import modelsel as ms
from modelsel_subset._inputs import Bools, Floats, Inputs

_FAINT = 1e-8  # of the least curvature or the default kappa, for inputs that the lasso leaves unpenalized


class Decays(NamedTuple):
    """A kappa and mask for the problem's decays. `is_exact` says that its solution there is the lasso's."""

    kappa: Floats
    mask: Bools
    is_exact: bool


def matching_decays(problem: ms.Problem, lasso: ms.Problem, inputs: Inputs, fit: ms.Fit) -> Decays:
    """Find the decays that pull the weights toward 0 as hard as the lasso does. One for each input is exact."""
    regularizer, layout, weights, usual = (
        problem.regularizer,
        problem.layout,
        fit.weights,
        problem.default_kappa,
    )
    pull = lasso.regularizer.gradient(weights, fit.kappa, layout)
    wanted, per_kappa = (
        regularizer.mixed_product(weights, usual, layout, each) for each in (pull / 2, weights)
    )
    faint = _FAINT * np.minimum(usual, inputs.curvatures.min(initial=np.inf, where=inputs.curvatures > 0))
    kappa = np.maximum(np.divide(wanted, per_kappa, out=usual.copy(), where=per_kappa > 0), faint)
    gap = np.abs(regularizer.gradient(weights, kappa, layout) - pull).max()
    mask = fit.mask & inputs.mask(inputs.norms(weights) > 0)
    return Decays(kappa, mask, bool(gap <= 1e-6 * np.abs(pull).max()))
