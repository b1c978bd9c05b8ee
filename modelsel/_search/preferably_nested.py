"""The estimators' default for a strategy that can nest: it does so where the rows and the time allow."""

import attrs

from modelsel._interfaces.errors import InputError
from modelsel._problem.problem import Problem
from modelsel._search.run import Run
from modelsel._search.step import Status
from modelsel._search.strategy import SelectionStrategy


@attrs.frozen
class PreferablyNested(SelectionStrategy):
    """One strategy in two forms, between which `Search` decides. It accepts whatever the plain form does."""

    nested: SelectionStrategy
    plain: SelectionStrategy

    def check(self, problem: Problem) -> None:
        self.plain.check(problem)

    def search(self, problem: Problem, run: Run) -> Status:
        return (self.nested if self.can_nest(problem) else self.plain).search(problem, run)

    def can_nest(self, problem: Problem) -> bool:
        try:
            self.nested.check(problem)
        except InputError:
            return False
        return True


def preferably_nested(strategy: SelectionStrategy) -> SelectionStrategy:
    """Make a strategy nest where it can, if it leaves its option `nested` at None."""
    if not attrs.has(type(strategy)) or getattr(strategy, "nested", False) is not None:
        return strategy
    try:
        return PreferablyNested(*(attrs.evolve(strategy, nested=flag) for flag in (True, False)))  # type: ignore[misc]
    except InputError:  # another option, such as a fixed size, leaves nothing to choose
        return strategy
