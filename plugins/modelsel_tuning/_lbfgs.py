"""Limited-memory BFGS, on SciPy's optimizer."""

import math

import attrs
import numpy as np
from scipy.optimize import Bounds, minimize

import modelsel as ms
from modelsel_tuning._objective import Trial
from modelsel_tuning._spaces import Floats
from modelsel_tuning._tuner import Descent, Tuner


@attrs.frozen(kw_only=True)
class LBFGS(Tuner):
    """Search with SciPy's quasi-Newton optimizer L-BFGS-B."""

    def descend(self, descent: Descent) -> ms.Status:
        # SciPy cannot bound a step, only the search. So it is restarted whenever it has used up its box.
        while True:
            restart = _Restart(descent)
            if status := restart.run():
                return status
            if descent.here is restart.origin:
                return descent.final_status(restart.latest)


class _Restart:
    """One run of L-BFGS-B, in coordinates where its first step changes one kappa by a factor of e."""

    def __init__(self, descent: Descent) -> None:
        self.origin = descent.here
        self.latest: Trial | None = descent.here
        self._course = descent
        self._status: ms.Status | None = None
        gradient = self.origin.gradient
        steepest, length = float(np.abs(gradient).max()), descent.max_step(-gradient, math.e)
        self._unit = length * steepest
        self._value_unit = self._unit * steepest
        low, high = descent.box()
        self._edges = [(edge - self.origin.position) / (self._unit or 1) for edge in (low, high)]

    def run(self) -> ms.Status | None:
        if not self._value_unit:
            return ms.Status.CONVERGED
        low, high = self._edges
        bounds = Bounds(
            np.maximum(low, (self._course.objective.lowest - self.origin.position) / self._unit), high
        )
        options = {"ftol": 0, "gtol": 0, "maxls": 10}
        start = np.zeros_like(low)
        minimize(
            self._evaluate,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=self._step,
            options=options,
        )
        return self._status

    def _evaluate(self, offset: Floats) -> tuple[float, Floats]:
        if offset.any():
            self.latest = self._course.objective.at(
                self.origin.position + self._unit * offset, self._course.here
            )
        if self.latest is None:
            return 1.0, np.zeros_like(offset)  # above the start, so SciPy steps back
        value = (self.latest.value - self.origin.value) / self._value_unit
        return value, self.latest.gradient * self._unit / self._value_unit

    def _step(self, offset: Floats) -> None:
        if self.latest is None or self.latest.value >= self._course.here.value:
            raise StopIteration
        self._status = self._course.advance(self.latest)
        low, high = self._edges
        pressing = np.where(self.latest.gradient > 0, offset <= low, offset >= high)
        if self._status or pressing[np.abs(self.latest.gradient).argmax()]:
            raise StopIteration
