"""A line search that stops on the Wolfe-Powell conditions, with cubic interpolation."""

import math

import attrs

from modelsel_tuning._objective import Trial
from modelsel_tuning._spaces import Floats
from modelsel_tuning._tuner import Descent

_ENOUGH_GAIN = 1e-4  # of the gain that the first slope promises
_FLAT_ENOUGH = 0.8  # of the first slope
_MOST_TRIALS = 12
_ROUNDING = 1e-14


@attrs.frozen
class Probe:
    """The objective at `length` times the direction. Where there is no such model, the value is infinite."""

    length: float
    value: float
    slope: float
    trial: Trial | None


def line_search(descent: Descent, direction: Floats, guess: float) -> tuple[Probe, Probe | None]:
    """The lowest probe, of length 0 if none was lower than the start, and the nearest one that overshot."""
    here, longest = descent.here, descent.max_step(direction)
    start = low = Probe(0.0, here.value, here.slope(direction), here)
    high: Probe | None = None
    length = min(guess, longest)
    for _ in range(_MOST_TRIALS):
        trial = descent.objective.at(here.position + length * direction, here)
        probe = Probe(
            length, *((trial.value, trial.slope(direction)) if trial else (math.inf, math.nan)), trial
        )
        slack = _ROUNDING if probe.slope < start.slope else 0.0  # on a plateau only the slope shows progress
        if probe.value >= min(low.value, start.value + _ENOUGH_GAIN * length * start.slope) + slack:
            high = probe
        else:
            previous, low = low, probe
            if abs(probe.slope) <= -_FLAT_ENOUGH * start.slope:
                break
            if probe.slope * (probe.length - previous.length) > 0:
                high = previous
            elif high is None:
                if length >= longest:
                    break
                ahead = _cubic_minimum(previous, probe)
                length = min(max(ahead, 1.5 * length) if ahead > length else math.inf, 6 * length, longest)
                continue
        width = high.length - low.length
        if abs(low.slope * width) < descent.negligible:
            break
        share = (_cubic_minimum(low, high) - low.length) / width
        length = low.length + width * (0.5 if math.isnan(share) else min(max(share, 0.1), 0.9))
    return low, high


def _cubic_minimum(a: Probe, b: Probe) -> float:
    """Where the cubic through two values and slopes has its minimum; NaN if it has none."""
    width = b.length - a.length
    first, last = a.slope * width, b.slope * width
    theta = first + last - 3 * (b.value - a.value)
    radicand = theta * theta - first * last
    if not 0 <= radicand < math.inf:
        return math.nan
    root = math.sqrt(radicand)
    denominator = last - first + 2 * root
    return b.length - width * (last + root - theta) / denominator if denominator else math.nan
