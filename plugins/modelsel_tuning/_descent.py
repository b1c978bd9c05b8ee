"""Gradient descent with an adaptive step size (Larsen, Hansen, Svarer and Ohlsson, 1996)."""

import math

import attrs
import numpy as np

import modelsel as ms
from modelsel_tuning import _options
from modelsel_tuning._spaces import Floats
from modelsel_tuning._tuner import Descent, Tuner

_GROWTH = 1.2
_MOST_FURTHER_TRAININGS = 4


@attrs.frozen(kw_only=True)
class GradientDescent(Tuner):
    """Step against the gradient, further after a success and half as far after a failure (1996).

    Attributes:
        step_size: The first step, as a multiple of the validation error's gradient, so it depends on the
            units of the data. By default it is the step that changes one kappa by a factor of e. In
            linear space, a kappa below the problem's default moves as far as the default would.
    """

    step_size: float | None = attrs.field(default=None, validator=_options.positive_or_none)

    def descend(self, descent: Descent) -> ms.Status:
        _finish_training(descent)
        if descent.is_stationary:
            return ms.Status.CONVERGED
        size = self.step_size
        # The objective is the error's log. The paper follows the error's own slope, which fades with the error.
        as_in_paper = self.shrink is None and (self.space != "log" or size is not None)
        while True:
            here = descent.here
            direction = -here.gradient * (here.evaluation.error if as_in_paper else 1)
            size = min(size or _first_size(descent, direction), descent.max_step(direction))
            trial = descent.objective.at(here.position + size * direction, here)
            while trial is None or trial.value >= here.value:
                size /= 2
                if -size * here.slope(direction) < descent.negligible:
                    return descent.final_status(trial)
                trial = descent.objective.at(here.position + size * direction, here)
            if status := descent.advance(trial):
                return status
            size *= _GROWTH


def _finish_training(descent: Descent) -> None:
    """Train on at the start, or a step would get the credit for what further training gains."""
    for _ in range(_MOST_FURTHER_TRAININGS if descent.objective.problem.model.is_smooth else 0):
        here = descent.here
        if here.is_trained:
            return
        descent.here = descent.objective.at(here.position, here) or here


def _first_size(descent: Descent, direction: Floats) -> float:
    """Choose the first step size. A kappa that is stopped at 0 does not limit it: its gradient can dwarf the rest."""
    is_stopped = (direction < 0) & (descent.box(math.e)[0] <= descent.objective.lowest)
    free = np.where(is_stopped, 0.0, direction)
    return descent.max_step(free, math.e) or descent.max_step(direction, math.e)
