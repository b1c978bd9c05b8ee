"""How far the weights of a linear or additive model can be trusted."""

import math
from numbers import Real

import attrs
import numpy as np
from scipy.sparse import csr_array, kron

from modelsel._design.design import Design
from modelsel._design.matrices import with_bias
from modelsel._inference.freedom import Freedom
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._linalg.covariance import Covariance
from modelsel._problem.covariance import covariance_of
from modelsel._problem.fit import Fit, state_of
from modelsel._problem.marginal.system import FLOOR

_ROWS_AT_ONCE = 8192
NORMAL = 1e15  # degrees of freedom at which Student's t is the normal distribution


@attrs.frozen(eq=False)
class Uncertainty:
    """The weights' posterior covariance is `scale` times `covariance`. Without a penalty, that is a GLM's.

    Attributes:
        residual_df: The rows less the effective parameters, or infinity if the loss fixes the dispersion.
        freedom: For a mixed model, what gives each estimate degrees of freedom of its own in their place.
    """

    covariance: Covariance
    scale: float
    residual_df: float
    freedom: Freedom | None = None

    @classmethod
    def of(cls, fit: Fit, effective_parameters: float, most_weights: int) -> "Uncertainty | None":
        """Return None for outputs with a noise level each, or beyond `most_weights` that cannot be eliminated."""
        task = state_of(fit).task
        if math.isnan(effective_parameters) or (
            task.n_outputs > 1 and not (task.loss.is_categorical or task.loss.predictors)
        ):
            return None
        if (covariance := covariance_of(fit, most_weights, FLOOR)) is None:
            return None
        if task.loss.is_likelihood:
            return cls(covariance, 1 / task.data.total_weight, math.inf)
        residual_df = task.data.n_rows - effective_parameters
        return cls(covariance, fit.dispersion / residual_df, residual_df) if residual_df > 0.5 else None

    def of_rows(self, rows: Matrix) -> Floats:
        """Give the variances of `rows @ weights`, their degrees of freedom, and the factor by which they are too small.

        `rows` has a column for any bias too.
        """
        variances = self.scale * self.covariance.variances(rows)
        if self.freedom is None:
            return np.array(
                [variances, np.full_like(variances, min(self.residual_df, NORMAL)), np.ones_like(variances)]
            )
        return np.array([variances, *self.freedom.of(self.covariance.centred(rows), variances)])


def for_contrast(rows: Matrix, contrast: Floats, is_sparse: bool = False) -> Matrix:
    """Spread rows over the weights of several outputs."""
    return (
        csr_array(kron(csr_array(rows), csr_array(contrast[None])))
        if len(contrast) > 1 or is_sparse
        else rows
    )


def of_outputs(design: Design, uncertainty: Uncertainty, values: Matrix, contrasts: Floats) -> Floats:
    """Give `Uncertainty.of_rows` for a sum of a linear model's outputs, with a row of `contrasts` for each row.

    It leaves out what new levels add.
    """
    found, units = [], np.eye(contrasts.shape[1])
    for rows in (slice(at, at + _ROWS_AT_ONCE) for at in range(0, values.shape[0], _ROWS_AT_ONCE)):
        X = design(values[rows])
        X = with_bias(X, 1.0) if uncertainty.covariance.n_weights > design.width * len(units) else X
        if len(units) > 1:
            X = csr_array(
                sum(for_contrast(X, unit).multiply(contrasts[rows] @ unit[:, None]) for unit in units)
            )
        found.append(uncertainty.of_rows(X))
    return np.hstack(found)


def as_level(level: object) -> float:
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)
