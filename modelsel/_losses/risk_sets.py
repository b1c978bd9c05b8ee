"""Who is at risk at each event, and the partial likelihood that follows, with Efron's rule for ties.

Each time at which a stratum has events is a *slot*. A row is at risk in a run of slots, so all sums over the risk sets
together are one cumulative sum, and the time is linear in the rows.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.row_sum import RowSum


class RiskSets:
    """The slots of some rows. Those without events are each stratum's first, and padding.

    Attributes:
        slots, times, strata: For each row, the last slot that it is at risk in. For each slot, its time and stratum.
        masses: The weight of each slot's events.
        ties: For each event, the share of those at the same time that are taken to have come before it.
    """

    def __init__(self, targets: Floats, weights: Floats) -> None:
        times, events, starts, strata = targets.T
        self.weights, self.events, late = weights, np.flatnonzero(events), np.flatnonzero(starts)
        codes = np.unique(strata, return_inverse=True)[1] if strata.any() else np.zeros(len(times), np.intp)
        counts = _events_so_far(np.append(times, starts[late]), np.append(codes, codes[late]), self.events)
        sizes = np.ones(codes.max() + 1, dtype=np.intp)
        np.maximum.at(sizes, codes, 1 + counts[: len(times)])
        firsts, self._runs = _layout(sizes)
        self.size = self._runs[-1][0].stop
        self.slots, entries = firsts[codes] + counts[: len(times)], firsts[codes[late]] + counts[len(times) :]
        self.event_slots, self._has_late_entry = self.slots[self.events], bool(late.size)
        self.times, self.strata = np.zeros((2, self.size))
        self.times[self.event_slots], self.strata[self.event_slots] = times[self.events], strata[self.events]
        self.masses = self.by_slot(weights[self.events])
        self.counts = np.bincount(self.event_slots, minlength=self.size)
        self.ties = _ranks_within(self.event_slots, self.counts) / self.counts[self.event_slots]
        self._ends = self._marks(np.arange(len(times)), self.slots)
        self._ends = self._ends - self._marks(late, entries) if late.size else self._ends
        self._tied = self._marks(self.events, self.event_slots) if self.ties.any() else None

    def by_slot(self, by_event: Floats) -> Floats:
        return np.asarray(np.bincount(self.event_slots, by_event, self.size), dtype=np.float64)

    def at_risk(self, columns: Floats) -> Floats:
        """Sum the rows at risk in each slot."""
        return self._cumulative(self._summing[0] @ columns, -1)

    def among_ties(self, columns: Floats) -> Floats | None:
        """Sum the rows that have their event in each slot, unless no two share one."""
        return None if self._tied is None else np.asarray(self._summing[1] @ columns)

    def exposure(self, by_slot: Floats, at_own_event: Floats | None) -> Floats:
        """Sum the slots that each row is at risk in. This is the transpose of the two methods above."""
        sums = self._ends @ self._cumulative(by_slot, 1)
        return np.asarray(sums if self._tied is None else sums + self._tied @ at_own_event)

    def denominators(self, risks: Floats) -> Floats:
        """Give the risk that each event competes with."""
        sums = self.at_risk(risks[:, None])[self.event_slots, 0]
        if self._tied is None and not self._has_late_entry:
            return np.asarray(sums)
        own = self.by_slot(risks[self.events])[self.event_slots]
        return np.asarray(
            np.maximum(sums, own) - self.ties * own
        )  # taking off those yet to enter may leave too little

    @cached_property
    def event_masses(self) -> Floats:
        """Tied events count with their mean weight."""
        return np.asarray(self.masses[self.event_slots] / self.counts[self.event_slots])

    @cached_property
    def least_denominators(self) -> Floats:
        return np.asarray(self.masses[self.event_slots] * (1 - self.ties))

    @cached_property
    def _summing(self) -> list[csr_array]:
        return [each.T for each in (self._ends, self._tied) if each is not None]

    def _marks(self, rows: Ints, slots: Ints) -> csr_array:
        starts = np.append(0, np.cumsum(np.bincount(rows, minlength=len(self.weights))))
        return csr_array((np.ones(len(rows)), slots, starts), (len(self.weights), self.size))

    def _cumulative(self, by_slot: Floats, way: int) -> Floats:
        """Sum within each stratum, in place. One over all, less earlier strata, would lose a small one's digits."""
        by_slot = np.ascontiguousarray(by_slot)
        for run, width in self._runs:
            block = by_slot[run].reshape(-1, width, by_slot.shape[1])[:, ::way]
            np.cumsum(block, axis=1, out=block)
        return by_slot


