"""Refusing terms whose random effects the rows could not tell from the noise, or from each other."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from modelsel._design.columns.column import Input
from modelsel._design.terms.columns import Columns
from modelsel._design.terms.kinds import Plain, Term, n_cells
from modelsel._design.terms.random import Autoregression, Correlated, Grouped, Random, slope_columns
from modelsel._design.terms.random_learning import is_constant_within
from modelsel._design.terms.strata import Strata
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.loss import Loss


def check_terms(terms: Sequence[Term], columns: Columns, is_automatic: bool, is_sample: bool) -> None:
    """The terms are one predictor's. `is_sample` says that the columns have only some of the rows."""
    loss = columns.loss
    if (n_outputs := 1 if loss.predictors else columns.targets.shape[1]) > 1 and not loss.is_categorical:
        raise InputError(
            f"terms fit one output, or one for each class, but {type(loss).__name__} has "
            f"{n_outputs}. Leave terms out, or use a loss with one output."
        )
    plain = {frozenset(term.inputs): term for term in terms if isinstance(term, Plain)}
    grouped = [term for term in terms if isinstance(term, Grouped)]
    for strata in (term for term in terms if isinstance(term, Strata)):
        _check_strata(strata, plain.values(), columns)
    for term in grouped:
        if n_outputs > 1 and not isinstance(term, Random):
            raise InputError(
                f"{term.text} needs two classes. With more, use independent slopes of numbers, as in (x || shop)."
            )
        if is_sample and (isinstance(term, Autoregression) or term.group.cells is not None):
            raise InputError(f"{term.text} needs all rows in one place. Compute Dask's rows first.")
        for effect in _effects(term):
            if twin := plain.get(effect):
                raise InputError(
                    f"{twin.text} already fits each level freely, which leaves nothing for {term.text}. Leave one out."
                )
        if not isinstance(term, Autoregression):
            _check_noise(term, columns, loss, is_automatic)
    for first, second in combinations(grouped, 2):
        if _effects(first) & _effects(second):
            raise InputError(
                f"{first.text} and {second.text} have an effect in common. Leave it out of one of them. "
                "For the slopes of a category, write (category | group) or (1 | group/category)."
            )


def _check_strata(strata: Strata, plain: Iterable[Plain], columns: Columns) -> None:
    if not columns.loss.is_survival:
        raise InputError(
            f"{strata.text} gives groups their own baseline hazard, which only AdaptiveSurvival has."
        )
    values = columns.values.take(columns.counted)
    for term in plain:
        if is_constant_within(strata.group.codes(values), slope_columns((term,), values)):
            raise InputError(
                f"{term.text} is constant within each of {strata.text}, whose baseline hazards take up its whole "
                "effect. Leave one of them out."
            )


def _effects(term: Grouped) -> set[frozenset[Input]]:
    """Give the inputs of each product that the term has a weight of for each level."""
    if isinstance(term, Correlated):
        products = [slope.inputs for slope in term.slopes]
        # The slopes of all levels of a category add up to an intercept.
        products += [
            ()
            for each in term.slopes
            if each.width == n_cells(each.inputs) and all(one.n_levels for one in each.inputs)
        ]
        return {frozenset([*inputs, *term.group.categories]) for inputs in products}
    return {frozenset(term.inputs)} if isinstance(term, Random) else set()


def _check_noise(term: Grouped, columns: Columns, loss: Loss, is_automatic: bool) -> None:
    n_rows, name = len(columns.counted), term.group.name
    if term.width >= n_rows and not loss.is_likelihood:
        has = (
            "a level for each row"
            if term.group.n_levels == n_rows
            else f"{term.width:,} effects for {n_rows:,} rows"
        )
        raise InputError(
            f"{term.text} has {has}, so it cannot be told apart from the noise. "
            "A random effect needs several rows for some of its levels."
        )
    has_intercept = frozenset(term.group.categories) in _effects(term)
    # Counts can well be equal within small levels, and so can classes if few levels have several rows.
    may_be_equal = loss.is_likelihood and not (loss.is_categorical and n_rows >= 2 * term.group.n_levels)
    if has_intercept and not (is_automatic or may_be_equal):
        codes, targets = term.group.codes(columns.values)[columns.counted], columns.targets[columns.counted]
        if (targets != targets[0]).any() and is_constant_within(codes, targets):
            raise InputError(
                f"The target is the same in all rows of each level of {name}, so those rows are one observation, and "
                f"{term.text} leaves no noise. Keep one row for each level, and leave the term out."
            )
