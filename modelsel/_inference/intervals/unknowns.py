"""The error that an empty cell or a new level adds, in a column where training had next to none."""

import attrs
import numpy as np

from modelsel._interfaces.arrays import Floats, Ints, Matrix, issparse
from modelsel._prediction.predictor import Predictor

_LEAST_RELEVANCE, _MOST_ROWS, _MOST_TRIED, _MOST_CELLS = 1e-4, 200, 10, 2_000_000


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
    shares = relevance[design.sources]
    # A random effect knows its own variance, and an offset is never empty.
    shares[[*design.groupings.values(), *design.offsets.values()]] = 0
    for position in np.flatnonzero(shares > _LEAST_RELEVANCE):
        shares[position] *= bool(design.inputs[position].n_levels or design.inputs[position].imputes_gaps)
    if not len(positions := np.flatnonzero(shares > _LEAST_RELEVANCE)):
        return None
    # The main columns are emptied and tried. For the others, their relevance must do.
    main = positions[
        np.argsort(-shares[positions], kind="stable")[: min(_MOST_TRIED, _MOST_CELLS // some.size)]
    ]
    emptied = np.tile(some, (1 + len(main), 1, 1))
    emptied[1 + np.arange(len(main)), :, main] = np.nan
    tried = predictor.mean_outputs(emptied.reshape(-1, some.shape[1])).reshape(*emptied.shape[:2], -1)
    outputs = tried[0]
    variances = (outputs if (offset := predictor.offset(some)) is None else outputs - offset).var(axis=0)
    shares[main] = np.square(tried[1:] - outputs).mean(axis=1).sum(axis=1) / (variances.sum() + 1e-300)
    for position in (each for each in positions if design.inputs[each].n_levels):
        # A level with one row was new to its fold, so the residuals show that much already.
        counts = np.unique(values[:, position], return_counts=True)[1]
        shares[position] *= 1 - np.count_nonzero(counts == 1) / len(values)
    return Unknowns(positions, shares[positions], variances)
