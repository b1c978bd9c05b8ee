"""The interface of strategies, and finding them by name."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

from modelsel._interfaces.errors import InputError
from modelsel._interfaces.extension import Extension
from modelsel._problem.problem import Problem
from modelsel._registry.registry import as_part, registry
from modelsel._search.run import Run
from modelsel._search.step import Status


class SelectionStrategy(Extension, kind="strategy"):
    """Decides which kappa and mask to try next, and nothing else.

    A strategy holds its options, as the fields of a frozen attrs class, and no state of a search.
    Training, derivatives, budgets and the final retraining are modelsel's work.
    """

    def check(self, problem: Problem) -> None:
        """Raise `InputError` if this strategy cannot work on `problem`. It is called before any training."""

    @abstractmethod
    def search(self, problem: Problem, run: Run) -> Status:
        """Try candidates, record each one in `run`, and return why the search ended.

        `run` also says where to start. Each call of the problem's `evaluate` or `fit` is charged to the budget.
        """


Strategies = str | SelectionStrategy | Sequence[str | SelectionStrategy]


def as_chain(given: Strategies) -> list[SelectionStrategy]:
    items = given if isinstance(given, list | tuple) else [given]
    if not items:
        raise InputError("strategy is an empty list; name at least one.")
    return [as_part(item, SelectionStrategy) for item in items]


def strategy(name: str, /, **options: object) -> SelectionStrategy:
    """Make a strategy from its name and options.

    Parameters
    ----------
    name : str
        One of `strategies()`.
    **options
        The strategy's own options. `modelsel plugins` lists them.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.strategy("vobs", unit="input").unit
    'input'
    """
    made: SelectionStrategy = registry.make("strategy", name, options)
    return made


def strategies() -> list[str]:
    """List the sorted names of the strategies of all plugins that are installed or registered."""
    return sorted({offer.name for offer in registry.offers("strategy")})
