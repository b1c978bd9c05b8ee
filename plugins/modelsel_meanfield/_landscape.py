"""Annealing, flips and swaps on a surrogate. Nothing here trains."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from modelsel_meanfield._gates import Bools, Floats, Ints
from modelsel_meanfield._surrogates import Surrogate

_COOLING = 0.75  # per sweep
_DAMPING = 0.5  # all gates move at once, and twins would otherwise open and shut in step
_EDGE = 1e-5  # how near a mean gets to 0 or 1
_DECIDED = 0.02
_PRICE = 1e-8  # of an open gate, as a share of the error, so that ties go to the smaller subset
_ROUNDING = 1e-13  # the same, as a share of the error with every gate shut: the lowest error may be 0


class Landscape:
    """A surrogate's error plus a tiny price for each open gate. `error` gives the scale of that price."""

    def __init__(self, surrogate: Surrogate, n_gates: int, error: float) -> None:
        self._surrogate, self._flips = surrogate, np.arange(n_gates)[:, None]
        empty = self.error(np.zeros(n_gates, dtype=bool))
        self._price = max(_PRICE * abs(error), _ROUNDING * abs(empty), 1e-200)

    def error(self, subset: Bools) -> float:
        return self._surrogate.around(subset)[0]

    def anneal(self, means: Floats, heat: float) -> Iterator[Bools]:
        """The likeliest subset after each sweep, cooling from the quantile `heat` of the gaps' sizes."""
        means = means.clip(_EDGE, 1 - _EDGE)
        gaps = self._surrogate.gaps(means) + self._price
        temperature = max(float(np.quantile(np.abs(gaps), heat)), self._price)
        while True:
            means = (_DAMPING * means + (1 - _DAMPING) * expit(-gaps / temperature)).clip(_EDGE, 1 - _EDGE)
            yield means > 0.5
            temperature *= _COOLING
            if not temperature > self._price or np.minimum(means, 1 - means).max() < _DECIDED:
                return
            gaps = self._surrogate.gaps(means) + self._price

    def descend(self, subset: Bools) -> Iterator[Bools]:
        """`subset`, and then each step down: the best flip or, if none helps, the best pair of flips."""
        lowest = np.inf
        while True:
            error, changes = self._surrogate.around(subset)
            height = error + self._price * subset.sum()
            if not height < lowest:  # rounding promised a gain
                return
            lowest = height
            yield subset
            for moves in (self._flips, self._surrogate.pairs):
                rises = changes(moves) + self._prices(subset, moves)
                if rises.min(initial=0) < -self._price / 2:
                    subset = _flipped(subset, moves[rises.argmin()])
                    break
            else:
                return

    def neighbours(self, subset: Bools) -> Iterator[Bools]:
        """The subsets one flip away, lowest first."""
        _, changes = self._surrogate.around(subset)
        rises = changes(self._flips) + self._prices(subset, self._flips)
        return (_flipped(subset, move) for move in self._flips[np.argsort(rises, kind="stable")])

    def _prices(self, subset: Bools, moves: Ints) -> Floats:
        return np.asarray(np.where(subset, -self._price, self._price)[moves].sum(axis=1))


def _flipped(subset: Bools, gates: Ints) -> Bools:
    flipped = subset.copy()
    flipped[gates] ^= True
    return flipped
