"""The estimators' default for a strategy that can nest: it does so where the rows and the time allow."""

import attrs

from modelsel._interfaces.errors import InputError
from modelsel._problem.problem import Problem
from modelsel._search.run import Run
from modelsel._search.step import Status
from modelsel._search.strategy import SelectionStrategy


@attrs.frozen
class PreferablyNested(SelectionStrategy):
    """One strategy in two forms, between which `Search` decides. `plain` is None if the user asked for nesting."""

    nested: SelectionStrategy
    plain: SelectionStrategy | None = None

    def check(self, problem: Problem) -> None:
        (self.plain or self.nested).check(problem)

    def search(self, problem: Problem, run: Run) -> Status:
        return (self.plain if self.plain and not self.can_nest(problem) else self.nested).search(problem, run)

    def can_nest(self, problem: Problem) -> bool:
        try:
            self.nested.check(problem)
        except InputError:
            return False
        return True


def preferably_nested(strategy: SelectionStrategy) -> SelectionStrategy:
    """Make a strategy nest where it can, if it leaves its option `nested` at None."""
    if (is_nested := getattr(strategy, "nested", False)) is True:
        return PreferablyNested(strategy)
    if is_nested is not None or not attrs.has(type(strategy)):
        return strategy
    try:
        return PreferablyNested(*(attrs.evolve(strategy, nested=flag) for flag in (True, False)))  # type: ignore[misc]
    except InputError:  # another option, such as a fixed size, leaves nothing to choose
        return strategy
