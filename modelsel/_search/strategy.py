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
        """Refuse a problem that this strategy cannot work on. It is called before any training.

        Parameters
        ----------
        problem : Problem

        Raises
        ------
        InputError
            If the strategy cannot work on `problem`.
        """

    @abstractmethod
    def search(self, problem: Problem, run: Run) -> Status:
        """Try candidates, and record each one in `run`.

        Parameters
        ----------
        problem : Problem
            Each call of its `evaluate` or `fit` is charged to the budget.
        run : Run
            Where to start, and where to record.

        Returns
        -------
        Status
            Why the search ended.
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

    Returns
    -------
    SelectionStrategy

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.strategy("vobs", unit="input").unit
    'input'
    """
    made: SelectionStrategy = registry.make("strategy", name, options)
    return made


def strategies() -> list[str]:
    """List the strategies of all plugins that are installed or registered.

    Returns
    -------
    list of str
        Their names, sorted.
    """
    return sorted({offer.name for offer in registry.offers("strategy")})
