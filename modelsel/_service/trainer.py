"""What every way of training promises."""

import math
import time
from abc import ABC, abstractmethod

import attrs

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._service.factors import Factor
from modelsel._service.sample import Point, Sample


@attrs.frozen
class Limits:
    """When to stop training short of a minimum. The deadline is on the clock of `time.perf_counter`."""

    max_steps: int
    deadline: float = math.inf

    @property
    def expired(self) -> bool:
        return time.perf_counter() >= self.deadline


@attrs.frozen(eq=False)
class Solution:
    """Trained weights, with whatever training computed that later work can use again."""

    weights: Floats
    converged: bool
    factor: Factor | None = None
    point: Point | None = None

    def bare(self) -> "Solution":
        return Solution(self.weights, self.converged)


class Trainer(ABC):
    """Minimizes the cost over one sample, and factors the Hessian of that cost."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.task = sample.task

    @abstractmethod
    def train(self, kappa: Floats, mask: Bools, start: Solution | None, limits: Limits) -> Solution: ...

    @abstractmethod
    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> Factor: ...
