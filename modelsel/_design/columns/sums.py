"""The wide blocks that a kind of column may give, such as a text's words, and the few sums that models read of them."""

from functools import cached_property

import attrs
import numpy as np

from modelsel._design.matrices import csr
from modelsel._interfaces.arrays import Floats, Ints, Matrix
from modelsel._interfaces.errors import PluginError

Blocks = dict[str, Matrix]

_ROWS_PER_COMPONENT, _FEWEST_COMPONENTS, _MOST_COMPONENTS = 100, 2, 12
_MOST_ROWS, _MOST_COLUMNS = 10_000, 3000  # for the components, whose axes a saved model holds
_POWERS, _SPARE_AXES = 4, 8
_DIGITS = 5  # of the largest factor


@attrs.frozen(eq=False, slots=False)
class Sums:
    """Weighted sums of some `columns` of blocks that stand side by side. `factors` has a column for each sum."""

    names: tuple[str, ...]
    blocks: tuple[str, ...]
    widths: Ints
    columns: Ints
    factors: Floats

    def __attrs_post_init__(self) -> None:
        if (
            self.factors.size != len(self.columns) * len(self.names)
            or (self.columns >= self.widths.sum()).any()
        ):
            raise ValueError("the sums of some blocks do not match their columns")

    @classmethod
    def rounded(cls, names: list[str], blocks: Blocks, columns: Ints, factors: Floats) -> "Sums":
        """Further digits would only fill a saved model."""
        digits = _DIGITS - int(np.floor(np.log10(np.abs(factors).max(initial=0) or 1)))
        widths = np.array([each.shape[1] for each in blocks.values()])
        return cls(tuple(names), tuple(blocks), widths, columns, np.round(factors, digits))

    @cached_property
    def shape(self) -> dict[str, int]:
        return dict(zip(self.blocks, self.widths.tolist(), strict=True))

    def of(self, blocks: Blocks) -> dict[str, Floats]:
        sums = sum(block @ factors for block, factors in zip(blocks.values(), self._by_block, strict=True))
        return dict(zip(self.names, np.transpose(sums), strict=True))

    @cached_property
    def _by_block(self) -> list[Floats]:
        factors = np.zeros((self.widths.sum(), len(self.names)))
        factors[self.columns] = self.factors.reshape(len(self.columns), len(self.names))
        return np.split(factors, self.widths.cumsum()[:-1])


def joined_blocks(blocks: list[Matrix]) -> Matrix:
    from scipy.sparse import hstack

    X = csr(hstack([csr(each) for each in blocks], format="csr", dtype=np.float64))
    if not np.isfinite(X.data).all():
        raise PluginError("The blocks of a kind of column must be finite. Give an empty cell a row of zeros.")
    return X


def components_of(name: str, blocks: Blocks, weights: Floats) -> Sums:
    """Find the main directions of the blocks' largest columns, by a few powers of a random start."""
    rows = np.flatnonzero(weights)
    count = int(np.clip(len(rows) / _ROWS_PER_COMPONENT, _FEWEST_COMPONENTS, _MOST_COMPONENTS))
    X = joined_blocks([each[rows[:: 1 + len(rows) // _MOST_ROWS]] for each in map(csr, blocks.values())])
    columns = np.sort(
        np.argsort(-np.bincount(X.indices, X.data**2, X.shape[1]), kind="stable")[:_MOST_COLUMNS]
    )
    X, axes = X[:, columns], np.random.default_rng(0).normal(size=(len(columns), count + _SPARE_AXES))
    if not X.nnz:
        return Sums.rounded([], blocks, columns, axes[:, :0])
    for _ in range(_POWERS):
        axes = np.linalg.qr(X.T @ (X @ axes - (X @ axes).mean(axis=0)))[0]
    _, sizes, turn = np.linalg.svd(X @ axes - (X @ axes).mean(axis=0), full_matrices=False)
    axes = (axes @ turn.T)[:, : min(count, np.sum(sizes > 1e-6))]
    axes *= np.sign(np.sqrt(2 + np.arange(len(axes))) @ axes)  # a sign must not follow the rounding errors
    return Sums.rounded([f"{name}[component {i + 1}]" for i in range(axes.shape[1])], blocks, columns, axes)
