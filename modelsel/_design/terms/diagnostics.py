"""What the residuals of an additive model say against it."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from modelsel._design.terms.design import Terms
from modelsel._design.terms.kinds import Plain, Smooth, Term
from modelsel._design.terms.sizes import USUAL_SIZES
from modelsel._design.terms.syntax import MOST_BASIS_SIZE, parse
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import listed
from modelsel._linalg.stacks import diagonals
from modelsel._objective.point import Point

_MOST_ROWS = 50_000  # a misfit that so many cannot show is of no consequence
_BINS_PER_KNOT = {1: 4, 2: 2, 3: 1}  # by the number of columns
_FALSE_ALARMS = 1e-4  # for each term
_PERFECT = 1e-14  # of the outputs' variance: residuals so small are rounding errors
_OVERDISPERSED = 1.25
_VANISHED_CURVATURE = 1e-9  # of the mean row's


class _Residuals:
    """Each row's gradient of the loss, and the variance that the model expects of it, up to a factor."""

    def __init__(self, point: Point, design: Terms, values: Floats) -> None:
        sample, loss, data = point.sample, point.task.loss, point.task.data
        drawn: Ints | slice = slice(None)
        if len(sample.rows) > _MOST_ROWS:
            drawn = np.sort(np.random.default_rng(0).choice(len(sample.rows), _MOST_ROWS, replace=False))
        outputs, targets = point.outputs[drawn], sample.targets[drawn]
        information = capabilities.expected_hessian(loss, outputs, targets)
        self.values = design.by_name(values[sample.rows[drawn]])
        self.weights = sample.shares[drawn] * data.total_weight * data.share_at_hand
        self.share_of_rows = len(outputs) / data.n_rows
        self.gradients = loss.gradient(outputs, targets)
        self.information = np.abs(diagonals(information))


def remarks(design: Terms, values: Floats, point: Point, mask: Bools, edf: Floats) -> Iterator[str]:
    """`point` is the fit on all rows, and `edf` has the effective degrees of freedom of each term."""
    task, loss, kept = point.task, point.task.loss, design.kept_terms(mask)
    if not loss.is_likelihood and point.error <= _PERFECT * task.output_variance + task.rounding_error:
        return
    residuals = _Residuals(point, design, values)
    for term, own in zip(design.terms, edf, strict=True):
        if isinstance(term, Smooth) and term in kept and _leaves_a_pattern(term, own, residuals):
            size = max(spline.size for spline in term.splines)
            columns = " and ".join(each.name for each in term.measures)
            yield (
                f"The basis of {term.text} may be too small for its data: with k={size}, the residuals still follow "
                f"{columns}. Try k={min(2 * size, MOST_BASIS_SIZE)}."
            )
        elif isinstance(term, Smooth) and own > USUAL_SIZES[1] * term.n_levels and _was_enlarged(term):
            yield (
                f"The usual basis of k={USUAL_SIZES[1]} is too small for the data of {term.text}, "
                f"so it has k={term.splines[0].size}."
            )
    if loss.is_likelihood and not loss.is_categorical:
        yield from _on_dispersion(float(edf.sum()), residuals)
    if capabilities.has_link(loss):
        yield from _on_infinite_estimates(kept, residuals)


def _was_enlarged(term: Smooth) -> bool:
    return len(term.splines) == 1 and parse(term.text)[0].k is None


def _leaves_a_pattern(term: Smooth, edf: float, residuals: _Residuals) -> bool:
    """Test whether the residuals have a mean of 0 in each of more bins than the term has knots."""
    bins = (
        np.zeros(residuals.values.n_rows, np.intp)
        if term.by is None
        else residuals.values.codes[term.by.name]
    )
    for column, spline in zip(term.measures, term.splines, strict=True):
        count = _BINS_PER_KNOT[len(term.splines)] * spline.size
        bins = bins * (count + 1) + spline.bins(residuals.values.numbers[column.name], count)
    used = np.bincount(bins) > 0
    if used.sum() <= term.width + 2 * term.n_levels:  # there is a knot for each value, or there are few rows
        return False
    n_outputs = residuals.gradients.shape[1]
    for gradients, information in zip(residuals.gradients.T, residuals.information.T, strict=True):
        scores = residuals.weights * gradients
        sums, squares = np.bincount(bins, scores)[used], np.bincount(bins, scores**2)[used]
        expected = np.bincount(bins, residuals.weights * information)[used]
        # The squares allow for noise that varies, and the expectation for bins in which a rare event never fell.
        variances = np.maximum(squares, expected * squares.sum() / (expected.sum() or 1))
        statistic = np.sum(sums**2 / np.maximum(variances, np.finfo(float).tiny))
        if chdtrc(used.sum() - edf / n_outputs, statistic) < _FALSE_ALARMS / n_outputs:
            return True
    return False


def _on_dispersion(edf: float, residuals: _Residuals) -> Iterator[str]:
    squares = np.square(residuals.gradients[:, 0]) / np.maximum(
        residuals.information[:, 0], np.finfo(float).tiny
    )
    count = max(len(squares) - edf * residuals.share_of_rows, 1)
    pearson = residuals.weights @ squares
    if pearson > _OVERDISPERSED * count and chdtrc(count, pearson) < _FALSE_ALARMS:
        yield (
            f"The target varies {pearson / count:.3g} times as much as its loss assumes, so the intervals are too "
            "narrow. For counts, the losses 'negative-binomial' and 'tweedie' allow for that."
        )


def _on_infinite_estimates(kept: list[Term], residuals: _Residuals) -> Iterator[str]:
    """A coefficient runs off without end where the loss has gone flat in all the rows that it applies to."""
    is_flat = residuals.information.min(axis=1) < _VANISHED_CURVATURE * max(
        residuals.information.mean(), 1e-3
    )
    plain = [term for term in kept if isinstance(term, Plain)]
    if not (plain and is_flat.any()):
        return
    texts = []
    for term in plain:
        cells = term.cells_of(residuals.values)
        counts = np.bincount(cells)
        if (np.bincount(cells, is_flat) == counts)[counts > 0].any():
            texts.append(term.text)
    if texts:
        yield (
            f"These terms predict some rows perfectly, so some coefficients have no finite estimate: {listed(texts)}. "
            "A level with only one class or only zeros does this. Use re() for it, or merge it with another."
        )
