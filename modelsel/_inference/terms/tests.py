"""A p-value for each whole term."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import islice

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from modelsel._design.terms.random import Autoregression, Grouped
from modelsel._inference.terms.components import Variance
from modelsel._inference.terms.posterior import Posterior
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._linalg.factors import factorize
from modelsel._problem.marginal.ascent import Ascent
from modelsel._problem.marginal.criterion import Criterion
from modelsel._problem.marginal.likelihood import fit_of, laplace_at
from modelsel._runtime.deadline import BudgetSpent, check_time

_BEYOND_DOUBT = 30.0  # Wald's statistic is below the likelihood ratio's, and from here on stands in for it
_LEAST_VARIANCE = 1e-7  # of a score, as a share of the largest: less is a direction that other terms have too
_GROWTH = 3
_MOST_STEPS = 300


def p_values(posterior: Posterior, variances: list[tuple[Grouped | None, Variance]]) -> Floats:
    found = np.full(len(posterior.terms.terms), np.nan)
    for number, term in enumerate(posterior.terms.terms):
        at = np.flatnonzero(posterior.owners[posterior.shared] == number)
        if isinstance(term, Grouped):
            own = [each for owner, each in variances if owner is term and each.kind == "sd"]
            found[number] = _of_random_effects(posterior, term, own) if own and posterior.is_tuned else np.nan
        elif len(at) and posterior.terms.is_plain[number]:
            found[number] = _of_plain(posterior, number, at)
        elif len(at) and posterior.is_tuned:
            found[number] = _of_curve(posterior, number, at)
    return found


def ratio_p_value(statistic: float, n_inside: int, chances: Sequence[float]) -> float:
    """Give the p-value of twice a log likelihood ratio.

    A variance cannot fall below 0, so under the null it adds to the statistic only with its entry of `chances` (Stram
    and Lee, 1994).
    """
    shares = reduce(np.convolve, ([1 - each, each] for each in chances), np.ones(1))
    counts = n_inside + np.arange(len(shares))
    return float(shares @ np.where(counts > 0, chdtrc(counts.clip(1e-9), max(statistic, 0)), statistic <= 0))


def chance_to_count(n_effects: int, restricted: bool) -> float:
    """Give that chance for the variance of so many effects. It is a half only if they are very many.

    It is set so that the test of balanced groups is exact at the 5% level, where the statistic is `n (u - 1 - log u)`
    and `n u` is chi-squared.
    """
    n = n_effects - restricted
    u = chdtri(n_effects - 1, 0.05) / n
    return float(0.05 / chdtrc(1, n * (u - 1 - math.log(u))))


def chances_of(term: Grouped, count: int, criterion: Criterion) -> list[float]:
    """Give it for each of a term's `count` parameters.

    A series can take the place of noise whose size is open, and then always finds some correlation of either sign.
    """
    chance = chance_to_count(term.n_effects, criterion.restricted)
    may_be_noise = isinstance(term, Autoregression) and not criterion.task.loss.is_likelihood
    return [chance, 1.0] if may_be_noise else [chance] * count


def _tail(statistic: float, count: int, freedom: float) -> float:
    statistic = max(statistic, 0)
    return float(chdtrc(count, statistic) if freedom > 1e7 else fdtrc(count, freedom, statistic / count))


def _of_plain(posterior: Posterior, number: int, at: Ints) -> float:
    """Wald's test, of type II: the products that contain the term are taken to be 0."""
    owners, above = posterior.owners[posterior.shared], posterior.terms.products_with(number)
    covariance, others = posterior.scale * posterior.covariance, np.flatnonzero(np.isin(owners, above))
    rows = np.eye(len(owners))[at]
    rows[:, others] = (
        -factorize(lambda: covariance[np.ix_(others, others)]).solve(covariance[np.ix_(others, at)]).T
    )
    sizes = np.sqrt(np.einsum("ij,ij->i", rows @ covariance, rows)).clip(1e-300)[:, None]
    variances, turns = np.linalg.eigh(rows / sizes @ covariance @ (rows / sizes).T)
    rows, variances = (turns.T @ (rows / sizes))[variances > 1e-14], variances[variances > 1e-14]
    if not len(rows):
        return math.nan
    squares, freedom = (
        np.square(rows @ posterior.point.weights[posterior.shared]) / variances,
        posterior.residual_df,
    )
    if posterior.freedom:
        wide = np.zeros((len(rows), len(posterior.owners)))
        wide[:, posterior.shared] = rows
        counts, factors = posterior.freedom.of(wide, variances)
        # The F distribution whose mean is that of the sum of these squares (Fai and Cornelius, 1996).
        squares, freedom = (
            squares / factors,
            counts.min() if counts.min() <= 2 else 2 + 1 / np.mean(1 / (counts - 2)),
        )
    return _tail(float(squares.sum()), len(squares), freedom)


