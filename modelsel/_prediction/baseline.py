"""The baseline hazard of Cox's model, which turns a relative hazard into a survival curve."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints

_MOST_STEPS = 4096  # in a stratum: with fewer than its events, a curve lags by one part in so many


@attrs.frozen(eq=False)
class Baseline:
    """Each stratum's cumulative hazard for an output of 0, as a step function of time.

    Attributes:
        starts: Where each stratum's steps begin among the `times` and `hazards`, and where the last one's end.
        ends: Each stratum's longest follow-up.
    """

    starts: Ints
    times: Floats
    hazards: Floats
    ends: Floats

    @classmethod
    def of(cls, targets: Floats, weights: Floats, outputs: Floats) -> "Baseline":
        """Breslow's estimate, with Efron's rule for ties."""
        from modelsel._losses.risk_sets import PartialLikelihood, RiskSets  # predicting does without SciPy

        sets, strata = RiskSets(targets, weights), targets[:, 3].astype(np.intp)
        steps, slots = np.exp(PartialLikelihood(sets, outputs).log_baseline()), np.flatnonzero(sets.masses)
        slots, ends = slots[np.argsort(sets.strata[slots], kind="stable")], np.zeros(strata.max() + 1)
        np.maximum.at(ends, strata, targets[:, 0])
        times, hazards = [], []
        for own in np.split(slots, sets.strata[slots].searchsorted(np.arange(1, len(ends)))):
            kept = np.linspace(0, len(own) - 1, min(len(own), _MOST_STEPS)).round().astype(np.intp)
            times.append(sets.times[own[kept]])
            hazards.append(np.cumsum(steps[own])[kept])
        return cls(np.cumsum([0, *map(len, times)]), np.concatenate(times), np.concatenate(hazards), ends)

    def survival(self, outputs: Floats, strata: Ints, times: Floats) -> Floats:
        """`times` has a row for each row of `outputs`, or one for all."""
        hazards = np.empty((len(outputs), times.shape[1]))
        for stratum in np.unique(strata):
            own, rows = slice(*self.starts[stratum : stratum + 2]), strata == stratum
            passed = self.times[own].searchsorted(times[rows] if len(times) > 1 else times, "right")
            hazards[rows] = np.append(0.0, self.hazards[own])[passed]
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(-hazards * np.exp(outputs.clip(max=700))))
