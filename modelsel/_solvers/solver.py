"""What every way of training promises."""

from abc import ABC, abstractmethod
from functools import cached_property

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools, Floats
from modelsel._objective.point import Point
from modelsel._objective.point_on import point_on
from modelsel._objective.sample import Sample
from modelsel._solvers.coordinates import Coordinates, FactorInWeights


@attrs.define(eq=False)
class WarmStart:
    """Hands the first iterative solve of one fit, that of the gradient, on to the fit that starts from it."""

    earlier: Floats | None = None
    own: Floats | None = None

    def offer(self, solution: Floats) -> None:
        self.own = solution if self.own is None else self.own


@attrs.frozen(eq=False)
class Solution:
    """Weights, with whatever training computed that later work can use again.

    Attributes:
        damping: The damping to go on with, if training was cut short.
        is_given: Whether the weights are the caller's own, and not yet trained.
        state: What the model's own trainer needs to go on.
    """

    weights: Floats
    converged: bool
    factor: FactorInWeights | None = None
    point: Point | None = None
    damping: float | None = None
    warm_start: WarmStart = attrs.Factory(WarmStart)
    is_given: bool = False
    state: object = None

    def without_caches(self) -> "Solution":
        return Solution(self.weights, self.converged, warm_start=WarmStart(own=self.warm_start.own))


class Solver(ABC):
    """Minimizes the cost over one sample, and factors the Hessian of that cost."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.task = sample.task

    @property
    @abstractmethod
    def coordinates(self) -> Coordinates: ...

    @abstractmethod
    def train(self, kappa: Floats, mask: Bools, start: Solution | None, max_steps: int) -> Solution: ...

    @abstractmethod
    def factor(self, solution: Solution, kappa: Floats, mask: Bools, exact: bool) -> FactorInWeights: ...

    @cached_property
    def centred(self) -> Sample:
        """The sample in the solver's coordinates."""
        centre = self.coordinates.centre
        return self.sample if centre is None else self.sample.less(centre)

    def centred_point(self, solution: Solution, mask: Bools) -> Point:
        """Return `solution` as a point in the solver's coordinates, reusing its caches if no weight is cut."""
        point = solution.point
        if point is not None and point.sample is self.centred and not point.weights[~mask].any():
            return point
        # Cut after centring, a trained fit keeps its mean output. The caller's own bias must stay as it is.
        weights = solution.weights * mask if solution.is_given else solution.weights
        return point_on(self.centred, np.where(mask, self.coordinates.from_weights(weights), 0.0))

    def active(self, solution: Solution, kappa: Floats, mask: Bools) -> Bools:
        """The weights that are not held at 0."""
        return mask

    def as_factored(self, point: Point, penalty_diagonal: Floats) -> Floats:
        """The diagonal of the regularizer's Hessian, as `factor` has it."""
        return penalty_diagonal

    def estimated_parameters(self, solution: Solution, kappa: Floats, mask: Bools) -> float | None:
        """The effective parameters, where `factor` cannot count them."""
        return None
