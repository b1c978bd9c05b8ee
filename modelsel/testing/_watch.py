"""Running a strategy while noting what it asks of the problem."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.problem import Problem
from modelsel._search.run import Run
from modelsel._search.step import Status
from modelsel._search.strategy import SelectionStrategy

_MOST_REFUSALS = 2  # a `select` inside the strategy takes the first, and passes the second on


class Watch(SelectionStrategy):
    """Stands in for `strategy` in one search of `problem`.

    Attributes:
        first: What its first call of `evaluate` or `fit` returned.
        returned: Whether its `search` returned, as it must not once it is cut short.
    """

    def __init__(self, strategy: SelectionStrategy, problem: Problem) -> None:
        self._strategy, self._unmetered = strategy, problem
        self.first: Evaluation | Fit | None = None
        self.returned, self._refusals = False, 0

    @property
    def cut_short(self) -> bool:
        """Whether a call of `evaluate` or `fit` raised the exception that ends a search."""
        return self._refusals > 0

    def search(self, problem: Problem, run: Run) -> Status:
        status = self._strategy.search(self._view(problem, self._unmetered), run)
        if not isinstance(status, Status):
            raise TypeError(f"It must return a Status, not {status!r}.")
        self.returned = True
        return status

    def _view(self, metered: Problem, free: Problem) -> Problem:
        """Return a copy of the problem whose calls are watched, as are those of the problems derived from it."""
        view = copy.copy(metered)
        for name in ("evaluate", "fit"):
            setattr(view, name, partial(self._call, getattr(metered, name), getattr(free, name)))
        for name in ("with_regularizer", "outer_folds", "inner_folds"):
            setattr(view, name, partial(self._derive, getattr(metered, name), getattr(free, name)))
        return view

    def _derive(
        self, metered: Callable[..., Any], free: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Problem | tuple[Problem, ...]:
        derived, twins = metered(*arguments, **options), free(*arguments, **options)
        return (
            self._view(derived, twins)
            if isinstance(derived, Problem)
            else tuple(map(self._view, derived, twins))
        )

    def _call(
        self, metered: Callable[..., Any], free: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any:
        try:
            # A strategy that swallows the end of its budget might retry for ever, so let it finish.
            result = (free if self._refusals >= _MOST_REFUSALS else metered)(*arguments, **options)
        except BaseException as error:
            self._refusals += not isinstance(error, Exception)
            raise
        self.first = self.first or result
        return result


class Opening(SelectionStrategy):
    """Records the start and no more, to give the next strategy of a chain a `run.start`."""

    def __init__(self, method: str) -> None:
        self._method = method

    def search(self, problem: Problem, run: Run) -> Status:
        run.record(getattr(problem, self._method)(run.kappa, run.mask), score=0.0)
        return Status.CONVERGED