class PartialLikelihood(RowSum):
    """Minus the log partial likelihood, less the least that it can be.

    With `emphasis`, the derivatives are those of a sum in which each slot's events count so many times.
    """

    @np.errstate(all="ignore")  # a wild trial step has no finite value, and is rejected for that
    def __init__(self, sets: RiskSets, outputs: Floats, emphasis: Floats | None = None) -> None:
        self._sets, self._top = sets, outputs.max()
        self._logs = outputs[:, 0] - self._top
        self._hazards = np.exp(self._logs)
        self._risks = sets.weights * self._hazards
        self._denominators = sets.denominators(self._risks)
        self._emphasis = 1.0 if emphasis is None else emphasis[sets.event_slots]
        self._steps = self._emphasis * sets.event_masses / self._denominators
        by_slot = sets.by_slot(self._steps), -sets.by_slot(sets.ties * self._steps)
        self._exposures = sets.exposure(*(each[:, None] for each in by_slot))[:, 0]

    @cached_property
    @np.errstate(all="ignore")
    def values(self) -> Floats:
        sets, values = self._sets, self._hazards * self._exposures
        values[sets.events] += self._mean_of_ties(self._denominators / sets.least_denominators) - 1
        values[sets.events] -= self._logs[sets.events]
        return np.asarray(np.maximum(values, 0))

    @cached_property
    def gradient(self) -> Floats:
        gradient, events = self.curvature.copy(), self._sets.events
        gradient[events, 0] -= self._emphasis * self._sets.weights[events]
        return gradient

    @cached_property
    def curvature(self) -> Floats:
        return np.asarray((self._risks * self._exposures)[:, None])

    def hessian_product(self, tangents: Floats) -> Floats:
        sets, moved = self._sets, self._risks[:, None] * tangents
        at_risk, tied, (plain, across, among) = sets.at_risk(moved), sets.among_ties(moved), self._squares
        if tied is None:
            product = sets.exposure(plain * at_risk, None)
        else:
            product = sets.exposure(plain * at_risk - across * tied, among * tied - across * at_risk)
        product *= -self._risks[:, None]
        product += self.curvature * tangents
        return product

    def log_likelihoods(self) -> Floats:
        """Give each row's weighted part of the log partial likelihood itself, which only events have."""
        sets, logs = self._sets, np.zeros(len(self._logs))
        logs[sets.events] = self._logs[sets.events] - self._mean_of_ties(self._denominators)
        return sets.weights * logs

    def log_baseline(self) -> Floats:
        """Give the log of each slot's hazard for an output of 0."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self._sets.by_slot(self._steps)) - self._top)

    def _mean_of_ties(self, by_event: Floats) -> Floats:
        """Give each event the mean logarithm over those at the same time."""
        sets = self._sets
        return np.asarray(sets.by_slot(np.log(by_event))[sets.event_slots] / sets.counts[sets.event_slots])

    @cached_property
    def _squares(self) -> list[Floats]:
        squares, sets = self._steps / self._denominators, self._sets
        return [sets.by_slot(squares * sets.ties**power)[:, None] for power in range(3)]


def _events_so_far(times: Floats, strata: Ints, events: Ints) -> Ints:
    """For each time, count the distinct ones among `times[events]` in its stratum that are no later."""
    order = np.lexsort((times, strata)) if strata.any() else np.argsort(times)
    in_order, is_first = strata[order], np.ones(len(order), dtype=bool)
    is_first[1:] = (np.diff(times[order]) > 0) | (np.diff(in_order) > 0)
    moments = np.empty_like(order)
    moments[order] = np.cumsum(is_first) - 1
    has_event = np.bincount(moments[events], minlength=np.count_nonzero(is_first)) > 0
    totals = np.bincount(owners := in_order[is_first], has_event).astype(np.intp)
    return np.asarray((np.cumsum(has_event) - (np.cumsum(totals) - totals)[owners])[moments])


def _layout(sizes: Ints) -> tuple[Ints, list[tuple[slice, int]]]:
    """Give each stratum's first slot. Those of like size are padded to one width, and summed as a matrix."""
    classes, firsts, runs, end = np.ceil(np.log2(sizes)), np.empty_like(sizes), [], 0
    for members in (np.flatnonzero(classes == each) for each in np.unique(classes)):
        width = int(sizes[members].max())
        firsts[members] = end + width * np.arange(len(members))
        runs.append((slice(end, end := end + width * len(members)), width))
    return firsts, runs


def _ranks_within(slots: Ints, counts: Ints) -> Ints:
    ranks = np.zeros_like(slots)
    if counts.max() > 1:
        ranks[np.argsort(slots)] = np.arange(len(slots)) - (np.cumsum(counts) - counts).repeat(counts)
    return ranks
