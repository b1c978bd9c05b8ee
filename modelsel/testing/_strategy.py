"""What a strategy must satisfy."""

import copy
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, NoReturn

import attrs
import numpy as np

from modelsel._data.splits import Holdout
from modelsel._interfaces.errors import InputError
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.problem import Problem
from modelsel._search.result import Result
from modelsel._search.run import Run
from modelsel._search.select import select
from modelsel._search.step import Status, Step
from modelsel._search.strategy import SelectionStrategy
from modelsel.testing._probe import is_refused, show

_MOST_REFUSALS = 2  # a `select` inside the strategy takes the first, and passes the second on

_EVALUATIONS = 40  # a strategy may rely on its budget to end
_SHORT = 4


class _Watch(SelectionStrategy):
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
        for name in ("with_regularizer", "with_rows", "with_outputs", "outer_folds", "inner_folds"):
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


class _Opening(SelectionStrategy):
    """Records the start and no more, to give the next strategy of a chain a `run.start`."""

    def __init__(self, method: str) -> None:
        self._method = method

    def search(self, problem: Problem, run: Run) -> Status:
        run.record(getattr(problem, self._method)(run.kappa, run.mask), score=0.0)
        return Status.CONVERGED


class Trial:
    """One strategy on one problem."""

    def __init__(self, strategy: SelectionStrategy, problem: Problem) -> None:
        self.strategy, self.problem = strategy, problem

    def fail(self, complaint: str) -> NoReturn:
        raise AssertionError(f"{type(self.strategy).__name__}{complaint}\n  on {self.problem!r}")

    def run(self, after: SelectionStrategy | None = None, **options: Any) -> tuple[Result, _Watch]:
        watch = _Watch(self.strategy, self.problem)
        options.setdefault("max_evaluations", _EVALUATIONS)
        try:
            result = select(self.problem, [after, watch] if after else watch, **options)
        except Exception as error:
            when = " after another strategy" if after else ""
            self.fail(f".search failed{when} with {type(error).__name__}: {error}")
        return result, watch

    @cached_property
    def plain(self) -> tuple[Result, _Watch]:
        return self.run()


def examples(strategy: SelectionStrategy, problems: Iterable[Problem] | None = None) -> Iterator[Trial]:
    refusals, found = [], False
    for problem in _problems() if problems is None else problems:
        trial = Trial(strategy, problem)
        try:
            strategy.check(problem)
        except InputError as error:
            refusals.append(str(error))
        except Exception as error:
            trial.fail(f".check must refuse by InputError, but raised {type(error).__name__}: {error}")
        else:
            found = True
            yield trial
    if not found:
        name = type(strategy).__name__
        raise AssertionError(f"{name}.check refuses every problem that was tried. Pass problems. {refusals}")


def _problems() -> list[Problem]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(48, 4))
    y = np.tanh(X[:, 0]) + 0.5 * X[:, 1] + 0.3 * rng.normal(size=48)
    labels = y + rng.normal(size=48) > 0
    return [
        Problem(X, y, Linear(), WeightDecay("input"), validation=3),
        Problem(X, np.column_stack([y, y + X[:, 2]]), Linear(bias=False), validation=Holdout()),
        Problem(X, labels, Linear(), loss="logistic", validation=Holdout()),
        Problem(X[:, :3], y, MLP((2,)), WeightDecay("layer"), validation=Holdout()),
        # The columns have unlike units, the rows have weights, and one column is constant.
        Problem(X * [1, 1e3, 0, 1e-3], 1e3 * y, sample_weight=np.arange(48) % 3, validation=Holdout()),
    ]


def budgets_end_the_search(trial: Trial) -> None:
    limits: list[dict[str, Any]] = [
        {"max_evaluations": 1},
        {"max_evaluations": _SHORT},
        {"max_seconds": 0},
        {"callback": lambda step: True},
    ]
    for limit in limits:
        result, watch = trial.run(**limit)
        # Under the last two limits, the first `record` ends the search.
        if watch.returned and (watch.cut_short or "max_evaluations" not in limit):
            name, value = next(iter(limit.items()))
            trial.fail(
                f".search went on to {len(result.history)} steps and returned, though "
                f"{'its callback' if callable(value) else f'{name}={value}'} had ended it. "
                "Catch Exception, never BaseException."
            )


def same_seed_gives_same_result(trial: Trial) -> None:
    if difference := _difference(trial.plain[0], trial.run()[0]):
        trial.fail(f".search differs between two runs: {difference}. Draw from run.rng, and keep no state.")


