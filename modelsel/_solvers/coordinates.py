"""Coordinates in which training is well conditioned. They differ from the user's in the output biases."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._linalg.factors import Factor


@attrs.frozen(eq=False)
class Coordinates:
    """The linear map w = T u from training coordinates u to the model's weights w.

    Attributes:
        biases: The positions of the output biases.
        centre: What a linear model takes off its columns in training, or None. Large offsets would
            cancel in the Hessian otherwise.
        redundant: Whether the loss ignores a shift of all outputs, as softmax does. The last bias is
            then held still in training, and the biases of w sum to 0.
        independent: Whether the Hessian couples no two outputs.
    """

    biases: Ints
    centre: Floats | None = None
    redundant: bool = False
    independent: bool = False

    def free(self, mask: Bools) -> Bools:
        """The coordinates that training moves."""
        free = mask.copy()
        if self.redundant:
            free[self.biases[-1]] = False
        return free

    def to_weights(self, coordinates: Floats) -> Floats:
        """T u, for a vector or for columns."""
        weights = coordinates.copy()
        if self.centre is not None:
            weights[self.biases] -= self._offsets(self.centre, weights)
        if self.redundant:
            weights[self.biases] -= weights[self.biases].mean(axis=0)
        return weights

    def from_weights(self, weights: Floats) -> Floats:
        coordinates = weights.copy()
        if self.centre is not None:
            coordinates[self.biases] += self._offsets(self.centre, weights)
        return coordinates

    def transpose(self, gradients: Floats) -> Floats:
        """Compute T' g, which turns a gradient in w into one in u."""
        moved = gradients.copy()
        if self.redundant:
            moved[self.biases] -= moved[self.biases].mean(axis=0)
        if self.centre is not None:
            slopes = moved[: self.biases[0]]
            slopes -= np.multiply.outer(self.centre, moved[self.biases]).reshape(slopes.shape)
        return moved

    def _offsets(self, centre: Floats, weights: Floats) -> Floats:
        biases = weights[self.biases[0] :]
        return (centre @ weights[: self.biases[0]].reshape(len(centre), biases.size)).reshape(biases.shape)


class FactorInWeights:
    """A factor in training coordinates, seen from the weights: with H the Hessian there, the inverse is T H^-1 T'."""

    def __init__(self, inner: Factor, coordinates: Coordinates) -> None:
        self.inner, self._coordinates = inner, coordinates

    @property
    def rank(self) -> int:
        return self.inner.rank

    def solve(self, right: Floats) -> Floats:
        return self._coordinates.to_weights(self.inner.solve(self._coordinates.transpose(right)))

    def inverse_diagonal(self) -> Floats:
        diagonal = self.inner.inverse_diagonal()
        biases = self._coordinates.biases
        for bias in [biases] if self._coordinates.independent else biases:
            unit = np.zeros_like(diagonal)
            unit[bias] = 1
            diagonal[bias] = self.solve(unit)[bias]
        return diagonal

    def log_determinant(self) -> float:
        # Holding one of K redundant biases still divides the product of the nonzero eigenvalues by K.
        lost = np.log(len(self._coordinates.biases)) if self._coordinates.redundant else 0.0
        return float(self.inner.log_determinant() + lost)
