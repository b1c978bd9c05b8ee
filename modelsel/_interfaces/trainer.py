"""The interface of a model's own training."""

from __future__ import annotations

from abc import ABC, abstractmethod

from modelsel._interfaces.arrays import Bools, Floats


class Trainer(ABC):
    """Trains a model by mini-batches of one set of rows. `Model.trainer` makes it.

    The cost is the mean loss plus `sum(decays * weights**2)`. Each call takes and gives NumPy arrays, and in
    between the work may stay on any device.
    """

    @abstractmethod
    def train(
        self, weights: Floats, decays: Floats, mask: Bools, steps: int, seconds: float, state: object
    ) -> tuple[Floats, object]:
        """Lower the cost, without any promise of reaching a minimum.

        Parameters
        ----------
        weights, decays : ndarray of shape (weights,)
        mask : ndarray of bool, of shape (weights,)
            The weights where it is False are 0, and must stay so.
        steps : int
            The number of mini-batches, which is at least 1.
        seconds : float
            Stop early after so long.
        state : object
            What the call that gave `weights` returned with them, or None. It must not be changed.

        Returns
        -------
        weights : ndarray of shape (weights,)
        state : object
            Whatever is needed to go on, such as an optimizer's moments.
        """

    @abstractmethod
    def solve(self, weights: Floats, decays: Floats, mask: Bools, vector: Floats) -> Floats:
        """Roughly multiply `vector` by the inverse of the cost's Gauss-Newton Hessian over the kept weights.

        The other arguments are as for `train`. The result has an entry for each weight, with 0 where `mask` is False.
        """
