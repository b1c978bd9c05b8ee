"""What a search leaves behind."""

import enum

import attrs

from modelsel._interfaces.arrays import Bools, Floats


class Status(enum.Enum):
    """Why a search ended. Each has a usable result."""

    CONVERGED = "converged"
    """The strategy's own stopping rule was met."""
    BUDGET = "budget"
    """A limit on steps, evaluations or time was reached, or the callback ended the search."""
    STALLED = "stalled"
    """The strategy found no way on, though it had not converged."""


@attrs.frozen(eq=False, kw_only=True)
class Step:
    """One recorded candidate.

    Attributes:
        strategy: The name of the strategy that recorded it.
        kappa: The regularization parameters.
        mask: True for each weight that is kept.
        score: What the strategy minimizes. Scores of different strategies cannot be compared.
        validation_error: None where the candidate was a fit on all rows.
        seconds: The time since `select` began.
        evaluations: The evaluations and fits made by then.
    """

    strategy: str
    kappa: Floats
    mask: Bools
    score: float
    validation_error: float | None
    seconds: float
    evaluations: int
