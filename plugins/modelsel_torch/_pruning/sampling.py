"""How many of the sampled rows a large module, or a time limit, leaves room for."""

import math
import time
from typing import NamedTuple

import attrs
import numpy as np
import torch
from torch import nn

from modelsel_torch._arrays import Bools, Ints
from modelsel_torch._batch_problem import Data
from modelsel_torch._batches import Batch
from modelsel_torch._clock import Clock
from modelsel_torch._losses import IGNORED
from modelsel_torch._modules import CALL_ERRORS, call, first_parameter, map_inputs, numbers_in
from modelsel_torch._operations import operations
from modelsel_torch._pruning.configs import is_pretrained

OPERATIONS_IN_A_BATCH = 5e10  # its activations are all held for the backward pass
_OPERATIONS_ON_A_SIDE = 5e11  # on a CPU: about twelve seconds of one core
_FASTER_ON_A_GPU = 50
_FEWEST_ROWS = 32
_MORE_FOR_THE_VERDICT = 4
_HELD_BACK = 0.25
_SHARES_OF_THE_TIME = 0.6, 0.1  # for the work, and for the errors before and after it
_LEAST_SECONDS = 2.0
_TOKEN_INPUTS = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}


class Samples(NamedTuple):
    """The rows to work on, and those on which the errors are stated.

    Attributes:
        is_held_back: For each validation batch of `verdict`, whether `work` lacks it.
        is_costly: Whether there is time for only a few passes.
    """

    work: Data
    verdict: Data
    is_held_back: Bools
    is_costly: bool

    def errors(self, module: nn.Module, clock: Clock) -> tuple[float, float]:
        """The validation error, and that of the rows which are held back, or NaN if none are."""
        errors = self.verdict.validation_errors(module, clock.tick)
        counts, held = np.array(self.verdict.counts[self.verdict.n_training :]), self.is_held_back
        held_back = np.average(errors[held], weights=counts[held]) if held.any() else math.nan
        return float(np.average(errors, weights=counts)), float(held_back)


@torch.no_grad()
def thinned(
    module: nn.Module, data: Data, passes: int, is_capped: bool, holds_back: bool, clock: Clock
) -> Samples:
    """`passes` says how many calls on each row the work amounts to. Without `is_capped`, only time limits the rows.

    With `holds_back`, and for any costly module, some validation rows have no part in the work. A choice among
    thousands of units fits the rows that made it.
    """
    data = data.in_quarters() if holds_back else data
    sizes, first = np.array([numbers_in(each.inputs) for each in data.batches]), data.batches[0].inputs
    began = time.perf_counter()
    per_number = operations(module, first) / sizes[0]
    seconds = sizes * (time.perf_counter() - began) / sizes[0]
    most = _OPERATIONS_ON_A_SIDE * (1 if first_parameter(module).device.type == "cpu" else _FASTER_ON_A_GPU)
    work_time, verdict_time = (share * max(clock.left(), _LEAST_SECONDS) for share in _SHARES_OF_THE_TIME)
    # A loader may have given its rows sorted by class.
    training = torch.randperm(data.n_training).numpy()
    validation = data.n_training + torch.randperm(len(data.validation)).numpy()

    def first_of(side: Ints, most_operations: float, most_seconds: float) -> list[int]:
        rows = np.cumsum([0, *(len(data.batches[each].targets) for each in side[:-1])])
        is_cheap = (
            (per_number * sizes[side].cumsum() <= most_operations) | (rows < _FEWEST_ROWS) | (not is_capped)
        )
        count = np.sum(is_cheap & (seconds[side].cumsum() <= most_seconds))
        return list(side[: max(count, 1)])

    to_train, to_validate = (first_of(side, most, work_time / passes / 2) for side in (training, validation))
    to_judge = first_of(validation, _MORE_FOR_THE_VERDICT * most, verdict_time / 2)
    to_judge, is_costly = max(to_judge, to_validate, key=len), bool(per_number * sizes.sum() > most / 2)
    if holds_back or is_costly:
        to_validate = to_validate[: math.ceil((1 - _HELD_BACK) * len(to_judge))]
    is_held_back = ~np.isin(sorted(to_judge), to_validate)
    return Samples(data.only(to_train + to_validate), data.only(to_train + to_judge), is_held_back, is_costly)


@torch.no_grad()
def without_padding(module: nn.Module, data: Data) -> Data:
    """Cut off the tokens that pad every row of a batch, if a trial shows that the module ignores them."""
    if not is_pretrained(module):
        return data
    batches = [_unpadded(each) for each in data.batches]
    both = next((pair for pair in zip(data.batches, batches, strict=True) if pair[0] is not pair[1]), None)
    if both is None:
        return data
    try:
        before, after = (data.score(call(module, each.inputs), each).error for each in both)
    except CALL_ERRORS:
        return data
    return attrs.evolve(data, batches=batches) if after.isclose(before, rtol=1e-4) else data


def _unpadded(batch: Batch) -> Batch:
    inputs, targets = batch.inputs, batch.targets
    if not isinstance(inputs, dict) or not {"attention_mask"} < inputs.keys() <= _TOKEN_INPUTS:
        return batch
    is_used = inputs["attention_mask"] > 0
    if is_by_token := targets.shape[:2] == is_used.shape:
        is_used = is_used | (targets != IGNORED).reshape(*is_used.shape, -1).any(2)
    if is_used.ndim != 2 or is_used[:, -1].any() or not is_used.any():
        return batch
    length = int(is_used.any(0).nonzero().max()) + 1
    return Batch(
        map_inputs(lambda each: each[:, :length], inputs), targets[:, :length] if is_by_token else targets
    )
