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


class Watch(SelectionStrategy):
    """Stands in for `strategy` in one search of `problem`.

    Attributes:
        first: What its first call of `evaluate` or `fit` returned.
        cut_short: Whether one of those calls raised the exception that ends a search.
        returned: Whether its `search` returned, as it must not after that exception.
    """

    def __init__(self, strategy: SelectionStrategy, problem: Problem) -> None:
        self._strategy, self._unmetered = strategy, problem
        self.first: Evaluation | Fit | None = None
        self.cut_short = self.returned = False

    def search(self, problem: Problem, run: Run) -> Status:
        view = copy.copy(problem)
        for name in ("evaluate", "fit"):
            setattr(view, name, partial(self._call, getattr(problem, name), getattr(self._unmetered, name)))
        status = self._strategy.search(view, run)
        if not isinstance(status, Status):
            raise TypeError(f"It must return a Status, not {status!r}.")
        self.returned = True
        return status

    def _call(
        self, metered: Callable[..., Any], free: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any:
        try:
            # A strategy that swallows the end of its budget might retry for ever, so let it finish.
            result = (free if self.cut_short else metered)(*arguments, **options)
        except BaseException as error:
            self.cut_short |= not isinstance(error, Exception)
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
