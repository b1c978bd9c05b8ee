"""The honest error of a nested search."""

from collections.abc import Sequence

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, read_only
from modelsel._interfaces.errors import InputError
from modelsel._problem.evaluation import Evaluation, without_caches
from modelsel._problem.fit import state_of


@attrs.frozen(eq=False)
class Nested:
    """What each outer fold chose by itself, scored on the rows that it left out.

    Attributes:
        evaluation: Its fits differ in their kappa and masks, so only its errors have a meaning.
        frequency: For each weight, the share of the folds that kept it.
    """

    evaluation: Evaluation
    frequency: Floats

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation]) -> "Nested":
        if (
            not isinstance(evaluations, Sequence)
            or not evaluations
            or not all(map(_is_of_one_fold, evaluations))
        ):
            raise InputError("nested must list an evaluation of each problem that `outer_folds` gives.")
        fits = [each.fits[0] for each in evaluations]
        masses = np.array([state_of(fit).validation.sample.mass for fit in fits])
        frequency = np.mean([fit.active for fit in fits], axis=0)
        return cls(Evaluation(fits, read_only(masses / masses.sum())), read_only(frequency))

    def without_caches(self) -> "Nested":
        evaluation = without_caches(self.evaluation)
        assert isinstance(evaluation, Evaluation)
        return Nested(evaluation, self.frequency)


def _is_of_one_fold(evaluation: object) -> bool:
    return (
        isinstance(evaluation, Evaluation)
        and len(evaluation.fits) == 1
        and state_of(evaluation.fits[0]).held_out is not None
    )
