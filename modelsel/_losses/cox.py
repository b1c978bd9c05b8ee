"""Cox's model of the time to an event."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats, as_floats
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import LinkName, Loss
from modelsel._interfaces.row_sum import RowSum

COLUMNS = ("time", "event", "start", "stratum")


@attrs.frozen
class Cox(Loss):
    """Half the deviance of Cox's partial likelihood. y has the columns time, event, and perhaps start and stratum.

    A row is at risk after its start, up to and including its time. With a start of 0, it is so at the time 0 too.
    """

    predictors: ClassVar[Mapping[str, LinkName]] = {"hazard": "log"}
    is_likelihood: ClassVar[bool] = True
    is_survival: ClassVar[bool] = True

    def targets(self, y: NDArray[Any]) -> Floats:
        if y.ndim != 2 or not 2 <= y.shape[1] <= len(COLUMNS):
            raise InputError(
                f"y needs the columns time and event for Cox's loss, but its shape is {y.shape}."
            )
        targets = np.pad(as_floats(y, "y"), ((0, 0), (0, len(COLUMNS) - y.shape[1])))
        check_follow_up(targets)
        return targets

    def over_rows(self, targets: Floats, weights: Floats) -> Callable[[Floats], RowSum]:
        from modelsel._losses.risk_sets import PartialLikelihood, RiskSets  # predicting does without SciPy

        return partial(PartialLikelihood, RiskSets(targets, weights))

    def value(self, outputs: Floats, targets: Floats) -> Floats:
        return self._evenly(outputs, targets).values

    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        return self._evenly(outputs, targets).gradient

    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        return self._evenly(outputs, targets).curvature

    def log_density(self, outputs: Floats, targets: Floats, weights: Floats, dispersion: float) -> Floats:
        from modelsel._losses.risk_sets import PartialLikelihood, RiskSets

        return PartialLikelihood(RiskSets(targets, weights), outputs).log_likelihoods()

    def named_intercepts(self, bias: float) -> Mapping[str, float]:
        """There is none: the baseline hazard takes its place."""
        return {}

    def _evenly(self, outputs: Floats, targets: Floats) -> RowSum:
        return self.over_rows(targets, np.ones(len(targets)))(outputs)


def check_follow_up(targets: Floats, rows: Any = None, names: tuple[str, ...] = COLUMNS) -> None:
    """Refuse times, events and starts that cannot be. `rows` and `names` are what a message calls them."""
    times, events, starts = targets.T[:3]

    def refuse(is_bad: NDArray[np.bool_], column: int, rule: str, advice: str = "") -> None:
        for at in np.flatnonzero(is_bad)[:1]:
            place = f"row {at if rows is None else rows[at]} of {names[column]!r}"
            raise InputError(f"{rule}, but {place} has {targets[at, column]:g}.{advice.format(times[at])}")

    refuse(times < 0, 0, "A time must be 0 or more")
    coded = " If 2 marks an event and 1 a censored row, subtract 1." * bool(np.isin(events, (1, 2)).all())
    refuse((events != 0) & (events != 1), 1, "An event must be 1 if it happened and 0 if it did not", coded)
    refuse(starts < 0, 2, "A start must be 0 or more")
    refuse((starts >= times) & (starts > 0), 2, "A row must start before it ends", " Its time is {:g}.")
    if not events.any():
        raise InputError(f"There are no events: {names[1]!r} is 0 in every row, so no hazard can be learnt.")
