"""The error that an empty cell or a new level adds, in a column where training had next to none."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._prediction.predictor import Predictor

_LEAST_RELEVANCE, _MOST_ROWS = 1e-4, 300


@attrs.frozen(eq=False)
class Unknowns:
    """A missing value at one of the `positions` adds its share of the `variances` of the outputs."""

    positions: Ints
    shares: Floats
    variances: Floats

    def variance(self, values: Floats) -> Floats:
        return np.outer(np.isnan(values[:, self.positions]) @ self.shares, self.variances)


def unknowns_of(predictor: Predictor, values: Matrix, relevance: Floats) -> Unknowns | None:
    if issparse(values) or predictor.design.reads_sparse:
        return None
    design, some = predictor.design, values[:: 1 + len(values) // _MOST_ROWS]
    outputs, offset = predictor.mean_outputs(some), design.offset(some)
    variances = (outputs if offset is None else outputs - offset).var(axis=0)
    shares = relevance[design.sources]
    shares[list(design.groupings.values())] = 0  # a random effect knows its own variance
    for position in np.flatnonzero(shares > _LEAST_RELEVANCE):
        if not (column := design.inputs[position]).n_levels:
            shares[position] *= column.imputes_gaps
            continue
        if predictor.is_linear:  # a new level may count as the commonest, whose effect is not the mean one
            moves = predictor.mean_outputs(design.without(some, design.sources[position])) - outputs
            shares[position] = np.square(moves).mean(axis=0).sum() / (variances.sum() + 1e-300)
        # A level with one row was new to its fold, so the residuals show that much already.
        counts = np.unique(values[:, position], return_counts=True)[1]
        shares[position] *= 1 - np.count_nonzero(counts == 1) / len(values)
    positions = np.flatnonzero(shares > _LEAST_RELEVANCE)
    return Unknowns(positions, shares[positions], variances)
