"""What both kinds of pruning are given, and what they give back."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import nn

import modelsel as ms
from modelsel_torch._arrays import Bools
from modelsel_torch._batch_problem import Data
from modelsel_torch._clock import Clock
from modelsel_torch._pruning.ranking import Ranker


class Job(NamedTuple):
    """The options of `prune`, with the rows to work on. `is_costly` allows only a few passes over them."""

    data: Data
    is_costly: bool
    ranker: Ranker
    layers: Sequence[str] | None
    refit: bool
    clock: Clock
    seed: int


class Outcome(NamedTuple):
    module: nn.Module
    result: ms.Result
    kept: dict[str, Bools]
    skipped: dict[str, str]
    dropped: tuple[str, ...] = ()
