"""Convex quadratic expansions of the objective in log kappa, and their minima within a box."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from modelsel_tuning._spaces import Floats

_LEAST_CURVATURE = 0.03  # of a kappa's own curvature and slope
_LEAST_AGREEMENT = 0.2  # Powell's (1978) damping, which keeps an update convex
_MOST_ROUNDS = 12


class Quadratic(ABC):
    """`gradient @ move + move @ H @ move / 2`, where H is positive definite."""

    def __init__(self, gradient: Floats) -> None:
        self._gradient = gradient

    @abstractmethod
    def times(self, move: Floats) -> Floats:
        """H times a vector."""

    @abstractmethod
    def solve(self, right: Floats, free: NDArray[np.bool_]) -> Floats:
        """Solve with the `free` rows and columns of H. `right` and the answer have only those entries."""

    def gain(self, move: Floats) -> float:
        return -float(move @ (self._gradient + self.times(move) / 2))

    def best_move(self, radius: float) -> Floats:
        """Find about the best move with no entry above `radius`, by projected Newton steps."""
        move, gain = np.zeros_like(self._gradient), 0.0
        for _ in range(_MOST_ROUNDS):
            slopes = self._gradient + self.times(move)
            free = (np.abs(move) < radius) | (slopes * move > 0)
            step = np.zeros_like(move)
            step[free] = -self.solve(slopes[free], free)
            if np.abs(move + step).max() <= radius:
                move, gain = move + step, self.gain(move + step)
                if ((self._gradient + self.times(move)) * move)[~free].max(initial=0) <= 0:
                    break
                continue
            shortest = 1e-3 * min(radius / np.abs(step).max(), 1)
            for share in shortest ** np.linspace(0, 1, _MOST_ROUNDS):
                cut = np.clip(move + share * step, -radius, radius)
                if (cut_gain := self.gain(cut)) > gain:
                    move, gain = cut, cut_gain
                    break
            else:
                break
        return move


class FromHessian(Quadratic):
    """The true Hessian, made nearly flat where it curves downward, so that a move goes to the edge there."""

    def __init__(self, gradient: Floats, hessian: Floats) -> None:
        super().__init__(gradient)
        # Unscaled, a kappa that hardly matters yet would be lost in the others.
        self._roots = np.sqrt(np.maximum(np.abs(hessian.diagonal()) + np.abs(gradient), 1e-300))
        values, vectors = np.linalg.eigh(hessian / self._roots / self._roots[:, None])
        self._scaled: Floats = vectors * np.maximum(values, _LEAST_CURVATURE) @ vectors.T

    def times(self, move: Floats) -> Floats:
        return np.asarray(self._roots * (self._scaled @ (self._roots * move)))

    def solve(self, right: Floats, free: NDArray[np.bool_]) -> Floats:
        roots = self._roots[free]
        return np.asarray(np.linalg.solve(self._scaled[free][:, free], right / roots) / roots)


class FromSecants(Quadratic):
    """BFGS updates of a diagonal, one for each move and the change of the gradient along it.

    They are held as two vectors each, so that the work is linear in the number of kappa.
    """

    def __init__(self, gradient: Floats, diagonal: Floats, secants: Sequence[tuple[Floats, Floats]]) -> None:
        super().__init__(gradient)
        self._diagonal, self._vectors, self._signs = diagonal, np.empty((0, len(gradient))), np.empty(0)
        for move, change in secants:
            image = self.times(move)
            expected, found = float(move @ image), float(move @ change)
            if not expected > 0:
                continue
            if found < _LEAST_AGREEMENT * expected:
                change = image + (change - image) * (1 - _LEAST_AGREEMENT) * expected / (expected - found)
                found = _LEAST_AGREEMENT * expected
            self._vectors = np.vstack([self._vectors, change / np.sqrt(found), image / np.sqrt(expected)])
            self._signs = np.append(self._signs, [1.0, -1.0])

    def times(self, move: Floats) -> Floats:
        return self._diagonal * move + (self._signs * (self._vectors @ move)) @ self._vectors

    def solve(self, right: Floats, free: NDArray[np.bool_]) -> Floats:
        """Solve with the `free` rows and columns of H, by Woodbury's identity."""
        diagonal, vectors = self._diagonal[free], self._vectors[:, free]
        scaled = vectors / diagonal
        if not len(vectors):
            return right / diagonal
        inner = np.linalg.lstsq(np.diag(self._signs) + scaled @ vectors.T, scaled @ right)[0]
        return np.asarray(right / diagonal - inner @ scaled)
