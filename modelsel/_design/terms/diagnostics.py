"""What the residuals of an additive model say against it."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.special import chdtrc, ndtri

from modelsel._design.columns.category import Category
from modelsel._design.columns.number import Number
from modelsel._design.terms import series
from modelsel._design.terms.design import Terms
from modelsel._design.terms.kinds import Plain, Smooth, Term
from modelsel._design.terms.random import Autoregression, Grouped
from modelsel._design.terms.sizes import USUAL_SIZES
from modelsel._design.terms.syntax import MOST_BASIS_SIZE, parse
from modelsel._design.terms.written import quoted
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Bools, Floats, Ints
from modelsel._interfaces.errors import listed
from modelsel._interfaces.predictors import is_discrete
from modelsel._interfaces.protocols import declares
from modelsel._linalg.stacks import diagonals
from modelsel._losses.distributions import normal_scores
from modelsel._objective.point import Point

_MOST_ROWS = 50_000  # a misfit that so many cannot show is of no consequence
_ROWS_FOR_UNEVENNESS, _ROWS_FOR_A_PICTURE = 2000, 5000  # likewise
_BINS_PER_KNOT = {1: 4, 2: 2, 3: 1}  # by the number of columns
_FALSE_ALARMS = 1e-4  # for each term
# For uneven noise, in all. A mixed model's errors mostly come from its groups, so it needs more proof.
_UNEVEN_ALARMS, _UNEVEN_ALARMS_WITH_GROUPS = 5e-3, 1e-6
_LEAST_SCORE, _LEAST_CORRELATION = 2.5, 0.15
_PERFECT = 1e-14  # of the outputs' variance: residuals so small are rounding errors
_OVERDISPERSED = 1.25
_CERTAIN = 11.0  # as a logit
_FAR_ORIGIN = 3.0  # in widths of a column's range
_VANISHED_CURVATURE = 1e-7  # of the mean row's


class Diagnosis:
    """Each row's gradient of the loss at the fit `point`, and the variance that the model expects of it."""

    def __init__(self, point: Point, design: Terms, values: Floats, mask: Bools) -> None:
        sample, task, data = point.sample, point.task, point.task.data
        self._design, self._kept, self._loss = design, design.kept_terms(mask), task.loss
        self._is_perfect = not task.loss.is_likelihood and (
            point.error <= _PERFECT * task.output_variance + task.rounding_error
        )
        drawn: Ints | slice = slice(None)
        if len(sample.rows) > _MOST_ROWS:
            drawn = np.sort(np.random.default_rng(0).choice(len(sample.rows), _MOST_ROWS, replace=False))
        self._outputs, self._targets = outputs, targets = point.outputs[drawn], sample.targets[drawn]
        self._offsets = (
            data.offset[sample.rows[drawn]] if data.offset is not None and data.is_offset_in_targets else 0
        )
        self._values = design.by_name(values[sample.rows[drawn]])
        self._weights = sample.shares[drawn] * data.total_weight * data.share_at_hand
        self._share_of_rows = len(outputs) / data.n_rows
        if task.is_coupled:
            self._gradients, self._information = (
                each[drawn] / sample.shares[drawn, None] for each in (point.cotangent, point.curvature)
            )
        else:
            self._gradients = task.loss.gradient(outputs, targets)
            self._information = np.abs(diagonals(capabilities.expected_hessian(task.loss, outputs, targets)))

    @cached_property
    def is_uneven(self) -> bool:
        """Whether the residuals' size follows the prediction or a column, by a test on their ranks."""
        if self._loss.is_likelihood or self._is_perfect or self._has_series:
            return False
        some, tails = slice(None, None, 1 + len(self._outputs) // _ROWS_FOR_UNEVENNESS), []
        sizes = _ranks(np.abs(self._pearson[some] - np.median(self._pearson[some])))
        if (
            self._loss.support == "non-negative"
        ):  # the share of zeros moves the ranks, but not the mean square
            squares = np.square(self._pearson[some])
            sizes = (squares - squares.mean()) / (squares.std() or 1)
        shared = dict.fromkeys(
            each for term in self._kept if not isinstance(term, Grouped) for each in term.inputs
        )
        numbers = [self._values.filled(each)[some] for each in shared if isinstance(each, Number)]
        for ranks in map(_ranks, [self._outputs[some, 0], *numbers]):
            basis = np.column_stack([ranks, ranks**2 - np.mean(ranks**2)])
            coefficients, _, count, _ = np.linalg.lstsq(basis.T @ basis, basis.T @ sizes, rcond=1e-9)
            tails.append(chdtrc(max(count, 1), sizes @ basis @ coefficients))
        for codes in (self._values.known_codes(each)[some] for each in shared if isinstance(each, Category)):
            counts = np.bincount(codes)
            tails.append(
                chdtrc(np.count_nonzero(counts) - 1, np.sum(np.bincount(codes, sizes) ** 2 / counts.clip(1)))
            )
        has_groups = any(isinstance(term, Grouped) for term in self._kept)
        return bool(
            np.nanmin(tails) * len(tails) < (_UNEVEN_ALARMS_WITH_GROUPS if has_groups else _UNEVEN_ALARMS)
        )

    def residuals(self) -> tuple[Floats, Floats] | None:
        """Give the predictions of some rows, and their residuals in units of the noise."""
        if not self._has_residuals:
            return None
        spread = 1.0 if self._loss.is_likelihood else float(np.sqrt(np.mean(np.square(self._pearson)))) or 1.0
        some = slice(None, None, 1 + len(self._outputs) // _ROWS_FOR_A_PICTURE)
        means = self._loss.mean((self._outputs + self._offsets)[some])[:, 0]
        return means, self._pearson[some] / spread

    def remarks(self, edf: Floats) -> Iterator[str]:
        """`edf` has the effective degrees of freedom of each term."""
        if self._is_perfect:
            return
        yield from (correlated := dict(self._on_correlation())).values()
        for term, own in zip(self._design.terms, edf, strict=True):
            if (
                isinstance(term, Smooth)
                and term in self._kept
                and correlated.keys().isdisjoint(term.measures)
            ):
                yield from self._on_basis(term, own)
        if is_discrete(self._loss) and self._has_residuals and not self._loss.is_categorical:
            yield from self._on_dispersion(float(edf.sum()))
        if capabilities.has_link(self._loss):
            yield from self._on_infinite_estimates()
        if self._loss.support == "unit" and is_discrete(self._loss) and not self._loss.is_categorical:
            yield from self._on_trials()
        yield from self._on_far_origins()
        for output, name in list(enumerate(self._design.predictors))[1:]:
            if self._is_certain(output).mean() > 0.5:
                yield (
                    f"The predictor {name} has run to the end of its range in most rows, so its estimates mean "
                    "little. The rows may not need it."
                )

    @property
    def _has_residuals(self) -> bool:
        if self._loss.predictors:
            return declares(self._loss, "target_distribution")
        return bool(self._outputs.shape[1] == 1)

    @cached_property
    def _pearson(self) -> Floats:
        """The residuals over the standard deviation that the loss expects, up to a factor."""
        if self._loss.predictors:
            distribution = self._loss.target_distribution(self._outputs, 1.0)
            return normal_scores(distribution, self._targets[:, 0], is_discrete(self._loss), 0)
        if not capabilities.has_link(self._loss):
            return np.asarray((self._targets - self._outputs)[:, 0] * np.sqrt(self._weights))
        return np.asarray(
            -self._gradients[:, 0] * np.sqrt(self._weights / self._information[:, 0].clip(1e-300))
        )

    def _on_correlation(self) -> Iterator[tuple[Number, str]]:
        if not self._has_residuals or self._share_of_rows < 1 or self._has_series:
            return
        for column, by, (order, starts) in self._times():
            own = self._pearson[order]
            correlation = np.delete(own[1:] * own[:-1], starts[1:] - 1).mean() / np.mean(own**2)
            if correlation > _LEAST_CORRELATION and series.correlation_score(own, starts) > _LEAST_SCORE:
                note = (
                    f"The residuals of neighbours along {column.name} have a correlation of {correlation:.2f}, so "
                    f"the intervals are too narrow and the p-values too small. Add ar1({quoted(column.name)}{by})."
                )
                yield column, note

    def _times(self) -> Iterator[tuple[Number, str, tuple[Ints, Ints]]]:
        """Find the columns that could be time, over all rows or else within the levels of a category."""
        values, design = self._values, self._design
        splits = {"": np.zeros(values.n_rows, np.intp)}
        splits |= {f", by={quoted(name)}": codes for name, codes in values.codes.items()}
        for column in design.inputs:
            times = values.numbers[column.name] if isinstance(column, Number) else np.zeros(0)
            if isinstance(column, Number) and column.name in design.names and series.may_be_times(times):
                orders = ((by, series.order_in_time(times, codes)) for by, codes in splits.items())
                yield from islice(((column, by, order) for by, order in orders if order), 1)

    @property
    def _has_series(self) -> bool:
        return any(isinstance(term, Autoregression) for term in self._kept)

    def _on_basis(self, term: Smooth, edf: float) -> Iterator[str]:
        size, label = max(spline.size for spline in term.splines), self._design.label(term)
        if self._leaves_a_pattern(term, edf):
            columns = " and ".join(each.name for each in term.measures)
            yield (
                f"The basis of {label} may be too small for its data: with k={size}, the residuals still follow "
                f"{columns}. Try k={min(2 * size, MOST_BASIS_SIZE)}."
            )
        elif (
            edf > USUAL_SIZES[1] * term.n_levels and len(term.splines) == 1 and parse(term.text)[0].k is None
        ):
            yield f"The usual basis of k={USUAL_SIZES[1]} is too small for the data of {label}, so it has k={size}."

    def _leaves_a_pattern(self, term: Smooth, edf: float) -> bool:
        """Test whether the residuals have a mean of 0 in each of more bins than the term has knots."""
        values, (gradients_of, information_of) = (
            self._values,
            (self._own(each, term) for each in (self._gradients, self._information)),
        )
        n_outputs = gradients_of.shape[1]
        bins = np.zeros(values.n_rows, np.intp) if term.by is None else values.codes[term.by.name]
        for column, spline in zip(term.measures, term.splines, strict=True):
            count = _BINS_PER_KNOT[len(term.splines)] * spline.size
            bins = bins * (count + 1) + spline.bins(values.numbers[column.name], count)
        used, factors = np.bincount(bins) > 0, 1 if term.times is None else values.filled(term.times)
        if (
            used.sum() <= term.width + 2 * term.n_levels
        ):  # there is a knot for each value, or there are few rows
            return False
        for gradients, information in zip(gradients_of.T, information_of.T, strict=True):
            scores = self._weights * gradients * factors
            sums, squares = np.bincount(bins, scores)[used], np.bincount(bins, scores**2)[used]
            expected = np.bincount(bins, self._weights * information * factors**2)[used]
            # The squares allow for noise that varies, and the expectation for bins in which a rare event never fell.
            variances = np.maximum(squares, expected * squares.sum() / (expected.sum() or 1))
            statistic = np.sum(sums**2 / np.maximum(variances, np.finfo(float).tiny))
            if chdtrc(used.sum() - edf / n_outputs, statistic) < _FALSE_ALARMS / n_outputs:
                return True
        return False

    def _on_dispersion(self, edf: float) -> Iterator[str]:
        """The test takes its variance from the rows, since one rare event has a huge Pearson residual."""
        squares = np.square(self._pearson)
        expected = max(1 - edf * self._share_of_rows / len(squares), 1 / len(squares))
        ratio, excesses = squares.mean() / expected, (squares - expected).clip(max=np.quantile(squares, 0.99))
        if ratio > _OVERDISPERSED and excesses.sum() > -ndtri(100 * _FALSE_ALARMS) * np.linalg.norm(excesses):
            advice = (
                "A random intercept for each row"
                if self._loss.support == "unit"
                else "A negative binomial loss"
                if self._loss.predictors
                else "The loss 'negative-binomial'"
            )
            yield (
                f"The target varies {ratio:.3g} times as much as its loss assumes, so the intervals are too narrow. "
                f"{advice} allows for that."
            )

    def _on_trials(self) -> Iterator[str]:
        successes = self._weights * self._targets[:, 0]
        if np.mean(np.abs(successes - successes.round()) > 0.1) > 0.2:
            yield (
                "The shares times their weights are not whole numbers of successes. Unless each row's weight is its "
                "number of trials, the variances, intervals and tests are wrong."
            )

    def _on_far_origins(self) -> Iterator[str]:
        for term in (
            term for term in self._kept if isinstance(term, Grouped) and not isinstance(term, Autoregression)
        ):
            for column in (each for each in term.inputs if isinstance(each, Number)):
                if abs(column.mean) > _FAR_ORIGIN * (column.high - column.low):
                    yield (
                        f"The slopes of {term.text} turn about the point where {column.name} is 0, which is far from "
                        "every row. For a date, that is 1970. Count the column from its start or its middle instead."
                    )

    def _on_infinite_estimates(self) -> Iterator[str]:
        """A coefficient runs off without end where the loss has gone flat in all the rows that it applies to."""
        if texts := [self._design.label(term) for term in self._kept if self._has_a_flat_cell(term)]:
            yield (
                f"These terms predict some rows perfectly, so some coefficients have no finite estimate: "
                f"{listed(texts)}. A level with only one class, only zeros or no events does this. Use re() for it, or "
                "merge it with another."
            )

    def _is_certain(self, output: int) -> Bools:
        """A loss may hold a logit back before it goes flat."""
        is_logit = capabilities.link_name(self._loss, output) == "logit"
        return np.asarray(is_logit & (np.abs(self._outputs[:, output]) > _CERTAIN))

    def _own(self, by_output: Floats, term: Term) -> Floats:
        return by_output[:, [self._design.output_of(term)]] if self._design.predictors else by_output

    def _has_a_flat_cell(self, term: Term) -> bool:
        if not isinstance(term, Plain) or self._loss.is_continuous:
            return False
        information = self._own(self._information, term)
        is_flat = information.min(axis=1) < _VANISHED_CURVATURE * max(information.mean(), 1e-3)
        if output := self._design.output_of(term):
            is_flat |= self._is_certain(output)
        if not is_flat.any():
            return False
        counts = np.bincount(
            cells := 2 * term.cells_of(self._values) + (term.block(self._values).entries[:, 0] != 0)
        )
        return bool((np.bincount(cells, is_flat) == counts)[counts > 0].any())


def _ranks(values: Floats) -> Floats:
    """Give ranks with a mean of 0 and a variance of 1. Equal values share theirs."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts + len(values)) / 2)[codes]
    return np.asarray(ranks / (ranks.std() or 1))
