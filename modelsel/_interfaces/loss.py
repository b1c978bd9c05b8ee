"""The interface of losses."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats, as_floats


class Loss(ABC):
    """The cost of one row, given the model's outputs for it.

    `outputs` and `targets` both have the shape (rows, outputs). A loss holds settings and changes
    none of its arguments.
    """

    is_likelihood: ClassVar[bool] = False
    """Whether this is a negative log likelihood as it stands, with no noise level left to estimate."""

    is_categorical: ClassVar[bool] = False
    """Whether y holds class labels, by which folds are then stratified."""

    def targets(self, y: NDArray[Any]) -> Floats:
        """Check all of `y`, and encode it with one column per output. Raise `InputError` if it is unfit."""
        return as_floats(y, "y").reshape(len(y), -1)

    @abstractmethod
    def value(self, outputs: Floats, targets: Floats) -> Floats:
        """The loss of each row, 0 or more."""

    @abstractmethod
    def gradient(self, outputs: Floats, targets: Floats) -> Floats:
        """The derivative of each row's loss in its outputs."""

    @abstractmethod
    def hessian(self, outputs: Floats, targets: Floats) -> Floats:
        """The second derivative: (rows, outputs, outputs), or (rows, outputs) if it is diagonal."""

    def mean(self, outputs: Floats) -> Floats:
        """The mean of the targets that these outputs predict."""
        return outputs
