"""Calling a candidate's methods on one table, with checks on all that they answer."""

import copy
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn, TypeVar

import attrs
import numpy as np
from scipy.sparse import issparse

from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._learners.candidate import Candidate, Trial
from modelsel._learners.rows import TrainingRows
from modelsel.testing._probe import show

_Answer = TypeVar("_Answer")

_ARRAYS = ("X", "y", "targets", "weights", "groups", "folds")
_ROUNDING = 1e-5  # a candidate may compute in single precision


@attrs.frozen(eq=False)
class Attempt:
    """A candidate and a table. Each call gets a copy of the table, which it must leave as it was."""

    candidate: Candidate
    rows: TrainingRows

    @property
    def held_out(self) -> Ints:
        return np.concatenate([rows for _, rows in self.rows.folds])

    def fail(self, method: str, complaint: str) -> NoReturn:
        rows = self.rows
        raise AssertionError(
            f"{type(self.candidate).__name__}.{method} {complaint}\n  on this example:\n"
            f"    X of shape {rows.X.shape}{', sparse' * issparse(rows.X)}, in {len(rows.folds)} folds\n"
            f"    y = {show(rows.y)}\n    loss = {rows.loss}"
        )

    def cost(self) -> float:
        cost = self._on_rows("cost", self.candidate.cost)
        if not (isinstance(cost, Real) and float(cost) >= 0):
            self.fail("cost", f"must return seconds of 0 or more, or math.inf, not {cost!r}.")
        return float(cost)

    def fit(self) -> Any:
        return self._on_rows("fit", self.candidate.fit)

    def outputs(self, learnt: Any, X: Matrix) -> Floats:
        given = X.copy()
        outputs = self.run("outputs", lambda: self.candidate.outputs(learnt, given, self.rows.loss))
        if not _is_same(given, X):
            self.fail("outputs", "changed its argument X.")
        return self._checked("outputs", outputs, X.shape[0])

    def cross_validate(self) -> list[Trial]:
        trials = self._on_rows("cross_validate", lambda rows: list(self.candidate.cross_validate(rows)))
        for trial in trials:
            if not (isinstance(trial, tuple) and len(trial) == 2 and callable(trial[1])):
                self.fail("cross_validate", f"must yield pairs of outputs and a function, not {show(trial)}.")
        return [
            (self._checked("cross_validate", each, len(self.held_out)), finish) for each, finish in trials
        ]

    def run(self, method: str, call: Callable[[], _Answer]) -> _Answer:
        try:
            return call()
        except Exception as error:
            self.fail(method, f"raised {type(error).__name__}: {error}")

    def equal(self, method: str, ours: Floats, theirs: Floats, source: str) -> None:
        gaps = np.abs(ours - theirs)
        if gaps.max() > _ROUNDING * np.abs(theirs).max(initial=1e-3):
            at = np.unravel_index(gaps.argmax(), gaps.shape)
            self.fail(method, f"gives {ours[at]:.7g}, against {theirs[at]:.7g} {source}.")

    def _on_rows(self, method: str, call: Callable[[TrainingRows], _Answer]) -> _Answer:
        given = copy.deepcopy(self.rows)
        answer = self.run(method, lambda: call(given))
        for name in _ARRAYS:
            if not _is_same(getattr(given, name), getattr(self.rows, name)):
                self.fail(method, f"changed rows.{name}, which the other candidates read too.")
        return answer

    def _checked(self, method: str, outputs: Any, n_rows: int) -> Floats:
        array, shape = self.run(method, lambda: np.array(outputs)), (n_rows, self.rows.targets.shape[1])
        if array.shape != shape:
            self.fail(method, f"gave outputs of the shape {array.shape}, not {shape}.")
        if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            self.fail(method, f"must give finite numbers, but gave {show(array)}.")
        return array.astype(np.float64)


def _is_same(left: Any, right: Any) -> bool:
    if isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(_is_same, left, right))
    return np.array_equal(*(each.toarray() if issparse(each) else each for each in (left, right)))
