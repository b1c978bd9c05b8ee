"""What the strategies that remove weights have in common."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, cast

import attrs
import numpy as np

from modelsel._interfaces.arrays import Bools
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.parts import Parts, check_unit
from modelsel._problem.problem import Problem
from modelsel._registry.options import Default
from modelsel._search.result import Result
from modelsel._search.run import Run, tuners_of
from modelsel._search.select import select
from modelsel._search.step import Step
from modelsel._search.strategy import SelectionStrategy, Strategies, as_chain

Unit = Literal["weight", "input", "hidden"]


def _as_tuple(keep: Iterable[int] | int | None) -> tuple[int, ...]:
    if keep is None:
        return ()
    return tuple(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else (keep,)


@attrs.frozen(kw_only=True)
class SubsetStrategy(SelectionStrategy):
    """The base class of strategies that choose which weights, inputs or hidden units to keep.

    Parameters
    ----------
    unit : {"weight", "input", "hidden"}, default "weight"
        What is removed. If it is left out, the estimators remove a linear model's inputs whole. So they do
        for any model when the strategy is given by its name alone.
    keep : iterable of int, default ()
        Columns of X that are never removed. The estimators also take their names.
    """

    unit: Unit = attrs.field(
        default=cast(Unit, Default("weight")), validator=lambda _, __, unit: check_unit(unit)
    )
    keep: tuple[int, ...] = attrs.field(default=(), converter=_as_tuple)

    def check(self, problem: Problem) -> None:
        """Refuse a problem that lacks this `unit`, or a column in `keep`."""
        self.parts(problem)

    def parts(self, problem: Problem) -> Parts:
        """Group the problem's weights into the parts that these options allow to be removed."""
        return Parts(problem, self.unit, self.keep)

    def nested_path(self, problem: Problem, run: Run, strategies: Strategies) -> Iterator[Step]:
        """Run a search inside each fold and on all rows, and record its subsets with honest errors.

        For each size, a fold takes the best subset of that size that the search found among its training rows.
        Its validation rows score that subset, and had no part in finding it.

        Parameters
        ----------
        problem : Problem
        run : Run
        strategies : str, SelectionStrategy or a list of them
            The search, as for `select`. It should record subsets of many sizes.

        Yields
        ------
        Step
            One for each size, from the largest. Choose among them with `run.choose`.
        """
        parts, outer, tuners = self.parts(problem), problem.outer_folds(), tuners_of(run)
        if run.start is not None and not tuners:
            run.note("The nested error does not allow for an earlier strategy's tuning on the same rows.")
        fit = problem.fit(run.kappa, run.mask, run.start)
        nested = [
            fold.evaluate(run.kappa, run.mask, start)
            for fold, start in zip(outer, _fold_starts(run.start, len(outer)), strict=True)
        ]
        if not tuners:
            yield run.record(fit, nested=nested)
        chain, kappa = [*tuners, *as_chain(strategies)], None if tuners else run.kappa
        searches = [
            select(inner, chain, kappa=kappa, mask=run.mask, start=each.fits[0].weights)
            for inner, each in zip(problem.inner_folds(), nested, strict=True)
        ]
        kappas = [each.kappa if tuners else run.kappa for each in searches]
        if tuners:
            nested = [
                fold.evaluate(own, run.mask, start)
                for fold, own, start in zip(outer, kappas, nested, strict=True)
            ]
            yield run.record(fit, nested=nested)
        found = [_masks_by_size(parts, each) for each in searches]
        on_all_rows = select(problem, strategies, kappa=run.kappa, mask=run.mask, start=fit.weights)
        for size, mask in sorted(_masks_by_size(parts, on_all_rows).items(), key=lambda item: -item[0]):
            if not np.array_equal(mask, run.mask):
                masks = [each[max((n for n in each if n <= size), default=min(each))] for each in found]
                nested = [
                    fold.evaluate(own, kept, start)
                    for fold, own, kept, start in zip(outer, kappas, masks, nested, strict=True)
                ]
                yield run.record(fit := problem.fit(run.kappa, mask, fit), nested=nested)


def _masks_by_size(parts: Parts, result: Result) -> dict[int, Bools]:
    """Give the best mask of each size that a search recorded."""
    return {
        _size(parts, step.mask): step.mask for step in sorted(result.history, key=lambda step: -step.score)
    }


def _fold_starts(start: Evaluation | Fit | None, n_folds: int) -> Sequence[Evaluation | Fit | None]:
    """Choose each fold's start. From cold, a net's fold would end in a poorer minimum than the one that was tuned."""
    return start.fits if isinstance(start, Evaluation) and len(start.fits) == n_folds else [start] * n_folds


def _size(parts: Parts, mask: Bools) -> int:
    return len(np.unique(parts.labels[mask & (parts.labels >= 0)]))
