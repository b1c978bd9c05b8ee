"""Training and rough solves by the model's own trainer."""

from functools import cached_property

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._interfaces.trainer import Trainer
from modelsel._linalg.factors import DenseFallback
from modelsel._objective.cost import Cost
from modelsel._objective.penalty import Penalty
from modelsel._runtime.deadline import seconds_left
from modelsel._solvers.coordinates import Coordinates, FactorInWeights
from modelsel._solvers.matrix_free.solver import MatrixFreeNewton
from modelsel._solvers.solver import Solution


class MiniBatches(MatrixFreeNewton):
    """Trains by the model's own trainer. Its fits never count as converged."""

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.task.biases)

    def train(self, kappa: Floats, mask: Bools, start: Solution | None, max_steps: int) -> Solution:
        start = start or self.cold_start()
        weights, state = start.weights * mask, start.state
        if max_steps:
            decays = Penalty(self.task, weights, kappa).diagonal() / 2
            weights, state = self._trainer.train(weights, decays, mask, max_steps, seconds_left(), state)
        return Solution(weights, converged=False, state=state)

    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights:
        """Return the trainer's rough Gauss-Newton inverse. Away from a minimum the exact Hessian misleads."""
        return FactorInWeights(_ByTrainer(self._trainer, self.cost(solution, kappa, mask)), self.coordinates)

    @cached_property
    def _trainer(self) -> Trainer:
        sample, task = self.sample, self.task
        return task.model.trainer(
            sample.features, sample.targets, sample.shares, sample.offset, task.loss, task.seed
        )


class _ByTrainer(DenseFallback):
    """A factor that solves one vector by the trainer. Anything more builds a dense factor."""

    def __init__(self, trainer: Trainer, cost: Cost) -> None:
        super().__init__(lambda: cost.dense_factor(exact=False))
        self._trainer, self._cost = trainer, cost

    def solve(self, right: Floats) -> Floats:
        if right.ndim > 1:
            return self.dense.solve(right)
        cost = self._cost
        return self._trainer.solve(cost.point.weights, cost.penalty.diagonal() / 2, cost.free, right)
