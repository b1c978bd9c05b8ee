"""Whether a subset of the inputs beats decays on all of them."""

import numpy as np

import modelsel as ms
from modelsel_tuning._first_guess import has_large_groups

_FEWEST_INPUTS = 20
_MOST_ROWS_PER_INPUT = 10
_FEWEST_ROWS = 20
_MOST_WORK = 1e8  # rows times weights
_MARGIN = 0.5  # standard errors: the subset's error is the lowest of two paths, so it is too low
_HEAVY_TAILS = 2.5  # standard errors
_LARGEST_SHARE = 0.5  # of the weights. A longer list is a dense truth's, and wins only by chance.


def may_be_sparse(problem: ms.Problem, run: ms.Run) -> bool:
    """Whether the inputs are many for the rows, and `subset` can be tried in fair time."""
    n_inputs = problem.input_groups.max(initial=-1) + 1
    is_wide = n_inputs >= max(_FEWEST_INPUTS, problem.n_rows / _MOST_ROWS_PER_INPUT)
    if not is_wide or problem.n_rows < _FEWEST_ROWS or problem.n_rows * problem.n_weights > _MOST_WORK:
        return False
    if has_large_groups(problem) and run.choice and _excess_kurtosis(problem, run.choice) < _HEAVY_TAILS:
        run.note("auto: all inputs, since within each group their weights are alike")
        return False
    try:
        ms.strategy("subset").check(problem)
        problem.inner_folds()  # a rare class may not stretch so far
    except ms.InputError:
        return False
    return True


def _excess_kurtosis(problem: ms.Problem, tuned: ms.Step) -> float:
    """Measure in standard errors how far a few weights stand out from their groups, in which they should be normal."""
    fit, ones = problem.fit(tuned.kappa, tuned.mask), np.ones(problem.n_weights)
    precisions = problem.regularizer.hessian_product(ones, fit.kappa, problem.layout, ones)
    determined = 1 - precisions * fit.curvature.inverse_diagonal()
    counts = tuned.mask & (precisions > 0) & (determined > 1e-9)
    squares = np.divide(fit.weights**2 * precisions, determined, out=0 * ones, where=counts)
    sizes, second, fourth = (
        problem.regularizer.mixed_product(ones, fit.kappa, problem.layout, each) / 2
        for each in (counts.astype(float), squares, squares**2)
    )
    normal = 3 * sizes / (sizes + 2)
    kurtoses = np.divide(sizes * fourth, second**2, out=normal.copy(), where=second > 0)
    return float(sizes @ (kurtoses - normal) / np.sqrt(24 * max(sizes.sum(), 1)))


def try_a_subset(
    problem: ms.Problem, run: ms.Run, tuning: ms.SelectionStrategy, level_error: float | None
) -> None:
    """Keep the run's choice, which `tuning` made, unless a short subset has a clearly lower error.

    `level_error` is that of the best common factor on all decays, if they were tuned further from there.
    """
    tuned = run.choice
    assert tuned is not None
    assert tuned.validation_error is not None
    winner = tuned
    try:
        ms.strategy("subset").search(problem, run)
        subset = run.choice
        assert subset is not None
        assert subset.standard_error is not None
        if subset.mask[problem.layout.penalized].mean() > _LARGEST_SHARE:
            run.note("auto: all inputs, since the best subset has most of them")
            return
        bar = subset.score + _MARGIN * subset.standard_error
        error = tuned.validation_error if level_error is None else level_error
        # Tuning many decays makes their error too low, so they need a second look only if they seem to win.
        if tuned.validation_error <= bar < error:
            error = min(error, _nested_error(problem, run, tuning))
        errors = f"on rows left out a subset has an error of {subset.score:.4g} and all have {error:.4g}"
        if bar < error:
            winner = subset
            run.note(f"auto: a subset of the inputs, since {errors}")
        else:
            run.note(f"auto: all inputs, as no subset is clearly better: {errors}")
    finally:
        run.choose(winner)


def _nested_error(problem: ms.Problem, run: ms.Run, tuning: ms.SelectionStrategy) -> float:
    errors, sizes = [], []
    for inner, outer in zip(problem.inner_folds(), problem.outer_folds(), strict=True):
        result = ms.select(inner, tuning, mask=run.mask)
        errors.append(outer.evaluate(result.kappa, run.mask, result.weights).error)
        sizes.append(outer.n_validation_rows)
    return float(np.average(errors, weights=sizes))
