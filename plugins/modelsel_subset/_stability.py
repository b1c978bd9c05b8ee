"""Stability selection (Meinshausen and Bühlmann, 2010), on complementary halves (Shah and Samworth, 2013)."""

import math
import warnings
from collections.abc import Iterator
from numbers import Integral, Real

import attrs
import numpy as np

import modelsel as ms
from modelsel_subset._inputs import Bools, Floats, Inputs, as_tuple
from modelsel_subset._path import Path

_STEP = 0.8  # from one level of the penalty to the next
_LOWEST_LEVEL = 1e-3  # of the first
_PAIRS_PER_RECORD = 10
_CLEARLY = 3.0  # standard errors


@attrs.frozen(kw_only=True)
class Stability(ms.SelectionStrategy):
    """Keep the inputs that a short lasso picks on most halves of the rows.

    If each half picks q of the p inputs, at most `q**2 / ((2 * threshold - 1) * p)` useless ones are expected to be
    kept. That takes the useless inputs to be alike, and the lasso to be no worse than guessing.

    Attributes:
        false_selections: The most that this bound may be. It sets q.
        threshold: The share of the halves that must pick an input.
        pairs: How many times to split the rows in two.
        keep: Columns of X that are always kept.
    """

    false_selections: float = 1.0
    threshold: float = 0.75
    pairs: int = 50
    keep: tuple[int, ...] = attrs.field(default=(), converter=as_tuple)

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.false_selections, Real) and 0 < self.false_selections < math.inf):
            raise ms.InputError(f"false_selections must be a number above 0, not {self.false_selections!r}.")
        if not (isinstance(self.threshold, Real) and 0.5 < self.threshold <= 1):
            raise ms.InputError(f"threshold must be above 0.5 and at most 1, not {self.threshold!r}.")
        if not (isinstance(self.pairs, Integral) and self.pairs >= 1):
            raise ms.InputError(f"pairs must be a whole number of at least 1, not {self.pairs!r}.")

    def check(self, problem: ms.Problem) -> None:
        problem.require("linear", by="stability")
        problem.require("with_rows", by="stability")
        ms.Parts(problem, "input", self.keep)
        count = len(set(problem.input_groups) - set(problem.input_groups[list(self.keep)]))
        if count and not self._size(count):
            raise ms.InputError(
                f"Among {count} inputs, false_selections={self.false_selections:g} lets stability pick none. "
                f"Raise it to {1 / ((2 * self.threshold - 1) * count):.2g} or more."
            )
        if len(np.unique(groups := problem.row_groups)) - (groups < 0).any() < 4:
            raise ms.InputError(
                "stability halves the rows, or their groups, so it needs at least four of them."
            )

    def search(self, problem: ms.Problem, run: ms.Run) -> ms.Status:
        lasso = problem.with_regularizer(ms.GroupLasso(problem.input_groups, separate=True))
        inputs = Inputs(problem, self.keep, lasso.fit(lasso.default_kappa, ~problem.layout.penalized))
        count = int(np.sum((inputs.norms(run.mask.astype(float)) > 0) & ~inputs.is_fixed))
        size, picks = self._size(count), np.zeros(inputs.count)
        run.record(
            problem.fit(run.kappa, run.mask), self.pairs
        )  # a search that ends this early removes nothing
        bound = size**2 / ((2 * self.threshold - 1) * max(count, 1))
        halves = Halves(lasso, inputs, run.mask, size)
        for done in range(1, self.pairs + 1):
            picks += sum(map(halves.picked, _halves(problem, run.rng)))
            if done % _PAIRS_PER_RECORD == 0 or done == self.pairs:
                self._record(problem, run, inputs, picks / (2 * done), self.pairs - done)
        run.note(
            f"stability: each half of the rows picked up to {size} of {count} inputs, so at most {bound:.2g} of those "
            "kept are expected to be useless"
        )
        if halves.n_refused:
            run.note(
                f"{halves.n_refused} halves picked nothing, since they could not be fitted: {halves.reason}"
            )
        if problem.n_validation_rows and run.choice and _predicts_far_worse(problem, run, run.choice):
            run.note(
                text
                := f"stability left out inputs that help to predict. If more than {size} matter, they split the "
                "halves' picks between them. Raise false_selections, or use the strategy subset."
            )
            warnings.warn(text, stacklevel=2)
        return ms.Status.CONVERGED

    def _size(self, count: int) -> int:
        return min(
            math.floor(math.sqrt(self.false_selections * (2 * self.threshold - 1) * count) + 1e-9), count
        )

    def _record(
        self, problem: ms.Problem, run: ms.Run, inputs: Inputs, frequency: Floats, n_left: int
    ) -> None:
        """Record the inputs that are stable so far. The score is the number of pairs that are still to come."""
        mask, kappa, penalized = (
            run.mask & inputs.mask(frequency >= self.threshold),
            run.kappa,
            problem.layout.penalized,
        )
        if problem.regularizer.is_quadratic and np.array_equal(kappa, problem.default_kappa):
            kappa = (
                kappa * max(mask[penalized].sum(), 1) / penalized.sum()
            )  # the default expects all inputs to share y
        shares = inputs.spread(np.where(inputs.is_fixed, 1, frequency), 1) * run.mask
        run.record(problem.fit(kappa, mask), n_left, frequency=shares)


def _predicts_far_worse(problem: ms.Problem, run: ms.Run, chosen: ms.Step) -> bool:
    whole = problem.evaluate(run.kappa, run.mask)
    return problem.evaluate(chosen.kappa, chosen.mask).error > whole.error + _CLEARLY * whole.standard_error


def _halves(problem: ms.Problem, rng: np.random.Generator) -> Iterator[Bools]:
    """Split the rows in two, with whole groups on each side."""
    groups = problem.row_groups
    order = rng.permutation(np.unique(groups[groups >= 0]))
    half = len(order) // 2
    return (np.isin(groups, own) for own in (order[:half], order[half : 2 * half]))


class Halves:
    """Finds the first inputs to enter the lasso on some rows. Each search begins near where the last one ended."""

    def __init__(self, lasso: ms.Problem, inputs: Inputs, mask: Bools, size: int) -> None:
        self._lasso, self._inputs, self._mask, self._size = lasso, inputs, mask, size
        self._level, self.n_refused, self.reason = inputs.top, 0, ""

    def picked(self, rows: Bools) -> Bools:
        inputs, level = self._inputs, self._level / _STEP
        picked = np.zeros(inputs.count, dtype=bool)
        try:
            path = Path(inputs, self._lasso.with_rows(rows).fit, self._mask, is_concave=False)
        except ms.InputError as error:  # such as a half without some class
            self.n_refused, self.reason = self.n_refused + 1, str(error)
            return picked
        while picked.sum() < self._size and level > _LOWEST_LEVEL * inputs.top:
            norms = inputs.norms(path.advance(level, inputs.count).weights) * ~inputs.is_fixed
            largest = np.argsort(-norms * np.sqrt(inputs.curvatures) / inputs.root_sizes, kind="stable")[
                : self._size
            ]
            picked, self._level, level = (
                np.isin(np.arange(inputs.count), largest) & (norms > 0),
                level,
                _STEP * level,
            )
        return picked
