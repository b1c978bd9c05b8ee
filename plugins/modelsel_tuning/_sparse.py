"""Whether a subset of the inputs beats decays on all of them."""

import numpy as np

import modelsel as ms

_FEWEST_INPUTS = 20
_MOST_ROWS_PER_INPUT = 10
_FEWEST_ROWS = 20
_MOST_WORK = 1e8  # rows times weights
_MARGIN = 0.2  # standard errors: the subset's error is the lowest of a path, so it is a little too low


def may_be_sparse(problem: ms.Problem) -> bool:
    """Whether the inputs are many for the rows, and `subset` can be tried in fair time."""
    n_inputs = problem.input_groups.max(initial=-1) + 1
    is_wide = n_inputs >= max(_FEWEST_INPUTS, problem.n_rows / _MOST_ROWS_PER_INPUT)
    if not is_wide or problem.n_rows < _FEWEST_ROWS or problem.n_rows * problem.n_weights > _MOST_WORK:
        return False
    try:
        ms.strategy("subset").check(problem)
        problem.inner_folds()  # a rare class may not stretch so far
    except ms.InputError:
        return False
    return True


def try_a_subset(problem: ms.Problem, run: ms.Run, tuning: ms.SelectionStrategy) -> None:
    """Keep the run's choice, which `tuning` made, unless a subset has the lower honest error."""
    tuned = run.choice
    assert tuned is not None
    winner = tuned
    try:
        ms.strategy("subset").search(problem, run)
        subset = run.choice
        assert subset is not None
        assert subset.standard_error is not None
        assert tuned.validation_error is not None
        bar, error = subset.score + _MARGIN * subset.standard_error, tuned.validation_error
        # Tuning many decays makes their error too low, so they need a second look only if they seem to win.
        if error <= bar and problem.n_kappa > 1:
            error = _nested_error(problem, run, tuning)
        winner = subset if bar < error else tuned
        run.note(
            f"auto: {'a subset of the inputs' if winner is subset else 'all inputs'}, since on rows left out a subset "
            f"has an error of {subset.score:.4g} and all have {error:.4g}"
        )
    finally:
        run.choose(winner)


def _nested_error(problem: ms.Problem, run: ms.Run, tuning: ms.SelectionStrategy) -> float:
    errors, sizes = [], []
    for inner, outer in zip(problem.inner_folds(), problem.outer_folds(), strict=True):
        result = ms.select(inner, tuning, mask=run.mask)
        errors.append(outer.evaluate(result.kappa, run.mask, result.weights).error)
        sizes.append(outer.n_validation_rows)
    return float(np.average(errors, weights=sizes))
