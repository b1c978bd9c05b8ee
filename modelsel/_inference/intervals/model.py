"""What a fitted regressor keeps for its intervals, and the ends that follow from it."""

import math

import attrs
import numpy as np
from scipy.special import ndtr

from modelsel._inference.intervals.laws import Law, as_score
from modelsel._inference.intervals.quantiles import Quantiles
from modelsel._inference.intervals.scales import Scale
from modelsel._inference.intervals.spread import Spread
from modelsel._inference.intervals.unknowns import Unknowns
from modelsel._interfaces.arrays import Floats, Matrix

_OUTWARD = np.array([-1.0, 1.0])
_ROUNDING = 1e-14  # an end that lies on a count must not miss it by the last digit


@attrs.frozen(eq=False)
class Noise:
    """On its scale, one output's target is the prediction plus the spread times a draw from `quantiles`.

    Where the loss has a `law`, that product is the target's normal score under it instead.
    """

    scale: Scale
    spread: Spread
    quantiles: Quantiles
    law: Law | None = None

    def ends(self, X: Matrix, means: Floats, level: float, doubts: Floats | None) -> Floats:
        """`doubts` are the ends of an interval for what the residuals do not show of each mean's error."""
        centres = self.scale.forward(means)
        spreads = self.spread(X, centres)
        lower, upper = np.full((2, len(means)), np.clip([[1 - level], [1 + level]], 0, 2 - 1e-15) / 2)
        if self.law:
            return self._under(self.law, means, spreads, level, doubts)
        if self.scale.kind == "root":
            # An interval that starts at 0 misses nothing below, so it may miss more above.
            zeros = self.quantiles.below((math.sqrt(self.scale.least) - centres) / spreads)
            has_zero = zeros >= lower
            upper = np.clip(1 - zeros, level, upper)
        reaches = spreads[:, None] * np.column_stack([self.quantiles.at(lower), self.quantiles.at(upper)])
        if doubts is not None:  # independent errors add in squares
            halves = np.abs(reaches - spreads[:, None] * self.quantiles.at(np.array([0.5])))
            reaches += _OUTWARD * (np.hypot(halves, self.scale.forward(doubts) - centres[:, None]) - halves)
        rounding = _ROUNDING * (np.abs(centres[:, None]) + np.abs(reaches))
        ends = self.scale.back(centres[:, None] + reaches + _OUTWARD * rounding)
        if self.scale.kind == "root":
            ends[has_zero, 0] = 0.0
            ends[:, 1] = np.where(ends[:, 0] == 0, np.maximum(ends[:, 1], means), ends[:, 1])
        return ends

    def _under(self, law: Law, means: Floats, spreads: Floats, level: float, doubts: Floats | None) -> Floats:
        def end(probabilities: Floats) -> Floats:
            return law.quantile(ndtr(spreads * self.quantiles.at(probabilities)), means)

        lower = end(np.full(len(means), (1 - level) / 2))
        # An interval that starts at 0 misses nothing below, so it may miss more above.
        zeros = self.quantiles.below(as_score(law.up_to(0 * means, means)) / spreads) * (lower == 0)
        ends = np.column_stack([lower, end(np.clip(1 - zeros, level, min((1 + level) / 2, 1 - 1e-15)))])
        if doubts is not None:
            roots, centres = np.sqrt(ends), np.sqrt(means)[:, None]
            halves = np.abs(roots - centres)
            roots += _OUTWARD * (np.hypot(halves, np.sqrt(doubts) - centres) - halves)
            ends = np.square(np.maximum(roots, 0))
        return (
            np.round(ends) if law.is_whole else np.maximum(ends, np.outer(means, [0, 1]) * (ends[:, :1] == 0))
        )


@attrs.frozen(eq=False)
class Intervals:
    """The noise of each output.

    Attributes:
        usual_variance: The largest variance of a training row's output. The residuals include as much.
        groupings: The random effects' columns whose levels were all new to the folds, as those of groups are.
        within_groups: The noise of rows whose levels of those columns are known.
        forecasts: Each output's noise at the next date after the training rows.
        dispersions: What the loss of each output must be divided by to be a log likelihood, on the rows left out.
        scores: Their normal scores, under a loss with named predictors. Its own quantiles then replace the noise.
    """

    noises: tuple[Noise, ...]
    usual_variance: float = 0.0
    groupings: tuple[str, ...] = ()
    within_groups: Noise | None = None
    forecasts: tuple[Noise, ...] = ()
    unknowns: Unknowns | None = None
    dispersions: tuple[float, ...] = ()
    scores: Quantiles | None = None
