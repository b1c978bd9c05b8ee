"""The columns that the kernel and the nets read."""

from modelsel._estimators.blend.table import Table
from modelsel._estimators.features import Feature, Unskewed
from modelsel._interfaces.arrays import Floats

_ROWS_TO_LEARN_FROM = 5000


def unskewed(table: Table) -> tuple[Floats, tuple[Feature, ...]]:
    """The dense rows with their long tails drawn in, and what makes those of encoded rows."""
    dense = table.dense
    feature = Unskewed.learn(dense.X[table.sample(_ROWS_TO_LEARN_FROM)])
    return (
        (feature(dense.X), (*dense.features, feature)) if feature.columns.size else (dense.X, dense.features)
    )
