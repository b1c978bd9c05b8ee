"""Correcting named predictors by the rows left out. A flexible model's own residuals make its scale too small."""

import attrs
import numpy as np
from scipy.optimize import minimize

from modelsel._inference.intervals.calibration import OutOfFold, Validated
from modelsel._interfaces import predictors
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.loss import Loss
from modelsel._learners.learnt import Learnt
from modelsel._learners.rows import TrainingRows, with_offset
from modelsel._learners.stacking import SPREAD_OF_CONFIDENCE, row_counts

_SPREAD_OF_A_SHIFT = 1.0  # before the rows are seen


def correction(
    rows: TrainingRows, loss: Loss, at: Ints, outputs: Floats, stretches: bool
) -> tuple[Floats, Floats]:
    """Give the most probable factor and shift for each output, which have no offset. The first keeps its mean."""
    targets, counts, size = rows.targets[at], row_counts(rows.weights[at]), outputs.shape[1]
    values, derivatives = (
        each(loss, targets, counts) for each in (predictors.row_values, predictors.row_derivatives)
    )
    centre = np.average(outputs, axis=0, weights=counts)
    base, distances = with_offset(rows, np.tile(centre, (len(at), 1)), at), outputs - centre
    spreads = np.array(
        [[SPREAD_OF_CONFIDENCE * stretches] * size, [0, *_SPREAD_OF_A_SHIFT / predictors.units(loss)[1:]]]
    )

    def cost(point: Floats) -> tuple[float, Floats]:
        logs, shifts = spreads * point.reshape(2, -1)
        moved = base + shifts + (stretched := np.exp(logs) * distances)
        gradients = derivatives(moved)[0]
        slopes = spreads * [counts @ (gradients * stretched), counts @ gradients]
        return float(counts @ values(moved) + point @ point / 2), slopes.ravel() + point

    found = minimize(
        cost, np.zeros(2 * size), jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * 2 * size, tol=1e-11
    ).x
    logs, shifts = spreads * found.reshape(2, -1)
    return np.exp(logs), shifts - np.expm1(logs) * centre


def recalibrated(rows: TrainingRows, learnt: Learnt) -> tuple[Learnt, tuple[float, ...]]:
    """Also give the shift to add. Coefficients must describe their model's predictions, so theirs stay."""
    loss = learnt.loss or learnt.results[0].loss
    if (
        not loss.predictors
        or predictors.is_coupled(loss)
        or learnt.has_coefficients
        or learnt.validated is None
    ):
        return learnt, ()
    at, outputs = learnt.validated.left_out
    factors, shifts = correction(
        rows, loss, at, outputs := with_offset(rows, outputs, at, -1), stretches=True
    )
    members = [attrs.evolve(each, units=tuple(factors.tolist())) for each in learnt.members]
    validated = Validated(OutOfFold(at, with_offset(rows, factors * outputs + shifts, at)))
    return attrs.evolve(learnt, members=members, validated=validated), tuple(shifts.tolist())
