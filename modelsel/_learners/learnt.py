"""What a learner hands back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from modelsel._design.design import Design
from modelsel._inference.intervals.calibration import Validated
from modelsel._inference.terms.findings import Findings
from modelsel._inference.uncertainty import Uncertainty
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.loss import Loss
from modelsel._prediction.predictor import Member
from modelsel._search.result import Result, details_of
from modelsel._search.step import Status


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Learnt:
    """Models that the engine trained, which a `Candidate` can return in place of plain data. `of` makes one.

    modelsel then saves them, and lists their searches in `results_`.

    Attributes
    ----------
    results : sequence of Result
        The search behind each model.
    notes : sequence of str
        Lines for the estimator's summary.

    Examples
    --------
    >>> import modelsel as ms
    >>> class Sparse(ms.Candidate):
    ...     def cost(self, rows):
    ...         return 1e-4 * len(rows.y)
    ...     def fit(self, rows):
    ...         problem = ms.Problem(rows.X, rows.y, regularizer="lasso", loss=rows.loss, sample_weight=rows.weights)
    ...         return ms.Learnt.of(ms.select(problem, "auto"))
    ...     def outputs(self, learnt, X, loss):
    ...         return learnt.outputs(X)
    """

    members: Sequence[Member]
    results: Sequence[Result] = ()
    notes: Sequence[str] = ()
    # The rest is read only of the learner that is the whole model.
    status: Status = Status.CONVERGED  # apart from the results' own
    loss: Loss | None = None  # a blend may have no results to tell it
    shares: Mapping[str, float] | None = None
    line: Floats | None = None  # a blend's trend: weights for the design's columns, and then the bias
    has_coefficients: bool = False
    uncertainty: Uncertainty | None = None
    edf: Floats | None = None
    dispersion: float | None = None
    validated: Validated | None = None
    findings: Findings | None = None
    band_shares: Mapping[str, Sequence[float]] | None = None
    row_gradient: Callable[[], Floats | None] | None = None  # it trains the folds again
    design: Design | None = None  # if tuning has changed the one that the rows came with

    @classmethod
    def of(cls, *results: Result) -> Learnt:
        """Average the models of some searches.

        Parameters
        ----------
        *results : Result
            From `select`, on the candidate's X.

        Returns
        -------
        Learnt
        """
        members = [
            Member(
                model=details_of(each).model,
                weights=each.weights,
                pruned=np.flatnonzero(~each.mask),
                share=1 / len(results),
            )
            for each in results
        ]
        return cls(members=members, results=results)

    def outputs(self, X: Matrix) -> Floats:
        """Predict, on the scale of the loss's link and without any offset.

        Parameters
        ----------
        X : ndarray of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, outputs)
        """
        return np.asarray(sum(member.share * member.outputs(X) for member in self.members))


def with_members(learnt: Learnt, **changes: Any) -> Learnt:
    return attrs.evolve(learnt, members=[attrs.evolve(member, **changes) for member in learnt.members])
