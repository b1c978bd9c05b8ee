"""What a search leaves behind."""

from __future__ import annotations

import enum

import attrs

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.errors import counted


class Status(enum.Enum):
    """Why a search ended. There is a result in each case."""

    CONVERGED = "converged"
    """The strategy's own stopping rule was met, and the final training ended in a minimum."""
    BUDGET = "budget"
    """A limit on steps, evaluations or time was reached, or the callback ended the search."""
    STALLED = "stalled"
    """The strategy found no way on, or the final training did not end in a minimum."""


@attrs.frozen(eq=False, kw_only=True)
class Step:
    """One recorded candidate of a search.

    Attributes
    ----------
    strategy : str
        The name of the strategy that recorded it.
    kappa : ndarray of shape (kappa,)
        The regularization parameters.
    mask : ndarray of bool, of shape (weights,)
        True for each weight that is kept.
    score : float
        What the strategy minimizes. The scores of different strategies cannot be compared.
    validation_error : float or None
        None if the candidate was a fit on all rows.
    seconds : float
        The time since `select` began.
    evaluations : int
        The evaluations and fits made by then.
    standard_error : float or None
        That of the validation error, for a step of a nested search.
    """

    strategy: str
    kappa: Floats
    mask: Bools
    score: float
    validation_error: float | None
    seconds: float
    evaluations: int
    standard_error: float | None = None


def describe_step(step: Step) -> str:
    error = step.validation_error
    figure = f"score {step.score:.5g}" if error is None else f"validation error {error:.5g}"
    size = counted(step.mask.sum(), "weight")
    return f"{step.strategy}: {figure} with {size} after {counted(step.evaluations, 'evaluation')}"
