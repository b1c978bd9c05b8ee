"""The check of a part inside a whole problem: the gradient in the rows' weights uses all of its derivatives."""

from typing import Any

import numpy as np

from modelsel._interfaces.errors import InputError
from modelsel._problem.problem import Problem
from modelsel.testing._probe import Probe

_STEP, _TOLERANCE = 1e-3, 1e-3


def check_row_gradient(probe: Probe, X: Any, y: Any, **parts: Any) -> None:
    """Train on all but the last third of the rows, and move their weights."""
    rng, rows = np.random.default_rng(0), np.arange(len(y))
    fold = rows[: 2 * len(y) // 3], rows[2 * len(y) // 3 :]
    weights, direction = rng.uniform(1, 2, len(y)), rng.normal(size=len(y)) * np.isin(rows, fold[0])

    def problem(step: float) -> Problem:
        return Problem(X, y, sample_weight=weights + step * direction, validation=[fold], **parts)

    try:
        # The open parameters of a loss, and the points of a kernel, must not follow the weights.
        usual = problem(0)
        parts |= {"loss": usual.loss, "model": usual.model}
        here = problem(0).evaluate(usual.default_kappa)
        up, down = (
            problem(step).evaluate(here.kappa, start=here.fits[0].weights) for step in (_STEP, -_STEP)
        )
    except InputError:  # a part may refuse these rows
        return
    if not all(each.fits[0].converged for each in (here, up, down)):  # the gradient holds only at a minimum
        return
    claimed, sides = (
        here.sample_weight_gradient @ direction,
        np.diff([down.error, here.error, up.error]) / _STEP,
    )
    # Where a row crosses a kink of the Hessian on the way, the two sides differ.
    allowed = (
        _TOLERANCE * np.abs(here.sample_weight_gradient * direction).sum() + np.ptp(sides) + 1e-6 * here.error
    )
    if not abs(claimed - sides.mean()) <= allowed:
        probe.fail(
            "sample_weight_gradient",
            f"gives {claimed:.10g} in a problem with this part, against {sides.mean():.10g} from finite differences. "
            "One of its derivatives is wrong where training ends.",
        )
