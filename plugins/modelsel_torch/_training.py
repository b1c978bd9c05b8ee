"""Adam steps and conjugate gradients, with every vector on the module's device."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

import modelsel as ms
from modelsel_torch._arrays import Bools, Floats, as_array
from modelsel_torch._batches import Batch, Source
from modelsel_torch._losses import Scored
from modelsel_torch._modules import call, differentiable, plain_calls, seeded
from modelsel_torch._net import Net
from modelsel_torch._scoring import Scorer

LEARNING_RATE = 3e-3
_MOST_STEPS_AVERAGED = 200
_BATCHES_FOR_STATISTICS = 10
_BATCHES_FOR_CURVATURE = 4
_PRODUCTS = 6
# What decays below this is set to 0, before it becomes subnormal: a CPU computes with such numbers very slowly.
_TINY, _STEPS_BETWEEN_FLUSHES = 1e-12, 16


class _State(NamedTuple):
    """What training goes on from: its last iterate, and not the average that it gave out."""

    iterate: Tensor
    optimizer: dict[str, Any]
    steps: int


class AdamTrainer(ms.Trainer):
    """Trains by Adam, and gives the mean of its last iterates. That acts as a falling learning rate with no set end."""

    def __init__(self, net: Net, source: Source, score: Scorer, learning_rate: float, seed: int) -> None:
        self._net, self._source, self._score = net, source, score
        self._learning_rate, self._seed = learning_rate, seed
        self._stream: Iterator[Batch] | None = None

    def train(
        self, weights: Floats, decays: Floats, mask: Bools, steps: int, seconds: float, state: object
    ) -> tuple[Floats, object]:
        net, deadline = self._net, time.perf_counter() + seconds
        kept, pull = None if mask.all() else net.tensor(mask), 2 * net.tensor(decays)
        before = state if isinstance(state, _State) else None
        iterate = before.iterate.clone() if before else net.tensor(weights)
        iterate = iterate if kept is None else iterate.mul_(kept)
        optimizer = torch.optim.Adam([iterate], self._learning_rate, fused=net.device.type in ("cpu", "cuda"))
        if before:
            optimizer.load_state_dict(copy.deepcopy(before.optimizer))
        done, average = before.steps if before else 0, iterate.clone()
        first_averaged = steps - min(math.ceil(steps * 0.75), _MOST_STEPS_AVERAGED)
        net.load(net.tensor(weights))
        with seeded(self._seed + done, net.device), plain_calls(net.device), net.training():
            batches = self._batches(restart=before is None)
            for step, batch in enumerate(islice(batches, steps)):
                iterate.grad = self._gradient(iterate, batch).addcmul_(pull, iterate)
                optimizer.step()
                if step % _STEPS_BETWEEN_FLUSHES == 0:
                    for each in (iterate, optimizer.state[iterate]["exp_avg"]):
                        each.copy_(torch.nn.functional.hardshrink(each, _TINY))
                if kept is not None:
                    iterate.mul_(kept)
                if (is_late := time.perf_counter() >= deadline) or step >= first_averaged:
                    average.lerp_(iterate, 1 / max(step - first_averaged + 1, 1))
                done += 1
                if is_late:
                    break
            average = self._with_statistics(average, batches) if net.statistics else average
        if not average.isfinite().all():
            raise ms.InputError(
                f"The training loss turned NaN or infinite within {done} steps. Lower learning_rate from "
                f"{self._learning_rate:g}, scale the inputs and targets, or look for a log or a root in the module."
            )
        return as_array(average), _State(iterate.detach(), optimizer.state_dict(), done)

    def solve(self, weights: Floats, decays: Floats, mask: Bools, vector: Floats) -> Floats:
        """Solve by a few conjugate gradients. Stopping early damps what a few batches do not determine."""
        net = self._net
        point, kept, pull = net.tensor(weights), net.tensor(mask), 2 * net.tensor(decays)
        with seeded(self._seed + 1, net.device):
            batches = list(islice(self._batches(restart=False), _BATCHES_FOR_CURVATURE))
        scores: dict[int, Scored] = {}

        def product(direction: Tensor) -> Tensor:
            total = pull * direction
            for number, batch in enumerate(batches):
                change, outputs = (
                    net.rough_jvp(point, batch.inputs, direction),
                    call(net.module, batch.inputs),
                )
                if number not in scores:
                    scores[number] = self._score(outputs, batch)
                curved = scores[number].times_hessian(change.nan_to_num())  # a masked logit is infinite
                total.add_(net.pull(outputs, curved), alpha=1 / len(batches))
            return total.mul_(kept)

        net.load(point)
        with differentiable(net.module), plain_calls(net.device):
            return as_array(_conjugate_gradients(product, net.tensor(vector) * kept))

    @torch.enable_grad()
    def _gradient(self, point: Tensor, batch: Batch) -> Tensor:
        self._net.load(point, only_parameters=True)
        outputs = call(self._net.module, batch.inputs)
        return self._net.pull(outputs, self._score(outputs, batch).slope)

    @torch.no_grad()
    def _with_statistics(self, average: Tensor, batches: Iterator[Batch]) -> Tensor:
        """Measure batch norm's statistics anew, since the average of the iterates has activations of its own."""
        self._net.load(average, only_parameters=True)
        for batch in islice(batches, _BATCHES_FOR_STATISTICS):
            call(self._net.module, batch.inputs)
        return self._net.current()

    def _batches(self, restart: bool) -> Iterator[Batch]:
        """Stream training batches. An epoch goes on from call to call, so that all rows of a long one are seen."""
        if restart or self._stream is None:
            self._stream = self._source.stream()
        # Batch norm cannot train on a single row, which a loader may have left over.
        return (each for each in self._stream if len(each.targets) > 1 or not self._net.statistics)


def _conjugate_gradients(product: Callable[[Tensor], Tensor], residual: Tensor) -> Tensor:
    solution, direction, size = torch.zeros_like(residual), residual.clone(), residual @ residual
    for _ in range(_PRODUCTS):
        image = product(direction)
        if not (curvature := direction @ image) > 0:
            break
        solution.addcmul_(direction, size / curvature)
        residual.addcmul_(image, size / curvature, value=-1)
        before, size = size, residual @ residual
        direction = residual + size / before * direction
    return solution
