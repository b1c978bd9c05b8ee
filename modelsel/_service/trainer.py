"""What every way of training promises."""

import math
import time
from abc import ABC, abstractmethod
from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._service.basis import Basis, Rebased
from modelsel._service.sample import Point, Sample


@attrs.frozen
class Limits:
    """When to stop training short of a minimum. The deadline is on the clock of `time.perf_counter`."""

    max_steps: int
    deadline: float = math.inf

    @property
    def expired(self) -> bool:
        return time.perf_counter() >= self.deadline


@attrs.define(eq=False)
class Guess:
    """Hands the first iterative solve of one fit, that of the gradient, on to the fit that starts from it."""

    earlier: Floats | None = None
    own: Floats | None = None

    def offer(self, solution: Floats) -> None:
        self.own = solution if self.own is None else self.own


@attrs.frozen(eq=False)
class Solution:
    """Trained weights, with whatever training computed that later work can use again."""

    weights: Floats
    converged: bool
    factor: Rebased | None = None
    point: Point | None = None
    damping: float | None = None  # of training that was cut short among its Gauss-Newton steps
    guess: Guess = attrs.Factory(Guess)
    deadline: float = math.inf  # that of training, which holds for iterative solves too

    def bare(self) -> "Solution":
        return Solution(self.weights, self.converged, guess=Guess(own=self.guess.own))


class Trainer(ABC):
    """Minimizes the cost over one sample, and factors the Hessian of that cost."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.task = sample.task

    @property
    @abstractmethod
    def basis(self) -> Basis: ...

    @cached_property
    def centred(self) -> Sample:
        """The sample in the coordinates of `basis`."""
        centre = self.basis.centre
        return self.sample if centre is None else Sample(self.task, self.sample.rows, centre)

    def centred_point(self, solution: Solution, mask: Bools) -> Point:
        """`solution` in those coordinates, with its cached Hessian if nothing is cut from it."""
        point = solution.point
        if point is not None and point.sample is self.centred and not point.weights[~mask].any():
            return point
        return self.centred.at(np.where(mask, self.basis.from_weights(solution.weights), 0.0))

    def as_factored(self, point: Point, stiffness: Floats) -> Floats:
        """The regularizer's diagonal as `factor` has it."""
        return stiffness

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float | None:
        """The effective parameters, where `factor` cannot count them."""
        return None

    @abstractmethod
    def train(self, kappa: Floats, mask: Bools, start: Solution | None, limits: Limits) -> Solution: ...

    @abstractmethod
    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> Rebased: ...