def _of_curve(posterior: Posterior, number: int, at: Ints) -> float:
    """Test the scores of ever more of the smoothest curves, and combine those tests (Liu and Xie, 2020).

    None of them depends on the term's own smoothness, which was chosen from the same rows.
    """
    point, shared, block = posterior.point, posterior.shared, np.ix_(at, at)
    decays, weights = posterior.prior.diagonal[shared], point.weights[shared]
    widened = weights + posterior.modelled @ ((point.prior.diagonal[shared] - decays) * weights)
    precision = factorize(lambda: posterior.modelled[block]).inverse()
    scores = precision @ widened[at]
    spread = precision + precision @ (posterior.robust[block] - posterior.modelled[block]) @ precision
    term, n_outputs = posterior.terms.terms[number], point.task.n_outputs
    first_weight = posterior.terms.blocks[term].start * n_outputs
    order = np.argsort(term.roughness()[(shared[at] - first_weight) // n_outputs], kind="stable")
    scores, spread = scores[order], posterior.scale * (spread - np.diag(decays[at]))[np.ix_(order, order)]
    size, tails = term.n_lines * (1 if posterior.terms.predictors else n_outputs), []
    for count in np.unique(np.minimum(size * _GROWTH ** np.arange(4), len(at))):
        variances, turns = np.linalg.eigh(spread[:count, :count])
        if (has := variances > _LEAST_VARIANCE * max(variances.max(), 0)).any():
            statistic = np.sum(np.square(scores[:count] @ turns[:, has]) / variances[has])
            tails.append(_tail(float(statistic), int(has.sum()), posterior.residual_df))
    if not tails:
        return math.nan
    return float(np.arctan2(1, np.mean(1 / np.tan(np.pi * np.clip(tails, 1e-300, 0.99)))) / np.pi)


def _of_random_effects(posterior: Posterior, term: Grouped, own: list[Variance]) -> float:
    """The likelihood ratio test against the model without the term."""
    point, criterion = posterior.point, posterior.point.criterion
    at, number = posterior.terms.kappa_of[term], posterior.terms.terms.index(term)
    chances = chances_of(term, at.stop - at.start, criterion)
    wald = max((each.estimate / each.error) ** 2 if each.error > 0 else 0.0 for each in own)
    wald *= not isinstance(term, Autoregression)  # its variance may be the noise's
    if wald > _BEYOND_DOUBT or posterior.has_vanished[at].all():
        return ratio_p_value(wald, 0, chances)
    kappa, mask = point.position.kappa, criterion.mask & (posterior.owners != number)
    try:
        check_time()
        start = laplace_at(criterion.systems, kappa, mask, fit_of(point), criterion.restricted)
        climb = Ascent(2e-3 * (1 + wald), quadrature=point.position.n_points > 1).climb(start)
        for smaller in islice(climb, _MOST_STEPS):  # noqa: B007
            check_time()
        if next(climb, None):
            return math.nan
    except BudgetSpent:
        return math.nan
    return ratio_p_value(2 * (smaller.point.value - point.value), 0, chances)
