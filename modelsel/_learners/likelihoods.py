"""Terms at the maximum of their full likelihood, by which models with different plain terms can be compared."""

from itertools import groupby
from typing import NamedTuple, cast

import numpy as np

from modelsel._data import limits
from modelsel._design.terms.design import Terms
from modelsel._design.terms.random import Grouped
from modelsel._inference.terms.tests import chance_to_count, chances_of
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.predictors import is_discrete
from modelsel._learners.rows import TrainingRows
from modelsel._learners.terms import checked_problem
from modelsel._problem.fit import state_of
from modelsel._problem.problem import copy_of
from modelsel._search.budget import Budget
from modelsel._search.search import Search
from modelsel._search.step import Status
from modelsel._search.strategy import strategy


class Maximum(NamedTuple):
    """A model's log likelihood, with its random effects and curves integrated out.

    Attributes:
        variances: The parameters that cannot fall below 0, and the correlations, each with the variances that it needs.
        chances: For some of those, the chance of adding to a test's statistic under the null. For others it is a half.
        is_integrated, is_approximate: Whether random effects under a link took quadrature, or Laplace's approximation.
    """

    log_likelihood: float
    n_parameters: int
    variances: dict[str, tuple[str, ...]]
    chances: dict[str, float]
    has_curves: bool
    is_integrated: bool
    is_approximate: bool


def maximum_likelihood(rows: TrainingRows, quadrature: bool) -> Maximum:
    terms = cast(Terms, rows.design)
    problem, mask = checked_problem(rows, None), terms.identified(rows.n_outputs, rows.loss.is_categorical)
    search = Search(copy_of(problem, most_factored=limits.MOST_DENSE_WEIGHTS), Budget(), mask=mask)
    search.run([strategy("evidence", restricted=False, quadrature=quadrature)])
    result = search.result(np.inf)
    if (
        search.fit is None
        or (point := state_of(search.fit).marginal) is None
        or result.status is not Status.CONVERGED
    ):
        raise InputError(
            f"The likelihood of {' + '.join(term.text for term in terms.terms)} has no maximum to be found."
        )
    criterion, decays = point.criterion, point.prior.diagonal
    is_curve = criterion.free & ~criterion.integrated & (decays > 0)
    value, variances = (
        point.value,
        {each.name: each.between for _, each in terms.components(result.kappa, mask)},
    )
    chances: dict[str, float] = {}
    for grouped, pairs in groupby(terms.components(result.kappa, mask), key=lambda pair: pair[0]):
        own = [each.name for _, each in pairs]
        chances.update(zip(own, chances_of(grouped, len(own), criterion), strict=True))
    if is_curve.any():
        wider = criterion.system.factor(point.gram, point.prior, criterion.integrated | is_curve)
        value += (
            wider.log_determinant() - point.factor.log_determinant() - np.log(decays[is_curve]).sum()
        ) / 2
    for term in (term for term in terms.terms if not isinstance(term, Grouped)):
        variances |= dict.fromkeys(names := problem.kappa_names[terms.kappa_of[term]], ())
        chances |= dict.fromkeys(names, chance_to_count(term.n_effects, True))
    loss = point.task.loss
    # A count's parameter, such as theta, adds to the variance.
    if criterion.estimates_loss and is_discrete(loss) and not loss.is_categorical:
        variances[type(rows.loss).__name__] = ()
    count = len(point.parameters) - len(criterion.tuned) - int(is_curve.sum()) + problem.n_kappa
    is_integrated = point.position.n_points > 1
    is_approximate = criterion.integrated.any() and not (is_integrated or point.task.has_constant_hessian)
    return Maximum(
        -float(value), count, variances, chances, bool(is_curve.any()), is_integrated, bool(is_approximate)
    )
