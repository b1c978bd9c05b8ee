"""Maximizing a marginal likelihood: Fisher's scoring, Newton's method where that is slow, and then finer quadrature."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._problem.marginal.laplace import Laplace
from modelsel._problem.marginal.steps import Slope, Step

_HALVINGS = 8
_SAME_ANSWER = 1e-3  # a finer rule that gains less moves no estimate by a twentieth of its standard error
_ROUNDING = 0.01  # in log likelihood: no step that promises less is sure to show in the value
_MEASURED_ROUNDING = 0.3  # likewise where the dispersion is only measured, and so shifts the goal
_ESTIMATION_NOISE = 3.0
_SLOW, _CLOSE = 0.25, 2.0  # scoring is slow if it leaves this share of a gain that was below the other
_WELL_KNOWN = 50.0  # with more information about each parameter, the average information will do


class Climbed(NamedTuple):
    """A point on the way. Its `score` includes the prior on kappa."""

    point: Laplace
    score: float
    is_maximum: bool


class Ascent:
    """It ends when a step promises less than `tol`. `pull` is a prior's precision of log kappa over its default."""

    def __init__(self, tol: float, pull: Floats | None = None, quadrature: bool = True) -> None:
        self._tol, self._pull, self._quadrature = tol, pull, quadrature

    def climb(self, here: Laplace) -> Iterator[Climbed]:
        criterion, loss, history = here.criterion, here.task.loss, list[Slope]()
        is_measured = criterion.restricted and not (loss.is_likelihood or capabilities.is_squared_error(loss))
        rounding = _MEASURED_ROUNDING if is_measured else _ROUNDING
        tol, slack, last, n_slow = self._tol, _ESTIMATION_NOISE * criterion.is_estimated, math.inf, 0
        may_be_exact = not (criterion.is_estimated or criterion.is_strength.all())
        while self._has_noise(here):
            history.append(self._slope(here))
            step = Step(here, history, self._pull, is_exact=False)
            n_slow += _SLOW * last < step.gain and last < _CLOSE
            is_ending = step.gain <= tol and not self._finer(here, tol)
            is_vague = (
                here.information.diagonal()[: len(criterion.tuned)][~criterion.is_strength] < _WELL_KNOWN
            )
            if may_be_exact and (n_slow > 1 or (is_ending and is_vague.any() and self._tol < _ROUNDING)):
                step = Step(here, history[-1:], self._pull, is_exact=True)
            if (last := step.gain) > tol:
                yield Climbed(here, self._score(here), False)
                if following := self._along(here, step, slack, rounding):
                    here, tol = following, self._tol
                    continue
                if (len(history) > 1 or (may_be_exact and n_slow < 2)) and step.gain > _SAME_ANSWER:
                    history, n_slow = [], 2  # the secants or the average information may have misled
                    continue
            if not (finer := self._finer(here, tol if step.gain <= tol else self._tol)):
                yield Climbed(here, self._score(here), step.gain <= max(tol, rounding))
                return
            before, here = here, here.moved(np.zeros(len(here.parameters)), finer)
            here.coarser, shift = before, here.gradient - before.gradient
            tol = self._tol + _SAME_ANSWER
            history, last = [Slope(each.place, each.gradient + shift) for each in history[:-1]], math.inf
        yield Climbed(here, self._score(here), True)

    def _finer(self, here: Laplace, tol: float) -> int | None:
        """Give the next rule of quadrature, unless no step was taken under the present one."""
        groups = here.criterion.groups if self._quadrature and tol == self._tol else None
        return (
            next((each for each in groups.rules if each > here.position.n_points), None) if groups else None
        )

    def _has_noise(self, here: Laplace) -> bool:
        """Where nothing is left to explain, the likelihood would rise for ever."""
        is_open = len(here.parameters) > 0
        spread = here.criterion.systems.starts.constant.error
        return is_open and (
            here.task.loss.is_likelihood or here.cost.value > 1e-18 * spread + here.task.rounding_error
        )

    def _score(self, here: Laplace) -> float:
        if self._pull is None:
            return here.value
        logs = np.log(here.position.kappa / here.criterion.usual)
        return here.value + float(logs @ self._pull @ logs) / 2

    def _slope(self, here: Laplace) -> Slope:
        gradient, tuned = here.gradient.copy(), here.criterion.tuned
        if self._pull is not None:
            gradient[: len(tuned)] += self._pull[tuned] @ np.log(here.position.kappa / here.criterion.usual)
        return Slope(here.parameters, gradient)

    def _along(self, here: Laplace, step: Step, slack: float, rounding: float) -> Laplace | None:
        score = self._score(here)
        for halvings in range(_HALVINGS if step.gain > rounding else 4):
            with np.errstate(over="ignore", invalid="ignore"):
                trial = here.moved(step.in_parameters(0.5**halvings))
            if (
                math.isfinite(trial.value)
                and self._score(trial) < score + min(slack, 10 * step.gain) / 2**halvings
            ):
                return trial
        return None
