"""The interface of strategies."""

from abc import ABC, abstractmethod

from modelsel._running.run import Run
from modelsel._running.step import Status
from modelsel._service.problem import Problem


class SelectionStrategy(ABC):
    """Decides which kappa and mask to try next, and nothing else.

    A strategy holds its options, as the fields of a frozen attrs class, and no state of a search.
    """

    def check(self, problem: Problem) -> None:  # noqa: B027
        """Raise `InputError` if this strategy cannot work on `problem`. It runs before any training."""

    @abstractmethod
    def search(self, problem: Problem, run: Run) -> Status:
        """Try candidates, record them in `run`, and say why the search ended."""
