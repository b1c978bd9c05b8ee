"""How much the outputs of a linear or additive model vary with its weights."""

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.predictor import Predictor
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._interfaces.arrays import Floats, Matrix
from modelsel._tables.terms.encoding import parts_of


def output_variances(predictor: Predictor | AdditiveModel, uncertainty: Uncertainty, X: Matrix) -> Floats:
    """A column, for a model with one output. It leaves out what a new level of a random effect adds."""
    one = np.ones((1, 1))
    if isinstance(predictor, AdditiveModel):
        parts = (with_bias(predictor.encoding.matrix(part), 1.0) for _, part in parts_of(X))
        return np.concatenate([uncertainty.variances(rows, one) for rows in parts])
    has_bias = uncertainty.covariance.n_weights > X.shape[1]
    return uncertainty.variances(with_bias(X, 1.0) if has_bias else X, one)


def with_bias(rows: Matrix, value: float) -> Matrix:
    column = np.full((rows.shape[0], 1), value)
    return (
        csr_array(hstack([rows, csr_array(column)], format="csr"))
        if issparse(rows)
        else np.hstack([rows, column])
    )