def starts_from_the_mask(trial: Trial) -> None:
    """Check that the search begins at `run.mask`. It may bring a pruned weight back later."""
    layout = trial.problem.layout
    mask = ~(layout.penalized & (layout.input == layout.input.max()))
    result, watch = trial.run(mask=mask, max_evaluations=_SHORT)
    firsts = [first.mask for first in (watch.first, *result.history[:1]) if first]
    if firsts and all((first & ~mask).any() for first in firsts):
        trial.fail(f".search began with the mask {show(firsts[0] * 1)}, but run.mask is {show(mask * 1)}.")


def never_worse_than_its_start(trial: Trial) -> None:
    result, watch = trial.plain
    if not result.history:
        trial.fail(
            f".search recorded no step in {result.evaluations} evaluations, so a budget loses them all."
        )
    start, first = result.history[0].score, watch.first
    by_error = all(step.score == step.validation_error for step in result.history)
    at_start = first and first.mask.all() and np.array_equal(first.kappa, trial.problem.default_kappa)
    if by_error and at_start and isinstance(first, Evaluation):
        start = first.error  # recorded or not
    end = min(
        step.score
        for step in result.history
        if np.array_equal(step.kappa, result.kappa) and np.array_equal(step.mask, result.mask)
    )
    if not end <= start + 1e-6 * abs(start):
        trial.fail(f".search ended with the score {end:.10g}, worse than {start:.10g} at its start.")


def follows_another_strategy(trial: Trial) -> None:
    """Check that the search runs when `run.start` is an evaluation, and when it is a fit."""
    for method in ("evaluate", "fit"):
        trial.run(after=_Opening(method), max_evaluations=_SHORT)


def leaves_no_trace(trial: Trial) -> None:
    """Check that a search changes neither the strategy nor NumPy's global generator, which is the user's."""
    np.random.random()  # noqa: NPY002  # or a seed that an earlier search has set would go unnoticed
    strategy, generator = copy.deepcopy(trial.strategy), pickle.dumps(np.random.get_state())  # noqa: NPY002
    options = _options(strategy)
    Trial(strategy, trial.problem).run(max_evaluations=_SHORT)
    if pickle.dumps(np.random.get_state()) != generator:  # noqa: NPY002
        trial.fail(".search used NumPy's global generator. Draw from run.rng.")
    if _options(strategy) != options:
        trial.fail(
            f".search changed the strategy from {options} to {_options(strategy)}. Keep no state in it."
        )


def keeps_what_it_is_told_to(trial: Trial) -> None:
    """Check that a strategy with the option `keep` never removes those columns, however useless they are."""
    layout, strategy = trial.problem.layout, trial.strategy
    if attrs.has(type(strategy)) and hasattr(strategy, "keep") and layout.input.max() > 0:
        strategy = attrs.evolve(strategy, keep=(column := int(layout.input.max()),))  # type: ignore[misc]
        if is_refused(strategy.check, trial.problem):
            return
        for step in Trial(strategy, trial.problem).run()[0].history:
            if not step.mask[layout.input == column].any():
                trial.fail(
                    f".search recorded the mask {show(step.mask * 1)}, although keep has column {column}."
                )


def scores_are_numbers(trial: Trial) -> None:
    """Check that every score is a number, since the lowest decides."""
    for number, step in enumerate(history := trial.plain[0].history):
        if np.isnan(step.score):
            trial.fail(f".search recorded the score NaN in step {number} of {len(history)}.")


def survives_pickling(trial: Trial) -> None:
    """Check that a pickled copy searches alike, since parallel runs send the strategy to other processes."""
    try:
        copy = pickle.loads(pickle.dumps(trial.strategy))
    except Exception as error:
        trial.fail(f" cannot be pickled: {error}")
    short = (Trial(one, trial.problem).run(max_evaluations=_SHORT)[0] for one in (trial.strategy, copy))
    if difference := _difference(*short):
        same_seed_gives_same_result(trial)
        trial.fail(f" searches otherwise once it has been pickled: {difference}.")


def _options(strategy: SelectionStrategy) -> str:
    slots = attrs.asdict(strategy, recurse=False) if attrs.has(type(strategy)) else {}  # type: ignore[arg-type]
    return repr(slots | getattr(strategy, "__dict__", {}))


def _difference(one: Result, other: Result) -> str | None:
    for number, steps in enumerate(zip_longest(one.history, other.history)):
        if None in steps:
            return f"{len(one.history)} steps against {len(other.history)}"
        if difference := _first_unequal(*steps, "kappa", "mask", "score"):
            return f"step {number} has {difference}"
    return _first_unequal(one, other, "kappa", "mask")


def _first_unequal(one: Step | Result, other: Step | Result, *names: str) -> str | None:
    for name in names:
        ours, theirs = getattr(one, name), getattr(other, name)
        if not np.allclose(ours, theirs, rtol=1e-9, atol=0, equal_nan=True):
            return f"{name} {show(ours)} against {show(theirs)}"
    return None
