"""The piece of the cost that one step works on: it is smooth until some weight reaches 0."""

import itertools

import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._objective.active_hessian import ActiveHessian
from modelsel._objective.cost import Cost
from modelsel._objective.kinks import Kinks
from modelsel._objective.penalty import Penalty
from modelsel._runtime.deadline import check_time
from modelsel._solvers.proximal.systems import System

_LEAST_GAIN_TO_ENTER = 1e-18  # of the cost: at the zeroing kappa, rounding must let no weight in
_FEWEST_TO_ENTER = 20
_NUDGE = 1e-3  # of a weight's own Newton step


class Face:
    """The weights that are active, and the most promising of those that would leave 0.

    Attributes:
        gradient: The cost's, over these weights.
        steepness: Twice what they would gain if the Hessian were the diagonal `scales`.
    """

    def __init__(self, here: Cost, kinks: Kinks, kinked: Bools, scales: Floats) -> None:
        point, self._kinks = here.point, kinks
        escapes = kinks.escapes(point.weights, here.kappa, point.gradient * here.free) * (kinked & here.free)
        is_active = here.free & ((point.weights != 0) | ~kinked)
        entering = _most_promising(escapes, scales, kinks, here.value, int(np.count_nonzero(is_active)))
        is_active[entering] = True
        # The penalty has derivatives only beside its kinks, on the side where the weights will go.
        beside = point.weights.copy()
        if entering.size:
            # One scale for a whole block keeps its direction.
            own = scales[entering]
            shared = own.max() if kinks.blocks is None else kinks.means(own, entering)
            beside[entering] = _NUDGE * escapes[entering] / shared
        penalty = Penalty(here.task, beside, here.kappa)
        self._positions = positions = is_active.nonzero()[0]
        self._weights, self._sides = point.weights[positions], beside[positions] * kinked[positions]
        self.hessian, self.scales = ActiveHessian(point, penalty, kinks, positions), scales[positions]
        self.gradient = (point.gradient + penalty.gradient())[positions]
        if entering.size:
            self.gradient -= self.hessian.penalty_product(beside[positions] - self._weights)
        self.steepness = float(self.gradient @ (self.gradient / self.scales))

    def step(self, system: System) -> tuple[Floats, float]:
        """Newton's step over all weights, and the gain that it promises. Weights that reach 0 stay there.

        This is a projected search (Moré and Toraldo, 1991) on the quadratic expansion of the cost.
        """
        step, slope, gain = np.zeros(len(self.gradient)), self.gradient, 0.0
        free = np.ones(len(step), dtype=bool)
        for solves in itertools.count(1):
            direction = -system.solve(slope, free)
            times = self._times_to_zero(step, direction)
            crossings = np.sort(times[times <= 1])
            if not crossings.size:
                step, gain = step + direction, gain - float(slope @ direction) / 2
                break
            # Stop at the first zero, the second, the fourth and so on, or go all the way.
            lengths = np.append(crossings[2 ** np.arange(len(crossings).bit_length()) - 1], 1.0)[:, None]
            steps = np.where(times <= lengths, -self._weights, step + lengths * direction)
            slopes = self.gradient + system.times(steps)
            gains = -np.einsum("ij,ij->i", steps, self.gradient + slopes) / 2
            best = gains.argmax()
            step, slope, gain = steps[best], slopes[best], float(gains[best])
            free &= times > lengths[best]
            if solves >= system.most_solves and gain > 0:
                break
            check_time()
        return self.hessian.padded(step), gain

    def _times_to_zero(self, step: Floats, direction: Floats) -> Floats:
        """The multiple of `direction` at which each block passes 0, seen from the side that it is on."""
        sizes = self._kinks.totals(self._sides * (self._weights + step), self._positions)
        rates = -self._kinks.totals(self._sides * direction, self._positions)
        times = np.full(len(step), np.inf)
        np.divide(np.maximum(sizes, 0), rates, out=times, where=rates > 0)
        return times


def _most_promising(escapes: Floats, scales: Floats, kinks: Kinks, cost: float, n_active: int) -> Ints:
    """The weights to let in. Were there far more than stay, most of the work would be to drop them again."""
    positions: Ints = (escapes != 0).nonzero()[0]
    if not positions.size:
        return positions
    gains = kinks.means(escapes[positions] ** 2 / scales[positions], positions)
    least, most = _LEAST_GAIN_TO_ENTER * cost, max(_FEWEST_TO_ENTER, n_active // 2)
    if kinks.blocks is None:  # part of a block may have no way down
        return positions if gains.max() > least else positions[:0]
    if len(gains) > most:
        least = max(least, np.partition(gains, -most)[-most])
    return positions[gains >= least]
