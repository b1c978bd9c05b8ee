"""Gradient descent with an adaptive step size (Larsen, Hansen, Svarer and Ohlsson, 1996)."""

import math

import attrs

import modelsel as ms
from modelsel_tuning import _options
from modelsel_tuning._tuner import Descent, Tuner

_GROWTH = 1.2


@attrs.frozen(kw_only=True)
class GradientDescent(Tuner):
    """Step against the gradient, further after a success and half as far after a failure (1996).

    Attributes:
        step_size: The first step, as a multiple of the validation error's gradient. By default it is
            the step that changes one kappa by a factor of e.
    """

    step_size: float | None = attrs.field(default=None, validator=_options.positive_or_none)

    def descend(self, descent: Descent) -> ms.Status:
        size = self.step_size
        # The objective is the error's log. The paper follows the error's own slope, which fades with the error.
        as_in_paper = self.shrink is None and (self.space != "log" or size is not None)
        while True:
            here = descent.here
            direction = -here.gradient * (here.evaluation.error if as_in_paper else 1)
            size = min(size or descent.max_step(direction, math.e), descent.max_step(direction))
            trial = descent.objective.at(here.position + size * direction, here)
            while trial is None or trial.value >= here.value:
                size /= 2
                if -size * here.slope(direction) < descent.negligible:
                    return descent.final_status(trial)
                trial = descent.objective.at(here.position + size * direction, here)
            if status := descent.advance(trial):
                return status
            size *= _GROWTH
