"""The strategy and its options."""

import math
from collections.abc import Iterator
from numbers import Integral

import attrs
import numpy as np

import modelsel as ms
from modelsel_subset._decays import matching_decays
from modelsel_subset._inputs import Inputs, as_tuple
from modelsel_subset._path import Path

_STEP = 0.8  # from one level of the penalty to the next
_MOST_STEPS = 80
_PATIENCE = 6  # steps without a gain
_CLEARLY_PAST = 3  # steps in a row whose error is a standard error above the lowest
_LEAST_GAIN = 1e-4  # of the error
_PERFECT = 1e-12  # of the error without inputs
_MOST_INPUTS_PER_ROW = 0.7
_MARGIN = 0.2  # standard errors


@attrs.frozen(kw_only=True)
class Subset(ms.SelectionStrategy):
    """Choose a short list of inputs inside each fold, and let the rows left out choose only how long it is.

    Attributes:
        keep: Columns of X that are always kept.
        max_size: The most inputs to choose, with those of `keep`.
    """

    keep: tuple[int, ...] = attrs.field(default=(), converter=as_tuple)
    max_size: int | None = attrs.field(default=None)

    @max_size.validator
    def _check_max_size(self, _: object, size: object) -> None:
        if size is not None and (isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 1):
            raise ms.InputError(f"max_size must be a whole number of at least 1, or None, not {size!r}.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("evaluate", by="subset")
        if not problem.model.is_linear:
            raise ms.InputError(
                f"subset needs a linear model, unlike {problem.model}. For a net, use vobs with nested=True."
            )
        if not (problem.regularizer.is_quadratic and problem.regularizer.is_separable):
            raise ms.InputError(
                f"subset needs a weight decay, unlike {problem.regularizer}, and brings its own lassos. "
                "Leave the regularizer out, or tune it with lbfgs."
            )
        ms.Parts(problem, "input", self.keep)
        n_kept = len(set(problem.input_groups[list(self.keep)]))
        if self.max_size is not None and n_kept > self.max_size:
            raise ms.InputError(f"keep has {n_kept} inputs, which is more than max_size={self.max_size}.")

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        if self.max_size is not None:  # so that the limit holds however soon the budget ends
            fewest = run.mask & (ms.Parts(problem, "input", self.keep).labels < 0)
            run.record(problem.evaluate(run.kappa, fewest))
        search = _Search(problem, run, self.keep, self.max_size)
        try:
            search.walk(is_concave=True)
            search.walk(is_concave=False)
        finally:
            search.choose()
        return ms.Status.CONVERGED


class _Search:
    """One run. Each fold and the fit on all rows follow their own path, in step with each other."""

    def __init__(self, problem: ms.Problem, run: ms.Run, keep: tuple[int, ...], max_size: int | None) -> None:
        self._problem, self._run = problem, run
        self._lasso = problem.with_regularizer(ms.GroupLasso(problem.input_groups, separate=True))
        self._folds, self._lasso_folds = problem.outer_folds(), self._lasso.outer_folds()
        constant = self._lasso.fit(self._lasso.default_kappa, ~problem.layout.penalized)
        self._inputs = inputs = Inputs(problem, keep, constant)
        self._sizes: dict[ms.Step, int] = {}
        self._most = max_size or inputs.count
        self._top = inputs.top

    def walk(self, is_concave: bool) -> None:
        """Record one path for as long as its error may still fall."""
        steps: list[ms.Step] = []
        best = 0
        for step, size in self._steps(is_concave):
            steps.append(step)
            self._sizes[step] = size
            best = len(steps) - 1 if step.score < (1 - _LEAST_GAIN) * steps[best].score else best
            since, bound = steps[best + 1 :], steps[best].score + (steps[best].standard_error or 0)
            is_past = len(since) >= _CLEARLY_PAST and all(
                each.score > bound for each in since[-_CLEARLY_PAST:]
            )
            is_full = size > _MOST_INPUTS_PER_ROW * self._problem.n_rows * self._problem.n_outputs
            if is_past or is_full or len(since) >= _PATIENCE or step.score <= _PERFECT * steps[0].score:
                return

    def choose(self) -> None:
        """Choose the shortest list whose error is about the lowest."""
        if best := min(self._sizes, key=lambda step: step.score, default=None):
            near = [
                step
                for step in self._sizes
                if step.score <= best.score + _MARGIN * (best.standard_error or 0)
            ]
            self._run.choose(min(near, key=lambda step: (self._sizes[step], step.score)))

    def _steps(self, is_concave: bool) -> Iterator[tuple[ms.Step, int]]:
        inputs, mask = self._inputs, self._run.mask
        whole = Path(inputs, self._lasso.fit, mask, is_concave)
        paths = [Path(inputs, fold.evaluate, mask, is_concave) for fold in self._lasso_folds]
        # Noise has larger slopes on fewer rows, so a fold needs more penalty for as short a list.
        n_rows = self._problem.n_rows
        scales = [math.sqrt(n_rows / max(n_rows - fold.n_validation_rows, 1)) for fold in self._folds]
        for level in (1.001 * self._top or 1.0) * _STEP ** np.arange(_MOST_STEPS if self._top else 1):
            lassos = [
                path.advance(scale * level, self._most) for path, scale in zip(paths, scales, strict=True)
            ]
            nested = [self._as_decays(*pair) for pair in zip(self._folds, lassos, strict=True)]
            fit = whole.advance(level, self._most)
            kappa, kept, _ = matching_decays(self._problem, self._lasso, inputs, fit)
            step = self._run.record(self._problem.fit(kappa, kept, fit.weights), nested=nested)
            yield step, int(np.count_nonzero(inputs.norms(fit.weights)))

    def _as_decays(self, fold: ms.Problem, lasso: ms.Evaluation) -> ms.Evaluation:
        """Evaluate a fold under the decays that match its lasso, since the result is a fit under decays."""
        kappa, mask, is_exact = matching_decays(self._problem, self._lasso, self._inputs, lasso.fits[0])
        return lasso if is_exact else fold.evaluate(kappa, mask, lasso.fits[0].weights)
