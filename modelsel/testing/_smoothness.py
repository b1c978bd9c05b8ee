"""Looking for a kink in a model."""

import numpy as np

from modelsel._interfaces.arrays import Floats
from modelsel.testing._probe import Probe

_LINES = 4
_PIECES = 16
_HALVINGS = 30
_LEAST_JUMP = 1e-6  # of the gradient's size


def find_kink(probe: Probe) -> Floats | None:
    """Weights at which `vjp` jumps, on a few lines through the example's."""
    weights, rng = probe.example["weights"], np.random.default_rng(0)
    for _ in range(_LINES):
        reach = rng.normal(size=len(weights)) * (1 + np.abs(weights))
        with np.errstate(all="ignore"):
            try:
                kink = _kink_between(probe, weights - reach, weights + reach)
            except AssertionError:  # the line leaves the weights that the model can take
                continue
        if kink is not None:
            return kink
    return None


def _kink_between(probe: Probe, start: Floats, end: Floats) -> Floats | None:
    """Halve the piece where `second_order` explains the least of the change in `vjp`.

    What is left unexplained shrinks to nothing where the model is smooth, and grows at a pole. At a kink
    it settles at the size of the jump.
    """

    def unexplained(piece: Floats) -> float:
        low, high = (probe.call("vjp", weights=each) for each in piece)
        slopes = [probe.call("second_order", weights=each, tangent=piece[1] - piece[0]) for each in piece]
        return float(np.abs(high - low - np.mean(slopes, axis=0)).max())

    def worst(points: Floats) -> tuple[float, Floats]:
        pieces = [points[first : first + 2] for first in range(len(points) - 1)]
        return max(((unexplained(piece), piece) for piece in pieces), key=lambda pair: pair[0])

    jump, piece = worst(np.linspace(start, end, _PIECES + 1))
    least = _LEAST_JUMP * np.abs(probe.call("vjp", weights=piece[0])).max()
    jumps = [jump]
    while len(jumps) <= _HALVINGS and jump > least:
        jump, piece = worst(np.linspace(piece[0], piece[1], 3))
        jumps.append(jump)
    return piece[0] if jump > least and np.allclose(jumps[-5:], jump, rtol=0.01, atol=0) else None
