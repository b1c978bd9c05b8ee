"""Harrell's concordance, in a time that grows as the rows times their logarithm."""

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints


def concordance(targets: Floats, risks: Floats, weights: Floats) -> float:
    """Give the share of pairs in which the row with an event has a higher risk than one that outlives it.

    The two must be of one stratum, and at risk together. Equal risks count half.
    """
    times, events, starts, strata = targets.T
    at, ranks = np.flatnonzero(events), np.unique(risks, return_inverse=True)[1]
    moments = np.unique(np.append(times, starts), return_inverse=True)[1]
    span = 2 * (moments.max() + 1)
    firsts = span * np.unique(strata, return_inverse=True)[1]
    # A row that is censored at an event's time outlives it. One that starts then, or later, is not yet at risk.
    ends, entries = firsts + 2 * moments[: len(times)] + (events == 0), firsts + 2 * moments[len(times) :] + 1
    late = np.flatnonzero(starts)
    keys = np.append(ends, entries[late])
    order = np.argsort(keys, kind="stable")
    others, masses = np.append(ranks, ranks[late])[order], np.append(weights, -weights[late])[order]
    low, high = (keys[order].searchsorted(each) for each in (ends[at] + 1, firsts[at] + span))
    lower = _masses_below(
        others, masses, np.tile(low, 2), np.tile(high, 2), np.append(ranks[at], ranks[at] + 1)
    )
    totals = np.append(0, np.cumsum(masses))
    pairs = float(weights[at] @ (totals[high] - totals[low]))
    return float(np.tile(weights[at], 2) @ lower / 2 / pairs) if pairs > 1e-9 * weights.max() ** 2 else np.nan


def _masses_below(ranks: Ints, masses: Floats, low: Ints, high: Ints, bounds: Ints) -> Floats:
    """Sum the masses from each `low` up to its `high` whose rank is below its bound, one binary digit at a time."""
    found = np.zeros(len(bounds))
    for digit in reversed(range(int(ranks.max() + 1).bit_length())):
        is_zero, has_one = (ranks >> digit) & 1 == 0, (bounds >> digit) & 1 == 1
        zeros, sums = np.append(0, np.cumsum(is_zero)), np.append(0, np.cumsum(masses * is_zero))
        found += has_one * (sums[high] - sums[low])
        low, high = (np.where(has_one, zeros[-1] + end - zeros[end], zeros[end]) for end in (low, high))
        order = np.argsort(~is_zero, kind="stable")
        ranks, masses = ranks[order], masses[order]
    return found
