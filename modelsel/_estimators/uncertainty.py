"""How far the weights of a linear or additive model can be trusted."""

import math
from numbers import Real

import attrs
import numpy as np
from scipy.sparse import csr_array, kron
from scipy.special import ndtri, stdtrit

from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._linalg.covariance import Covariance
from modelsel._problem.covariance import covariance_of
from modelsel._problem.fit import Fit, state_of

_FLOOR = 1e-12  # so that an estimate which runs off without end gets a huge variance


@attrs.frozen(eq=False)
class Uncertainty:
    """The weights' posterior covariance is `scale` times `covariance`. Without a penalty, that is a GLM's.

    Attributes:
        residual_df: The rows less the effective parameters, or infinity if the loss fixes the dispersion.
    """

    covariance: Covariance
    scale: float
    residual_df: float

    @classmethod
    def of(cls, fit: Fit, effective_parameters: float, most_weights: int) -> "Uncertainty | None":
        """None for several outputs with a noise level each, and beyond `most_weights` that cannot be eliminated."""
        task = state_of(fit).task
        if math.isnan(effective_parameters) or (task.n_outputs > 1 and not task.loss.is_categorical):
            return None
        if (covariance := covariance_of(fit, most_weights, _FLOOR)) is None:
            return None
        if task.loss.is_likelihood:
            return cls(covariance, 1 / task.data.total_weight, math.inf)
        residual_df = task.data.n_rows - effective_parameters
        return cls(covariance, fit.dispersion / residual_df, residual_df) if residual_df > 0.5 else None

    def variances(self, rows: Matrix, contrasts: Floats) -> Floats:
        """Of `rows @ weights @ contrasts`, where `rows` has a column for each feature and for any bias."""
        if contrasts.shape == (1, 1):
            return self.scale * self.covariance.variances(rows)[:, None]
        each = (csr_array(kron(csr_array(rows), csr_array(contrast[None]))) for contrast in contrasts.T)
        return self.scale * np.column_stack([self.covariance.variances(wide) for wide in each])

    def reach(self, level: float) -> float:
        """The standard errors on each side of an estimate that make an interval of this level."""
        share = (1 + level) / 2
        return float(ndtri(share) if math.isinf(self.residual_df) else stdtrit(self.residual_df, share))


def as_level(level: object) -> float:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)
