"""What a way of fitting hands back to the estimator."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs

from modelsel._estimators.predictor import Extrapolation, Member
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.loss import Loss
from modelsel._search.result import Result
from modelsel._search.step import Status, Step


class OutOfFold(NamedTuple):
    """Some training rows, and the means that were predicted for them by fits that had not seen them."""

    rows: Ints
    means: Floats


@attrs.frozen(eq=False)
class Outcome:
    """The models that an estimator predicts with, the searches that found them, and what to say of it.

    Attributes:
        shares: Of a blend, by the name of each candidate that was asked for.
        loss: That of a blend, which may have no results to tell it.
    """

    members: Sequence[Member]
    results: Sequence[Result]
    notes: Sequence[str] = ()
    status: Status = Status.CONVERGED  # apart from the results' own
    extrapolation: Extrapolation | None = None
    uncertainty: Uncertainty | None = None
    out_of_fold: OutOfFold | None = None
    shares: Mapping[str, float] | None = None
    loss: Loss | None = None


def step_in_units(step: Step, scale: float) -> Step:
    """`step` with its squared error in the units that y had before it was divided by `scale`."""
    if step.validation_error is None:
        return step
    error = step.validation_error * scale**2
    score = error if step.score == step.validation_error else step.score
    return attrs.evolve(step, validation_error=error, score=score)


def in_units(result: Result, scale: float) -> Result:
    history = tuple(step_in_units(step, scale) for step in result.history)
    return attrs.evolve(result, validation_error=result.validation_error * scale**2, history=history)
